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
    label: int = 0  # The label of the present run,
    length: float = 0.0  # and that run's length.
    mean: float = 1.0  # The mean length of the runs after which a known label came back,
    returns: int = 0  # and their number.

    @property
    def excess(self) -> float:
        """ℓ, the number of samples that tell as much about the label as one shuffled sample."""
        return max(1, self.mean, self.length / LONG)


def start() -> Runs:
    """The runs before any class."""
    return Runs(np.zeros(0), np.zeros(0), np.zeros(0))


def add_class(old: Runs) -> Runs:
    """Append a class that has not come yet."""
    return old._replace(
        counts=np.append(old.counts, 0),
        frequencies=np.append(old.frequencies, 0),
        ages=np.append(old.ages, 0),
    )


def observe(old: Runs, label: int) -> Runs:
    """Count a label, which extends the present run or starts another.

    In the frequencies a repeat has the weight 1 / ℓ, so that no run can make itself look likely.
    """
    length, mean, returns = old.length, old.mean, old.returns
    if label == old.label:
        weight = 1 / old.excess
    else:
        if old.counts[label]:
            returns += 1
            share = 1 / min(returns + 1, RUNS)
            mean *= (max(length, 1 / SAMPLES) / mean) ** share
        weight, length = 1, 0
    is_label = np.arange(len(old.counts)) == label
    frequencies = (1 - weight / SAMPLES) * old.frequencies + weight * is_label
    length += 1 - frequencies.item(label) / frequencies.sum().item()
    ages = np.where(is_label, 0, old.ages + 1)
    return Runs(old.counts + is_label, frequencies, ages, label, length, mean, returns)


def overdue(runs: Runs) -> tuple[Array, float]:
    """Whether each class has stopped coming, (c,), and those classes' share of all samples."""
    shares = runs.counts / runs.counts.sum()
    late = runs.ages * shares > OVERDUE * max(runs.mean, 1)
    return late, shares @ late
