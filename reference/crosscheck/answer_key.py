"""What a case's outputs should be, and how far rounding can move each. See docs/tolerances.md."""

from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np

from reference.backend import Array
from reference.crosscheck.operation import DECAY, OWN, SMALL, Arrays, Case, Operation
from reference.crosscheck.precision import FORMATS

NUDGE = 2.0**-30
"""Far below any margin, and far above float64's own rounding."""
DECISIONS = ("accepted",)
"""Outputs that are right or wrong, with no tolerance."""


class AnswerKey(NamedTuple):
    """A case with its answers."""

    case: Case
    expected: Arrays
    scales: dict[str, float]
    drifts: dict[str, float]  # For each unit of error in β₂ᵗ, which no program keeps coarsely.

    def tolerance(self, name: str, precision: str) -> float:
        drift = min(FORMATS[precision].unit, FORMATS["float32"].unit) * self.drifts[name]
        return FORMATS[precision].tolerance(self.scales[name]) + drift

    def shares(self, arrays: Arrays, precision: str) -> dict[str, float]:
        """Each array's largest error, as a share of its tolerance. Above 1 it is wrong."""
        return {
            name: largest(arrays[name] - wanted) / self.tolerance(name, precision)
            for name, wanted in self.expected.items()
        }

    def worst(self, arrays: Arrays, precision: str) -> float:
        return max(self.shares(arrays, precision).values())


def keys_of(operation: Operation, case: Case) -> list[AnswerKey]:
    """One for each run."""
    return [measure(operation, replace(case, inputs=run)) for run in operation.split(case.inputs)]


def largest(array: Array) -> float:
    """max |array|, or infinity if anything in it is NaN."""
    return float(np.fmin(abs(array).max(), np.inf))


@np.errstate(all="ignore")
def measure(operation: Operation, case: Case) -> AnswerKey:
    """An array's scale is √steps times its largest entry, plus how far it moves with the inputs.

    The first term is for a rounding at each step. For the second, each probe changes every input by
    a random share of itself, up to ±NUDGE: that finds arrays in which large terms cancel.
    """
    expected, rng = operation.answers(case.inputs), np.random.default_rng(0)

    def slopes(inputs: Arrays, there: Arrays) -> dict[str, float]:
        probes = range(8 if case.size < SMALL else 2)
        moved = [operation.answers(_nudged(operation, inputs, NUDGE, rng)) for _ in probes]
        return {name: max(largest(y[name] - x) for y in moved) / NUDGE for name, x in there.items()}

    tries = [slopes(case.inputs, expected)]
    for _ in range(3 if case.name.startswith(OWN) else 0):  # On a kink, a jump passes for a slope.
        near = _nudged(operation, case.inputs, 2**-18, rng)
        tries.append(slopes(near, operation.answers(near)))
    moves = {name: min(each[name] for each in tries) for name in expected}
    for terms in operation.cancelled(operation, case.inputs):
        moves = {name: move + largest(terms[name]) / 2 for name, move in moves.items()}
    steps = max((len(expected[name]) for name in operation.stepwise), default=1)
    scales = {name: steps**0.5 * largest(expected[name]) + move for name, move in moves.items()}
    if not np.isfinite(list(scales.values())).all():
        given = f", with fixed={operation.fixed}" * bool(operation.fixed)
        raise ValueError(f"the specification's own outputs are not finite on {case.name}{given}")
    drifted = expected
    if "beta2" in case.inputs:
        errors = {"beta2": case.inputs["beta2"] * (1 - NUDGE), "drift": np.array(NUDGE)}
        drifted = operation.wrong(case.inputs | errors, frozenset())
    drifts = {name: largest(drifted[name] - x) / NUDGE for name, x in expected.items()}
    return AnswerKey(case, expected, scales | dict.fromkeys(DECISIONS, 0.0), drifts)


def across_kinks(operation: Operation, key: AnswerKey, precision: str) -> list[Arrays]:
    """The other answers that a right program may give, if rounding can take it across a kink.

    The inputs move by so little that, but for a kink, the outputs would use a quarter of their
    tolerance. Each move is also made in reverse.
    """
    size = FORMATS[precision].safety * FORMATS[precision].unit / 4
    moves = ((x * size, np.random.default_rng(seed)) for seed, x in product(range(8), (1, -1)))
    moved = (operation.answers(_nudged(operation, key.case.inputs, *move)) for move in moves)
    return [arrays for arrays in moved if key.worst(arrays, precision) > 0.6]


def times(operation: Operation, name: str, factor: float, inputs: Arrays) -> Arrays:
    """The outputs, with one input, if it is there, times a factor. For a decay β, 1 − β is."""
    if operation.kind(name) == DECAY:
        return operation.answers(inputs | {name: np.maximum(1 - factor * (1 - inputs[name]), 0)})
    return operation.answers({n: factor * x if n == name else x for n, x in inputs.items()})


def visibility(operation: Operation, key: AnswerKey, name: str, precision: str) -> float:
    """The share of the tolerance that an input takes up when it is a tenth too high or too low."""
    return min(key.worst(times(operation, name, x, key.case.inputs), precision) for x in (0.9, 1.1))


def _nudged(operation: Operation, inputs: Arrays, size: float, rng: np.random.Generator) -> Arrays:
    moving = sorted(name for name in inputs if not operation.kind(name).exact)
    return inputs | {
        x: inputs[x] * (1 + size * rng.uniform(-1, 1, inputs[x].shape)) for x in moving
    }
