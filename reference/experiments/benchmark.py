"""A figure that compares online learners on one problem, so that a user's own can join them."""

import textwrap
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from reference.backend import Array
from reference.experiments import drawing, own_learners
from reference.experiments.claims import TINY, Report, adapted, claim, mean, summary, table
from reference.experiments.jobs import Job, Settings, State, Training
from reference.experiments.own_classes import OwnLearner
from reference.experiments.own_runs import OwnRun
from reference.experiments.run_setup import NoMethodError, RunSetup
from reference.experiments.tuning import Search
from reference.runtime.learner import Learner

OWN_COLOURS = "#7B3294", drawing.SKY, "#8C510A", drawing.RED, drawing.PINK
OWN_LINES = "-", "--", "-.", ":"
NEW_METHOD = adapted("a method that the thesis does not have")


@dataclass(frozen=True)
class Benchmark:
    """The problem's learners, those that the figure draws, and how a run is scored."""

    figure: str  # Such as 4.3.
    problem: str
    learners: Mapping[str, type[Learner]]
    drawn: Sequence[str]
    baseline: str  # Differences are from this method.
    trainings: Callable[[RunSetup, str], list[Training]]
    tuning: Callable[[RunSetup, Iterable[str]], list[Search]]
    sizes: Callable[[RunSetup], str]
    curve: Callable[[State], tuple[Array, Array]]  # The steps, (T,), and the losses, (R, T).
    curve_name: str
    limits: tuple[float, float]
    final: Callable[[State], Array]  # (R,)
    final_name: str
    log: bool = False  # Whether means are geometric, and differences are ratios.

    def methods(self, setup: RunSetup) -> list[str]:
        """The figure's and the user's methods, as far as they were asked for."""
        return setup.methods([*self.drawn, *(learner.name for learner in setup.learners)])

    def ours(self, methods: Iterable[str]) -> list[str]:
        """Those of these methods that are not the user's."""
        return [method for method in methods if method in self.learners]

    def settings(self, setup: RunSetup, method: str) -> set[str]:
        """The names of the method's settings."""
        if own := _own(setup, method):
            return set(own.accepts)
        return {field.name for field in fields(self.learners[method])} - {"n_inputs", "backend"}

    def searches(self, setup: RunSetup, methods: Sequence[str] = ()) -> list[Search]:
        """Those of our methods, and of any that a user's subclass takes its settings from."""
        methods = methods or self.methods(setup)
        heirs = [own for own in setup.learners if own.name in methods and own.inherits]
        return self.tuning(setup, dict.fromkeys([*self.ours(methods), *map(self._parent, heirs)]))

    def jobs(self, setup: RunSetup) -> list[Job]:
        """The runs of every method."""
        return [job for method in self.methods(setup) for job in self.runs(setup, method, {})]

    def runs(self, setup: RunSetup, method: str, changes: Settings) -> Sequence[Job]:
        """A method's runs, with some settings changed. A user's class that failed has none."""
        if not (own := _own(setup, method)):
            trainings = self.trainings(setup, method)
            return [replace(job, settings={**job.settings, **changes}) for job in trainings]
        return [] if self.fault(setup, method, changes) else self._own_runs(setup, own, changes)

    def fault(self, setup: RunSetup, method: str, changes: Settings) -> str:
        """Why a user's class has no such runs, if it has none."""
        if not (own := _own(setup, method)):
            return ""
        curve = own_learners.curve_of(self._own_runs(setup, own, changes)[0])
        return own.fault or setup.left_out.get(curve, "")

    def results(self, setup: RunSetup) -> dict[str, State]:
        """The curves of each method that ran."""
        runs = {method: self.runs(setup, method, {}) for method in self.methods(setup)}
        if not any(runs.values()):
            raise NoMethodError("none of its methods ran")
        return {method: setup.gather(jobs) for method, jobs in runs.items() if jobs}

    def style(self, setup: RunSetup, method: str) -> dict[str, Any]:
        """The method's `colour` and `linestyle`, for `drawing.band`."""
        if not (own := _own(setup, method)):
            return {"colour": drawing.COLOURS[method], "linestyle": "-"}
        line, colour = divmod(setup.learners.index(own), len(OWN_COLOURS))
        return {"colour": OWN_COLOURS[colour], "linestyle": OWN_LINES[line % len(OWN_LINES)]}

    def make_room(self, axes: Axes, curves: Iterable[State]) -> None:
        """Widen the loss axis until the ends of these curves are in view."""
        low, high = axes.get_ylim()
        for end in (float(mean(self.final(curve), self.log)) for curve in curves):
            low, high = min(low, end / 10), max(high, end * (10 if self.log else 1.4))
        if not self.log and high > 5 * self.limits[1]:
            axes.set_yscale("log")
            low = 0.1
        axes.set_ylim(low, high)

    def difference(self, curves: State, others: State) -> Array:
        """In the final loss, seed by seed: a difference, or with `log` a ratio."""
        one, other = self.final(curves), self.final(others)
        return np.maximum(one, TINY) / np.maximum(other, TINY) if self.log else one - other

    def difference_name(self, other: str) -> str:
        return f"paired {'ratio to' if self.log else 'difference from'} {other}"

    def compared(self, setup: RunSetup, curves: Mapping[str, State], report: Report) -> Report:
        """The report, with a claim and a row for each user's method against the baseline."""
        names = [own.name for own in setup.learners if own.name in curves]
        claims, rows, notes = list(report.claims), [], [report.notes]
        for name in names if self.baseline in curves else ():
            change = self.difference(curves[name], curves[self.baseline])
            text = f"{name} ends lower than {self.baseline} (the {self.difference_name('it')})"
            id = f"own-{self.figure}-{name}-beats-oml"
            claims.append(
                claim(id, text, change, below=int(self.log), log=self.log).under(NEW_METHOD)
            )
            rows.append((name, *(summary(x, self.log) for x in (self.final(curves[name]), change))))
        header = "your method", self.final_name.lower(), self.difference_name(self.baseline)
        if names:
            hint = f"Add {self.baseline} to `--methods` to compare your methods with it."
            notes.append(table(header, rows) if rows else hint)
        notes += [as_note(self.fault(setup, name, {})) for name in self.methods(setup)]
        protocol = report.protocol if self.ours(curves) else report.protocol | NEW_METHOD
        return Report(report.figure, claims, "\n\n".join(filter(None, notes)), protocol=protocol)

    def _own_runs(self, setup: RunSetup, own: OwnLearner, changes: Settings) -> list[OwnRun]:
        untuned = replace(setup, winners=defaultdict(dict, setup.winners))  # It may inherit none.
        like = self.trainings(untuned, self._parent(own))
        steps = self.trainings(untuned, self.baseline)[0].steps
        like = [replace(training, steps=steps) for training in like]
        return own_learners.jobs(own, like, {**setup.overrides, **changes})

    def _parent(self, own: OwnLearner) -> str:
        """The method that a user's class derives from, or else the baseline."""
        methods = self.baseline, *self.learners
        found = (name for cls in own.parents for name in methods if self.learners[name] is cls)
        return next(found, self.baseline)


def as_note(fault: str) -> str:
    """A fault as a block of Markdown code, so that its text stays text."""
    return textwrap.indent(fault, "    ")


def _own(setup: RunSetup, method: str) -> OwnLearner | None:
    return next((learner for learner in setup.learners if learner.name == method), None)
