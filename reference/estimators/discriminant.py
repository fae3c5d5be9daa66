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
RIDGE = 0.01
"""The least that is added to a variance within a class, as a share of the total variance."""
PRESENCE = 0.1
"""The deviation that every presence is taken to have, or rare words would outweigh common ones."""


class Discriminant(NamedTuple):
    """For c classes. A count is a sum of the samples' weights."""

    counts: Array  # (c,)
    seen: Array  # (c, 2n): the count that each mean rests on.
    means: Array  # (c, 2n)
    variances: Array  # (2n,): within a class.
    covariance: Array  # Of the first `CORRELATED` values.
    centre: Array  # (2n,): the mean of all classes, from which `head` measures.
    head: Array  # (c, 1 + 2n)


def start() -> Discriminant:
    """With no classes and no inputs."""
    vector, matrix = np.zeros(0), np.zeros((0, 0))
    return Discriminant(vector, matrix, matrix, vector, matrix, vector, np.zeros((0, 1)))


def grow(old: Discriminant, inputs: int = 0, classes: int = 0) -> Discriminant:
    """Append inputs, which have been missing so far, or classes."""
    n, rows = len(old.centre) // 2, [(0, classes), (0, 0)]
    at, counts = np.repeat([n, 2 * n], inputs), np.append(old.counts, np.zeros(classes))
    seen, means = (np.pad(np.insert(each, at, 0, axis=1), rows) for each in (old.seen, old.means))
    seen[:, n + inputs :] = counts[:, None]
    variances, centre = np.insert(old.variances, at, 0), np.insert(old.centre, at, 0)
    covariance = np.pad(old.covariance, (0, min(n + inputs, CORRELATED) - len(old.covariance)))
    head = np.pad(np.insert(old.head, at + 1, 0, axis=1), rows)
    return Discriminant(counts, seen, means, variances, covariance, centre, head)


def learn(old: Discriminant, values: Array, label: int, weight: float) -> Discriminant:
    """With δ = x − μ, and the sample's shares a of its class and b of all, within `MEMORY`:

    μ ← μ + a δ        Σ ← (1 − b) Σ + b (1 − a) δ δᵀ
    """
    counts, seen, means = old.counts.copy(), old.seen.copy(), old.means.copy()
    delta = _entries(values) - means[label]
    delta[missing := np.isnan(delta)] = 0
    counts[label] += weight
    seen[label] += weight * ~missing
    a = weight / np.minimum(np.maximum(seen[label], weight), MEMORY + weight)
    b = weight / min(counts.sum(), MEMORY + weight)
    means[label] += a * delta
    delta *= np.sqrt(b * (1 - a))
    first = delta[: len(old.covariance)]
    variances, covariance = (1 - b) * old.variances + delta**2, (1 - b) * old.covariance
    covariance += np.dot(first[:, None], first[None])
    return Discriminant(counts, seen, means, variances, covariance, old.centre, old.head)


def forget_wild(old: Discriminant, deviations: Array) -> Discriminant:
    """Start afresh each value that varies far more within a class than it now does in all."""
    total = _entries(deviations) ** 2
    keep = old.variances <= WILD**2 * total
    first, variances = keep[: len(old.covariance)], np.where(keep, old.variances, total)
    covariance = np.where(first & first[:, None], old.covariance, np.diag(variances[: len(first)]))
    means, seen = old.means * keep, old.seen * keep
    return old._replace(seen=seen, means=means, variances=variances, covariance=covariance)


def solve(known: Discriminant, redundancy: float) -> Discriminant:
    """A class with the prior π scores  w · (x − μ / 2) + log π,  where (Σ + ridge) w = μ.

    The ridge grows with the entries for each independent sample, which is `redundancy` samples.
    """
    total, f, n = known.counts.sum(), len(known.covariance), len(known.centre) // 2
    centre = (known.seen * known.means).sum(axis=0) / (known.seen.sum(axis=0) + 1e-300)
    means = np.where(known.seen > 0, known.means - centre, 0)
    means[:, :n] *= known.means[:, n:]  # A missing value lies at the centre.
    spread = np.sqrt(known.variances + known.counts / total @ means**2)
    spread[n:] = PRESENCE * (spread[n:] > 0)
    unit = np.where(spread > 1e-14 * abs(centre) + 1e-150, spread, np.inf)  # Or it is constant.
    means, ridge = means / unit, RIDGE + np.isfinite(unit).sum() * redundancy / max(total, 1)
    weights = means / (known.variances / unit**2 + ridge)
    covariance = known.covariance / unit[:f] / unit[:f, None] + ridge * np.eye(f)
    weights[:, :f] = np.linalg.solve(covariance, means[:, :f].T).T
    intercepts = np.log(known.counts / total + 1e-300) - np.vecdot(weights, means) / 2
    return known._replace(centre=centre, head=np.column_stack([intercepts, weights / unit]))


def scores(known: Discriminant, values: Array) -> Array:
    """Each class's log probability, but for a constant: (n,) -> (c,)."""
    entries = np.concatenate([[1], _entries(values) - known.centre])
    return known.head @ np.where(np.isnan(entries), 0, entries)


def _entries(values: Array) -> Array:
    return np.concatenate([values, ~np.isnan(values)])
