"""Naming the mistakes that fit a candidate's outputs, and none that do not."""

from collections.abc import Sequence
from itertools import combinations, filterfalse, islice
from typing import NamedTuple

import numpy as np

from reference.backend import Array
from reference.crosscheck.answer_key import DECISIONS, AnswerKey, largest
from reference.crosscheck.mistakes import MISTAKES
from reference.crosscheck.operation import Arrays, Operation
from reference.crosscheck.precision import FORMATS, rank
from reference.crosscheck.suite import SMALL


class Evidence(NamedTuple):
    """A case, and the candidate's outputs on it."""

    key: AnswerKey
    arrays: Arrays

    def shares(self, precision: str) -> dict[str, float]:
        """Each array's largest error, as a share of its tolerance. Above 1 it is wrong."""
        return {
            name: largest(self.arrays[name] - wanted) / self.key.tolerance(name, precision)
            for name, wanted in self.key.expected.items()
        }

    def wrong(self, precision: str) -> list[str]:
        return [name for name, share in self.shares(precision).items() if share > 1]


def diagnose(operation: Operation, evidence: Sequence[Evidence], precision: str) -> list[str]:
    """The names of the mistakes that fit, given cases from the smallest up, some of them failed."""
    failed = [item for item in evidence if item.wrong(precision)]
    passed = [item for item in evidence if not item.wrong(precision)]
    trial = _Trial(operation, _small(failed) or failed[:2], _small(passed), precision)
    with np.errstate(all="ignore"):
        slips = trial.alone() or _symptoms(operation, failed, passed, precision) or trial.paired()
    return [name for name in MISTAKES if name in map(_mistake, slips)]


class _Trial(NamedTuple):
    """The cases on which the candidate is compared with the wrong variants."""

    operation: Operation
    failed: list[Evidence]
    passed: list[Evidence]
    precision: str

    def alone(self) -> list[str]:
        """The slips whose variant gives the candidate's outputs.

        A variant goes its own way, and may come near a kink that the case was not built to avoid.
        So it may miss a quarter of the failed cases. It may miss none of those that passed.
        """
        return [slip for slip in self.operation.slips if self.fits([slip], len(self.failed) // 4)]

    def paired(self) -> list[str]:
        """The slips that fit two at a time. With so many pairs to try, no miss is allowed."""
        if not _small(self.failed) or rank(self.precision) > rank("float32"):
            return []
        first = self.failed[0]

        def spoils_nothing_else(slip: str) -> bool:
            variant = Evidence(first.key, self.variant(first, [slip]))
            return set(variant.wrong(self.precision)) <= set(first.wrong(self.precision))

        pairs = combinations(filter(spoils_nothing_else, self.operation.slips), 2)
        distinct = (pair for pair in pairs if _mistake(pair[0]) != _mistake(pair[1]))
        return [slip for pair in distinct if self.fits(pair, 0) for slip in pair]

    def fits(self, slips: Sequence[str], allowed: int) -> bool:
        def agrees(item: Evidence) -> bool:
            return _agrees(item, self.variant(item, slips), self.precision)

        misses = islice(filterfalse(agrees, self.failed), allowed + 1)
        return len(list(misses)) <= allowed and all(map(agrees, self.passed))

    def variant(self, item: Evidence, slips: Sequence[str]) -> Arrays:
        return self.operation.wrong(item.key.case.inputs, frozenset(slips))


def _mistake(slip: str) -> str:
    return slip.partition("/")[0]


def _small(evidence: list[Evidence]) -> list[Evidence]:
    return [item for item in evidence if item.key.case.size < SMALL]


def _symptoms(
    operation: Operation, failed: list[Evidence], passed: list[Evidence], precision: str
) -> list[str]:
    """The mistakes that take too many forms to imitate, but show in the outputs themselves."""
    symptoms = {
        "non_finite": any(np.isinf(largest(x)) for item in failed for x in item.arrays.values()),
        "transposed_weights": all(_is_transposed(item, precision) for item in failed),
        "state_lost_at_boundary": _only_cuts_fail(failed, passed),
        "reduced_precision": _is_rounding(operation, failed, precision),
    }
    return [name for name, shows in symptoms.items() if shows]


def _agrees(item: Evidence, variant: Arrays, precision: str) -> bool:
    """Whether the candidate is within rounding of a variant, whose outputs may be far larger."""
    for name, wanted in item.key.expected.items():
        got, other = item.arrays[name], np.asarray(variant[name])
        finite = np.isfinite(other)
        got, other = np.where(finite | np.isfinite(got), got, 0), np.where(finite, other, 0)
        scale = item.key.scales[name] + (name not in DECISIONS) * largest(other - wanted)
        if largest(got - other) > FORMATS[precision].tolerance(scale):
            return False
    return True


def _is_transposed(item: Evidence, precision: str) -> bool:
    """Whether transposing the square weights that are wrong puts everything right."""
    turned = {
        name: item.arrays[name].T
        for name in item.wrong(precision)
        if "weight" in name and item.arrays[name].shape == item.arrays[name].T.shape
    }
    return not Evidence(item.key, item.arrays | turned).wrong(precision)


def _only_cuts_fail(failed: list[Evidence], passed: list[Evidence]) -> bool:
    """Whether every failed case is a cut stream that passed in one piece."""
    whole = {f"{item.key.case.name}_cut" for item in passed}
    return all(item.key.case.name in whole for item in failed)


def _is_rounding(operation: Operation, failed: list[Evidence], precision: str) -> bool:
    """Whether a coarser format's tolerance would cover the errors, and they have no pattern."""
    for coarser in ("float32", "tf32", "bfloat16"):
        suited = [item for item in failed if rank(item.key.case.coarsest) >= rank(coarser)]
        if suited and not any(item.wrong(coarser) for item in suited):
            noisy = [_is_noise(operation, item, precision) for item in suited]
            return 2 * sum(noisy) > len(noisy)
    return False


def _is_noise(operation: Operation, item: Evidence, precision: str) -> bool:
    """Rounding starts at the first step, touches most arrays, spares zeros, and is no factor."""
    expected, wrong = item.key.expected, item.wrong(precision)
    first = next(iter(expected))
    error = item.arrays[first] - expected[first]
    at_start = error[:1] if first in operation.stepwise else error
    rescaled = {name: _rescaled(item.arrays[name], expected[name]) for name in expected}
    return (
        largest(at_start) > item.key.tolerance(first, precision) / 8
        and 2 * len(wrong) > sum(bool(array.any()) for array in expected.values())
        and not any(item.arrays[name][expected[name] == 0].any() for name in expected)
        and bool(Evidence(item.key, rescaled).wrong(precision))
    )


def _rescaled(got: Array, wanted: Array) -> Array:
    """`got` times the factor that brings it nearest to `wanted`."""
    return got * (np.sum(got * wanted) / np.sum(got * got)) if got.any() else got
