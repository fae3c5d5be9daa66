"""Incremental sine waves (Javed and White 2019, Section 4.1).

A problem is ten waves. An input is x and the wave's number, one-hot. The head meets the waves one
after another, and should end up knowing them all.
"""

import numpy as np

from reference import adam
from reference.backend import Array
from reference.continual import losses, oml_2019, predictor
from reference.continual.maml import Batch
from reference.experiments.continual import sinusoids
from reference.experiments.engine.jobs import State
from reference.mlp import Network

WAVES, TRAINING_WAVES, BATCH = 10, 400, 8
HELD_OUT = 16
"""Samples of each wave in the outer loss."""
HEAD_RATES = tuple(2.0**-power for power in range(14))


def sample(problem: Array, count: int, rng: np.random.Generator) -> Batch:
    """Inputs (WAVES, count, 1 + WAVES) and targets (WAVES, count, 1)."""
    x, y = sinusoids.sample(problem, count, rng)
    numbers = np.repeat(np.eye(WAVES, dtype=x.dtype)[:, None], count, axis=1)
    return np.concatenate([x, numbers], axis=-1), y


def regroup(batch: Batch, *shape: int) -> Batch:
    """The same samples in the same order, under other leading axes."""
    return batch[0].reshape(*shape, 1 + WAVES), batch[1].reshape(*shape, 1)


def meta_train(
    network: Network, iterations: int, batches: int,
    learning_rate: float, inner_rate: float, rng: np.random.Generator,
) -> Network:  # fmt: skip
    """OML, on problems drawn from a fixed pool of waves."""
    pool, moments = sinusoids.draw_waves((TRAINING_WAVES,), rng), adam.start(network.flat)
    for _ in range(iterations):
        problem = rng.choice(pool, WAVES, replace=False)
        trajectory = regroup(sample(problem, batches * BATCH, rng), -1, BATCH)
        held_out = regroup(sample(problem, HELD_OUT, rng), -1)
        gradient = oml_2019.gradient(network, trajectory, held_out, inner_rate)
        adam.step(network.flat, gradient, moments, learning_rate)
    return network


def pretrain(
    network: Network, iterations: int, batches: int, learning_rate: float, rng: np.random.Generator
) -> Network:
    """Plain multi-task training on the pool, with as many samples a step as OML has.

    The pool is cut into problems, each with its own output. Their mean is the head that is kept.
    """
    pool = sinusoids.draw_waves((TRAINING_WAVES // WAVES, WAVES), rng)
    wide = predictor.initialize((*network.sizes[:-1], len(pool)), rng, "float32")
    moments = adam.start(wide.flat)
    for _ in range(iterations):
        owners = rng.integers(len(pool), size=(WAVES, batches * BATCH + HELD_OUT))
        inputs, _ = sample(pool[0], owners.shape[1], rng)
        targets = sinusoids.wave(pool[owners, np.arange(WAVES)[:, None]], inputs[..., :1, None])
        activations = predictor.forward(wide, inputs.reshape(owners.size, -1))
        errors = losses.squared_error_gradient(activations[-1], targets.reshape(-1, 1))
        own = losses.one_hot(owners.ravel(), len(pool))
        gradient = predictor.backward(wide, activations, own * errors)
        adam.step(wide.flat, gradient, moments, learning_rate)
    encoder, head = wide.flat[: -oml_2019.head(wide).size], oml_2019.head(wide).mean(axis=1)
    return Network(np.concatenate([encoder, head]), network.sizes)


def errors(
    network: Network, rate: float, batches: int, shuffled: bool, rng: np.random.Generator
) -> Array:
    """On a fresh problem: each wave's error at first and after each tenth, (1 + WAVES, WAVES)."""
    problem = sinusoids.draw_waves((WAVES,), rng)
    inputs, targets = regroup(sample(problem, batches * BATCH, rng), -1)
    test_inputs, test_targets = sample(problem, 2 * HELD_OUT, rng)
    order = rng.permutation(len(inputs)) if shuffled else slice(None)
    inputs, targets = regroup((inputs[order], targets[order]), -1, BATCH)
    features, test_features = (oml_2019.features(network, x)[0] for x in (inputs, test_inputs))
    heads = oml_2019.follow(oml_2019.head(network), features, targets, rate)[::batches]
    return losses.squared_error(test_features @ np.array(heads)[:, None], test_targets)


def run(
    seed: int, widths: list[int], iterations: int, batches: int, test_batches: int, problems: int,
    learning_rate: float, inner_rate: float | None = None,
) -> State:  # fmt: skip
    """Learn features, by OML if there is an inner rate, and test a head on them.

    Each wave has `batches` batches in training and `test_batches` in the test. The head's rate is
    chosen on three problems that are not among those reported.
    """
    rng = np.random.default_rng((seed, 1))
    network = predictor.initialize((1 + WAVES, *widths, 1), rng, "float32")

    def test(rate: float, shuffled: bool, count: int, stream: int) -> Array:
        fresh = np.random.default_rng((seed, stream))
        runs = [errors(network, rate, test_batches, shuffled, fresh) for _ in range(count)]
        return np.mean(runs, axis=0)

    result = {}
    with np.errstate(over="ignore", invalid="ignore"):  # Some of the rates diverge.
        if inner_rate is None:
            network = pretrain(network, iterations, batches, learning_rate, rng)
        else:
            network = meta_train(network, iterations, batches, learning_rate, inner_rate, rng)
        for name, shuffled in ("errors", False), ("shuffled", True):
            tried = [test(rate, shuffled, min(3, problems), 2)[-1].mean() for rate in HEAD_RATES]
            best = HEAD_RATES[np.nan_to_num(tried, nan=np.inf).argmin()]
            result[name] = test(best, shuffled, problems, 0)
        inputs, _ = regroup(sample(sinusoids.draw_waves((WAVES,), rng), 200, rng), -1)
        activity = (oml_2019.features(network, inputs)[0][:, :-1] > 0).mean(axis=0)
    return result | {"activity": activity, "cost": result["errors"][-1].mean()}
