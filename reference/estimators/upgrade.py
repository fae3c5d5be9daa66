"""From an earlier release's pickle to a learner that predicts the same."""

from dataclasses import replace
from typing import Any

import numpy as np

from reference import adam, mlp
from reference.beyond import label_runs, standardizer
from reference.beyond.stream_oml import Lesson, Settings, StreamOML


def from_format_1(old: dict[str, Any]) -> StreamOML:
    """Format 1 had no discriminant, no rival statistics, and 1 as the unit of presence."""
    new = StreamOML.start(Settings(**old["settings"]))
    c, n = len(old["origin"]), old["values"].shape[1]
    new.add_inputs(n)
    for _ in range(c):
        new.add_output()
    inputs = _statistics(**old["inputs"])
    scale = standardizer.scale(inputs, old["steps"])
    network = mlp.Network(old["network"].copy(), new.network.sizes)
    heads = np.array([old["heads"], old["first_heads"]])
    heads[..., 2 : 2 + 2 * n : 2] *= scale.unit[1::2]
    network.layers[0].weight[1::2] *= scale.unit[1::2, None]
    rows = zip(old["values"], old["targets"], strict=True)
    return replace(
        new,
        **{name: old[name] for name in ("log_factors", "latest_losses", "origin", "was_far")},
        network=network,
        moments={name: adam.Moments(**each) for name, each in old["moments"].items()},
        heads=heads[0],
        first_heads=heads[1],
        window=[Lesson(standardizer.read(inputs, x), y, 1, 1) for x, y in rows],
        losses=np.append(old["losses"], [1.0] * new.settings.softmax),
        steps=old["steps"],
        scored=old["steps"],
        inputs=inputs,
        scale=scale,
        outputs=_statistics(**old["outputs"]),
        runs=new.runs._replace(returns=label_runs.RUNS),
    )


def _statistics(seen: Any, mean: Any, deviation: Any, was_far: Any) -> standardizer.Statistics:
    """The old statistics are in force, and their values count as uncorrelated."""
    new = standardizer.Statistics._make(map(np.copy, standardizer.start(len(seen))))
    new.seen[0], new.size[0], new.was_far[0] = seen, seen, was_far
    new.mean[0], new.latest[0] = mean, mean
    new.deviation[0], new.jitter[0] = deviation, 2 * deviation**2
    return new
