"""Comparing a candidate's results with the answer keys."""

from collections.abc import Callable, Iterable

import numpy as np

from reference.crosscheck.answer_key import AnswerKey
from reference.crosscheck.diagnosis import Evidence, diagnose
from reference.crosscheck.operation import Case, Operation
from reference.crosscheck.precision import rank
from reference.crosscheck.report import Failure, Report, Row
from reference.crosscheck.results import Fault, Result


def judge(
    operation: Operation,
    keys: Iterable[AnswerKey],
    obtain: Callable[[AnswerKey], Result],
    stated: str | None,
) -> Report:
    """Obtain a result for each case, smallest first, and judge all at one precision."""
    outcomes: list[tuple[AnswerKey, Result | Fault]] = []
    for key in keys:
        try:
            outcomes.append((key, obtain(key)))
        except Fault as fault:
            outcomes.append((key, fault))
    returned = [outcome.precision for _, outcome in outcomes if isinstance(outcome, Result)]
    precision = stated or max(returned, key=rank, default="float64")

    rows, evidence, mistakes = [], [], []
    failures: list[tuple[Case, Failure]] = []
    for key, outcome in outcomes:
        case = key.case
        if isinstance(outcome, Fault):
            rows.append(Row(case.name, case.purpose, "failed", None, outcome.array))
            failures.append((case, Failure(case.name, str(outcome), outcome.array)))
            mistakes += [outcome.mistake] if outcome.mistake else []
        elif rank(case.coarsest) < rank(precision):
            rows.append(Row(case.name, case.purpose, "skipped"))
        else:
            evidence.append(item := Evidence(key, outcome.arrays))
            array, share = max(item.shares(precision).items(), key=lambda pair: pair[1])
            rows.append(
                Row(case.name, case.purpose, "failed" if share > 1 else "passed", share, array)
            )
            if share > 1:
                failures.append((case, _locate(operation, item, precision)))
    if any(failure.index is not None for _, failure in failures):
        mistakes += diagnose(operation, evidence, precision)
    failing, failure = failures[0] if failures else (None, None)
    names = list(dict.fromkeys(mistakes))
    return Report(operation.name, precision, rows, names, failure, stated, failing)


def _locate(operation: Operation, item: Evidence, precision: str) -> Failure:
    """The first array that is wrong, in the order of computing; its first step and worst index."""
    name = item.wrong(precision)[0]
    got, wanted = item.arrays[name], item.key.expected[name]
    tolerance = item.key.tolerance(name, precision)
    errors = np.where(np.isnan(got), np.inf, abs(got - wanted))
    index = tuple(int(i) for i in np.unravel_index(errors.argmax(), errors.shape))
    step = int(np.argwhere(errors > tolerance)[0, 0]) if name in operation.stepwise else None
    share = float(errors[index]) / tolerance
    value = "NaN" if np.isnan(got[index]) else f"{got[index]:.9g}"
    message = f"{name}{list(index) or ''} is {value}, where {wanted[index]:.9g} is expected"
    if np.isfinite(share) and item.key.scales[name]:
        message += f": {share:.3g} times the tolerance of {tolerance:.2g}"
    if step is not None:
        message += f"; it first goes wrong at step {step}"
    return Failure(item.key.case.name, message, name, step, index, share)
