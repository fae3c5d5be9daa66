"""A learner as built-in types and arrays, so that a pickle does not depend on our classes."""

from typing import Any

import numpy as np

from reference import adam, mlp
from reference.estimators import label_runs, standardizer
from reference.estimators.stream_oml import Classifier, Regressor, Settings, StreamOML


def to_plain(learner: StreamOML) -> dict[str, Any]:
    """The whole state, in format 2; not copies."""
    tuples = {name: each for name, each in vars(learner).items() if hasattr(each, "_asdict")}
    return vars(learner) | {
        **{name: each._asdict() for name, each in tuples.items()},
        "settings": dict(vars(learner.settings)),
        "network": learner.network.flat,
        "moments": {name: each._asdict() for name, each in learner.moments.items()},
    }


def from_plain(plain: dict[str, Any], version: int) -> StreamOML:
    """The inverse of `to_plain`. A learner of format 1 predicts as it did."""
    settings = Settings(**plain["settings"])
    learner = (Classifier if settings.softmax else Regressor)(settings)
    if version == 1:
        plain = _upgrade(plain, learner)
    state: dict[str, Any] = {
        name: type(fresh)(**plain[name]) if isinstance(fresh, tuple) else plain[name]
        for name, fresh in vars(learner).items()
    }
    vars(learner).update(
        state,
        settings=settings,
        network=mlp.Network(state["network"], (len(state["scale"].unit), *settings.widths)),
        moments={name: adam.Moments(**each) for name, each in state["moments"].items()},
    )
    return learner


def _upgrade(old: dict[str, Any], new: StreamOML) -> dict[str, Any]:
    """Format 1 had no discriminant, no rival statistics, and units that ignored the rate."""
    if n := old["values"].shape[1]:
        new.add_inputs(n)
    if isinstance(new, Classifier):
        for _ in old["origin"]:
            new.add_class()
        new.runs = new.runs._replace(returns=label_runs.RUNS)
        old = old | {"losses": np.append(old["losses"], 1)}
    inputs = _statistics(**old["inputs"])
    scale = standardizer.scale(inputs, old["steps"])
    factor = (scale.unit[1::2, None] ** [0.5, 1]).ravel()  # Each new unit over the old one.
    network = mlp.Network(old["network"].copy(), new.network.sizes)
    network.layers[0].weight[...] *= factor[:, None]
    heads = np.array([old["heads"], old["first_heads"]])
    heads[..., 1 : 1 + 2 * n] *= factor
    rows = zip(old["values"], old["targets"], strict=True)
    converted = {
        "network": network.flat,
        "heads": heads[0],
        "first_heads": heads[1],
        "earlier_heads": heads[0],
        "window": [(standardizer.read(inputs, x), y, 1, 1) for x, y in rows],
        "scored": old["steps"],
        "inputs": inputs._asdict(),
        "scale": scale._asdict(),
        "outputs": _statistics(**old["outputs"])._asdict(),
    }
    return to_plain(new) | old | converted


def _statistics(seen: Any, mean: Any, deviation: Any, was_far: Any) -> standardizer.Statistics:
    """The old statistics are in force, and their values count as uncorrelated."""
    new = standardizer.Statistics._make(map(np.copy, standardizer.start(len(seen))))
    new.seen[0], new.size[0], new.was_far[0] = seen, seen, was_far
    new.mean[0], new.latest[0] = mean, mean
    new.deviation[0], new.jitter[0] = deviation, 2 * deviation**2
    return new
