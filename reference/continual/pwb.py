"""Perturbations with Backtracking (Javed, White and Bengio 2020): Javed 2020, Chapter 7.

A feature is spurious if its relation to the target differs between environments, and then so does
its weight in the head. PwB changes the representation at random, and undoes the change unless the
weights' variance stays as low. This follows its authors' code, in which each head is a ridge
regression, since that is where online learning would take it.

The representation is a 3×3 convolution K of zeros and ones, and then filters V of −1, 0 and 1.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from reference.backend import Array
from reference.continual import convolution

RIDGE = 1e-3
MOST_CHANGED = 0.2
"""The highest chance that a perturbation takes an entry."""


class Problem(NamedTuple):
    """E environments of N images each."""

    images: Any  # X: (E N, height · width · colours), an array or a sparse matrix.
    targets: Array  # y: (E, N)


class Fit(NamedTuple):
    """A representation, and all that its heads need to know of a problem."""

    kernel: Array  # K: (9 channels, colours)
    filters: Array  # V: (d, height, width, channels)
    r: Array  # R: (E, N, d)
    gram: Array  # RᵀR: (E, d, d)
    moment: Array  # Rᵀy: (E, d)


def features(kernel: Array, filters: Array, images: Any) -> Array:
    """r = [X · (V ∗ K) > 0]: (images, d).

    To convolve the d filters is the same as to convolve all the images, with K turned round.
    """
    weights = (convolution.patches(filters, 1) @ kernel).reshape(len(filters), -1)
    return (images @ weights.T > 0).astype(kernel.dtype)


def fit(kernel: Array, filters: Array, problem: Problem) -> Fit:
    """From nothing."""
    r = features(kernel, filters, problem.images).reshape(*problem.targets.shape, -1)
    return Fit(kernel, filters, r, r.mT @ r, (problem.targets[:, None] @ r)[:, 0])


def refit(found: Fit, j: int, its_filter: Array, problem: Problem) -> None:
    """Give feature j another filter, in place. Only its row and column of RᵀR change."""
    column = features(found.kernel, its_filter[None], problem.images).reshape(problem.targets.shape)
    found.filters[j], found.r[..., j] = its_filter, column
    found.gram[:, j] = found.gram[:, :, j] = (column[:, None] @ found.r)[:, 0]
    found.moment[:, j] = (column * problem.targets).sum(axis=1)


def solve(found: Fit, gram: Array, moment: Array) -> Array:
    """W = (RᵀR + λ E N I)⁻¹ Rᵀy.  The penalty is the same for one environment as for all."""
    penalty = RIDGE * found.r[..., 0].size * np.eye(gram.shape[-1])
    return np.linalg.solve(gram + penalty, moment[..., None])[..., 0]


def head(found: Fit) -> Array:
    """The one for all environments together, which makes the predictions: (d,)."""
    return solve(found, found.gram.sum(axis=0), found.moment.sum(axis=0))


def variance(found: Fit) -> float:
    """PwB's score: the sum of each weight's variance across the environments' own heads."""
    return float(solve(found, found.gram, found.moment).var(axis=0).sum())


def loss(found: Fit) -> float:
    """LwB's score:  mean (r · W − y)² + λ ‖W‖² − mean y²,  which at W's minimum is −W · mean ry."""
    return float(-head(found) @ found.moment.sum(axis=0) / found.r[..., 0].size)


def loss_gradient(found: Fit, problem: Problem) -> Array:
    """In K, straight through the threshold, as if that had a slope of 1 (Bengio et al. 2013).

    W is at the loss's minimum, so its own change adds nothing.
    """
    w = head(found).astype(found.r.dtype)
    errors = (found.r @ w - problem.targets).ravel()
    grad_pixels = (2 / len(errors)) * (errors @ problem.images)
    patches = convolution.patches(np.tensordot(w, found.filters, 1)[None], 1)
    return patches.reshape(-1, len(found.kernel)).T @ grad_pixels.reshape(-1, found.kernel.shape[1])


def overwrite(array: Array, value: int, rng: np.random.Generator) -> Array:
    """A copy in which each entry has become `value` with one chance, itself drawn at random."""
    return np.where(rng.random(array.shape) < rng.uniform(0, MOST_CHANGED), value, array)


def perturb(found: Fit, problem: Problem, rng: np.random.Generator) -> Array:
    """PwB's proposal for K. One that changes nothing is drawn again, and so is the useless 0."""
    while True:
        kernel = overwrite(found.kernel, int(rng.integers(2)), rng)
        if kernel.any() and (kernel != found.kernel).any():
            return kernel


def descend(found: Fit, problem: Problem, rng: np.random.Generator) -> Array:
    """A gradient proposal: a step whose largest entry is from 0.01 to 1, evenly in logarithm."""
    gradient = loss_gradient(found, problem)
    return found.kernel - 10 ** rng.uniform(-2, 0) * gradient / (abs(gradient).max() or 1)


def vary_feature(found: Fit, problem: Problem, rng: np.random.Generator) -> None:
    """Perturb the feature with the lowest weight, in place.

    The authors undo that if the weight was higher than its new magnitude. As the lowest weight is
    taken with its sign, it is nearly always negative, and the change stays.
    """
    weights = head(found)
    j = int(weights.argmin())
    old = found.filters[j].copy()
    refit(found, j, overwrite(old, int(rng.integers(-1, 2)), rng), problem)
    if weights[j] > 0 and weights[j] > abs(head(found)[j]):
        refit(found, j, old, problem)


def search(
    found: Fit,
    problem: Problem,
    propose: Callable[[Fit, Problem, np.random.Generator], Array],
    score: Callable[[Fit], float],
    feature_steps: int,
    rng: np.random.Generator,
) -> Iterator[Fit]:
    """Rounds without end: a proposal for K, then steps on the features, which are in place."""
    while True:
        proposal = fit(propose(found, problem, rng), found.filters, problem)
        if score(proposal) <= score(found):
            found = proposal
        for _ in range(feature_steps):
            vary_feature(found, problem, rng)
        yield found
