"""Running means and deviations of n columns, which a lone outlier hardly moves. NaN is missing."""

from typing import NamedTuple

import numpy as np

from reference.backend import Array

OUTLIER = 10.0
"""A value is far out if it lies more than this many standard deviations from where it should."""
LARGEST = 100.0
"""A standardised value is within this, and within the count of values that σ rests on."""


class Statistics(NamedTuple):
    """What is known of each column. Every array is (n,)."""

    seen: Array  # The count of the values that were not missing.
    mean: Array
    deviation: Array
    was_far: Array  # Whether the latest value was far out.


def start(n: int) -> Statistics:
    """Before any value."""
    return Statistics(np.zeros(n), np.zeros(n), np.zeros(n), np.zeros(n, bool))


def tame(surprise: Array, deviation: Array, was_far: Array) -> tuple[Array, Array]:
    """Cut a surprise down to `OUTLIER` deviations, and say where it was beyond them.

    A second one in a row is a real change, and is kept whole. So is a constant's first change.
    """
    limit = OUTLIER * deviation
    far = (abs(surprise) > limit) & (limit > 0)
    return np.where(far & ~was_far, np.copysign(limit, surprise), surprise), far


def observe(old: Statistics, values: Array) -> Statistics:
    """Welford's update. With δ = x − μ, tamed, and a = 1 / count:

    μ ← μ + a δ        σ² ← (1 − a) (σ² + a δ²)
    """
    present = ~np.isnan(values)
    count = old.seen + present
    share = present / np.maximum(count, 1)
    delta, far = tame(np.where(present, values - old.mean, 0), old.deviation, old.was_far)
    deviation = np.sqrt((1 - share) * (old.deviation**2 + share * delta**2))
    return Statistics(count, old.mean + share * delta, deviation, far | (old.was_far & ~present))


def standardize(known: Statistics, values: Array, steps: int) -> Array:
    """Two entries for each column, after `steps` rows: (..., n) -> (..., 2n).

    The first is (x − μ) / σ with a bound, or 0 if x is missing or the column has never varied.
    The second is whether x is there, less how often it has been: with a word in a text, that is
    most of what it tells. It is 0 for a column that is never missing.
    """
    present, varies = ~np.isnan(values), known.deviation > 0
    bound = np.minimum(known.seen, LARGEST)
    scores = (values - known.mean) / np.where(varies, known.deviation, 1)
    state = np.empty((*values.shape[:-1], 2 * values.shape[-1]))
    state[..., 0::2] = np.where(present & varies, np.minimum(np.maximum(scores, -bound), bound), 0)
    state[..., 1::2] = present - known.seen / max(steps, 1)
    return state


def conversion(old: Statistics, new: Statistics) -> tuple[Array, Array]:
    """The a and b for which  (x − μ) / σ = a (x − μ′) / σ′ + b.

    Where one value has doubled σ, what was known of the column is void, and they are 1 and 0.
    """
    steady = new.deviation < 2 * old.deviation
    scale = np.where(steady, old.deviation, 1)
    return np.where(steady, new.deviation / scale, 1), steady * (new.mean - old.mean) / scale
