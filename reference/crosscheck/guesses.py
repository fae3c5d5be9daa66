"""Accounts of a failure that predict a candidate's outputs, and how well each does so."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from itertools import combinations
from statistics import mode
from typing import NamedTuple

import numpy as np

from reference.backend import Array
from reference.crosscheck.answer_key import DECISIONS, AnswerKey, largest, times
from reference.crosscheck.arrays import with_values
from reference.crosscheck.operation import DECAY, Arrays, Operation
from reference.crosscheck.precision import FORMATS

SLACK = 0.004
"""Misfits that differ by less than this share of the tolerance are as good as equal."""
USUAL_EPSILON = 1e-8
"""PyTorch's and optax's. A search from a case's large ε would stop short of it."""
DECAYS = 1e-8, 1e-4, 1e-2
"""Where a search for weight decay starts: too weak to show, a usual choice, and AdamW's default."""
FACTORS = 1, 0, -1, 1.125
"""And for an input's factor: right, ignored, negated, and off 1, where a limit may have a kink."""
ROUNDS, PROGRESS = 12, 0.9
"""Near a true fit each round cuts the error many times over, so one that cuts little is final."""
NUDGE = 1e-6
"""For a slope: a share of the value, far above float64's rounding. A value of 0 counts as 1e-3."""
ROUNDER = 1.2
"""Noise blurs the best fit, so a shorter number wins if it leaves at most this times the error."""


class Evidence(NamedTuple):
    """A case, and the candidate's outputs on it."""

    key: AnswerKey
    arrays: Arrays

    def wrong(self, precision: str) -> list[str]:
        return [name for name, x in self.key.shares(self.arrays, precision).items() if x > 1]

    def errors(self, wanted: Arrays | None = None) -> Array:
        """The outputs less those wanted, as one vector, in units of each array's scale."""
        wanted, scales = wanted or self.key.expected, self.key.scales
        parts = [np.ravel(x - wanted[n]) / (scales[n] or np.inf) for n, x in self.arrays.items()]
        return np.concatenate(parts)


class Guess(NamedTuple):
    """What may have gone wrong."""

    slips: tuple[str, ...] = ()
    note: str = ""
    predict: Callable[[Arrays], Arrays] = dict  # From a case's inputs to the outputs.


class Trial(NamedTuple):
    """The cases on which guesses are put to the test."""

    operation: Operation
    failed: list[Evidence]
    passed: list[Evidence]
    precision: str

    def misfit(self, guess: Guess, allowed: int = 0, room: float = 1) -> float:
        """The typical share of the tolerance by which a guess is off; or infinity.

        In all but `allowed` failed cases, it must be off by at most `room` times the tolerance, and
        `room` times a third of the error, or else a case that barely fails would fit any guess.
        It may spoil no case that passed.
        """
        misfits = []
        for i, item in enumerate(self.failed + self.passed):
            worst, typical = self._distance(item, guess)
            passed, error = i >= len(self.failed), item.key.worst(item.arrays, self.precision)
            missed = worst > room * (1 if passed else min(1, error / 3))
            if missed and (passed or (allowed := allowed - 1) < 0):
                return np.inf
            misfits.append(min(typical, 1))
        return float(np.mean(misfits))

    def fit(self, family: Callable[[float, Arrays], Arrays], *starts: float) -> float:
        """The shortest number at which a family is nearest in all failed cases, by Gauss–Newton."""
        sizes = np.array([_rms(x.errors()) for x in self.failed])
        weights = np.fmin(1, np.median(sizes) / sizes)  # A case that blew up must not decide alone.

        @cache
        def errors(value: float) -> Array:
            with suppress(ValueError):  # The value is out of the input's range.
                each = [x.errors(family(value, x.key.case.inputs)) for x in self.failed]
                return np.concatenate([w * x for w, x in zip(weights, each, strict=True)])
            return np.inf * np.concatenate([x.errors() for x in self.failed])

        value = min(starts, key=lambda start: _rms(errors(start)))
        for _ in range(ROUNDS):
            now, nudge = errors(value), NUDGE * (abs(value) or 1e-3)
            slope = (now - errors(value + nudge)) / nudge
            better = value + slope @ now / (slope @ slope)
            if not _rms(errors(better)) < PROGRESS * _rms(now):
                break
            value = better
        enough = ROUNDER * _rms(errors(value)) + SLACK * FORMATS[self.precision].tolerance(1)
        return next(x for n in range(1, 18) if _rms(errors(x := float(f"{value:.{n}g}"))) <= enough)

    def _distance(self, item: Evidence, guess: Guess) -> tuple[float, float]:
        """The largest and the typical, as shares. A guess's outputs may be far larger, or NaN."""
        shares, room = [], FORMATS[self.precision].tolerance
        with suppress(ValueError):
            predicted = guess.predict(item.key.case.inputs)
            for name, wanted in item.key.expected.items():
                finite = np.isfinite(predicted[name])
                got = np.where(finite | np.isfinite(item.arrays[name]), item.arrays[name], 0)
                other = np.where(finite, predicted[name], 0)
                extra = room((name not in DECISIONS) * largest(other - wanted))
                shares.append((got - other) / (item.key.tolerance(name, self.precision) + extra))
            return max(map(largest, shares)), _rms(np.array([_rms(x) for x in shares]))
        return np.inf, np.inf


