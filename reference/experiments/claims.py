"""Claims, how their experiments deviate from the source, and verdicts from 95% intervals."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit
from scipy.stats import binomtest

from reference.backend import Array

FEWEST_RUNS = 3
"""With fewer runs than this there is no interval, and so no verdict."""
TINY = 1e-30
"""Stands for 0 under a logarithm."""


@dataclass(frozen=True)
class Deviations:
    """How an experiment differs from its source: in kind (`departures`), or only in size."""

    departures: tuple[str, ...] = ()
    shortfalls: tuple[str, ...] = ()

    def __or__(self, other: "Deviations") -> "Deviations":
        return Deviations(
            tuple(dict.fromkeys(self.departures + other.departures)),
            tuple(dict.fromkeys(self.shortfalls + other.shortfalls)),
        )

    @staticmethod
    def of_all(parts: Iterable["Deviations"]) -> "Deviations":
        """Each that any of these has."""
        return reduce(Deviations.__or__, parts, Deviations())

    def protocol(self) -> str:
        """What claims.json calls an experiment with these departures."""
        return f"adapted: {'; '.join(self.departures)}" if self.departures else "as written"


def adapted(*departures: str) -> Deviations:
    """These departures, and no shortfalls."""
    return Deviations(departures)


@dataclass(frozen=True)
class Claim:
    """A row of claims.json. Its `deviations` add to those of its figure."""

    id: str
    claim: str
    measured: float | None
    interval: tuple[float, float] | None
    interval_method: str
    verdict: str
    criterion: str
    runs: int
    deviations: Deviations = Deviations()

    def under(self, deviations: Deviations) -> "Claim":
        """The claim, with these departures and shortfalls before its own."""
        return replace(self, deviations=deviations | self.deviations)

    def withheld(self, reason: str) -> "Claim":
        """The claim without its verdict."""
        return replace(self, claim=f"{self.claim}. No verdict: {reason}", verdict="inconclusive")


def mean(samples: Array, log: bool = False) -> Array:
    """The mean over the first axis; with `log`, the geometric mean."""
    return np.exp(_logarithms(samples).mean(axis=0)) if log else samples.mean(axis=0)


def interval(samples: Array, log: bool = False) -> tuple[Array, Array]:
    """The ends of the 95% t interval of `mean`:  x̄ ± t(n − 1) · s / √n."""
    if log:
        low, high = interval(_logarithms(samples))
        return np.exp(low), np.exp(high)
    middle, half = samples.mean(axis=0), _half_width(samples)
    return middle - half, middle + half


def crossed_interval(samples: Array) -> tuple[Array, Array]:
    """The same for (R, S, ...), in which each of R networks met each of S sets.

    The networks' means give one half-width and the sets' another, and their squares add.
    """
    half = np.hypot(_half_width(samples.mean(axis=1)), _half_width(samples.mean(axis=0)))
    middle = samples.mean(axis=(0, 1))
    return middle - half, middle + half


def claim(
    id: str,
    text: str,
    samples: ArrayLike,
    *,
    above: float = -math.inf,
    below: float = math.inf,
    log: bool = False,
) -> Claim:
    """Judge whether the mean of `samples`, (runs,) or (networks, sets), is between the bounds.

    It holds if the whole interval is, fails if none of it is, and is otherwise inconclusive.
    To compare two methods, pass their differences seed by seed. A sample that is not finite
    leaves the claim unmeasured.
    """
    values = np.asarray(samples, float)
    if (above, below) == (-math.inf, math.inf):
        raise ValueError(f"claim {id} has no bound, so it could not fail")
    measured, ends = _estimate(values, log)
    method = "t on logarithms" if log else "t over networks and sets" if values.ndim > 1 else "t"
    return Claim(id, text, measured, ends, method, *_verdict(ends, above, below), len(values))


def most_runs(id: str, text: str, outcomes: Array) -> Claim:
    """Judge whether over half of all runs have an outcome, given whether each of these had it.

    The interval is Clopper and Pearson's, so a verdict needs 6 runs of 6, or 9 of 10.
    """
    hits, runs = int(outcomes.sum()), len(outcomes)
    ends = tuple(binomtest(hits, runs).proportion_ci()) if runs >= FEWEST_RUNS else None
    text, share = f"{text} (the share of runs)", hits / runs if runs else None
    return Claim(id, text, share, ends, "exact binomial", *_verdict(ends, 0.5, math.inf), runs)


def is_moving(now: Claim, halfway: Claim) -> bool:
    """Whether what was measured halfway through the runs lies outside their final interval."""
    if now.interval is None or now.measured is None:
        return False
    if halfway.measured is None:
        return True
    low, high = now.interval
    return not (low <= halfway.measured <= high or math.isclose(halfway.measured, now.measured))


def settled(claims: Sequence[Claim], halfway: Sequence[Claim]) -> list[Claim]:
    """The claims of runs that were cut short, with no verdict on those that are still moving."""
    return [
        now.withheld("it is still moving") if is_moving(now, then) else now
        for now, then in zip(claims, halfway, strict=True)
    ]


def summary(samples: Array, log: bool = False) -> str:
    """The mean of `samples`, as in `claim`, with its interval, for a table."""
    middle, ends = _estimate(np.asarray(samples, float), log)
    if middle is None:
        return "none"
    return f"{middle:.3g}" + (" [{:.3g}, {:.3g}]".format(*ends) if ends else "")


def spread(samples: Array) -> str:
    """The median of `samples`, (runs,), with the least and the most, for a table."""
    if not samples.size:
        return "none"
    return "{:.3g} ({:.3g} to {:.3g})".format(*np.quantile(samples, (0.5, 0, 1)))


def slug(text: str) -> str:
    """Lower-case words joined by hyphens, as in a claim's id."""
    return "-".join(re.findall(r"[a-z0-9]+", text.lower()))


def _verdict(ends: tuple[float, float] | None, above: float, below: float) -> tuple[str, str]:
    """The verdict on an interval, and its criterion in words."""
    bounds = []
    if above > -math.inf:
        bounds.append(f"> {above:g}")
    if below < math.inf:
        bounds.append(f"< {below:g}")
    verdict = "inconclusive"
    if ends and above < ends[0] and ends[1] < below:
        verdict = "holds"
    elif ends and (ends[1] <= above or ends[0] >= below):
        verdict = "fails"
    return verdict, " and ".join(bounds)


def _estimate(values: Array, log: bool) -> tuple[float | None, tuple[float, float] | None]:
    if not (values.size and np.isfinite(values).all()):
        return None, None
    middle = float(mean(values.ravel(), log))
    if min(values.shape) < FEWEST_RUNS:
        return middle, None
    low, high = crossed_interval(values) if values.ndim > 1 else interval(values, log)
    return middle, (float(low), float(high))


def _logarithms(samples: Array) -> Array:
    return np.log(np.maximum(samples, TINY))


def _half_width(samples: Array) -> Array:
    n = len(samples)
    return stdtrit(n - 1, 0.975) * samples.std(axis=0, ddof=1, dtype=float) / math.sqrt(n)
