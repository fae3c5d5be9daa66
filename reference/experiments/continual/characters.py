"""Split-Omniglot (Javed and White 2019, Section 4.2): learn features, then new classes in a row.

The features are the last of four convolutions. The head is linear, has no bias and starts at 0.
"""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from reference import adam, mlp
from reference.backend import Array
from reference.continual import convolution, oml_2019, predictor
from reference.continual.losses import CROSS_ENTROPY
from reference.experiments.continual import omniglot
from reference.experiments.engine.jobs import Settings, State
from reference.mlp import Layer

STRIDES = 2, 2, 1, 2
WAYS, SHOTS = 30, 15
"""The classes in a step of training, with two images each; and a class's images in the test."""
HEAD_RATES = tuple(10 ** (-power / 2) for power in range(13))
ADAMS_RATES, OUTPUTS_A_CLASS = HEAD_RATES[4:9], 5
"""For the authors' head, which has 1,000 outputs for their 200 classes."""
TRIAL_SHARE = 6
"""A trial of the rates has one in this many of a reported run's steps."""

Objective = Callable[[Array, Array, float], Array]
"""From features (2 ways, d), their classes (ways,) and Adam's rate, the features' gradient."""


def oml(inner_rate: float) -> Objective:
    """The head meets one image of each class in turn, and is then scored on another of each."""

    def gradient(r: Array, classes: Array, rate: float) -> Array:
        first, labels = np.zeros((r.shape[1], len(classes)), r.dtype), np.arange(len(classes))
        trajectory = labels[:, None]
        return oml_2019.through_head(first, r, trajectory, labels, inner_rate, CROSS_ENTROPY)[0]

    return gradient


def pretraining(head: Array) -> Objective:
    """Plain classification among all the training classes, with a head that Adam trains too."""
    moments = adam.start(head)

    def gradient(r: Array, classes: Array, rate: float) -> Array:
        grad_logits = CROSS_ENTROPY.gradient(r @ head, np.tile(classes, 2))
        grad_r = grad_logits @ head.T
        adam.step(head, r.T @ grad_logits, moments, rate)
        return grad_r

    return gradient


def train(
    layers: list[Layer], pool: Array, objective: Objective, rates: Array, rng: np.random.Generator
) -> None:
    """A step of Adam at each of the rates.  pool: (classes, drawings, height, width)."""
    moments = [[adam.start(array) for array in layer] for layer in layers]
    for rate in rates.tolist():
        classes = rng.permutation(len(pool))[:WAYS]
        drawings = rng.random((pool.shape[1], len(classes))).argsort(axis=0)[:2]
        images = np.concatenate(pool[classes, drawings])[..., None]
        activations = convolution.forward(layers, STRIDES, images)
        grad_r = objective(activations[-1].reshape(len(images), -1), classes, rate)
        gradient = convolution.vjp(layers, STRIDES, activations, grad_r)
        for of_a_layer in zip(layers, gradient, moments, strict=True):
            for array, its_gradient, its_moments in zip(*of_a_layer, strict=True):
                adam.step(array, its_gradient, its_moments, rate)


def encode(layers: list[Layer], characters: Array) -> Array:
    """The features, (classes, drawings, d)."""
    found = [convolution.forward(layers, STRIDES, each[..., None])[-1] for each in characters]
    return np.reshape(found, (*characters.shape[:2], -1))


def draw(features: Array, classes: int, rng: np.random.Generator) -> Array:
    """Random classes, each with its drawings in a random order."""
    drawings = rng.random((classes, features.shape[1])).argsort(axis=1)
    return features[rng.permutation(len(features))[:classes, None], drawings]


def one_pass(
    features: Array, classes: int, rate: float, shuffled: bool, rng: np.random.Generator
) -> Array:
    """Learn random classes an image at a time, in order unless `shuffled`.

    Returns the accuracy on the other drawings of the classes so far, after each of `counts`.
    """
    r = draw(features, classes, rng)
    order = rng.permutation(classes * SHOTS) if shuffled else np.arange(classes * SHOTS)
    head, accuracies = np.zeros((r.shape[2], classes), r.dtype), []
    for c, rows in enumerate(order.reshape(classes, SHOTS, 1)):
        labels, shots = np.divmod(rows, SHOTS)
        head = oml_2019.follow(head, r[labels, shots], labels, rate, CROSS_ENTROPY)[-1]
        if c + 1 in counts(classes):
            answers = (r[: c + 1, SHOTS:] @ head).argmax(axis=-1)
            accuracies.append(np.mean(answers == np.arange(c + 1)[:, None]))
    return np.array(accuracies)


