"""What a case's outputs should be, and how far rounding can move each. See docs/tolerances.md."""

import math
from typing import NamedTuple

import numpy as np

from reference.backend import Array
from reference.crosscheck.operation import SETTINGS, Arrays, Case, Operation
from reference.crosscheck.precision import FORMATS
from reference.crosscheck.suite import SMALL

NUDGE = 2.0**-30
"""Far below any margin, and far above float64's own rounding."""
DECISIONS = ("accepted",)
"""Outputs that are right or wrong, with no tolerance."""


class AnswerKey(NamedTuple):
    """A case with its answers."""

    case: Case
    expected: Arrays
    scales: dict[str, float]

    def tolerance(self, name: str, precision: str) -> float:
        return FORMATS[precision].tolerance(self.scales[name])


def answers(operation: Operation, inputs: Arrays) -> Arrays:
    """The specification's outputs, as float64 arrays."""
    return {name: np.asarray(x, np.float64) for name, x in operation.compute(inputs).items()}


def largest(array: Array) -> float:
    """max |array|, or infinity if anything in it is NaN."""
    size = float(abs(array).max())
    return math.inf if math.isnan(size) else size


def measure(operation: Operation, case: Case) -> AnswerKey:
    """An array's scale is √steps times its largest entry, plus how far it moves with the inputs.

    The first term is for a rounding at each step. For the second, each probe changes every input by
    a random share of itself, up to ±NUDGE: that finds arrays in which large terms cancel.
    """
    expected, rng = answers(operation, case.inputs), np.random.default_rng(0)
    moves = dict.fromkeys(expected, 0.0)
    for _ in range(8 if case.size < SMALL else 2):
        nudged = {
            name: x if name in SETTINGS else x * rng.uniform(1 - NUDGE, 1 + NUDGE, x.shape)
            for name, x in sorted(case.inputs.items())
        }
        for name, moved in answers(operation, nudged).items():
            moves[name] = max(moves[name], largest(moved - expected[name]) / NUDGE)
    steps = max((len(expected[name]) for name in operation.stepwise), default=1)
    scales = {name: steps**0.5 * largest(expected[name]) + move for name, move in moves.items()}
    if not np.isfinite(list(scales.values())).all():
        raise ValueError(f"the specification's own outputs are not finite on the case {case.name}")
    return AnswerKey(case, expected, scales | {name: 0.0 for name in DECISIONS if name in scales})
