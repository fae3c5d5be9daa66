"""Coloured digits (Arjovsky et al. 2019), on which a colour predicts the label better than a shape.

The label says whether the digit is in the lower half of the classes, and is wrong a quarter of the
time. So shape alone can score 0.75 at most.
"""

from itertools import chain, islice

import numpy as np
from scipy import sparse

from reference.backend import Array
from reference.continual import pwb
from reference.experiments.continual import images
from reference.experiments.engine.jobs import Settings, State

SEEN, UNSEEN = (0.01, 0.24), (0.9,)
"""In each environment, how often the colour disagrees with the label."""
TESTS, MOST_TESTED, MOST_SIDE, CHANNELS = 20, 10_000, 14, 4


def environments(
    source: images.Labelled, disagreements: tuple[float, ...], count: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Images (E, count, height, width, 2) in red or green, and targets (E, count) of ±1.

    No image is used again while there are others.
    """
    drawn = source.take(np.resize(rng.permutation(len(source.labels)), (len(disagreements), count)))
    labels = (drawn.labels <= source.labels.max() / 2) ^ (rng.random(drawn.labels.shape) < 0.25)
    red = labels ^ (rng.random(labels.shape) < np.array(disagreements)[:, None])
    every = -(-max(drawn.images.shape[2:]) // MOST_SIDE)
    colours = np.stack([red, ~red], axis=-1)[:, :, None, None]
    return drawn.images[..., ::every, ::every, None] * colours, 2 * labels.astype(np.float32) - 1


def as_problem(pictures: Array, targets: Array) -> pwb.Problem:
    """Most pixels are 0, so a sparse matrix is quicker."""
    return pwb.Problem(sparse.csr_array(pictures.reshape(targets.size, -1)), targets)


def run(
    seed: int,
    data: Settings,
    samples: int,
    width: int,
    rounds: int,
    feature_steps: int = 9,
    gradient: bool = False,
    by_loss: bool = False,
    probe: bool = False,
) -> State:
    """The `accuracy` on test images as the search goes on, (1 + TESTS, 2): seen and unseen colours.

    With `probe`, a gradient proposal and a random one are also drawn at each test: `to_colour`,
    (2,), has the shares of them that rely more on the colour than K does.
    """
    (train, test), rng = images.load(data), np.random.default_rng((seed, 0))
    pictures, targets = environments(train, SEEN, samples, rng)
    problem, count = as_problem(pictures, targets), min(samples, MOST_TESTED)
    tests = [as_problem(*environments(test, shares, count, rng)) for shares in (SEEN, UNSEEN)]
    positive, negative = rng.random((2, width, *pictures.shape[2:4], CHANNELS)) < 0.25
    kernel = rng.integers(2, size=(9 * CHANNELS, 2)).astype(np.float32)
    first = pwb.fit(kernel, positive.astype(np.float32) - negative, problem)

    def outputs(found: pwb.Fit) -> list[tuple[Array, Array]]:
        """ŷ and y, with the colours as in training and reversed."""
        head = pwb.head(found)
        return [(pwb.features(found.kernel, found.filters, x) @ head, y.ravel()) for x, y in tests]

    def reliance(found: pwb.Fit) -> float:
        """On the colour: how far the mean of y ŷ falls when it is reversed."""
        seen, unseen = (np.mean(guess * y) for guess, y in outputs(found))
        return float(seen - unseen)

    propose, score = pwb.descend if gradient else pwb.perturb, pwb.loss if by_loss else pwb.variance
    path = chain([first], pwb.search(first, problem, propose, score, feature_steps, rng))
    curve, to_colour, probe_rng = [], [], np.random.default_rng((seed, 1))
    for found in islice(path, 0, rounds + 1, rounds // TESTS):
        curve.append([np.mean((guess > 0) == (y > 0)) for guess, y in outputs(found)])
        if probe:
            kernels = [kind(found, problem, probe_rng) for kind in (pwb.descend, pwb.perturb)]
            after = [reliance(pwb.fit(each, found.filters, problem)) for each in kernels]
            to_colour.append(np.greater(after, reliance(found)))
    return {"accuracy": np.array(curve)} | ({"to_colour": np.mean(to_colour, 0)} if probe else {})
