"""MAML's few-shot regression (Finn, Abbeel and Levine 2017, Section 5.1)."""

import numpy as np

from reference import adam
from reference.backend import Array
from reference.continual import losses, maml, predictor
from reference.experiments.engine.jobs import State
from reference.mlp import Network

TASKS_PER_STEP, TRAINING_SHOTS = 25, 10
OUTER_RATE = 1e-3
FINE_TUNING_RATES = 0.001, 0.002, 0.005, 0.01, 0.02, 0.05
TEST_SHOTS, TEST_STEPS = (5, 10), 10
GRID = np.linspace(-5, 5, 100, dtype=np.float32)[:, None]


def draw_waves(shape: tuple[int, ...], rng: np.random.Generator) -> Array:
    """Amplitudes in [0.1, 5] and phases in [0, π]: (*shape, 2)."""
    return rng.uniform((0.1, 0), (5, np.pi), (*shape, 2)).astype(np.float32)


def wave(waves: Array, x: Array) -> Array:
    """y = A sin(x − φ).  waves: (..., 2).  x, y: (..., k, 1)."""
    return waves[..., None, :1] * np.sin(x - waves[..., None, 1:])


def sample(waves: Array, shots: int, rng: np.random.Generator) -> maml.Batch:
    """Points of each wave, with x uniform in [−5, 5]."""
    x = rng.uniform(-5, 5, (*waves.shape[:-1], shots, 1)).astype(np.float32)
    return x, wave(waves, x)


def run(
    seed: int, widths: list[int], iterations: int, test_tasks: int, order: int, inner_rate: float
) -> State:
    """Train with the gradient of this order, or with no inner step at order 0. Then test.

    MAML adapts at the rate that it was trained for. Order 0 takes the best on other waves.
    """
    rng = np.random.default_rng((seed, 1))
    network = predictor.initialize((1, *widths, 1), rng, "float32")
    moments = adam.start(network.flat)
    for _ in range(iterations):
        x, y = sample(draw_waves((TASKS_PER_STEP,), rng), 2 * TRAINING_SHOTS, rng)
        if order:
            train, held_out = zip(np.split(x, 2, axis=1), np.split(y, 2, axis=1), strict=True)
            each = maml.gradient(network, train, held_out, inner_rate, first_order=order == 1)
            gradient = each.mean(axis=0)
        else:
            pooled = x.reshape(-1, 1), y.reshape(-1, 1)
            gradient = predictor.gradient(network, *pooled, losses.SQUARED_ERROR)
        adam.step(network.flat, gradient, moments, OUTER_RATE)

    def cost(rate: float) -> float:
        errors = evaluate(network, rate, test_tasks, np.random.default_rng((seed, 2)))["errors"]
        return np.nan_to_num(errors[..., 1:].mean(), nan=np.inf)

    with np.errstate(over="ignore", invalid="ignore"):  # Some of the rates diverge.
        rate = inner_rate if order else min(FINE_TUNING_RATES, key=cost)
    return evaluate(network, rate, test_tasks, np.random.default_rng((seed, 0)))


def evaluate(network: Network, rate: float, n_tasks: int, rng: np.random.Generator) -> State:
    """The errors (shots, tasks, steps + 1) on fresh waves, and the first wave's 10-shot fits."""
    waves, errors = draw_waves((n_tasks,), rng), []
    for shots in TEST_SHOTS:
        x, y = sample(waves, shots, rng)
        path = maml.adapt(network, (x, y), rate, TEST_STEPS)
        fits = np.stack(np.broadcast_arrays(*(predictor.outputs(step, GRID) for step in path)))
        errors.append(losses.squared_error(fits, wave(waves, GRID)).T)
    example = {"wave": waves[0], "points": np.hstack([x[0], y[0]]), "fits": fits[:, 0, :, 0]}
    return example | {"errors": np.array(errors), "rate": np.array(rate)}
