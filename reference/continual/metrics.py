"""Summaries of R, (..., T, T), where R[j, i] is the score on task i after learning task j.

Lopez-Paz and Ranzato 2017 define the average and both transfers, and Chaudhry et al. 2018 the
forgetting. Tasks count from 1 in the formulas, and a higher score is better.
"""

import numpy as np
from numpy.typing import ArrayLike

from reference.backend import Array
from reference.runtime import checks


def average_accuracy(scores: ArrayLike) -> Array:
    """meanᵢ R[T, i]."""
    return _matrix(scores, fewest=1)[..., -1, :].mean(axis=-1)


def forgetting(scores: ArrayLike) -> Array:
    """The mean over i < T of  max_{j < T} R[j, i] − R[T, i].  Rows j < i are in the maximum."""
    r = _matrix(scores)
    return (r[..., :-1, :-1].max(axis=-2) - r[..., -1, :-1]).mean(axis=-1)


def backward_transfer(scores: ArrayLike) -> Array:
    """The mean over i < T of  R[T, i] − R[i, i]."""
    r = _matrix(scores)
    return (r[..., -1, :] - r.diagonal(0, -2, -1))[..., :-1].mean(axis=-1)


def forward_transfer(scores: ArrayLike, untrained: ArrayLike) -> Array:
    """The mean over i > 1 of  R[i − 1, i] − bᵢ.  untrained, b: (..., T), the scores at first."""
    r, b = _matrix(scores), checks.finite_array("untrained", untrained)
    if b.shape != r.shape[:-1]:
        raise ValueError(f"untrained must have shape {r.shape[:-1]}, not {b.shape}")
    return np.mean(r.diagonal(1, -2, -1) - b[..., 1:], axis=-1)


def _matrix(scores: ArrayLike, fewest: int = 2) -> Array:
    r = checks.finite_array("scores", scores)
    if r.ndim < 2 or r.shape[-1] != r.shape[-2] or r.shape[-1] < fewest:
        raise ValueError(f"scores must have shape (..., T, T) with T ≥ {fewest}, not {r.shape}")
    return r
