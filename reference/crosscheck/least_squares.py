"""Finding the one number, such as a stray factor, that makes a vector of residuals smallest."""

from collections.abc import Callable, Iterable
from functools import cache
from typing import TypeAlias

import numpy as np

from reference.backend import Array
from reference.crosscheck.answer_key import largest

Residuals: TypeAlias = Callable[[float], Array]

MOST_STEPS = 12
PROGRESS = 0.9
"""The search ends at a step that leaves this share of the residuals. A true fit leaves far less."""
NUDGE = 1e-6
"""A slope is measured over this share of the value, which is far above float64's rounding."""
SIZE_OF_ZERO = 1e-3
"""A value of 0 is nudged as if it were this."""
ROUNDER = 1.2
"""Noise blurs the best fit, so a shorter number wins if it leaves up to this times as much."""


def solve(residuals: Residuals, starts: Iterable[float], negligible: float) -> float:
    """The number that fits best, with no more digits than make a difference.

    The search begins at the best of `starts`. Residuals of the size `negligible` do not count.
    """
    residuals = cache(residuals)
    start = min(starts, key=lambda value: rms(residuals(value)))
    return _shortest(residuals, _descend(residuals, start), negligible)


def rms(array: Array) -> float:
    """The root mean square, or infinity if anything in the array is NaN."""
    return largest(np.mean(array**2)) ** 0.5


def _descend(residuals: Residuals, value: float) -> float:
    """Gauss–Newton steps. With r the residuals and s their slope:  x ← x − s·r / s·s."""
    for _ in range(MOST_STEPS):
        now = residuals(value)
        nudge = NUDGE * (abs(value) or SIZE_OF_ZERO)
        slope = (residuals(value + nudge) - now) / nudge
        better = value - (slope @ now) / (slope @ slope)
        if rms(residuals(better)) >= PROGRESS * rms(now):
            break
        value = better
    return value


def _shortest(residuals: Residuals, value: float, negligible: float) -> float:
    """The value, rounded to the fewest digits that fit about as well: 0.01, not 0.0100003."""
    enough = ROUNDER * rms(residuals(value)) + negligible
    for digits in range(1, 17):
        rounded = float(f"{value:.{digits}g}")
        if rms(residuals(rounded)) <= enough:
            return rounded
    return float(value)
