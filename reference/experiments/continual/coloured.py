"""Coloured digits (Arjovsky et al. 2019), on which a colour predicts the label better than a shape.

The label says whether the digit is in the lower half of the classes, and is wrong a quarter of the
time. So shape alone can score 0.75 at most.
"""

from itertools import islice

import numpy as np

from reference.backend import Array
from reference.beyond import pwb
from reference.experiments.continual import images
from reference.experiments.engine.jobs import Settings, State

SEEN, UNSEEN = (0.01, 0.24), (0.9,)
"""In each environment, how often the colour disagrees with the label."""
TESTS, MOST_SIDE = 20, 14


def environments(
    source: images.Labelled, disagreements: tuple[float, ...], count: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Images (E, count, height, width, 2) in red or green, and targets (E, count) of ±1."""
    drawn = source.take(rng.integers(len(source.labels), size=(len(disagreements), count)))
    labels = (drawn.labels <= source.labels.max() / 2) ^ (rng.random(drawn.labels.shape) < 0.25)
    red = labels ^ (rng.random(labels.shape) < np.array(disagreements)[:, None])
    every = -(-max(drawn.images.shape[2:]) // MOST_SIDE)
    colours = np.stack([red, ~red], axis=-1)[:, :, None, None]
    return drawn.images[..., ::every, ::every, None] * colours, 2 * labels.astype(np.float32) - 1


def run(
    seed: int,
    data: Settings,
    samples: int,
    width: int,
    proposals: int,
    ridge: float,
    channels: int = 1,
    gradient: bool = False,
    by_loss: bool = False,
    blind: bool = False,
    probe: bool = False,
) -> State:
    """The `accuracy` on test images as the search goes on, (1 + TESTS, 2): seen and unseen colours.

    If `blind`, K starts the same for both colours, and stays so. With `probe`, a gradient proposal
    and a random one are also drawn at each test: `to_colour`, (2,), has the shares of them that
    rely more on the colour than K does.
    """
    (train, test), rng = images.load(data), np.random.default_rng(seed)
    pictures, targets = environments(train, SEEN, samples, rng)
    tests = [environments(test, shares, samples, rng) for shares in (SEEN, UNSEEN)]
    shape = width, *pictures.shape[2:4], channels
    filters = rng.choice(np.array([-1, 0, 1], np.float32), shape, p=(0.2, 0.6, 0.2))
    kernel = rng.integers(2, size=(9 * channels, 2)).astype(np.float32)
    problem = pwb.Problem(pictures, targets, filters, ridge)

    def scores(kernel: Array) -> list[Array]:
        """y ŷ for each test image, with the colours as in training and reversed."""
        head = pwb.heads(pwb.features(kernel, filters, pictures), targets, ridge)[1]
        return [y * (pwb.features(kernel, filters, x) @ head) for x, y in tests]

    def reliance(kernel: Array) -> float:
        """On the colour: how far the mean score falls when it is reversed."""
        seen, unseen = scores(kernel)
        return seen.mean() - unseen.mean()

    kernels = [kernel[:, [0, 0]]] * (1 + proposals)
    if not blind:
        propose = pwb.descend if gradient else pwb.perturb
        found = pwb.search(kernel, problem, propose, pwb.loss if by_loss else pwb.variance, rng)
        kernels = [kernel, *islice(found, proposals)]
    path = kernels[:: proposals // TESTS]
    curve = np.array([[np.mean(each > 0) for each in scores(kernel)] for kernel in path])
    accepted = np.diff(kernels, axis=0).any(axis=(1, 2)).sum()
    result = {"accuracy": curve, "accepted": accepted, "cost": 1 - curve[-1].min()}
    if probe and not data["tuning"]:
        kinds = pwb.descend, pwb.perturb
        after = np.array([[reliance(kind(k, problem, rng)) for k in path] for kind in kinds])
        result["to_colour"] = np.mean(after > [reliance(k) for k in path], axis=1)
    return result
