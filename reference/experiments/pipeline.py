"""From figure modules to files: tune, train, draw, and judge the claims."""

import sys
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from reference.experiments import (
    catalog,
    claims_file,
    drawing,
    figure_csv,
    figure_image,
    options,
    own_learners,
    runner,
    tuning,
)
from reference.experiments.catalog import FigureModule
from reference.experiments.claims import Report, adapted
from reference.experiments.estimate import estimate
from reference.experiments.jobs import Job, Training
from reference.experiments.run_setup import NoMethodError, RunSetup
from reference.experiments.store import place, write_beside_users
from reference.experiments.workers import Workers

NO_CAUSE = "no overshoot was seen before it, and the cause is not known"
DEPARTURES = "--set", "--width"


def produce(
    figures: Mapping[str, FigureModule], setup: RunSetup, workers: Workers,
    tune: bool | None = None, estimate_only: bool = False,
) -> None:  # fmt: skip
    """Write the figures and their claims, doing only the work that the store does not hold."""

    def run(jobs: list[Job], label: str, pool: Workers = workers) -> None:
        runner.run(jobs, setup.store, pool, setup.pick(smoke=1, quick=5, thesis=60), label)

    def all_jobs() -> list[Job]:
        return [job for module in figures.values() for job in module.jobs(setup)]

    claims_file.read(setup.store.out)
    searches = catalog.searches(figures.values(), setup)
    needed = [
        search.holding(setup.overrides) if search.carries_over else search
        for search in tuning.look_up(searches, setup, tune)
    ]
    borrowed = {search.name for search in searches if not tuning.recorded(search, setup.scale)}
    borrowed -= {search.name for search in needed}
    effects = {name: options.effects(module, setup) for name, module in figures.items()}
    options.warn_of_unused(effects)
    if tune is not None and not searches:
        print(f"--{'' if tune else 'no-'}tune changes nothing in these figures.", file=sys.stderr)
    if tune is False and needed:
        names = ", ".join(search.name for search in needed)
        print(f"Despite --no-tune, these have no winner to borrow: {names}.", file=sys.stderr)
    if setup.scale == "thesis" or estimate_only:
        trials = [job for each in needed for job in each.likely_jobs(setup.winners[each.name])]
        print(estimate(all_jobs() + trials, setup.store, workers.slots()), flush=True)
    if estimate_only:
        return
    # Searches that do not carry over are made on trained learners, so they wait for the others.
    for first in True, False:
        tuning.search_all([search for search in needed if search.carries_over == first], setup, run)
    if setup.learners:  # They go first, so that a fault in one is seen at once.
        own_learners.train(all_jobs(), setup, workers.slots(), run)
        effects = {name: options.effects(module, setup) for name, module in figures.items()}
    run(all_jobs(), "Running")
    for name, module in figures.items():
        try:
            diverged, report = divergences(module.jobs(setup), setup), module.report(setup)
        except NoMethodError as error:
            print(f"Skipping {name}: {error}.", file=sys.stderr)
            continue
        used = [option for option, matters in effects[name].items() if matters]
        departures = [option for option in used if option.startswith(DEPARTURES)]
        if borrowed & {search.name for search in catalog.searches([module], setup)}:
            departures.append("settings that were tuned at the quick scale")
        report = replace(report, protocol=report.protocol | adapted(*departures))
        for format, mark in figure_image.MARKS.items():  # Or it would show an earlier run.
            if (
                format != setup.format
                and place(setup.store.out / f"{name}.{format}", mark).exists()
            ):
                afresh = replace(report, figure=module.report(setup).figure)  # Saving moves axes.
                _write_image(name, afresh, format, setup)
        _publish(name, report, diverged, " ".join(used), setup)


def divergences(jobs: Iterable[Job], setup: RunSetup) -> list[str]:
    """A line for each run that diverged."""
    lines = []
    every = [job for job in runner.with_prerequisites(jobs).values() if isinstance(job, Training)]
    for job in every:
        result = setup.result(job)
        for run in np.flatnonzero(result["diverged_at"] >= 0):
            step, overshot = result["diverged_at"][run], result["overshot_at"][run]
            cause = "likely cause: the head overshot" if 0 <= overshot <= step else NO_CAUSE
            who = f"{_name(job, every)}, seed {job.seeds[run]}"
            lines.append(f"{who}, diverged at step {step:,} ({cause})")
    return lines


def _name(job: Training, every: Iterable[Training]) -> str:
    """The job's learner, and those of its settings that tell it from others of that class."""
    own = {**job.settings, **job.stream_settings}
    alike = [{**x.settings, **x.stream_settings} for x in every if x.learner is job.learner]
    telling = [f"{k}={v}" for k, v in own.items() if any(other.get(k) != v for other in alike)]
    return job.learner.__name__ + f" with `{', '.join(telling)}`" * bool(telling)


def _publish(name: str, report: Report, diverged: list[str], used: str, setup: RunSetup) -> None:
    if diverged:
        heading = f"Runs that diverged, all counted above: {len(diverged)}."
        listing = "\n".join(f"- {line}" for line in diverged)
        report = replace(report, notes=f"{report.notes}\n\n{heading}\n\n{listing}".strip())
    out, path = setup.store.out, _write_image(name, report, setup.format, setup)
    write_beside_users(
        out / f"{name}.csv", figure_csv.content(name, report.figure), figure_csv.MARK
    )
    claims_file.record(out, name, setup.scale, report, used)
    verdicts = Counter(claim.verdict for claim in report.claims)
    tally = [f"{verdict}: {n}" for verdict, n in verdicts.items()]
    tally += [f"diverged runs: {len(diverged)}"] * bool(diverged)
    print(f"{path}  {', '.join(tally)}".rstrip())


def _write_image(name: str, report: Report, format: str, setup: RunSetup) -> Path:
    drawing.say_protocol(report, setup.scale)
    path, image = setup.store.out / f"{name}.{format}", figure_image.content(report.figure, format)
    return write_beside_users(path, image, figure_image.MARKS[format])
