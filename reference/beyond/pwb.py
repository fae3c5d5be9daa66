"""Perturbations with Backtracking (Javed, White and Bengio 2020): Javed 2020, Chapter 7.

A feature is spurious if its relation to the target differs between environments, and then so does
its weight in the head. PwB changes the representation at random, and undoes the change unless the
weights' variance falls. As in its authors' code, each environment's head is a ridge regression,
which is where online learning would take it.

The representation is a 3×3 convolution K, which is searched, and then fixed random filters V.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from reference.backend import Array
from reference.continual import convolution


class Problem(NamedTuple):
    """E environments of N images each, and what is fixed about their learner."""

    images: Array  # X: (E, N, height, width, colours)
    targets: Array  # y: (E, N)
    filters: Array  # V: (d, height, width, channels)
    ridge: float


def features(kernel: Array, filters: Array, images: Array) -> Array:
    """r = tanh(X · (V ∗ K)): (..., d).  K: (9 channels, colours).

    To convolve the d filters is the same as to convolve all the images, with K turned round.
    """
    weights = (convolution.patches(filters, 1) @ kernel).reshape(len(filters), -1)
    return np.tanh(images.reshape(*images.shape[:-3], -1) @ weights.T)


def heads(r: Array, targets: Array, ridge: float) -> tuple[Array, Array]:
    """W = (RᵀR / N + λ I)⁻¹ Rᵀy / N:  for each environment, (E, d), and for all together, (d,)."""
    gram = r.mT @ r / r.shape[1] + ridge * np.eye(r.shape[2], dtype=r.dtype)
    moment = r.mT @ targets[..., None] / r.shape[1]
    together = np.linalg.solve(gram.mean(axis=0), moment.mean(axis=0))
    return np.linalg.solve(gram, moment)[..., 0], together[..., 0]


def variance(kernel: Array, problem: Problem) -> float:
    """PwB's score: the sum of each weight's variance across the environments."""
    r = features(kernel, problem.filters, problem.images)
    return float(heads(r, problem.targets, problem.ridge)[0].var(axis=0).sum())


def loss(kernel: Array, problem: Problem) -> float:
    """LwB's score:  mean (r · W − y)² + λ ‖W‖²,  with one head for all environments."""
    r = features(kernel, problem.filters, problem.images)
    head = heads(r, problem.targets, problem.ridge)[1]
    return float(np.mean((r @ head - problem.targets) ** 2) + problem.ridge * head @ head)


def loss_gradient(kernel: Array, problem: Problem) -> Array:
    """In K. W is at the loss's minimum, so its own change adds nothing."""
    r = features(kernel, problem.filters, problem.images)
    head = heads(r, problem.targets, problem.ridge)[1]
    grad_sums = (2 / problem.targets.size) * (r @ head - problem.targets)[..., None] * head
    grad_sums = (grad_sums * (1 - r**2)).reshape(-1, len(head))
    grad_weights = grad_sums.T @ problem.images.reshape(len(grad_sums), -1)
    patches = convolution.patches(problem.filters, 1).reshape(-1, len(kernel))
    return patches.T @ grad_weights.reshape(len(patches), -1)


def perturb(kernel: Array, problem: Problem, rng: np.random.Generator) -> Array:
    """PwB's proposal: up to a fifth of K's entries, and at least one, all become 0 or all 1."""
    chosen = rng.permutation(kernel.size) <= rng.integers(kernel.size // 5)
    return np.where(chosen.reshape(kernel.shape), kernel.dtype.type(rng.integers(2)), kernel)


def descend(kernel: Array, problem: Problem, rng: np.random.Generator) -> Array:
    """A gradient proposal: a step whose largest entry is from 0.01 to 1, evenly in logarithm."""
    gradient = loss_gradient(kernel, problem)
    return kernel - 10 ** rng.uniform(-2, 0) * gradient / abs(gradient).max()


def search(
    kernel: Array,
    problem: Problem,
    propose: Callable[[Array, Problem, np.random.Generator], Array],
    score: Callable[[Array, Problem], float],
    rng: np.random.Generator,
) -> Iterator[Array]:
    """K after each proposal, without end. K = 0 has no variance and no use, so it is refused."""
    best = score(kernel, problem)
    while True:
        proposal = propose(kernel, problem, rng)
        if proposal.any() and (its_score := score(proposal, problem)) < best:
            kernel, best = proposal, its_score
        yield kernel
