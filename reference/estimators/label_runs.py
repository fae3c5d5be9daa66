"""How much longer than by chance a label lasts, and which classes have stopped coming.

A run is a stretch of one label. Its length is the sum of 1 − p over its samples, where p is the
label's frequency. So the mean length is 1 for shuffled labels, and g for labels in groups of g.
We take the geometric mean: a new majority makes its own runs long, but the others' short.
"""

from typing import NamedTuple

import numpy as np

from reference.backend import Array

RUNS, SAMPLES = 30, 100
"""The mean length is over about this many runs, and the frequencies over this many samples."""
LONG, OVERDUE = 5.0, 10.0
"""Chance seldom makes a run, and a class's absence, this many times its mean."""


class Runs(NamedTuple):
    """The labels so far."""

    counts: Array  # (c,)
    frequencies: Array  # (c,): in proportion to p.
    ages: Array  # (c,): the number of samples since each class came.
    label: int = 0
    length: float = 0.0
    mean: float = 1.0  # The length of the runs after which a known label came back,
    returns: int = 0  # and their number.

    @property
    def excess(self) -> float:
        """ℓ, the number of samples that tell as much about the label as one shuffled sample."""
        return max(1, self.mean, self.length / LONG)


def add_class(old: Runs) -> Runs:
    """Append a class that has not come yet."""
    counts, frequencies, ages = np.pad(old[:3], [(0, 0), (0, 1)])
    return old._replace(counts=counts, frequencies=frequencies, ages=ages)


def observe(old: Runs, label: int) -> Runs:
    """Count a label. A repeat counts as 1 / ℓ, so that no run can make itself look likely."""
    counts, frequencies, ages, _, length, mean, returns = old
    weight = 1 / old.excess
    if label != old.label:
        if counts[label]:
            returns += 1
            mean *= (max(length, 1 / SAMPLES) / mean) ** (1 / min(returns + 1, RUNS))
        weight, length = 1, 0
    frequencies, ages = frequencies * (1 - weight / SAMPLES), ages + 1
    frequencies[label], ages[label] = frequencies[label] + weight, 0
    length += 1 - frequencies.item(label) / sum(frequencies.tolist())
    counts = counts + (np.arange(len(counts)) == label)
    return Runs(counts, frequencies, ages, label, length, mean, returns)


def overdue(runs: Runs) -> tuple[Array, float]:
    """Whether each class has stopped coming, (c,), and those classes' share of all samples."""
    shares = runs.counts / runs.counts.sum()
    late = runs.ages * shares > OVERDUE * max(runs.mean, 1)
    return late, shares @ late
