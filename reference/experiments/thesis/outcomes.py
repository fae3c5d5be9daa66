"""What became of each run on the ring, from its snapshots of the error on all states.

A run converges, stalls or blows up, so a mean over runs says little. Claims count runs.
"""

from collections.abc import Mapping

import numpy as np

from reference.backend import Array
from reference.experiments.claims import TINY, Claim, most_runs
from reference.experiments.engine import measures
from reference.experiments.engine.jobs import State

NEAR_ZERO = 0.01
"""An error on all states below this is near zero. Predicting 0 has an error of 1.6."""
STRAY = 0.05
"""A run *stays* near zero if it is above for less than this share of its last quarter."""


def last_quarter(curves: State) -> Array:
    """The snapshots of the error in the last quarter of each run, (R, snapshots)."""
    return curves["error"][:, curves["step"][0] > 0.75 * curves["step"][0, -1]]


def late_error(curves: State) -> Array:
    """Their mean, (R,)."""
    return last_quarter(curves).mean(axis=1)


def stray_share(curves: State) -> Array:
    """The share of them that is not near zero, (R,)."""
    return (last_quarter(curves) >= NEAR_ZERO).mean(axis=1)


def first_near_zero(curves: State) -> Array:
    """The step at which each run's error is first near zero, (R,), or NaN if it never is."""
    return np.fmin.reduce(np.where(curves["error"] < NEAR_ZERO, curves["step"], np.nan), axis=1)


def stays(curves: State) -> Array:
    """Whether each run stays near zero, (R,)."""
    return stray_share(curves) < STRAY


def relapses(curves: State) -> Array:
    """Whether each run is near zero before its last quarter, and does not stay, (R,)."""
    return (first_near_zero(curves) <= 0.75 * curves["step"][0, -1]) & ~stays(curves)


def jitter(curves: State) -> Array:
    """The mean change in the error from one snapshot to the next, in factors of 10, (R,)."""
    logs = np.log10(np.maximum(curves["error"], TINY))
    return abs(np.diff(logs, prepend=logs[:, :1])).mean(axis=1)


def ends_lower(
    id: str, text: str, ran: Mapping[str, State], first: str, second: str, factor: float = 1
) -> list[Claim]:
    """If both ran, that on most seeds the first ends below `factor` times the second's error."""
    if not {first, second} <= ran.keys():
        return []
    own, theirs = map(late_error, measures.paired(ran[first], ran[second]))
    return [most_runs(id, text, own < np.minimum(factor * theirs, measures.CAP))]
