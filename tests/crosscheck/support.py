"""Small cases, and candidates that are right but for one change."""

from dataclasses import replace
from functools import cache
from unittest import mock

import numpy as np

from reference import crosscheck
from reference.crosscheck import answer_key, results, suite, verdict
from reference.crosscheck.answer_key import keys_of
from reference.crosscheck.families import find

SIZES = {"n_inputs": 2, "widths": (4, 5), "k": 3, "m": 2}
SHARED = {"k", "m", "cuts", "step", "clip", "beta1", "beta2", "epsilon"}
SHARED |= {"learning_rate", "learning_rates"}


def small(operation):
    """Sizes that make a check quick."""
    sizes = {name: SIZES[name] for name in find(operation).adjustable}
    sizes |= {"k": 40} if operation == "ewc_fisher" else {}  # More than a mini-batch.
    return sizes | ({"widths": (12,)} if "widths" in sizes and "n_inputs" not in sizes else {})


def altered(change, operation="window", dtype="float32"):
    """The specification, with `change(outputs, inputs)` merged into its outputs."""
    right = crosscheck.specification(operation, dtype=dtype)

    def candidate(inputs):
        outputs = right(inputs)
        return outputs | change(outputs, inputs)

    return candidate


@cache
def small_cases(operation):
    """A learner's cases for Adam's settings are left out: they cost more than all the rest."""
    found = find(operation)
    recipes = [x for x in found.recipes if not (x.shows and "states" in found.contract)]
    return suite.cases(replace(found, recipes=recipes), 0, None, small(operation))


@cache
def _keys(operation, name):
    case = next(case for case in small_cases(operation) if case.name == name)
    return keys_of(find(operation), case)


@cache
def coarse_keys(operation):
    """Of the cases that `check` uses in bfloat16."""
    cases = crosscheck.cases(operation, precision="bfloat16")
    return [answer_key.measure(find(operation), case) for case in cases]


def judge(candidate, operation, precision=None, which=slice(None)):
    """`check` at small sizes, without drawing or measuring the cases again."""
    cases, run = small_cases(operation)[which], results.runner(candidate)
    with mock.patch.object(answer_key, "keys_of", lambda _, case: _keys(operation, case.name)):
        return verdict.judge(run, find(operation), cases, precision)


def check_altered(change, dtype="float32", precision=None):
    return judge(altered(change, dtype=dtype), "window", precision)


def variant(operation, *slips):
    return np.errstate(all="ignore")(lambda x: find(operation).wrong(x, frozenset(slips)))


def one_by_one(function, shared=SHARED):
    """A candidate for many runs, from one for a single run."""

    def candidate(x):
        count = len(next(array for name, array in x.items() if name not in shared))
        runs = ({n: a if n in shared else a[i] for n, a in x.items()} for i in range(count))
        outputs = list(map(function, runs))
        return {name: np.stack([each[name] for each in outputs]) for name in outputs[0]}

    return candidate


right_window = crosscheck.specification("window", dtype="float32")
first_order_window = variant("window", "first_order/step")
pln_step = crosscheck.specification("pln_step")


def chatty_window(inputs):
    print("debugging")
    return right_window(inputs)
