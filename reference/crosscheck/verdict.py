"""Comparing a candidate's results with the answer keys."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from reference.crosscheck import answer_key, diagnosis, guesses, options
from reference.crosscheck.answer_key import AnswerKey
from reference.crosscheck.guesses import Evidence, Guess
from reference.crosscheck.mistakes import MISTAKES
from reference.crosscheck.operation import OWN, SMALL, Case, Operation
from reference.crosscheck.precision import rank
from reference.crosscheck.report import Failure, Report, Row
from reference.crosscheck.results import Fault, Result

KINK = {
    "passed": "Your outputs are right for one side of it.",
    "skipped": "Your outputs differ by no more than that can explain, so there is no verdict.",
    "failed": "Your outputs differ by more than that can explain.",
}


def judge(
    operation: Operation,
    keys: Iterable[AnswerKey],
    obtain: Callable[[AnswerKey], Result],
    stated: str | None,
) -> Report:
    """Obtain a result for each case, smallest first, and judge all at one precision."""

    def attempt(key: AnswerKey) -> Result | Fault:
        try:
            return obtain(key)
        except Fault as fault:
            return fault

    def probe(key: AnswerKey) -> Evidence | None:
        result = known.get(key.case.name) or attempt(key)
        return Evidence(key, result.arrays) if isinstance(result, Result) else None

    def passes_easily(key: AnswerKey) -> bool:
        if isinstance(result := known.get(key.case.name) or attempt(key), Fault):
            return False
        used = stated or max(precision, result.precision, key=rank)
        return rank(key.case.coarsest) < rank(used) or key.worst(result.arrays, used) < 0.5

    outcomes = [(key, attempt(key)) for key in keys]
    known = {key.case.name: x for key, x in outcomes if isinstance(x, Result)}
    precision = stated or max((x.precision for x in known.values()), key=rank, default="float64")

    rows, judged, evidence, found = [], [], [], []
    failures: list[tuple[Case, Failure]] = []
    for key, outcome in outcomes:
        case, near_kink = key.case, rank(key.case.coarsest) < rank(precision)
        if (near_kink and isinstance(outcome, Result)) or options.breach(operation, case.inputs):
            rows.append(Row(case.name, case.purpose, "skipped"))
            continue
        judged.append(case)
        if isinstance(outcome, Fault):
            rows.append(Row(case.name, case.purpose, "failed", None, outcome.array))
            failures.append((case, Failure(case.name, str(outcome), outcome.array)))
            found += [Guess((outcome.mistake,))] if outcome.mistake else []
            continue
        item, status, on_kink = _status(operation, Evidence(key, outcome.arrays), precision)
        array, share = max(item.key.shares(item.arrays, precision).items(), key=lambda x: x[1])
        rows.append(Row(case.name, case.purpose, status, share, array))
        evidence += [item] * (status != "skipped")
        where = f"The case {case.name} lies on a kink, which rounding in {precision} can cross."
        found += [Guess(note=f"{where} {KINK[status]}")] * on_kink
        if status == "failed":
            failures.append((case, _locate(operation, item, precision, outcome.absent)))

    failing, failure = failures[0] if failures else (None, None)
    with np.errstate(all="ignore"):
        cheap = [case for case in judged if case.size < SMALL or case is failing]
        if not failures:
            found += _unseen(operation, [item.key for item in evidence], precision)
        elif conventional := diagnosis.conventions(operation, cheap, passes_easily):
            found += conventional
        elif any(failure.index is not None for _, failure in failures):
            found += diagnosis.diagnose(operation, evidence, precision, probe)
    named = {slip.partition("/")[0] for guess in found for slip in guess.slips}
    mistakes, notes = [x for x in MISTAKES if x in named], tuple(g.note for g in found if g.note)
    chosen = operation.conventions, tuple(operation.fixed.items())
    return Report(
        operation.name, precision, rows, mistakes, failure, stated, failing, notes, *chosen
    )


def _status(operation: Operation, item: Evidence, precision: str) -> tuple[Evidence, str, bool]:
    """The evidence, against the answer that it is judged by; the verdict; whether a kink is near.

    Only inputs that a user has chosen, wholly or in part, can lie on a kink.
    """
    key, wrong = item.key, item.wrong(precision)
    doubtful = key.case.name == OWN or (wrong and operation.fixed)
    sides = answer_key.across_kinks(operation, key, precision) if doubtful else []
    for side in [key.expected, *sides]:
        if not (other := item._replace(key=key._replace(expected=side))).wrong(precision):
            return other, "passed", bool(sides)
    shares, jumps = key.shares(item.arrays, precision), [key.shares(x, precision) for x in sides]
    explained = all(any(shares[name] <= 1 + 2 * x[name] for x in jumps) for name in wrong)
    return item, "skipped" if explained else "failed", bool(sides)


def _unseen(operation: Operation, keys: Sequence[AnswerKey], precision: str) -> Iterator[Guess]:
    """What these cases, having passed, would not have shown."""
    coarse = rank(precision) > rank("float32")
    if not keys or not (coarse or keys[0].case.name == OWN):
        return
    keys = [key for key in keys if key.case.size < SMALL] or keys[:2]
    doubled = [k.shares({name: 2 * x for name, x in k.expected.items()}, precision) for k in keys]
    best = {name: max(each.get(name, 0) for each in doubled) for name in set().union(*doubled)}
    share, array = min(((x, name) for name, x in best.items() if x), default=(np.inf, "any output"))
    size = float(f"{100 / share:.2g}")
    hidden = [f"an error of up to {size:g}% in {array}, or more in only some entries or cases"]
    for name in [name for name in operation.scalars if name not in operation.fixed]:
        seen = [k for k in keys if answer_key.visibility(operation, k, name, precision) > 1]
        if not seen:
            hidden.append(f"{name} off by a tenth")
        elif name.startswith("beta") and all(k.case.inputs[name] < 0.89 for k in seen):
            hidden.append(f"1 − {name} off by a tenth only when {name} is close to 1")

    def passes(slip: str) -> bool:
        variant = guesses.slipped(operation, slip).predict
        return all(key.worst(variant(key.case.inputs), precision) <= 1 for key in keys)

    if names := dict.fromkeys(slip.partition("/")[0] for slip in filter(passes, operation.slips)):
        hidden.append(f"some forms of {', '.join(names)}")
    note = f"In {precision}, these cases may hide: {'; '.join(hidden)}."
    if coarse and "epsilon" in operation.contract and "states" in operation.contract:
        note += " So a wrong gradient or optimiser can pass. Check window and adam too."
    yield Guess(note=note)


def _locate(operation: Operation, item: Evidence, precision: str, absent: Sequence[str]) -> Failure:
    """The first array that is wrong, in the order of computing; its first step and worst index."""
    name = item.wrong(precision)[0]
    got, wanted = item.arrays[name], item.key.expected[name]
    tolerance = item.key.tolerance(name, precision)
    errors = np.where(np.isnan(got), np.inf, abs(got - wanted))
    index = tuple(int(i) for i in np.unravel_index(errors.argmax(), errors.shape))
    step = int(np.argwhere(errors > tolerance)[0, 0]) if name in operation.stepwise else None
    share = float(errors[index]) / tolerance
    value = "NaN" if np.isnan(got[index]) else f"{got[index]:.9g}"
    value = "absent: it is None" if name in absent else value
    message = f"{name}{list(index) or ''} is {value}, where {wanted[index]:.9g} is expected"
    if np.isfinite(share) and item.key.scales[name]:
        message += f": {share:.3g} times the tolerance of {tolerance:.2g}"
    if step is not None:
        message += f"; it first goes wrong at step {step}"
    return Failure(item.key.case.name, message, name, step, index, share)
