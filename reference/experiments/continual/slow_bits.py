"""The job that takes a batch of small networks through Slowly Changing Regression."""

from typing import Any

import numpy as np

from reference.beyond import threshold_units
from reference.beyond.continual_backprop import Renewing
from reference.continual import predictor
from reference.experiments.engine.jobs import State
from reference.mlp import Network

RUNS = 10
"""For each seed, each with its own target. Targets differ far more than methods do."""


def run(seed: int, stretches: int, steps: int, width: int, **settings: Any) -> State:
    """Each stretch's mean squared `error`, and its share of units `dead`: (RUNS, stretches)."""
    streams = [
        threshold_units.slowly_changing(steps, np.random.default_rng((seed, 0, run)))
        for run in range(RUNS)
    ]
    rng, sizes = np.random.default_rng((seed, 1)), (threshold_units.BITS, width, 1)
    flat = np.stack([predictor.initialize(sizes, rng).flat for _ in streams])
    learner, errors, dead = Renewing(Network(flat, sizes), rng, **settings), [], []
    for _ in range(stretches):
        bits, targets = map(np.array, zip(*map(next, streams), strict=True))
        samples = ((bits[:, t, None], targets[:, t, None, None]) for t in range(steps))
        with np.errstate(all="ignore"):  # Some of the rates diverge.
            errors.append(np.mean([learner.step(*sample) for sample in samples], axis=0))
            dead.append((predictor.forward(learner.network, bits)[1].max(axis=1) == 0).mean(axis=1))
    error = np.transpose(errors)
    return {"error": error, "dead": np.transpose(dead), "cost": error[:, stretches // 2 :].mean()}