def authors_pass(features: Array, classes: int, rate: float, rng: np.random.Generator) -> Array:
    """The last accuracy, in order, of the authors' head: He's weights and a bias, moved by Adam."""
    r = draw(features, classes, rng)
    head = predictor.initialize((r.shape[2], OUTPUTS_A_CLASS * classes), rng, "float32")
    head.layers[0].weight[...] = mlp.he_normal(head.sizes[0], head.sizes, rng)
    moments, labels = adam.start(head.flat), np.arange(classes)[:, None]
    for c, shot in np.ndindex(classes, SHOTS):
        gradient = predictor.gradient(head, r[c, shot, None], labels[c], CROSS_ENTROPY)
        adam.step(head.flat, gradient, moments, rate)
    return np.mean(predictor.outputs(head, r[:, SHOTS:]).argmax(axis=-1) == labels)


def counts(classes: int) -> list[int]:
    """10, 20, ..., and all of them."""
    return [*range(10, classes, 10), classes]


def load(data: Settings, classes: int) -> tuple[Array, Array, Array]:
    """Characters to train on, to choose rates on, and to test on. Tuning never sees the last."""
    if data["folder"] is None:
        made_up = omniglot.stand_in(8 * classes, np.random.default_rng(0))
        background, evaluation = np.split(made_up, [6 * classes])
    else:
        background, evaluation, digest = omniglot.read(Path(data["folder"]))
        if digest != data["digest"]:
            raise ValueError(f"the images in {data['folder']} changed during the run")
    pool, held_out = np.split(background, [-min(classes, len(background) // 2)])
    turned = np.concatenate([np.rot90(pool, turns, axes=(2, 3)) for turns in range(4)])
    return turned, held_out, held_out if data["tuning"] else evaluation


def run(
    seed: int,
    data: Settings,
    channels: list[int],
    steps: int,
    classes: int,
    orders: int,
    learning_rate: float = 0.0,
    inner_rate: float | None = None,
) -> State:
    """Learn features, by OML if there is an inner rate, and test a head on them `orders` times.

    A slow head only adds up each class's features, and so cannot forget. `fast` is the last
    accuracy in order and shuffled, at the rate that is best for shuffled images.
    """
    (pool, held_out, tested), rng = load(data, classes), np.random.default_rng((seed, 1))
    layers = convolution.initialize((1, *channels), rng)
    if inner_rate is None:
        objective = pretraining(np.zeros((encode(layers, pool[:1]).shape[2], len(pool)), "float32"))
    else:
        objective = oml(inner_rate)
    steps //= TRIAL_SHARE if data["tuning"] else 1
    train(layers, pool, objective, np.linspace(learning_rate, 0, steps, endpoint=False), rng)

    def test(features: Array, rate: float, kind: Callable[..., Array], trial: bool) -> Array:
        stream, times = (2, 1) if trial else (0, orders)
        fresh, n = np.random.default_rng((seed, stream)), min(classes, len(features))
        return np.mean([kind(features, n, rate, rng=fresh) for _ in range(times)], axis=0)

    def best(rates: Sequence[float], kind: Callable[..., Array]) -> float:
        return max(rates, key=lambda rate: test(for_trials, rate, kind, trial=True).flat[-1])

    for_trials, features = encode(layers, held_out), encode(layers, tested)
    in_order, shuffled = (partial(one_pass, shuffled=each) for each in (False, True))
    accuracy = test(features, rate := best(HEAD_RATES, in_order), in_order, trial=False)
    if data["tuning"]:
        return {"cost": 1 - accuracy[-1]}
    fast_rate, adams_rate = best(HEAD_RATES, shuffled), best(ADAMS_RATES, authors_pass)
    fast = [test(features, fast_rate, kind, trial=False)[-1] for kind in (in_order, shuffled)]
    return {
        "accuracy": accuracy,
        "fast": np.array(fast),
        "authors": test(features, adams_rate, authors_pass, trial=False),
        "head_rates": np.array([rate, fast_rate, adams_rate]),
        "activity": (features > 0).mean(axis=(0, 1)),
        "classes": np.array(min(classes, len(tested))),
    }
