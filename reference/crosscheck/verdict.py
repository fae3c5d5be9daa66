"""Comparing a candidate's results with the answer keys."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from reference.crosscheck import answer_key, diagnosis, options
from reference.crosscheck.answer_key import AnswerKey
from reference.crosscheck.families import MISTAKES
from reference.crosscheck.guesses import Evidence, Guess
from reference.crosscheck.operation import OWN, SMALL, Case, Operation
from reference.crosscheck.precision import rank
from reference.crosscheck.report import Failure, Report, Row
from reference.crosscheck.results import Fault, Obtain, Result

KINK = {  # From the best status to the worst.
    "passed": "Your outputs are right for one side of it.",
    "skipped": "Your outputs differ by no more than that can explain, so there is no verdict.",
    "failed": "Your outputs differ by more than that can explain.",
}


class Verdict(NamedTuple):
    """What one case showed."""

    case: Case
    row: Row
    found: Sequence[Guess] = ()
    failure: Failure | None = None
    evidence: Sequence[Evidence] = ()  # Of each run, if the outputs could be judged.
    run: int = 0  # The first that has the case's status.


def judge(obtain: Obtain, operation: Operation, cases: list[Case], stated: str | None) -> Report:
    """Obtain a result for each case, smallest first, and judge all at one precision."""
    keys = [answer_key.keys_of(operation, case) for case in cases]
    exam = Examination(obtain, operation, stated)
    outcomes = list(map(exam.sit, cases, keys))
    verdicts = list(map(exam.mark, cases, keys, outcomes))
    found = [guess for verdict in verdicts for guess in verdict.found] + exam.explain(verdicts)
    named = {slip.partition("/")[0] for guess in found for slip in guess.slips}
    rows, mistakes = [x.row for x in verdicts], [name for name in MISTAKES if name in named]
    failing, failure = next(((x.case, x.failure) for x in verdicts if x.failure), (None, None))
    notes, fixed = tuple(guess.note for guess in found if guess.note), (*operation.fixed.items(),)
    outcome = stated or exam.dtype, rows, mistakes, failure, stated, failing, notes
    return Report(operation.name, *outcome, operation.conventions, fixed, operation.runs)


class Examination:
    """A candidate's outputs. Files know a case by its name, and a function by its inputs."""

    def __init__(self, obtain: Obtain, operation: Operation, stated: str | None) -> None:
        self.obtain, self.operation, self.stated = obtain, operation, stated
        self.known: dict[str, Result] = {}
        self.dtype: str | None = None  # The coarsest among its outputs for the cases.

    @property
    def precision(self) -> str:
        return self.stated or self.dtype or "float64"

    def sit(self, case: Case, keys: list[AnswerKey]) -> Result | Fault:
        """The outputs for one of the cases, which are kept."""
        if isinstance(outcome := self._ask(case, keys), Result):
            self.known[case.name] = outcome
        self.dtype = max(filter(None, [self.dtype, outcome.precision]), key=rank, default=None)
        return outcome

    def mark(self, case: Case, keys: list[AnswerKey], outcome: Result | Fault) -> Verdict:
        """Each run is held to its own tolerances, and the case has the status of its worst."""
        operation, precision, row = self.operation, self.precision, (case.name, case.purpose)
        near_kink = isinstance(outcome, Result) and rank(case.coarsest) < rank(precision)
        if near_kink or options.breach(operation, case.inputs):
            return Verdict(case, Row(*row, "skipped"))
        if isinstance(outcome, Fault):
            found, array = [Guess((outcome.mistake,))] if outcome.mistake else [], outcome.array
            fault = Failure(case.name, str(outcome), array)
            return Verdict(case, Row(*row, "failed", None, array), found, fault)
        runs = map(Evidence, keys, operation.split(outcome.arrays))
        items, statuses, kinks = zip(*map(self._status, runs), strict=True)
        run = statuses.index(status := max(statuses, key=list(KINK).index))
        shares = [pair for x in items for pair in x.key.shares(x.arrays, precision).items()]
        array, share = max(shares, key=lambda pair: pair[1])
        failure = self._locate(items[run], run, outcome.absent) if status == "failed" else None
        where = f"The case {case.name} lies on a kink, which rounding in {precision} can cross."
        found = [Guess(note=f"{where} {KINK[status]}")] * any(kinks)
        evidence = () if status == "skipped" else items
        return Verdict(case, Row(*row, status, share, array), found, failure, evidence, run)

    @np.errstate(all="ignore")
    def explain(self, verdicts: list[Verdict]) -> list[Guess]:
        """Why cases failed; or, if none did, what they would not have shown."""
        operation, judged = self.operation, [x for x in verdicts if x.evidence]
        if not any(verdict.failure for verdict in verdicts):
            return diagnosis.unseen(operation, [x.evidence[0].key for x in judged], self.precision)
        crashed = [x.case for x in verdicts if x.failure and not (x.evidence or x.found)]
        sizes = diagnosis.sizes_to_fix(operation, crashed, [x.case for x in judged])
        if any(map(self._mixes_runs, wrong := [x for x in judged if x.failure])):
            return [*sizes, Guess(("runs_mixed",))]
        run = wrong[0].run if wrong else 0  # Runs that are not mixed can be taken alone.
        tried = judged if sizes else [x for x in verdicts if x.failure or x.evidence]
        if not (first := next((x.case for x in tried if x.failure), None)):
            return sizes
        cases = [replace(x.case, inputs=operation.split(x.case.inputs)[run]) for x in tried]
        cheap = [case for case in cases if case.size < SMALL or case.name == first.name]
        found = diagnosis.conventions(operation, cheap, partial(self._passes_easily, run))
        if wrong and not found:
            evidence, probe = [x.evidence[run] for x in judged], partial(self._probe, run)
            found = diagnosis.diagnose(operation, evidence, self.precision, probe)
        return sizes + found

    def _ask(self, case: Case, keys: list[AnswerKey]) -> Result | Fault:
        try:
            expected = self.operation.join([key.expected for key in keys])
            return self.known.get(case.name) or self.obtain(case, expected)
        except Fault as fault:
            return fault

    def _probe(self, run: int, key: AnswerKey, case: Case | None = None) -> Result | None:
        """One run's outputs in a case, if they can be had. By default, every run is the key's."""
        keys = [key] * (self.operation.runs or 1)
        case = case or replace(key.case, inputs=self.operation.join([x.case.inputs for x in keys]))
        if isinstance(outcome := self._ask(case, keys), Fault):
            return None
        return outcome._replace(arrays=self.operation.split(outcome.arrays)[run])

    def _passes_easily(self, run: int, key: AnswerKey) -> bool:
        if not (result := self._probe(run, key)):
            return False
        used = self.stated or max(self.precision, result.precision, key=rank)
        return rank(key.case.coarsest) < rank(used) or key.worst(result.arrays, used) < 0.5

    def _mixes_runs(self, verdict: Verdict) -> bool:
        """Whether a run's outputs change with the other runs' inputs, and not from call to call."""
        run, case, (key, arrays) = verdict.run, verdict.case, verdict.evidence[verdict.run]
        name = f"{case.name}_new_first" if run else f"{case.name}_new_rest"  # See `suite`.
        before = key._replace(case=replace(key.case, name=name), expected=arrays)
        moved = self._probe(run, before) if len(verdict.evidence) > 1 else None
        if not moved or before.worst(moved.arrays, self.precision) < 0.5:
            return False
        again = self._probe(run, before, replace(case, name=f"{case.name}_again"))
        return bool(again and before.worst(again.arrays, self.precision) < 0.5)

    def _status(self, item: Evidence) -> tuple[Evidence, str, bool]:
        """The evidence, against the answer that it is judged by; its status; whether on a kink.

        Only inputs that a user has chosen, wholly or in part, can lie on a kink.
        """
        key, precision, wrong = item.key, self.precision, item.wrong(self.precision)
        doubtful = key.case.name == OWN or (wrong and self.operation.fixed)
        sides = answer_key.across_kinks(self.operation, key, precision) if doubtful else []
        for side in [key.expected, *sides]:
            if not (other := item._replace(key=key._replace(expected=side))).wrong(precision):
                return other, "passed", bool(sides)
        shares, *jumps = (key.shares(arrays, precision) for arrays in (item.arrays, *sides))
        explained = all(any(shares[name] <= 1 + 2 * x[name] for x in jumps) for name in wrong)
        return item, "skipped" if explained else "failed", bool(sides)

    def _locate(self, item: Evidence, run: int, absent: Sequence[str]) -> Failure:
        """The first wrong array, in the order of computing; its first step and worst index."""
        name = item.wrong(self.precision)[0]
        got, wanted = item.arrays[name], item.key.expected[name]
        tolerance = item.key.tolerance(name, self.precision)
        errors = np.where(np.isnan(got), np.inf, abs(got - wanted))
        index = tuple(int(i) for i in np.unravel_index(errors.argmax(), errors.shape))
        stepwise, share = name in self.operation.stepwise, float(errors[index]) / tolerance
        step = int(np.argwhere(errors > tolerance)[0, 0]) if stepwise else None
        value = "NaN" if np.isnan(got[index]) else f"{got[index]:.9g}"
        value = "absent: it is None" if name in absent else value
        place = (run, *index) if self.operation.runs else index
        message = f"{name}{list(place) or ''} is {value}, where {wanted[index]:.9g} is expected"
        if np.isfinite(share) and item.key.scales[name]:
            message += f": {share:.3g} times the tolerance of {tolerance:.2g}"
        message += f"; it first goes wrong at step {step}" * stepwise
        return Failure(item.key.case.name, message, name, step, place, share)
