"""Accounts of a failure that predict a candidate's outputs, and how well each does so."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import combinations
from statistics import mode
from typing import NamedTuple, TypeAlias

import numpy as np

from reference.backend import Array
from reference.crosscheck import least_squares
from reference.crosscheck.answer_key import DECISIONS, AnswerKey, largest, times
from reference.crosscheck.arrays import with_values
from reference.crosscheck.least_squares import rms
from reference.crosscheck.operation import DECAY, Arrays, Operation
from reference.crosscheck.precision import FORMATS

Family: TypeAlias = Callable[[float, Arrays], Arrays]
"""Guesses that differ in one number. From that number and a case's inputs to the outputs."""

SLACK = 0.004
"""Misfits that differ by less than this share of the tolerance are as good as equal."""
USUAL_EPSILON = 1e-8
"""The ε of PyTorch's and optax's Adam. A search from a case's large ε would stop short of it."""
DECAYS = 1e-8, 1e-4, 1e-2
"""Where a search for weight decay starts: too weak to show, a usual choice, and AdamW's default."""
FACTORS = 1, 0, -1, 1.125
"""Where a search for a factor starts: right, ignored, negated, and off a limit's kink at 1."""
RATIOS: dict[str, Callable[[np.float64], float]] = {
    "n": float,
    "1/n": np.reciprocal,
    "n/(n − 1)": lambda n: n / (n - 1),
}
"""The factors that come from a wrong sum or mean over n things."""
MOST_CONSTANTS = 4
"""The most scalars that are tried together as built-in constants."""


class Evidence(NamedTuple):
    """A case, and the candidate's outputs on it."""

    key: AnswerKey
    arrays: Arrays

    def wrong(self, precision: str) -> list[str]:
        """The outputs that are not within their tolerance."""
        return [name for name, x in self.key.shares(self.arrays, precision).items() if x > 1]

    def errors(self, wanted: Arrays | None = None) -> Array:
        """The outputs less those wanted, as one vector, in units of each array's scale."""
        wanted, parts = wanted or self.key.expected, []
        for name, array in self.arrays.items():
            scale = self.key.scales[name]
            parts.append(np.ravel((array - wanted[name]) / np.where(scale, scale, np.inf)))
        return np.concatenate(parts)


class Guess(NamedTuple):
    """What may have gone wrong."""

    slips: tuple[str, ...] = ()
    note: str = ""
    predict: Callable[[Arrays], Arrays] = dict  # From a case's inputs to the outputs.


class Distance(NamedTuple):
    """How far a candidate's outputs on a case are from a guess's, as shares of the tolerance."""

    worst: float
    typical: float


class Trial(NamedTuple):
    """The cases on which guesses are put to the test."""

    operation: Operation
    failed: list[Evidence]
    passed: list[Evidence]
    precision: str

    def misfit(self, guess: Guess, allowed: int = 0, room: float = 1) -> float:
        """The typical share of the tolerance by which a guess is off, or infinity if it is refuted.

        A guess must explain all but `allowed` of the failed cases, and every case that passed. To
        explain a case, it must be off by at most `room` times the tolerance.
        """
        distances, misses = [], 0
        for item in self.failed:
            distances.append(self._distance(item, guess))
            # A case that barely fails would fit any guess, so two thirds of its error must go too.
            error = item.key.worst(item.arrays, self.precision)
            if distances[-1].worst > room * min(1, error / 3):
                misses += 1
            if misses > allowed:
                return np.inf
        for item in self.passed:
            distances.append(self._distance(item, guess))
            if distances[-1].worst > room:
                return np.inf
        return float(np.mean([min(distance.typical, 1) for distance in distances]))

    def fit(self, family: Family, *starts: float) -> float:
        """The number at which a family comes nearest to the outputs of the failed cases."""
        sizes = np.array([rms(item.errors()) for item in self.failed])
        weights = np.fmin(1, np.median(sizes) / sizes)  # A case that blew up must not decide alone.

        def residuals(value: float) -> Array:
            parts = []
            for weight, item in zip(weights, self.failed, strict=True):
                try:
                    parts.append(weight * item.errors(family(value, item.key.case.inputs)))
                except ValueError:  # The value is out of the input's range.
                    parts.append(np.full_like(item.errors(), np.inf))
            return np.concatenate(parts)

        negligible = SLACK * float(FORMATS[self.precision].tolerance(1))
        return least_squares.solve(residuals, starts, negligible)

    def _distance(self, item: Evidence, guess: Guess) -> Distance:
        try:
            predicted = guess.predict(item.key.case.inputs)
        except ValueError:  # The guess puts an input out of its range.
            return Distance(np.inf, np.inf)
        shares = [self._shares(item, name, predicted[name]) for name in item.key.expected]
        return Distance(max(map(largest, shares)), rms(np.array([rms(x) for x in shares])))

    def _shares(self, item: Evidence, name: str, predicted: Array) -> Array:
        """One output less a guess's prediction of it, as shares of the tolerance."""
        got = item.arrays[name]
        # A guess that predicts an overflow is right wherever the candidate has one.
        got = np.where(np.isfinite(predicted) | np.isfinite(got), got, 0)
        predicted = np.where(np.isfinite(predicted), predicted, 0)
        # A guess's outputs may be far larger than the right ones, and are then rounded more.
        excess = 0 if name in DECISIONS else largest(predicted - item.key.expected[name])
        rounding = FORMATS[self.precision].tolerance(excess)
        return (got - predicted) / (item.key.tolerance(name, self.precision) + rounding)


