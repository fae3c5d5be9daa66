"""Recognising an Adam whose count t advances once for each tensor, and not once for each step.

With n tensors, the j-th of them has t = j, n + j, 2n + j and so on. How a candidate divides and
orders its tensors is unknown, so no one wrong variant can imitate it. Instead each n is tried, and
each array, or each entry of a flat vector of parameters, is given the place j that fits it best.
"""

from collections.abc import Iterator
from functools import cache

import numpy as np

from reference.backend import Array
from reference.crosscheck.guesses import Evidence, Guess, Trial
from reference.crosscheck.operation import Arrays
from reference.crosscheck.precision import rank

MOST_TENSORS = 16
RULE = "next_step_size", "next_l1"
CASES = 3
"""Most of this many smallest failed cases must fit. In some, the search misses the true places."""
TRIES = 3
"""A learner's arrays act on each other, so the places are chosen again in the light of the last."""


def recognise(trial: Trial) -> list[Guess]:
    """The mistake, if it fits. A coarse format's tolerance would let some places fit anything."""
    if rank(trial.precision) > rank("float32"):
        return []
    items, misses = trial.failed[:CASES], 0
    for item in items:
        if not _fits(trial, item):
            misses += 1
        if 2 * misses > len(items):
            return []
    note = "The count advances once for each tensor. Advance it outside the loop over them."
    return [Guess(("adam_step_count",), note)]


def _fits(trial: Trial, item: Evidence) -> bool:
    """Whether some number of tensors, in some order, gives the candidate's outputs."""
    names = [name for name in item.key.expected if name.startswith("next_")]
    room = min(1, item.key.worst(item.arrays, trial.precision) / 3)

    def outputs(tensors: dict[str, int], places: Arrays) -> Arrays:
        """Each array has an n, and places from 0. See `families.adam.direction`."""
        counts = {
            f"count_of_{x}": np.array(np.broadcast_arrays(tensors[x], places[x] + 1)) for x in names
        }
        return trial.operation.wrong(item.key.case.inputs | counts, frozenset())

    @cache
    def table(n: int) -> Arrays:
        """Row j of each array is what it would be if all arrays had the place j."""
        rows = [
            outputs(dict.fromkeys(names, n), dict.fromkeys(names, np.array(j))) for j in range(n)
        ]
        return {name: np.stack([row[name] for row in rows]) for name in names}

    for tensors in _numbers_of_tensors(names):
        tables, wanted = {name: table(tensors[name])[name] for name in names}, dict(item.arrays)
        for _ in range(TRIES):
            places = {name: _nearest(name, tables[name], wanted[name]) for name in names}
            predicted = outputs(tensors, places)
            key = item.key._replace(expected={name: predicted[name] for name in item.key.expected})
            if key.worst(item.arrays, trial.precision) < room:
                return True
            for name in names:  # Take off what the other arrays' places did to this one.
                wanted[name] = (
                    item.arrays[name] - predicted[name] + _rows(tables[name], places[name])
                )
    return False


def _numbers_of_tensors(names: list[str]) -> Iterator[dict[str, int]]:
    """Each array's n. All have the same, unless γ and ω have an optimiser of their own."""
    most = MOST_TENSORS if "next_parameters" in names else min(len(names), MOST_TENSORS)
    for n in range(2, most + 1):
        yield dict.fromkeys(names, n)
        if RULE[0] in names:
            for of_rule in 1, 2:
                yield dict.fromkeys(names, n) | dict.fromkeys(RULE, of_rule)


def _nearest(name: str, table: Array, wanted: Array) -> Array:
    """The row of the table that is nearest: for each entry of a flat vector, or for the array."""
    axes = (1,) if name == "next_parameters" else tuple(range(1, table.ndim))
    return np.sum((table - wanted) ** 2, axis=axes).argmin(axis=0)


def _rows(table: Array, choice: Array) -> Array:
    """The array that takes each entry from its chosen row of the table."""
    rows = np.broadcast_to(choice, table.shape[1:])
    return np.take_along_axis(table, rows[None], axis=0)[0]
