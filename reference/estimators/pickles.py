"""A learner as built-in types and arrays, so that a pickle does not depend on our classes."""

from typing import Any

import numpy as np

from reference import adam, mlp
from reference.backend import Array
from reference.estimators import label_runs, standardizer
from reference.estimators.stream_oml import Classifier, Regressor, Settings, StreamOML


def to_plain(learner: StreamOML) -> dict[str, Any]:
    """The whole state, in the latest format. The arrays are not copies."""
    plain = {
        name: value._asdict() if hasattr(value, "_asdict") else value
        for name, value in vars(learner).items()
    }
    del plain["step_sizes"]  # They follow from `log_factors`.
    return plain | {
        "settings": dict(vars(learner.settings)),
        "network": learner.network.flat,
        "moments": {name: each._asdict() for name, each in learner.moments.items()},
    }


def from_plain(plain: dict[str, Any], version: int) -> StreamOML:
    """The inverse of `to_plain`, for a state of any format so far.

    Only what a learner has today is read, which is all that format 2 needs: it also held each
    column's latest wild value, and whether its latest value was far.
    """
    settings = Settings(**plain["settings"])
    learner = (Classifier if settings.softmax else Regressor)(settings)
    names = list(to_plain(learner))
    if version == 1:
        plain = _from_format_1(plain, learner)
    for name in names:
        fresh, stored = getattr(learner, name), plain[name]
        if hasattr(fresh, "_fields"):
            stored = fresh._make(stored[field] for field in fresh._fields)
        setattr(learner, name, stored)
    learner.settings = settings
    learner.network = mlp.Network(plain["network"], (2 * learner.n_inputs, *settings.widths))
    learner.moments = {name: adam.Moments(**each) for name, each in plain["moments"].items()}
    learner.update_step_sizes()
    return learner


def _from_format_1(old: dict[str, Any], new: StreamOML) -> dict[str, Any]:
    """The state in today's format, with which the learner predicts as it did.

    Format 1 had no discriminant, no rival statistics, and units that ignored how often an input
    is present. What it lacks is taken from `new`, an untrained learner.
    """
    if n := old["values"].shape[1]:
        new.add_inputs(n)
    if isinstance(new, Classifier):
        for _ in old["origin"]:
            new.add_class()
        new.runs = new.runs._replace(returns=label_runs.RUNS)
        old = old | {"losses": np.append(old["losses"], 1)}
    inputs = _statistics(old["inputs"])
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
        "outputs": _statistics(old["outputs"])._asdict(),
    }
    return to_plain(new) | old | converted


def _statistics(old: dict[str, Array]) -> standardizer.Statistics:
    """Put format 1's statistics in force. Their values count as uncorrelated."""
    new = standardizer.Statistics(*np.array(standardizer.start(len(old["seen"]))))
    new.seen[0] = new.size[0] = old["seen"]
    new.mean[0] = new.latest[0] = old["mean"]
    new.deviation[0] = old["deviation"]
    new.jitter[0] = 2 * old["deviation"] ** 2
    return new
