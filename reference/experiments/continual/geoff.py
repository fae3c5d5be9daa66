"""The job that takes a learner with one hidden layer through Crossprop's six tasks."""

import warnings
from typing import Any

import numpy as np

from reference.backend import Array
from reference.continual import crossprop, threshold_units
from reference.continual.threshold_units import BITS
from reference.experiments.engine.jobs import State
from reference.experiments.engine.measures import squared_errors
from reference.runtime.oml import OML

POINTS = 10
"""On the curve, for each task."""


def head_alone(network: crossprop.Shallow, x: Array, target: float, rate: float) -> float:
    """Backprop on a copy of U, which is then dropped."""
    return crossprop.backprop(network._replace(incoming=network.incoming.copy()), x, target, rate)


RULES = {
    "Crossprop": crossprop.crossprop,
    "Backprop": crossprop.backprop,
    "Fixed features": head_alone,
}


def run(seed: int, steps: int, width: int, rule: str, **rates: Any) -> State:
    """The mean squared `error`, (6 POINTS,), and each task's `change` in U: ‖ΔU‖ / ‖U₀‖, (6,)."""
    rng = np.random.default_rng((seed, 1))
    if rule == "OML":
        learner = OML(BITS, widths=(width,), max_gain=None, rng=rng, **rates)
        incoming = learner.layers()[0].weight[0]
    else:
        network = crossprop.initialize(BITS + 1, width, rng)
        incoming, step = network.incoming, RULES[rule]

    def learn(bits: Array, targets: Array) -> Array:
        if rule == "OML":
            return learner.run(bits, targets)
        samples = zip(np.insert(bits, BITS, 1, axis=1), targets, strict=True)
        return targets - [step(network, x, y, rates["learning_rate"]) for x, y in samples]

    errors, weights = [], [incoming.copy()]
    with warnings.catch_warnings(action="ignore"):  # Some of the rates diverge.
        for bits, targets in threshold_units.geoff(steps, np.random.default_rng((seed, 0))):
            errors.append(squared_errors(learn(bits, targets), targets).reshape(POINTS, -1))
            weights.append(incoming.copy())
        moves = np.linalg.norm(np.diff(weights, axis=0), axis=(1, 2))
    error = np.concatenate(errors).mean(axis=1)
    change = moves / np.linalg.norm(weights[0])
    return {"error": error, "change": change, "cost": error[POINTS:].mean()}
