"""From the user's options to a task for each figure. A bad option is refused before any work."""

import shlex
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from reference.experiments.engine import catalog, folders, guests, outline, record, sweep
from reference.experiments.engine.catalog import Figure
from reference.experiments.engine.console import say
from reference.experiments.engine.guest_classes import GuestClass
from reference.experiments.engine.jobs import Training
from reference.experiments.engine.options import Options, flag_of, literal
from reference.experiments.engine.plan import Plan, typed
from reference.experiments.engine.record import Record
from reference.experiments.study import Method, Study
from reference.runtime.streams import TenStateRing

WHOLE = "the whole figure"
"""What an option can change, beside a search."""


@dataclass(frozen=True)
class Task:
    """A figure and its plan. With `--extend`, also the record that its runs are added to."""

    figure: Figure
    plan: Plan
    effects: Mapping[str, set[str]]  # From the function `effects`.
    earlier: Record | None = None

    def home(self) -> Path:
        """The folder that the figure goes to, if that is free."""
        return folders.home(self.figure, self.plan.options)

    def options_of(self, part: str) -> list[str]:
        """The typed options that change one search, or the `WHOLE` figure."""
        return [option for option, changed in self.effects.items() if part in changed]

    def outline(self) -> Record:
        """The record that the task will make, without its arrays."""
        return outline.of(self.figure, self.plan, self.options_of(WHOLE))

    def folder_name(self) -> list[str]:
        """The words that a subfolder for this run is named after."""
        options, chosen = self.plan.options, self.plan.methods
        words = [options.scale, *self.options_of(WHOLE)]
        if chosen.keys() != Plan(self.plan.study, replace(options, methods=())).methods.keys():
            words += ["--methods", *_names([chosen])]
        return words


def prepare(options: Options) -> list[Task]:
    """A task for each figure that `--methods` leaves."""
    studies = [Figure(name).module.STUDY for name in catalog.expand(["thesis"])]
    options = guests.examined(options, {name for study in studies for name in study.methods})
    every = [_planned(name, _options_for(name, options)) for name in options.figures]
    _check_names(every, options)
    _name_what_guests_lack(every, options)
    tasks = []
    for figure, plan in every:
        if plan.methods:
            plan.check()
            _check_values(figure, plan)
            tasks.append(Task(figure, plan, effects(figure.base, plan.options)))
        else:
            offered = ", ".join(_names([plan.study.methods]))
            say(f"Skipping {figure.name}: its methods are {offered}.")
    if not tasks:
        raise ValueError("no method is left to run on these figures")
    _name_what_is_idle(tasks, options)
    return tasks


def _options_for(base: str, options: Options) -> Options:
    """One figure's options: those given, any that `--extend` finds, and a stream's digest."""
    figure = _figure(base, options)
    file = record.path(folders.home(figure, options), figure.name)
    if options.extend and file.exists():
        options = _with_its_options(options, record.read(file), figure.module.STUDY)
    if figure.stream:
        stream = guests.examined_stream(figure.module.STUDY.problem, options)
        options = replace(options, stream=stream)
    return options


def _with_its_options(options: Options, old: Record, study: Study) -> Options:
    """For `--extend`: the options that were given, and for all others those of the record."""
    found: dict[str, Any] = {}
    settings = {}
    for flag, *values in map(shlex.split, old.options):
        if flag in ("--steps", "--width"):
            found[flag.removeprefix("--")] = int(values[0])
        elif flag in ("--tune", "--no-tune"):
            found["tune"] = flag == "--tune"
        elif flag == "--set":
            name, _, value = values[0].partition("=")
            settings[name] = literal(value)
        elif flag == "--data" and not options.data:
            raise ValueError(f"--extend: {old.figure} was run with --data {values[0]}, so give it")
    found = {name: value for name, value in found.items() if getattr(options, name) is None}
    if not options.is_scale_given:
        found["scale"] = old.scale
    if not options.methods:
        ours = [name for name, runs in old.runs.items() if not runs.is_guest]
        found["methods"] = [typed(name, study.methods.get(name, Method())) for name in ours]
        found["methods"] += [guest.name for guest in options.learners]
    return replace(options, **found, settings={**settings, **options.settings})


def _figure(base: str, options: Options) -> Figure:
    """The catalog's figure, or the one that `--stream` and `--sweep` derive from it."""
    figure = Figure(base)
    if options.stream and base == catalog.WITH_ANY_STREAM:
        figure = replace(figure, stream=options.stream.name)
    if options.sweep and hasattr(figure.module, "BENCHMARK"):
        plan, (setting, values) = _unswept(figure, options), options.sweep
        if sweep.derived(plan).methods:
            figure = replace(figure, sweep=[setting, *map(str, values)])
    return figure


