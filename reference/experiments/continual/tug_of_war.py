"""Two regression tasks for a model so small, y = w x + b, that its whole loss can be drawn."""

import numpy as np

from reference.continual import losses, predictor
from reference.experiments.engine.jobs import State
from reference.mlp import Network

SIZES, SAMPLES, BATCH, RATE = (1, 1), 200, 16, 0.04
START = 0.2, -2.2
WEIGHTS, BIASES = np.linspace(-2.2, 2.2, 60), np.linspace(-2.6, 1.8, 60)


def run(seed: int, steps: int) -> State:
    """Descend task 1, then task 2; and from the same start, both at once.

    The tasks are the two halves of the curve y = x², so no line fits both as well as it can either.
    """
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 1.5, (2, SAMPLES, 1)) * np.reshape([-1, 1], (2, 1, 1))
    y = x**2 + rng.normal(0, 0.1, x.shape)
    paths, pulls = np.zeros((3, steps, 2)), np.zeros((3, steps, 2, 2))
    for phase, shares in enumerate([(1, 0), (0, 1), (0.5, 0.5)]):
        point = paths[0, -1] if phase == 1 else np.array(START)
        for step in range(steps):
            rows = rng.integers(SAMPLES, size=BATCH)
            line = Network(point, SIZES)
            pull = -predictor.gradient(line, x[:, rows], y[:, rows], losses.SQUARED_ERROR)
            paths[phase, step], pulls[phase, step] = point, pull
            point = point + RATE * np.dot(shares, pull)
    lines = np.stack(np.meshgrid(WEIGHTS, BIASES), axis=-1)
    surface, ends = (
        losses.squared_error(predictor.outputs(Network(points[..., None, :], SIZES), x), y)
        for points in (lines, paths[:, -1])
    )
    return {"paths": paths, "pulls": pulls, "surface": surface, "losses": ends}
