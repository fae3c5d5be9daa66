"""Summaries of R, (..., T, T), where R[j, i] is the score on task i after learning task j.

Lopez-Paz and Ranzato 2017 define the average and both transfers, and Chaudhry et al. 2018 the
forgetting. Tasks count from 1 in the formulas, and a higher score is better. The score on a task
that has not been learned yet, i > j, may be left blank.
"""

import numpy as np
from numpy.typing import ArrayLike

from reference.backend import Array
from reference.runtime import checks


def average_accuracy(scores: ArrayLike) -> Array:
    """meanᵢ R[T, i]."""
    return _matrix(scores, fewest=1)[..., -1, :].mean(axis=-1)


def forgetting(scores: ArrayLike) -> Array:
    """The mean over i < T of  max_{j < T} R[j, i] − R[T, i].  The maximum skips blanks."""
    r = _matrix(scores)
    return (np.nanmax(r[..., :-1, :-1], axis=-2) - r[..., -1, :-1]).mean(axis=-1)


def backward_transfer(scores: ArrayLike) -> Array:
    """The mean over i < T of  R[T, i] − R[i, i]."""
    r = _matrix(scores)
    return (r[..., -1, :] - r.diagonal(0, -2, -1))[..., :-1].mean(axis=-1)


def forward_transfer(scores: ArrayLike, untrained: ArrayLike) -> Array:
    """The mean over i > 1 of  R[i − 1, i] − bᵢ.  untrained, b: (..., T), the scores at first."""
    r, b = _matrix(scores), checks.finite_array("untrained", untrained)
    if b.shape != r.shape[:-1]:
        raise ValueError(f"untrained must have shape {r.shape[:-1]}, not {b.shape}")
    just_before = r.diagonal(1, -2, -1)
    if np.isnan(just_before).any():
        raise ValueError("forward transfer reads scores[i - 1, i], so those cannot be blank")
    return np.mean(just_before - b[..., 1:], axis=-1)


def _matrix(scores: ArrayLike, fewest: int = 2) -> Array:
    """The checked scores, with NaN for each blank one of a future task."""
    cells: Array = np.ma.filled(np.ma.asarray(scores, dtype=object), np.nan)
    if cells.ndim < 2 or cells.shape[-1] != cells.shape[-2] or cells.shape[-1] < fewest:
        raise ValueError(f"scores must have shape (..., T, T) with T ≥ {fewest}, not {cells.shape}")
    is_spared = np.triu(np.vectorize(_is_blank, otypes=[bool])(cells), k=1)
    return np.where(is_spared, np.nan, checks.finite_array("scores", np.where(is_spared, 0, cells)))


def _is_blank(cell: object) -> bool:
    """Whether it is None, pandas' NA or NaN."""
    return cell is None or type(cell).__name__ == "NAType" or bool(cell != cell)
