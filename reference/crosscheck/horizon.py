"""How much of a user's own arrays can be judged.

On a long stream, rounding sooner or later takes a right learner across a kink, or is amplified
until any answer would pass. The steps before that lie within the stream's *horizon*. A stream is
counted in *rounds*: the windows, cycles or single steps after each of which the weights move.

Predictions are judged up to the horizon. A learner returns its weights only at the end, so they
are judged by running it again on the first 1, 2, 3, ..., 8, 16, 32, ... rounds. Nothing in this
depends on what comes later in the stream. So whatever fails on a prefix fails on the whole.
"""

import textwrap
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from reference.backend import Array
from reference.crosscheck import answer_key
from reference.crosscheck.answer_key import JUMP, AnswerKey
from reference.crosscheck.operation import OWN, Arrays, Case, Operation
from reference.crosscheck.precision import FORMATS
from reference.crosscheck.results import Fault

WIDEST = 0.25
"""A tolerance of more than this share of an output's size is too wide to judge that output."""
LEAST_ROUNDS = 2
"""The first update shows in the second round, so that is judged even if it lies beyond a kink."""
EVERY_ROUND = 8
"""The weights are judged after each of this many rounds. Then, to save time, the number doubles."""
DIVERGED = 1e4
"""Once the specification's outputs are this large, a right program may overflow."""


class Prefix(NamedTuple):
    """The first rounds of a stream, as a case."""

    case: Case
    keys: list[AnswerKey]  # One for each run.


class Plan(NamedTuple):
    """The prefixes of a stream on which its predictions, and its weights, can be judged."""

    of_predictions: Prefix
    of_weights: list[Prefix]


def plan(operation: Operation, case: Case, precision: str) -> Plan:
    """Take longer and longer prefixes until the horizon, or the end of the stream, is met."""
    total, rounds, of_weights = _count_rounds(case), 1, []
    all_smooth = True
    while True:
        prefix = _prefix(operation, case, min(rounds, total))
        steady, is_smooth = _examine(operation, prefix, precision)
        all_smooth = all_smooth and is_smooth
        if rounds == 1 or (all_smooth and steady == rounds):
            of_weights.append(prefix)
        if steady < rounds or rounds == total:
            break
        rounds = rounds + 1 if all_smooth and rounds < EVERY_ROUND else 2 * rounds
    horizon = max(steady, min(LEAST_ROUNDS, total))
    if horizon != _count_rounds(prefix.case):
        prefix = _prefix(operation, case, horizon)
    return Plan(prefix, of_weights)


def steps_of(case: Case) -> int:
    """The length of a case's stream."""
    return case.inputs["targets"].shape[-1]


def without_weights(prefix: Prefix, arrays: Arrays) -> tuple[list[AnswerKey], Arrays]:
    """A prefix's keys and the whole stream's outputs, cut down to the prefix's steps."""
    first = prefix.keys[0].expected
    names = _over_time(first)
    keys = [key._replace(expected={x: key.expected[x] for x in names}) for key in prefix.keys]
    return keys, {name: arrays[name][..., : len(first[name])] for name in names}


def describe(expected: Arrays, steps: int, weighed_after: list[int]) -> str:
    """Say what was judged of a stream: so many steps, and the weights after each of these."""
    total, over_time = expected["predictions"].shape[-1], _over_time(expected)
    judged, unjudged = [f"{' and '.join(over_time)} at steps 0 to {steps - 1:,}"], []
    if weighed_after:
        lengths = ", ".join(map(str, weighed_after))
        judged.append(f"the weights (every next_ array) after {lengths} steps")
    if steps < total:
        reason = "where rounding alone can take a right program far from the specification"
        unjudged.append(f"steps {steps:,} to {total - 1:,}, {reason}")
    if total not in weighed_after:
        unjudged.append("the weights (every next_ array) at the end")
    lines = [f"Judged: {'; '.join(judged)}."]
    if unjudged:
        lines.append(f"Not judged: {'; '.join(unjudged)}.")
    if not weighed_after:
        lines.append("To judge the weights, give a stream that ends well within the judged steps.")
    return "\n".join(textwrap.fill(line, 100, subsequent_indent="  ") for line in lines)


