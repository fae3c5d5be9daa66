"""Running means and deviations of n columns, which recover from bad readings. NaN is missing.

A wild value or a move to a new level inflates a deviation. So each column also has a rival set of
statistics, which starts afresh every so often, and takes over if it is much narrower.
"""

from typing import NamedTuple

import numpy as np

from reference.backend import Array

FAR, WILD = 10.0, 100.0
"""Distances from where a value should be, in standard deviations."""
NARROWER, MOVED = 4.0, 0.5
"""After a move, a rival must be this many times narrower. A move is this many deviations."""
FIRST_TRIAL, TRIAL, LONGEST_TRIAL = 5, 80, 320
"""The values that a rival sees. They double up to `TRIAL`, and from there after each takeover."""
SURE = 5.0
"""A correlation of each value with the next counts if it is this many standard errors above 0."""


class Statistics(NamedTuple):
    """What is known of each column. Every array is (2, n): the set in force, then its rival."""

    seen: Array  # The count of the values that were not missing.
    trial: Array  # The count at which the rival is judged.
    size: Array  # The values that the fields below rest on.
    mean: Array
    deviation: Array
    was_far: Array  # Whether the latest value was far.
    latest: Array  # That value, tamed.
    jitter: Array  # The mean square of the change from one value to the next.
    wild: Array  # The latest wild value, or NaN.


class Scale(NamedTuple):
    """How to standardise the entries from `read`. Each array is (2n,)."""

    centre: Array
    unit: Array  # Infinite for a value that has never varied.
    bound: Array  # A score is bounded by the count of values that it rests on, and by `WILD`.


def start(n: int) -> Statistics:
    """Before any value."""
    zeros = np.zeros((2, n))
    return Statistics(*[zeros] * 9)._replace(
        trial=zeros + FIRST_TRIAL, was_far=zeros > 0, wild=zeros + np.nan
    )


def screen(known: Statistics, values: Array) -> Array:
    """A wild value that comes again is a code for no reading, and becomes NaN: (n,) -> (2, n)."""
    if np.count_nonzero(again := values == known.wild):
        again &= abs(values - known.mean) > FAR * known.deviation
    return np.where(again, np.nan, values)


def tame(surprise: Array, deviation: Array, was_far: Array) -> tuple[Array, Array]:
    """Cut a surprise down to `FAR` deviations, and say where it was beyond them.

    A second one in a row is a real change, and is kept whole. So is a constant's first change.
    """
    limit = FAR * deviation
    far = (abs(surprise) > limit) & (limit > 0)
    return np.where(far & ~was_far, np.copysign(limit, surprise), surprise), far


def observe(old: Statistics, values: Array) -> Statistics:
    """Welford's update. With δ = x − μ, tamed, and a = 1 / count:

    μ ← μ + a δ        σ² ← (1 − a) (σ² + a δ²)
    """
    present = ~np.isnan(values)
    count, surprise = old.size + present, np.where(present, values - old.mean, 0)
    share, (delta, far) = present / np.maximum(count, 1), tame(surprise, old.deviation, old.was_far)
    latest = np.where(present, old.mean + delta, old.latest)
    new = old._replace(
        seen=old.seen + present,
        size=count,
        mean=old.mean + share * delta,
        deviation=np.sqrt((1 - share) * (old.deviation**2 + share * delta**2)),
        was_far=np.where(present, far, old.was_far),
        latest=latest,
        jitter=old.jitter + share * ((count > 1) * (latest - old.latest) ** 2 - old.jitter),
    )
    if np.count_nonzero(far):
        wild = far & (abs(surprise) > WILD * old.deviation)
        new = new._replace(wild=np.where(wild, values, old.wild))
    return _judge(new, due) if np.count_nonzero(due := count[1] >= old.trial[1]) else new


def _judge(old: Statistics, due: Array) -> Statistics:
    """End the trials that are due. A rival wins if 0 < σ′ < √(σ² + (μ − μ′)²) / a ratio.

    The ratio is high for a column that has not moved, which may only be calm between real events.
    It is lower against a young set, whose first values were untamed or from before the move.
    """
    (deviation, rival), shift = old.deviation, abs(old.mean[0] - old.mean[1])
    young, short = old.size[0] <= 2 * old.trial[0], old.trial[0] < TRIAL
    moved = (shift > MOVED * deviation) | young & (old.trial[0] > TRIAL)
    ratio = np.select([short, moved, young], [WILD, NARROWER, FAR], WILD)
    wins = due & (rival > 0) & (ratio * rival < np.hypot(deviation, shift))
    sets = zip(old[2:], start(len(due))[2:], strict=True)  # From `size` on.
    kept = (np.where([wins, due], [each[1], fresh[1]], each) for each, fresh in sets)
    trial = np.minimum(old.trial * (1 + (wins | due & short)), LONGEST_TRIAL)
    return Statistics(old.seen, trial, *kept)


def read(known: Statistics, values: Array) -> Array:
    """Two entries for each column, its value and whether it is there: (n,) -> (2n,).

    A missing value is forecast from the latest one, x, as  μ + ρ (x − μ),  for the correlation ρ.
    """
    if np.count_nonzero(missing := np.isnan(values)):
        mean, jitter = known.mean[0], known.jitter[0]
        correlation = 1 - jitter / (2 * known.deviation[0] ** 2 + 1e-300)
        correlation *= correlation * np.sqrt(known.size[0]) > SURE
        filling = mean + correlation * (known.latest[0] - mean)
        values = np.where(missing, filling, values)
    return _interleave(values, ~missing)


def scale(known: Statistics, steps: int) -> Scale:
    """After `steps` rows. Presence has its rate p as centre and √p as unit. A value has μ and σ ∜p.

    So a rare 1 among gaps is as large as among zeros, and does not drown a rare value.
    """
    seen, deviation = known.seen[0], known.deviation[0]
    rate, bound = seen / max(steps, 1), np.minimum(np.maximum(seen, 1), WILD)
    root = np.sqrt(presence := np.maximum(np.sqrt(rate), 1 / bound))
    unit = _interleave(np.where(deviation, deviation * root, np.inf), presence)
    return Scale(_interleave(known.mean[0], rate), unit, _interleave(bound / root, bound))


def standardize(scale: Scale, entries: Array) -> Array:
    """(x − centre) / unit within the bound, and 0 for NaN: (..., 2n) -> (..., 2n)."""
    scores = np.where(np.isnan(entries), 0, entries - scale.centre) / scale.unit
    return np.minimum(np.maximum(scores, -scale.bound), scale.bound)


def conversion(old: Scale, new: Scale) -> tuple[Array, Array]:
    """The a and b for which  (x − μ) / σ = a (x − μ′) / σ′ + b.

    Where one value has doubled σ, what was known of the column is void, and they are 1 and 0.
    """
    steady = (new.unit < 2 * old.unit) & (old.unit < np.inf)
    factor = np.divide(new.unit, old.unit, out=np.ones(len(steady)), where=steady)
    return factor, steady * (new.centre - old.centre) / old.unit


def _interleave(even: Array, odd: Array) -> Array:
    return np.array([even, odd]).T.ravel()