def _unswept(figure: Figure, options: Options) -> Plan:
    return Plan(guests.joined(figure.module.STUDY, options), options)


def _planned(base: str, options: Options) -> tuple[Figure, Plan]:
    figure = _figure(base, options)
    plan = _unswept(figure, options)
    return figure, Plan(sweep.derived(plan), options) if figure.sweep else plan


def effects(base: str, options: Options) -> dict[str, set[str]]:
    """For each typed option, what would have other jobs without it: searches, or the `WHOLE`.

    One that changes nothing stays left out, or two that give the same value would hide each other.
    """

    def work(options: Options) -> dict[str, object]:
        figure, plan = _planned(base, options)
        of_searches = {search.name: search.fingerprint() for search in plan.all_searches()}
        due = [of_searches[search.name] for search in plan.due_searches()]
        return {**of_searches, WHOLE: (figure.name, plan.fingerprint(), due)}

    typed = list(options.each_left_out())
    if not typed:
        return {}
    ours, found = work(options), {}
    for option in typed:
        others = options.each_left_out()[option]
        try:
            theirs = work(others)
        except (ValueError, RuntimeError):  # Such as the default images, without scikit-learn.
            theirs = {}
        found[option] = {part for part in ours if ours[part] != theirs.get(part)}
        if not found[option]:
            options = others
    return found


def _name_what_is_idle(tasks: list[Task], options: Options) -> None:
    for option in options.each_left_out():
        if options.extend and flag_of(option) == "--seeds":  # The usual number may be more too.
            continue
        if names := [x.figure.name for x in tasks if option not in x.options_of(WHOLE)]:
            say(f"{option} changes nothing in {', '.join(names)}.")
    due = dict.fromkeys(search.name for task in tasks for search in task.plan.due_searches())
    if options.tune is False and due:
        say(f"Despite --no-tune, these have no winner to borrow: {', '.join(due)}.")


def _names(groups: Iterable[Mapping[str, Method]]) -> list[str]:
    """What `--methods` calls these methods."""
    every = (typed(name, x) for group in groups for name, x in group.items() if not x.is_yardstick)
    return list(dict.fromkeys(every))


def _check_names(planned: list[tuple[Figure, Plan]], options: Options) -> None:
    """Refuse a name in an option that none of the figures knows."""
    figures = [figure for figure, _ in planned]
    offered = _names(figure.module.STUDY.methods for figure in figures)
    if unknown := set(options.methods) - {*offered, *(guest.name for guest in options.learners)}:
        choice = ", ".join(sorted(offered))
        raise ValueError(f"--methods {', '.join(sorted(unknown))}: these figures offer {choice}")
    taken = {key for guest in options.learners for key in guest.accepts}
    for _, plan in planned:
        taken |= {key for method in plan.methods.values() for key in plan.overrides(method)}
    if unknown := options.settings.keys() - taken:
        raise ValueError(f"--set {', '.join(sorted(unknown))}: no learner here has such a setting")
    if options.stream and not any(figure.stream for figure in figures):
        raise ValueError(f"--stream is for {catalog.WITH_ANY_STREAM}, which you did not ask for")
    if options.sweep and not any(figure.sweep for figure in figures):
        raise ValueError(
            f"--sweep {options.sweep[0]}: it must be a setting of a method that you run in Figure "
            "4.3, 5.2 or 6.1"
        )


def _name_what_guests_lack(planned: list[tuple[Figure, Plan]], options: Options) -> None:
    for guest in options.learners:
        for figure, plan in planned:
            for method in set(plan.study.needs) - guest.has:
                say(f"{guest.spec} has no {method} method, so it cannot join {figure.name}.")


def _check_values(figure: Figure, plan: Plan) -> None:
    """Build each of our learners once, so that it can refuse its settings."""
    for name in plan.methods:
        job = plan.reported(name)[0]
        if not isinstance(job, Training) or isinstance(job.learner, GuestClass):
            continue
        if isinstance(job.stream, GuestClass):  # Only a worker imports it.
            job = replace(job, stream=TenStateRing, stream_settings={})
        try:
            job.start()
        except (TypeError, ValueError) as error:
            if not figure.sweep:
                raise
            setting = figure.sweep[0]
            raise ValueError(f"--sweep {setting}={job.settings.get(setting)}: {error}") from None
