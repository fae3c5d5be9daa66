"""Running means and deviations of n columns, which recover from bad readings. NaN is missing.

A value is *far* if it lies more than `FAR` deviations from its column's mean. It is *tamed* by
moving it to that distance.

A wild start, a burst of wild values or a move to a new level still inflates a deviation. So each
column also has a *rival* set of statistics, which starts afresh after each *trial* of a few dozen
values. At the end of a trial, the rival takes over if its deviation is much the smaller.
"""

from typing import NamedTuple

import numpy as np

from reference.backend import Array

FAR = 10.0
"""The distance, in deviations, beyond which a value is tamed."""
MOVED = 0.5
"""A column has moved if the rival's mean lies this many deviations from the mean in force."""
NARROWER, WILD = 4.0, 100.0
"""A rival wins if it is this many times narrower: as a rule, and for a feature that stays put."""
FIRST_TRIAL, TRIAL, LONGEST_TRIAL = 5, 80, 320
"""The number of values in a trial: at first, as a rule, and at most."""
SURE = 5.0
"""A correlation of each value with the next counts if it is this many standard errors above 0."""


class Statistics(NamedTuple):
    """What is known of each column. Every array is (2, n): the set in force, then its rival."""

    seen: Array  # The number of values so far that were not missing.
    trial: Array  # The size at which the rival is judged.
    size: Array  # The number of values that the fields below rest on.
    mean: Array
    deviation: Array
    latest: Array  # The latest value, tamed.
    jitter: Array  # The mean square of the change from one value to the next.


class Scale(NamedTuple):
    """How to turn the entries from `read` into standard scores. Each array is (2n,)."""

    centre: Array
    unit: Array  # Infinite for a value that has never varied.
    bound: Array  # The largest size of a score.


def start(n: int) -> Statistics:
    """The statistics of n columns that have had no value yet."""
    zeros = np.zeros((2, n))
    return Statistics(zeros, zeros + FIRST_TRIAL, zeros, zeros, zeros, zeros, zeros)


def observe(old: Statistics, values: Array, is_target: bool = False) -> Statistics:
    """Add a row of n values. Only the columns that have a value change. A target is not tamed."""
    missing = np.isnan(values)
    if not np.count_nonzero(missing):
        return _add(old, values, is_target)
    present, fields = np.flatnonzero(~missing), np.array(old)
    fields[..., present] = _add(Statistics(*fields[..., present]), values[present], is_target)
    return Statistics(*fields)


def _add(old: Statistics, values: Array, is_target: bool) -> Statistics:
    """Welford's update of both sets, for a row with no gap. With δ = x − μ and a = 1 / size:

    μ ← μ + a δ        σ² ← (1 − a) (σ² + a δ²)
    """
    size, delta = old.size + 1, values - old.mean
    if not is_target:
        delta = _clip(delta, _reach(old.deviation))
    share, latest = 1 / size, old.mean + delta
    change = np.where(size > 1, latest - old.latest, 0)
    new = Statistics(
        seen=old.seen + 1,
        trial=old.trial,
        size=size,
        mean=old.mean + share * delta,
        deviation=np.sqrt((1 - share) * (old.deviation**2 + share * delta**2)),
        latest=latest,
        jitter=old.jitter + share * (change**2 - old.jitter),
    )
    due = size[1] >= old.trial[1]
    if np.count_nonzero(due):
        return _end_trials(new, due, wins=due & _rival_wins(new, is_target))
    return new


def _rival_wins(known: Statistics, is_target: bool) -> Array:
    """Whether each column's rival is narrow enough to take over: (n,).

    Its deviation is compared with the spread of all the values about its mean. A feature that has
    not moved may only be calm between real events, which a narrow unit would tame, so there the
    bar is high. A set that has just taken over may still hold a few values from before the move.
    A rival that saw no variation gives no unit to measure in, and never wins.
    """
    deviation, rival_deviation = known.deviation
    shift = abs(known.mean[1] - known.mean[0])
    spread = np.hypot(deviation, shift)
    moved = shift > MOVED * deviation
    just_took_over = (known.trial[0] > TRIAL) & (known.size[0] <= 2 * known.trial[0])
    ratio = np.where(moved | just_took_over | is_target, NARROWER, WILD)
    return (rival_deviation > 0) & (ratio * rival_deviation < spread)


