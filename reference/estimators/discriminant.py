"""A linear discriminant on raw values, learned one sample at a time.

It keeps each class's mean and one shared covariance. A sample moves no other class's mean, so the
order of the classes hardly matters. Its 2n entries are the n values, then whether each is there.
"""

from typing import NamedTuple

import numpy as np

from reference.backend import Array
from reference.estimators.standardizer import WILD

MEMORY = 1000
"""Old samples fade over this many: of its own class for a mean, and of any for the covariance."""
CORRELATED = 100
"""Values after this many are taken as independent, which keeps the cost linear in n."""


class Discriminant(NamedTuple):
    """What is known of c classes. A count is a sum of weights."""

    counts: Array  # (c,)
    seen: Array  # (c, 2n): the count that each mean rests on.
    means: Array  # (c, 2n)
    variances: Array  # (2n,): within a class.
    covariance: Array  # Of the first `CORRELATED` values.
    centre: Array  # (2n,): the mean of all classes, from which `head` measures.
    head: Array  # (c, 1 + 2n)


def start() -> Discriminant:
    """A discriminant with no classes and no inputs."""
    vector, matrix = np.zeros(0), np.zeros((0, 0))
    return Discriminant(vector, matrix, matrix, vector, matrix, vector, np.zeros((0, 1)))


def add_inputs(old: Discriminant, count: int) -> Discriminant:
    """Append inputs, which have been missing in every sample so far."""
    n = len(old.centre) // 2
    places = np.repeat([n, 2 * n], count)  # After the values, and after the presences.
    seen = np.insert(old.seen, places, 0, axis=1)
    seen[:, -count:] = old.counts[:, None]
    return Discriminant(
        counts=old.counts,
        seen=seen,
        means=np.insert(old.means, places, 0, axis=1),
        variances=np.insert(old.variances, places, 0),
        covariance=np.pad(old.covariance, (0, min(n + count, CORRELATED) - len(old.covariance))),
        centre=np.insert(old.centre, places, 0),
        head=np.insert(old.head, 1 + places, 0, axis=1),
    )


def add_class(old: Discriminant) -> Discriminant:
    """Append a class that has not come yet."""
    one_more_row = [(0, 1), (0, 0)]
    return old._replace(
        counts=np.append(old.counts, 0),
        seen=np.pad(old.seen, one_more_row),
        means=np.pad(old.means, one_more_row),
        head=np.pad(old.head, one_more_row),
    )


def learn(
    old: Discriminant, values: Array, label: int, weight: float, taming: Array
) -> Discriminant:
    """Add a sample to its class's mean and to the covariance.

    Each value counts with the sample's weight times its own, t, from `taming`. Weighting a far
    value, in place of moving it, leaves the true mean to a class whose values are all far.
    With δ = x − μ, the value's share a of its class and the sample's share b of all samples:

        μ ← μ + a δ        Σ ← (1 − b) Σ + d dᵀ,  where d = δ √(b t (1 − a))
    """
    delta = _entries(values) - old.means[label]
    t = np.concatenate([taming, np.ones(len(values))])
    missing = np.isnan(delta)
    delta[missing] = t[missing] = 0

    counts, seen, means = old.counts.copy(), old.seen.copy(), old.means.copy()
    counts[label] += weight
    seen[label] += (weights := weight * t)
    a = weights / np.minimum(seen[label] + 1e-300, MEMORY + weights)
    b = weight / min(counts.sum(), MEMORY + weight)
    means[label] += a * delta

    d = delta * np.sqrt(b * t * (1 - a))
    correlated = d[: len(old.covariance)]
    variances = (1 - b) * old.variances + d**2
    covariance = (1 - b) * old.covariance + correlated[:, None] * correlated
    return Discriminant(counts, seen, means, variances, covariance, old.centre, old.head)


def forget_wild(old: Discriminant, deviations: Array) -> Discriminant:
    """Start afresh each value that varies far more within a class than it now does over all.

    Such a value was wild before its column had varied, when nothing could tame it.
    """
    total = _entries(deviations) ** 2
    keep = old.variances <= WILD**2 * total
    variances = np.where(keep, old.variances, total)
    f = len(old.covariance)
    covariance = np.where(np.outer(keep[:f], keep[:f]), old.covariance, np.diag(variances[:f]))
    return old._replace(
        seen=old.seen * keep, means=old.means * keep, variances=variances, covariance=covariance
    )


def solve(known: Discriminant) -> Discriminant:
    """Make the head. A class with the prior π scores  w · (x − μ / 2) + log π,  for (Σ + λ) w = μ.

    Each entry is measured from the centre, in units of its deviation within a class. So that exact
    levels have a unit too, the variance between the classes counts in that as one more sample.
    The ridge λ is the number of entries that vary over the number of samples.
    """
    total, f, n = known.counts.sum(), len(known.covariance), len(known.centre) // 2
    priors = known.counts / total
    centre = (known.seen * known.means).sum(axis=0) / (known.seen.sum(axis=0) + 1e-300)
    means = np.where(known.seen > 0, known.means - centre, 0)
    means[:, :n] *= known.means[:, n:]  # A missing value lies at the centre.

    between = priors @ means**2
    deviations = np.sqrt(known.variances + between / np.maximum(known.seen.sum(axis=0), 1))
    varies = deviations > 1e-14 * abs(centre) + 1e-150  # By more than rounding.
    unit = np.where(varies, deviations, np.inf)
    means /= unit

    ridge = max(varies.sum(), 1) / max(total, 1)
    weights = means / (known.variances / unit**2 + ridge)
    covariance = known.covariance / unit[:f] / unit[:f, None] + ridge * np.eye(f)
    weights[:, :f] = np.linalg.solve(covariance, means[:, :f].T).T
    intercepts = np.log(priors + 1e-300) - np.vecdot(weights, means) / 2
    return known._replace(centre=centre, head=np.column_stack([intercepts, weights / unit]))


def scores(known: Discriminant, values: Array) -> Array:
    """Each class's log probability, but for a constant: (n,) -> (c,)."""
    entries = np.concatenate([[1], _entries(values) - known.centre])
    return known.head @ np.where(np.isnan(entries), 0, entries)


def _entries(values: Array) -> Array:
    return np.concatenate([values, ~np.isnan(values)])
