"""What a case's outputs should be, and how far rounding can move each. See docs/tolerances.md.

An output over time has a tolerance for each step, which depends only on what has happened up to
that step. So a whole learner's first steps have the same tolerances however long its stream is.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np

from reference.backend import Array
from reference.crosscheck.operation import DECAY, SMALL, Arrays, Case, Operation
from reference.crosscheck.precision import FORMATS

NUDGE = 2.0**-30
"""Far below any margin, and far above float64's own rounding."""
DECISIONS = ("accepted",)
"""Outputs that are right or wrong, with no tolerance."""
JUMP = 0.6
"""An output that moves by this share of its tolerance in `across_kinks` has crossed a kink."""


class AnswerKey(NamedTuple):
    """A case with its answers. A scale or a drift has the shape that `so_far` gives."""

    case: Case
    expected: Arrays
    scales: Arrays
    drifts: Arrays  # For each unit of error in β₂ᵗ, which no program keeps coarsely.

    def tolerance(self, name: str, precision: str) -> Array:
        """The largest error that passes in an output: one number, or one for each step."""
        drift = min(FORMATS[precision].unit, FORMATS["float32"].unit) * self.drifts[name]
        return FORMATS[precision].tolerance(self.scales[name]) + drift

    @np.errstate(all="ignore")
    def errors(self, name: str, array: Array, precision: str) -> Array:
        """Each entry's error, as a share of its tolerance. NaN counts as an infinite error."""
        return np.fmin(abs(array - self.expected[name]) / self.tolerance(name, precision), np.inf)

    def shares(self, arrays: Arrays, precision: str) -> dict[str, float]:
        """Each array's largest error, as a share of its tolerance. Above 1 it is wrong."""
        return {
            name: float(self.errors(name, arrays[name], precision).max()) for name in self.expected
        }

    def worst(self, arrays: Arrays, precision: str) -> float:
        return max(self.shares(arrays, precision).values())


def keys_of(operation: Operation, case: Case) -> list[AnswerKey]:
    """One answer key for each of a case's runs."""
    return [measure(operation, replace(case, inputs=run)) for run in operation.split(case.inputs)]


def require_finite(operation: Operation, keys: list[AnswerKey]) -> None:
    """Refuse a case on which the specification itself overflows."""
    for key in keys:
        if not all(np.isfinite(key.scales[name]).all() for name in key.expected):
            message = f"the specification's own outputs are not finite on {key.case.name}"
            if operation.fixed:
                message += f", with fixed={operation.fixed}"
            raise ValueError(message)


def largest(array: Array) -> float:
    """max |array|, or infinity if anything in it is NaN."""
    return float(np.fmin(abs(array).max(), np.inf))


def so_far(operation: Operation, name: str, array: Array) -> Array:
    """An output's `largest` entry; or if it is over time, that up to each step: (T, 1, ...)."""
    if name not in operation.stepwise:
        return np.array(largest(array))
    each_step = abs(array).max(axis=tuple(range(1, array.ndim)), keepdims=True)
    order = slice(None, None, -1 if operation.backward else 1)
    return np.maximum.accumulate(np.fmin(each_step, np.inf)[order])[order]


@np.errstate(all="ignore")
def measure(operation: Operation, case: Case) -> AnswerKey:
    """An array's scale is √steps times its largest entry, plus how far it moves with the inputs.

    The first term is for a rounding at each step. The second finds arrays in which large terms
    cancel, or in which learning has amplified small errors.
    """
    expected = operation.answers(case.inputs)
    sensitivities = _sensitivities(operation, case, expected)
    drifted = expected
    if "beta2" in case.inputs:
        errors = {"beta2": case.inputs["beta2"] * (1 - NUDGE), "drift": np.array(NUDGE)}
        drifted = operation.wrong(case.inputs | errors, frozenset())
    scales, drifts = {}, {}
    for name, array in expected.items():
        if name in DECISIONS:
            scales[name] = drifts[name] = np.zeros(())
            continue
        rounding = _steps(operation, name, expected) ** 0.5 * so_far(operation, name, array)
        scales[name] = rounding + sensitivities[name]
        drifts[name] = so_far(operation, name, drifted[name] - array) / NUDGE
    return AnswerKey(case, expected, scales, drifts)