def _end_trials(old: Statistics, due: Array, wins: Array) -> Statistics:
    """In the columns that are `due`, put a rival that `wins` in force, and start a new one.

    The first trials are short, to undo a wild start soon. Each takeover doubles the next trial,
    so that a column which goes to and fro ends with all of its range in one trial.
    """

    def renew(field: Array) -> Array:
        in_force, rival = field
        return np.array([np.where(wins, rival, in_force), np.where(due, 0, rival)])

    longer = wins | (due & (old.trial < TRIAL))
    return Statistics(
        seen=old.seen,
        trial=np.where(longer, np.minimum(2 * old.trial, LONGEST_TRIAL), old.trial),
        size=renew(old.size),
        mean=renew(old.mean),
        deviation=renew(old.deviation),
        latest=renew(old.latest),
        jitter=renew(old.jitter),
    )


def taming_weights(known: Statistics, values: Array) -> Array:
    """The weight with which each value adds as much to a variance as it would if tamed: (n,).

    That is 1 within the reach r = `FAR` σ of the mean, and (r / (x − μ))² beyond it.
    """
    reach, distance = _reach(known.deviation[0]), abs(values - known.mean[0])
    return np.divide(reach, distance, out=np.ones(len(values)), where=distance > reach) ** 2


def read(known: Statistics, values: Array) -> Array:
    """Two entries for each column, its value and whether it is there: (n,) -> (2n,).

    A missing value is forecast from the latest one, x, as  μ + ρ (x − μ),  for the correlation ρ.
    """
    missing = np.isnan(values)
    if np.count_nonzero(missing):
        correlation = 1 - known.jitter[0] / (2 * known.deviation[0] ** 2 + 1e-300)
        is_sure = correlation * np.sqrt(known.size[0]) > SURE
        forecast = known.mean[0] + is_sure * correlation * (known.latest[0] - known.mean[0])
        values = np.where(missing, forecast, values)
    return _interleave(values, ~missing)


def scale(known: Statistics, steps: int) -> Scale:
    """The scale after `steps` rows, in a share p of which a column was present.

    Its presence has the centre p and the unit √p, so a rare 1 scores as much among gaps as among
    zeros. Its value has the centre μ and the unit σ ∜p, so that the presence does not drown it.
    The value is bounded at `FAR` deviations, and √p is taken to be at least 1 / `FAR`.
    """
    rate, deviation = known.seen[0] / max(steps, 1), known.deviation[0]
    presence_unit = np.maximum(np.sqrt(rate), 1 / FAR)
    fourth_root = np.sqrt(presence_unit)
    value_unit = np.where(deviation > 0, deviation * fourth_root, np.inf)
    return Scale(
        centre=_interleave(known.mean[0], rate),
        unit=_interleave(value_unit, presence_unit),
        bound=_interleave(FAR / fourth_root, FAR),
    )


def standardize(scale: Scale, entries: Array) -> Array:
    """(x − centre) / unit within the bound, and 0 for NaN: (..., 2n) -> (..., 2n)."""
    scores = np.where(np.isnan(entries), 0, entries - scale.centre) / scale.unit
    return _clip(scores, scale.bound)


def conversion(old: Scale, new: Scale, far: Array) -> tuple[Array, Array]:
    """The a and b for which  (x − μ) / σ = a (x − μ′) / σ′ + b,  after one more row.

    They are 1 and 0 where the old unit did not fit that row: its value was `far`, (n,), or doubled
    the unit. A weight that was learned on bounded scores must not grow with σ.
    """
    steady = (new.unit < 2 * old.unit) & (old.unit < np.inf)
    steady[0::2] &= ~far
    factor = np.divide(new.unit, old.unit, out=np.ones(len(steady)), where=steady)
    return factor, steady * (new.centre - old.centre) / old.unit


def _reach(deviation: Array) -> Array:
    """The distance beyond which a value is far. None is far from a column that has not varied."""
    return np.where(deviation > 0, FAR * deviation, np.inf)


def _clip(array: Array, bound: Array) -> Array:
    return np.minimum(np.maximum(array, -bound), bound)  # On few values, np.clip is slower.


def _interleave(even: Array, odd: Array | float) -> Array:
    both = np.empty(2 * len(even))
    both[0::2], both[1::2] = even, odd
    return both
