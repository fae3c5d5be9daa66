"""The job that takes a batch of small networks through Slowly Changing Regression."""

from typing import Any

import numpy as np

from reference.continual import threshold_units
from reference.continual.continual_backprop import Renewing
from reference.experiments.engine.jobs import State

RUNS = 50
"""For each seed, each with its own target. Targets differ far more than methods do."""
LOOKED_AT = 1000
"""A unit is dead if it is 0 on so many of a stretch's last inputs."""


def run(seed: int, stretches: int, steps: int, width: int, **settings: Any) -> State:
    """Each stretch's mean squared `error`, and its share of units `dead`: (RUNS, stretches)."""
    streams = [
        threshold_units.slowly_changing(steps, np.random.default_rng((seed, 0, run)))
        for run in range(RUNS)
    ]
    rng = np.random.default_rng((seed, 1))
    learner, errors, dead = Renewing(threshold_units.BITS, width, RUNS, rng, **settings), [], []
    for _ in range(stretches):
        parts = zip(*map(next, streams), strict=True)
        bits, targets = (np.stack(part, axis=-1).astype(float) for part in parts)
        with np.errstate(all="ignore"):  # Some of the rates diverge.
            errors.append(np.mean(list(map(learner.step, bits, targets)), axis=0))
            sums = bits[-LOOKED_AT:].transpose(2, 0, 1) @ learner.incoming.transpose(2, 0, 1)
            dead.append((sums.max(axis=1) + learner.bias.T <= 0).mean(axis=1))
    error = np.transpose(errors)
    return {"error": error, "dead": np.transpose(dead), "cost": error[:, stretches // 2 :].mean()}