def _steps(operation: Operation, name: str, expected: Arrays) -> Array:
    """How many steps have gone into an output, in the shape that `so_far` gives."""
    total = max((len(expected[output]) for output in operation.stepwise), default=1)
    if name not in operation.stepwise:
        return np.array(total)
    counts = np.arange(total, 0, -1) if operation.backward else np.arange(1, total + 1)
    return np.expand_dims(counts, tuple(range(1, expected[name].ndim)))


def _sensitivities(operation: Operation, case: Case, expected: Arrays) -> Arrays:
    """How far each output moves, per unit of relative change in the inputs.

    Each probe changes every input by a random share of itself, up to ±NUDGE. With few probes the
    result can be so low that a smooth move passes for a kink, which would end a stream's horizon.
    """
    rng = np.random.default_rng(0)
    probes = 8 if case.size < SMALL or operation.is_own_stream(case) else 2

    def slopes(inputs: Arrays, there: Arrays) -> Arrays:
        here = replace(case, inputs=inputs)
        moved = [_answers_nearby(operation, here, NUDGE, rng) for _ in range(probes)]
        return {
            name: np.max([so_far(operation, name, y[name] - x) for y in moved], axis=0) / NUDGE
            for name, x in there.items()
        }

    tries = [slopes(case.inputs, expected)]
    if case.is_own:  # It may lie on a kink, where a jump passes for a slope. So look beside it too.
        for _ in range(3):
            near = _nudged(operation, case.inputs, 2**-18, rng)
            tries.append(slopes(near, operation.answers(near)))
    least = {name: np.min([each[name] for each in tries], axis=0) for name in expected}
    for terms in operation.cancelled(operation, case.inputs):
        least = {name: slope + largest(terms[name]) / 2 for name, slope in least.items()}
    return least


def across_kinks(operation: Operation, key: AnswerKey, precision: str) -> Iterator[Arrays]:
    """The other answers that a right program may give, if rounding can take it across a kink.

    The inputs move by so little that, but for a kink, the outputs would use a quarter of their
    tolerance. Each move is also made in reverse.
    """
    size = FORMATS[precision].safety * FORMATS[precision].unit / 4
    for seed, sign in product(range(8), (1, -1)):
        arrays = _answers_nearby(operation, key.case, sign * size, np.random.default_rng(seed))
        if key.worst(arrays, precision) > JUMP:
            yield {name: arrays[name] for name in key.expected}


def times(operation: Operation, name: str, factor: float, inputs: Arrays) -> Arrays:
    """The outputs, with one input, if it is there, times a factor. For a decay β, 1 − β is."""
    if operation.kind(name) == DECAY:
        return operation.answers(inputs | {name: np.maximum(1 - factor * (1 - inputs[name]), 0)})
    return operation.answers({n: factor * x if n == name else x for n, x in inputs.items()})


def visibility(operation: Operation, key: AnswerKey, name: str, precision: str) -> float:
    """The share of the tolerance that an input takes up when it is a tenth too high or too low."""
    return min(key.worst(times(operation, name, x, key.case.inputs), precision) for x in (0.9, 1.1))


def _answers_nearby(
    operation: Operation, case: Case, size: float, rng: np.random.Generator
) -> Arrays:
    """The outputs for nudged inputs.

    A user's stream may be long, and a learner's weights are rounded again at every update. So
    there `jitter` has them nudged again at every update: see `learners.Conventional`.
    """
    inputs = _nudged(operation, case.inputs, size, rng)
    if operation.is_own_stream(case):
        inputs["jitter"] = np.array([size, rng.integers(2**32)])
    return operation.answers(inputs)


def _nudged(operation: Operation, inputs: Arrays, size: float, rng: np.random.Generator) -> Arrays:
    """The inputs, with each entry changed by a random share of itself, up to ±size.

    An array of a stream has a generator of its own, so that its length changes no other draw.
    """
    nudged = dict(inputs)
    for name in sorted(inputs):
        kind = operation.kind(name)
        if not kind.exact:
            source = rng.spawn(1)[0] if kind.streamed else rng
            nudged[name] = inputs[name] * (1 + size * source.uniform(-1, 1, inputs[name].shape))
    return nudged