def slipped(operation: Operation, *slips: str) -> Guess:
    return Guess(slips, "", lambda inputs: operation.wrong(inputs, frozenset(slips)))


def slips(trial: Trial) -> Iterator[Guess]:
    """Each known slip. Weight decay takes the strength that fits."""

    def decayed(slip: str, strength: float, inputs: Arrays) -> Arrays:
        return trial.operation.wrong(inputs | {"decay": np.array(strength)}, frozenset([slip]))

    for slip in trial.operation.slips:
        if not slip.startswith("weight_decay"):
            yield slipped(trial.operation, slip)
        elif (strength := trial.fit(partial(decayed, slip), *DECAYS)) > 0:
            note = f"The decay is {slip.partition('/')[2]}, with a strength of {strength}."
            yield Guess((slip,), note, partial(decayed, slip, strength))


def factors(trial: Trial) -> Iterator[Guess]:
    """The wrong arrays times a number, or a ratio of a case's sizes; or an input times a number."""
    finite = [item for item in trial.failed if np.isfinite(item.errors()).all()]
    names = list(dict.fromkeys(name for item in finite for name in item.wrong(trial.precision)))
    first, where = next(iter(trial.operation.contract)), f"It is in {', '.join(names)}."

    def scaled(factor: float, inputs: Arrays) -> Arrays:
        right = trial.operation.answers(inputs)
        return {name: factor * x if name in names else x for name, x in right.items()}

    def by_size(ratio: Callable[[np.float64], float], inputs: Arrays) -> Arrays:
        return scaled(ratio(np.float64(len(inputs[first]))), inputs)

    if factor := trial.fit(scaled, 1, 0):
        yield Guess(("scaled",), f"The constant is {factor}. {where}", partial(scaled, factor))
    for text, ratio in ("n", float), ("1/n", np.reciprocal), ("n/(n − 1)", lambda n: n / (n - 1)):
        note = f"The constant is {text}, where n is the length of {first}. {where}"
        yield Guess(("scaled",), note, partial(by_size, ratio))
    kind = trial.operation.kind
    for name in [x for x in trial.failed[0].key.case.inputs if not kind(x).whole]:
        factor = trial.fit(family := partial(times, trial.operation, name), *FACTORS)
        what = f"1 − {name}" if kind(name) == DECAY else name
        note = f"The outputs are those that {what} times {factor} would give."
        yield Guess((), note, partial(family, factor))


def built_in(trial: Trial) -> Iterator[Guess]:
    """The fewest scalars that act as constants: one at any value, or several at their commonest.

    A constant is told from a factor by two values at which it fails, or by one at which it passes.
    """

    def constant(names: Sequence[str], value: float, inputs: Arrays) -> Arrays:
        return trial.operation.answers(with_values(inputs, values | {names[0]: value}))

    def seen(name: str, items: list[Evidence]) -> list[float]:
        return [float(str(np.float32(item.key.case.inputs[name].item(0)))) for item in items]

    items = trial.failed + trial.passed
    varied = [name for name in trial.operation.scalars if len(set(seen(name, items))) > 1]
    for names in (c for size in (1, 2, 3, 4) for c in combinations(varied, size)):
        values, name = {x: mode(seen(x, items)) for x in names}, names[0]
        family, starts = partial(constant, names), {*seen(name, items), USUAL_EPSILON}
        starts.add(trial._replace(failed=trial.failed[:1]).fit(family, *starts))
        values[name] = trial.fit(family, *starts)
        fixed = {**trial.operation.fixed, **values}
        flag = ",".join(f"{x}={value}" for x, value in fixed.items())
        note = f"The outputs fit built-in values. Pass fixed={fixed}, or --fixed {flag}."
        guess = Guess((), note, partial(constant, names, values[name]))
        told = len(set(seen(name, trial.failed))) > 1 or values[name] in seen(name, trial.passed)
        if told and trial.misfit(guess) < np.inf:
            yield guess
            return


def _rms(array: Array) -> float:
    return largest(np.mean(array**2)) ** 0.5
