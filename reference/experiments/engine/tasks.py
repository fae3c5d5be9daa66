"""From the user's options to a task for each figure. A bad option is refused before any work."""

import shlex
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from reference.experiments.engine import catalog, folders, guests, record, sweep, tuning
from reference.experiments.engine.catalog import Figure
from reference.experiments.engine.console import say
from reference.experiments.engine.jobs import Settings, Training
from reference.experiments.engine.options import Options
from reference.experiments.engine.own_classes import OwnClass
from reference.experiments.engine.plan import Plan, typed
from reference.experiments.engine.record import Record, Runs
from reference.experiments.study import Method
from reference.runtime.streams import TenStateRing


@dataclass(frozen=True)
class Task:
    """A figure and its plan. With `--extend`, also the record that its runs are added to."""

    figure: Figure
    plan: Plan
    earlier: Record | None = None

    def effects(self) -> dict[str, bool]:
        """Each option that was given, as it is typed, and whether it changes the figure's runs."""
        found, options = self.plan.effects(), self.plan.options
        if options.stream:
            found[f"--stream {options.stream.spec}"] = bool(self.figure.stream)
        if options.sweep:
            text = f"{options.sweep[0]}={','.join(map(str, options.sweep[1]))}"
            found[f"--sweep {shlex.quote(text)}"] = bool(self.figure.sweep)
        return found

    def record(self, runs: Mapping[str, Runs], faults: Iterable[str] = ()) -> Record:
        """Of these runs, after any earlier ones."""
        plan, figure = self.plan, self.figure
        failed = [f"--learner {own.spec}" for own in plan.options.learners if own.name not in runs]
        used = [x for x, matters in self.effects().items() if matters and x not in failed]
        is_borrowed = any(
            search.name not in plan.winners and not tuning.recorded(search, plan.options.scale)
            for name in runs
            for search in plan.searches(name).values()
        )
        described = plan.options.scale, used, plan.common(), runs, is_borrowed, list(faults)
        new = Record(figure.base, *described, figure.stream, figure.sweep)
        return self.earlier.then(new, plan.study.methods) if self.earlier else new


def prepare(options: Options, winners: dict[str, Settings]) -> list[Task]:
    """The figures that `--methods` leaves. Their plans share `winners`."""
    every = [Figure(name) for name in options.figures]
    hosts = [Figure(name).module.STUDY for name in catalog.expand(["thesis"])]
    options = guests.examined(options, {name for study in hosts for name in study.methods})
    if options.stream:
        problem = Figure(catalog.WITH_ANY_STREAM, options.stream.name).module.STUDY.problem
        options = replace(options, stream=guests.examined_stream(problem, options))
    tasks = [_task(figure, options, winners) for figure in every]
    _check_names(tasks, options)
    for task in tasks:
        if not task.plan.methods:
            offered = ", ".join(_names([task.plan.study.methods]))
            say(f"Skipping {task.figure.name}: its methods are {offered}.")
    tasks = [task for task in tasks if task.plan.methods]
    for task in tasks:
        task.plan.check()
    _check_values(tasks)
    return tasks


def _task(figure: Figure, options: Options, winners: dict[str, Settings]) -> Task:
    if options.stream and figure.base == catalog.WITH_ANY_STREAM:
        figure = replace(figure, stream=options.stream.name)
    plan = Plan(guests.joined(figure.module.STUDY, options), options, winners)
    if options.sweep and hasattr(figure.module, "BENCHMARK"):
        swept = Plan(sweep.derived(plan), options, winners)
        if swept.methods:
            setting, values = options.sweep
            return Task(replace(figure, sweep=[setting, *map(str, values)]), swept)
    return Task(figure, plan)


def _names(groups: Iterable[Mapping[str, Method]]) -> list[str]:
    every = (typed(name, x) for group in groups for name, x in group.items() if not x.is_yardstick)
    return list(dict.fromkeys(every))


def _check_names(tasks: list[Task], options: Options) -> None:
    offered = _names(task.figure.module.STUDY.methods for task in tasks)
    if unknown := set(options.methods) - {*offered, *(own.name for own in options.learners)}:
        choice = ", ".join(sorted(offered))
        raise ValueError(f"--methods {', '.join(sorted(unknown))}: these figures offer {choice}")
    taken = {key for own in options.learners for key in own.accepts}
    taken |= {key for t in tasks for x in t.plan.methods.values() for key in t.plan.overrides(x)}
    if unknown := options.settings.keys() - taken:
        raise ValueError(f"--set {', '.join(sorted(unknown))}: no learner here has such a setting")
    if options.stream and not any(task.figure.stream for task in tasks):
        raise ValueError(f"--stream is for {catalog.WITH_ANY_STREAM}, which you did not ask for")
    if options.sweep and not any(task.figure.sweep for task in tasks):
        raise ValueError(
            f"--sweep {options.sweep[0]}: it must be a setting of a method that you run in Figure "
            "4.3, 5.2 or 6.1"
        )


def _check_values(tasks: list[Task]) -> None:
    """Build one of each of our learners, for each swept value, so that they can refuse."""
    kinds = {}
    for task in tasks:
        for name in task.plan.methods:
            job, values = task.plan.parts(name)[""][0], task.figure.sweep
            if isinstance(job, Training) and not isinstance(job.learner, OwnClass):
                swept = values and f"--sweep {values[0]}={values[1 + int(name.split('/')[0])]}: "
                kinds[job.learner, swept or "", repr(job.settings.get("rule"))] = job
    for (_, swept, _), job in kinds.items():
        try:
            on_ring = replace(job, stream=TenStateRing, stream_settings={})
            (on_ring if isinstance(job.stream, OwnClass) else job).start()
        except (TypeError, ValueError) as error:
            raise ValueError(f"{swept}{error}") from None


def extending(task: Task) -> Task:
    """The task without the seeds that its folder holds, and with the winners that they had.

    Beside claims that have no data, runs gather in the subfolder until they are as large. A user's
    class that runs again is not kept, since only its saved jobs can tell whether it was edited.
    """
    plan, home = task.plan, folders.home(task.figure, task.plan.options)
    files = (record.path(folder, task.figure.name) for folder in (home, home / folders.SMALLER))
    if not (file := next(filter(Path.exists, files), None)):
        return task
    old, again = record.read(file), plan.methods
    kept = {name: x for name, x in old.runs.items() if not (x.is_guest and name in again)}
    if not kept:
        return task
    old, plan = replace(old, runs=kept), plan.holding(kept)
    # Those that do not run now must fit the options too, since the figure states them for all.
    whole = replace(task, plan=plan.of_methods(kept))
    now = whole.record(whole.plan.outline())
    if difference := old.difference(now):
        raise ValueError(f"--extend: the runs in {file} differ from these in {difference}")
    if not any(runs.is_guest for runs in kept.values()):  # Forget a `--set` that was a class's.
        given = [x for x in old.options if x in now.options or not x.startswith("--set ")]
        old = replace(old, options=given)
    return Task(task.figure, plan, old)