def slipped(operation: Operation, *slips: str) -> Guess:
    """The guess that the candidate makes just these slips."""
    return Guess(slips, "", lambda inputs: operation.wrong(inputs, frozenset(slips)))


def slips(trial: Trial) -> Iterator[Guess]:
    """A guess for each known slip. Weight decay takes the strength that fits."""

    def decayed(slip: str, strength: float, inputs: Arrays) -> Arrays:
        return trial.operation.wrong(inputs | {"decay": np.array(strength)}, frozenset([slip]))

    for slip in trial.operation.slips:
        mistake, _, form = slip.partition("/")
        if mistake != "weight_decay":
            yield slipped(trial.operation, slip)
            continue
        strength = trial.fit(partial(decayed, slip), *DECAYS)
        if strength > 0:
            note = f"The decay is {form}, with a strength of {strength}."
            yield Guess((slip,), note, partial(decayed, slip, strength))


def scaled_outputs(trial: Trial) -> Iterator[Guess]:
    """Guesses that the wrong outputs are the right ones times a constant, or one of `RATIOS`."""
    finite = [item for item in trial.failed if np.isfinite(item.errors()).all()]
    names = list(dict.fromkeys(name for item in finite for name in item.wrong(trial.precision)))
    first_input, where = next(iter(trial.operation.contract)), f"It is in {', '.join(names)}."

    def scaled(factor: float, inputs: Arrays) -> Arrays:
        right = trial.operation.answers(inputs)
        return {name: factor * x if name in names else x for name, x in right.items()}

    def scaled_by_length(ratio: Callable[[np.float64], float], inputs: Arrays) -> Arrays:
        return scaled(ratio(np.float64(len(inputs[first_input]))), inputs)

    factor = trial.fit(scaled, 1, 0)
    if factor != 0:
        yield Guess(("scaled",), f"The constant is {factor}. {where}", partial(scaled, factor))
    for text, ratio in RATIOS.items():
        note = f"The constant is {text}, where n is the length of {first_input}. {where}"
        yield Guess(("scaled",), note, partial(scaled_by_length, ratio))


def scaled_inputs(trial: Trial) -> Iterator[Guess]:
    """For each input, the guess that the candidate multiplies it by the factor that fits."""
    for name in trial.failed[0].key.case.inputs:
        kind = trial.operation.kind(name)
        if kind.whole:
            continue
        family = partial(times, trial.operation, name)
        factor = trial.fit(family, *FACTORS)
        what = f"1 − {name}" if kind == DECAY else name
        note = f"The outputs are those that {what} times {factor} would give."
        yield Guess((), note, partial(family, factor))


def built_in(trial: Trial) -> list[Guess]:
    """The guess, if one fits, that the candidate has constants in place of the fewest scalars."""
    items = trial.failed + trial.passed
    varied = [name for name in trial.operation.scalars if len(set(_values(name, items))) > 1]
    for count in range(1, MOST_CONSTANTS + 1):
        for names in combinations(varied, count):
            constants = _fit_constants(trial, names)
            guess = _with_constants(trial.operation, constants)
            is_no_factor = _is_no_factor(trial, names[0], constants[names[0]])
            if is_no_factor and trial.misfit(guess) < np.inf:
                return [guess]
    return []


def _fit_constants(trial: Trial, names: Sequence[str]) -> dict[str, float]:
    """The first of these scalars gets the value that fits, and the others their commonest."""
    items, fitted = trial.failed + trial.passed, names[0]
    commonest = {name: mode(_values(name, items)) for name in names}

    def family(value: float, inputs: Arrays) -> Arrays:
        return trial.operation.answers(with_values(inputs, commonest | {fitted: value}))

    starts = {*_values(fitted, items), USUAL_EPSILON}
    smallest_case = trial._replace(failed=trial.failed[:1])  # A search on it strays least.
    starts.add(smallest_case.fit(family, *starts))
    return commonest | {fitted: trial.fit(family, *starts)}


def _with_constants(operation: Operation, constants: dict[str, float]) -> Guess:
    fixed = {**operation.fixed, **constants}
    flag = ",".join(f"{name}={value}" for name, value in fixed.items())
    note = f"The outputs fit built-in values. Pass fixed={fixed}, or --fixed {flag}."
    return Guess((), note, lambda inputs: operation.answers(with_values(inputs, constants)))


def _is_no_factor(trial: Trial, name: str, constant: float) -> bool:
    """Whether the cases tell a constant from a factor: two values fail, or the constant passes."""
    return len(set(_values(name, trial.failed))) > 1 or constant in _values(name, trial.passed)


def _values(name: str, items: list[Evidence]) -> list[float]:
    """A scalar's value in each case, as the short decimal that was rounded to float32."""
    return [float(str(np.float32(item.key.case.inputs[name].item(0)))) for item in items]
