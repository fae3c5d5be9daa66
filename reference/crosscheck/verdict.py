"""Comparing a candidate's results with the answer keys."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from reference.crosscheck import answer_key, diagnosis, horizon, options
from reference.crosscheck.answer_key import JUMP, AnswerKey
from reference.crosscheck.families import MISTAKES
from reference.crosscheck.guesses import Evidence, Guess
from reference.crosscheck.operation import SMALL, Arrays, Case, Operation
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
    part: Case | None = None  # The prefix that was judged, if the case is a user's stream.
    more_keys: Sequence[AnswerKey] = ()  # Others that such a stream has passed, in its first run.

    @property
    def judged(self) -> Case:
        return self.part or self.case


def judge(obtain: Obtain, operation: Operation, cases: list[Case], stated: str | None) -> Report:
    """Obtain a result for each case, smallest first, and judge all at one precision."""
    exam = Examination(obtain, operation, stated)
    expected = [operation.all_answers(case.inputs) for case in cases]
    outcomes = list(map(exam.sit, cases, expected))
    verdicts = []
    for case, right, outcome in zip(cases, expected, outcomes, strict=True):
        if operation.is_own_stream(case):
            verdicts.append(exam.mark_stream(case, right, outcome))
        else:
            verdict = exam.mark(case, answer_key.keys_of(operation, case), outcome)
            verdicts.append(exam.unless_idle_passes(verdict, [verdict]))
    found = [guess for verdict in verdicts for guess in verdict.found] + exam.explain(verdicts)
    named = {slip.partition("/")[0] for guess in found for slip in guess.slips}
    failing, failure = next(((x.case, x.failure) for x in verdicts if x.failure), (None, None))
    return Report(
        operation=operation.name,
        precision=stated or exam.dtype,
        rows=[verdict.row for verdict in verdicts],
        mistakes=[name for name in MISTAKES if name in named],
        failure=failure,
        _stated=stated,
        _failing=failing,
        notes=tuple(guess.note for guess in found if guess.note),
        conventions=operation.conventions,
        _fixed=tuple(operation.fixed.items()),
        runs=operation.runs,
    )


class Examination:
    """A candidate's outputs. Files know a case by its name, and a function by its inputs."""

    def __init__(self, obtain: Obtain, operation: Operation, stated: str | None) -> None:
        self.obtain, self.operation, self.stated = obtain, operation, stated
        self.known: dict[str, Result] = {}
        self.dtype: str | None = None  # The coarsest among its outputs for the cases.

    @property
    def precision(self) -> str:
        return self.stated or self.dtype or "float64"

    def sit(self, case: Case, expected: Arrays) -> Result | Fault:
        """The outputs for one of the cases, which are kept."""
        outcome = self._ask(case, expected)
        if isinstance(outcome, Result):
            self.known[case.name] = outcome
        self.dtype = max(filter(None, [self.dtype, outcome.precision]), key=rank, default=None)
        return outcome

    def mark(self, case: Case, keys: list[AnswerKey], outcome: Result | Fault) -> Verdict:
        """Each run is held to its own tolerances, and the case has the status of its worst."""
        operation, precision, row = self.operation, self.precision, (case.name, case.purpose)
        answer_key.require_finite(operation, keys)
        near_kink = isinstance(outcome, Result) and rank(case.coarsest) < rank(precision)
        if near_kink or options.breach(operation, case.inputs):
            return Verdict(case, Row(*row, "skipped"))
        if isinstance(outcome, Fault):
            found, array = [Guess((outcome.mistake,))] if outcome.mistake else [], outcome.array
            fault = Failure(case.name, str(outcome), array)
            return Verdict(case, Row(*row, "failed", None, array), found, fault)
        runs = map(Evidence, keys, operation.split(outcome.arrays))
        items, statuses, kinks = zip(*map(self._mark_run, runs), strict=True)
        status = max(statuses, key=list(KINK).index)
        run = statuses.index(status)
        shares = [pair for x in items for pair in x.key.shares(x.arrays, precision).items()]
        array, share = max(shares, key=lambda pair: pair[1])
        failure = None
        if status == "failed":
            failure = self._locate(case, items[run], run, outcome.absent)
        found, subject = [], f"The case {keys[0].case.name}"
        if any(kinks):
            note = f"{subject} lies on a kink, which rounding in {precision} can cross."
            found.append(Guess(note=f"{note} {KINK[status]}"))
        unjudged = horizon.too_wide(operation, keys, precision) if case.is_own else []
        if unjudged:
            note = f"{subject} is judged but for these outputs, whose tolerance in "
            note += f"{precision} is too wide to mean anything: {', '.join(unjudged)}."
            found.append(Guess(note=note))
        evidence = () if status == "skipped" else items
        return Verdict(case, Row(*row, status, share, array), found, failure, evidence, run)

    def mark_stream(self, case: Case, expected: Arrays, outcome: Result | Fault) -> Verdict:
        """Judge a user's stream in the parts that `horizon` plans. The worst gives the status."""
        plan = horizon.plan(self.operation, case, self.precision)
        within = plan.of_predictions
        if isinstance(outcome, Fault):
            return self.mark(case, within.keys, outcome)._replace(part=within.case)

        parts = self._rerun(case, plan.of_weights)
        if parts and parts[-1].failure:
            return parts[-1]
        weighed_after = [horizon.steps_of(part.judged) for part in parts]
        if within.case is case and not parts:  # These are the only weights to be had.
            keys, arrays = within.keys, outcome.arrays
            weighed_after.append(horizon.steps_of(case))
        else:
            keys, arrays = horizon.without_weights(within, outcome.arrays)
        parts.append(self.mark(case, keys, outcome._replace(arrays=arrays)))
        if fault := horizon.not_finite(expected, outcome.arrays):
            parts.append(self.mark(case, keys, fault))
        worst = max(parts, key=lambda part: list(KINK).index(part.row.status))
        if worst.row.status != "passed":
            return worst._replace(part=worst.part or within.case)

        note = horizon.describe(expected, horizon.steps_of(within.case), weighed_after)
        latest_weights = parts[-2:-1]  # They show more than the earlier ones.
        verdict = Verdict(
            case,
            row=max((part.row for part in parts), key=lambda row: row.share or 0),
            found=[Guess(note=note), *(guess for part in parts for guess in part.found)],
            evidence=parts[-1].evidence,
            more_keys=[part.evidence[0].key for part in latest_weights],
        )
        return self.unless_idle_passes(verdict, parts)

    def unless_idle_passes(self, verdict: Verdict, parts: list[Verdict]) -> Verdict:
        """Withdraw a pass on a user's arrays if a program without gradients would pass too."""
        operation, idle = self.operation, self.operation.idle
        if not (idle and verdict.case.is_own and verdict.row.status == "passed"):
            return verdict

        def shows_a_gradient(item: Evidence) -> bool:
            return item.key.worst(idle(operation, item.key.case.inputs), self.precision) > 1

        runs = zip(*(part.evidence for part in parts), strict=True)
        if all(any(map(shows_a_gradient, run)) for run in runs):
            return verdict
        note = f"No effect of a gradient could be judged in {self.precision}, so there is no "
        note += "verdict. Try other arrays, such as a larger learning rate, or a finer format."
        row = replace(verdict.row, status="skipped")
        return verdict._replace(row=row, found=[*verdict.found, Guess(note=note)], evidence=())

    def _rerun(self, case: Case, prefixes: list[horizon.Prefix]) -> list[Verdict]:
        """Run the candidate on each of a stream's prefixes, up to the first that fails."""
        parts: list[Verdict] = []
        for prefix in prefixes:
            result = self._ask(prefix.case, self._expected(prefix.keys))
            if isinstance(result, Fault):  # As with files, which hold only the whole stream.
                continue
            self.known[prefix.case.name] = result
            part = self.mark(case, prefix.keys, result)._replace(part=prefix.case)
            if part.failure:
                steps = horizon.steps_of(prefix.case)
                message = f"When called again on the first {steps:,} steps, {part.failure.message}"
                return [*parts, part._replace(failure=replace(part.failure, message=message))]
            parts.append(part)
        return parts

    @np.errstate(all="ignore")
    def explain(self, verdicts: list[Verdict]) -> list[Guess]:
        """Why cases failed; or, if none did, what they would not have shown."""
        operation, judged = self.operation, [x for x in verdicts if x.evidence]
        if not any(verdict.failure for verdict in verdicts):
            keys = [key for x in judged for key in (*x.more_keys, x.evidence[0].key)]
            return diagnosis.unseen(operation, keys, self.precision)
        crashed = [x.case for x in verdicts if x.failure and not (x.evidence or x.found)]
        sizes = diagnosis.sizes_to_fix(operation, crashed, [x.case for x in judged])
        wrong = [x for x in judged if x.failure]
        if any(map(self._mixes_runs, wrong)):
            return [*sizes, Guess(("runs_mixed",))]
        run = wrong[0].run if wrong else 0  # Runs that are not mixed can be taken alone.
        tried = judged if sizes else [x for x in verdicts if x.failure or x.evidence]
        first = next((x.judged for x in tried if x.failure), None)
        if not first:
            return sizes
        cases = [replace(x.judged, inputs=operation.split(x.judged.inputs)[run]) for x in tried]
        cheap = [case for case in cases if case.size < SMALL or case.name == first.name]
        found = diagnosis.conventions(operation, cheap, partial(self._passes_easily, run))
        if wrong and not found:
            evidence, probe = [x.evidence[run] for x in judged], partial(self._probe, run)
            found = diagnosis.diagnose(operation, evidence, self.precision, probe)
        return sizes + found

    def _expected(self, keys: list[AnswerKey]) -> Arrays:
        return self.operation.join([key.expected for key in keys])

    def _ask(self, case: Case, expected: Arrays) -> Result | Fault:
        try:
            return self.known.get(case.name) or self.obtain(case, expected)
        except Fault as fault:
            return fault

    def _probe(self, run: int, key: AnswerKey, case: Case | None = None) -> Result | None:
        """One run's outputs in a case, if they can be had. By default, every run is the key's."""
        keys = [key] * (self.operation.runs or 1)
        case = case or replace(key.case, inputs=self.operation.join([x.case.inputs for x in keys]))
        outcome = self._ask(case, self._expected(keys))
        if isinstance(outcome, Fault):
            return None
        return outcome._replace(arrays=self.operation.split(outcome.arrays)[run])

    def _passes_easily(self, run: int, key: AnswerKey) -> bool:
        if not (result := self._probe(run, key)):
            return False
        used = self.stated or max(self.precision, result.precision, key=rank)
        return rank(key.case.coarsest) < rank(used) or key.worst(result.arrays, used) < 0.5

    def _mixes_runs(self, verdict: Verdict) -> bool:
        """Whether a run's outputs change with the other runs' inputs, and not from call to call."""
        run, case, (key, arrays) = verdict.run, verdict.judged, verdict.evidence[verdict.run]
        name = f"{case.name}_new_first" if run else f"{case.name}_new_rest"  # See `suite`.
        before = key._replace(case=replace(key.case, name=name), expected=arrays)
        moved = self._probe(run, before) if len(verdict.evidence) > 1 else None
        if not moved or before.worst(moved.arrays, self.precision) < 0.5:
            return False
        again = self._probe(run, before, replace(case, name=f"{case.name}_again"))
        return bool(again and before.worst(again.arrays, self.precision) < 0.5)

    def _mark_run(self, item: Evidence) -> tuple[Evidence, str, bool]:
        """A run's evidence, with the answer that it is held to; its status; whether on a kink.

        Only inputs that a user has chosen, wholly or in part, can lie on a kink.
        """
        operation, case, sides = self.operation, item.key.case, []
        is_doubtful = (case.is_own or operation.fixed) and item.wrong(self.precision)
        # A pass is told of a kink too, unless it is a stream's, whose horizon says as much.
        if is_doubtful or (case.is_own and not operation.is_own_stream(case)):
            sides = list(answer_key.across_kinks(operation, item.key, self.precision))
        return *self._status(item, sides), bool(sides)

    def _status(self, item: Evidence, sides: list[Arrays]) -> tuple[Evidence, str]:
        """Outputs fail if they are off by more than the kinks up to that step can explain."""
        key, precision = item.key, self.precision
        for name in item.wrong(precision):
            room = np.ones(())
            for side in sides:
                jump = answer_key.so_far(
                    self.operation, name, key.errors(name, side[name], precision)
                )
                room = np.maximum(room, np.where(jump > JUMP, 1 + 2 * jump, 1))
            if (key.errors(name, item.arrays[name], precision) > room).any():
                return item, "failed"
        for side in [key.expected, *sides]:
            other = item._replace(key=key._replace(expected=side))
            if not other.wrong(precision):
                return other, "passed"
        return item, "skipped"

    def _locate(self, case: Case, item: Evidence, run: int, absent: Sequence[str]) -> Failure:
        """The first wrong array, in the order of computing; its first step and worst index."""
        name = item.wrong(self.precision)[0]
        got, wanted = item.arrays[name], item.key.expected[name]
        shares = item.key.errors(name, got, self.precision)
        index = tuple(int(i) for i in np.unravel_index(shares.argmax(), shares.shape))
        share, place = float(shares[index]), (run, *index) if self.operation.runs else index
        value = "NaN" if np.isnan(got[index]) else f"{got[index]:.9g}"
        if name in absent:
            value = "absent: it is None"
        message = f"{name}{list(place) or ''} is {value}, where {wanted[index]:.9g} is expected"
        if np.isfinite(share) and np.broadcast_to(item.key.scales[name], got.shape)[index]:
            tolerance = np.broadcast_to(item.key.tolerance(name, self.precision), got.shape)[index]
            message += f": {share:.3g} times the tolerance of {tolerance:.2g}"
        step = None
        if name in self.operation.stepwise:
            step = int(np.argwhere(shares > 1)[0, 0])
            message += f"; it first goes wrong at step {step}"
        return Failure(case.name, message, name, step, place, share)