def not_finite(expected: Arrays, arrays: Arrays) -> Fault | None:
    """Beyond the horizon too, rounding explains no output of NaN, unless the run diverges."""
    calm = np.logical_and.accumulate(abs(expected["predictions"]) < DIVERGED, axis=-1)
    for name, array in arrays.items():
        due = calm if name == "predictions" else calm.all() & (abs(expected[name]) < DIVERGED)
        if places := np.argwhere(due & ~np.isfinite(array)).tolist():
            value = array[*places[0]]
            message = f"{name}{places[0] or ''} is {value}, where a finite number is expected"
            return Fault(message, name, mistake="non_finite")
    return None


def too_wide(operation: Operation, keys: list[AnswerKey], precision: str) -> list[str]:
    """In words, the outputs and steps whose tolerance is too wide in any of a case's runs."""
    found = []
    for name in keys[0].expected:
        flags = np.any([_is_too_wide(operation, key, name, precision) for key in keys], axis=0)
        if flags.all():
            found.append(name)
        elif flags.any():
            first, last = np.flatnonzero(flags)[[0, -1]]
            found.append(f"{name} at {flags.sum():,} of the steps from {first:,} to {last:,}")
    return found


def _is_too_wide(operation: Operation, key: AnswerKey, name: str, precision: str) -> Array:
    """Whether an output's tolerance is too wide to judge it: one flag, or one for each step."""
    size = abs(key.expected[name])
    if name == "predictions":  # They may start near zero, and yet be judged well enough.
        size = np.maximum(size, abs(key.case.inputs["targets"]))
    widest = WIDEST * answer_key.so_far(operation, name, size) + FORMATS[precision].floor
    tolerance = key.tolerance(name, precision)
    return np.ravel((tolerance > widest) | np.isinf(tolerance))


def _examine(operation: Operation, prefix: Prefix, precision: str) -> tuple[int, bool]:
    """How many of a prefix's rounds lie within the horizon, and whether it is free of kinks.

    A kink shows in the weights before it shows in a prediction.
    """
    rounds = _count_rounds(prefix.case)
    beyond, is_smooth = np.zeros(rounds, bool), True
    for key in prefix.keys:
        diverged = abs(key.expected["predictions"]) >= DIVERGED
        flags = [diverged, _is_too_wide(operation, key, "predictions", precision)]
        for side in answer_key.across_kinks(operation, key, precision):
            flags += [key.errors(name, side[name], precision) > JUMP for name in _over_time(side)]
            is_smooth = False
        for each in flags:
            beyond |= each.reshape(rounds, -1).any(axis=1)
    return int(beyond.argmax()) if beyond.any() else rounds, is_smooth


def _prefix(operation: Operation, case: Case, rounds: int) -> Prefix:
    """The first rounds of a case, with their answer keys."""
    total, steps = _count_rounds(case), rounds * _round_length(case)
    if rounds < total:
        runs = [dict(run) for run in operation.split(case.inputs)]
        for run in runs:
            for name, array in run.items():
                if operation.kind(name).streamed:
                    run[name] = array[: len(array) // total * rounds]
                elif name == "cuts":
                    run[name] = array[array < steps]
        case = replace(case, name=f"{OWN}_first_{steps}", inputs=operation.join(runs))
    return Prefix(case, answer_key.keys_of(operation, case))


def _over_time(outputs: Arrays) -> list[str]:
    """A learner's outputs that have entries for each round. The others are its final weights."""
    return [name for name in outputs if not name.startswith("next_")]


def _round_length(case: Case) -> int:
    return int(case.inputs.get("k", 1)) + int(case.inputs.get("m", 0))


def _count_rounds(case: Case) -> int:
    return steps_of(case) // _round_length(case)
