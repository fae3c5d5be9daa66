"""From figure modules to files: tune, train, draw, and judge the claims."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from types import ModuleType

import numpy as np

from reference.experiments import claims_file, runner, tuning
from reference.experiments.claims import Report
from reference.experiments.estimate import estimate
from reference.experiments.jobs import Job, Training
from reference.experiments.run_setup import RunSetup
from reference.experiments.workers import Workers
from reference.runtime import npz


def produce(
    figures: Mapping[str, ModuleType], setup: RunSetup, workers: Workers,
    tune: bool | None = None, estimate_only: bool = False,
) -> None:  # fmt: skip
    """Write the figures and their claims, doing only the work that the store does not hold."""

    def run(jobs: list[Job], label: str) -> None:
        runner.run(jobs, setup.store, workers, setup.pick(smoke=1, quick=5, thesis=60), label)

    def all_jobs() -> list[Job]:
        return [job for module in figures.values() for job in module.jobs(setup)]

    claims_file.read(setup.store.out)
    needed = [
        search.holding(setup.overrides) if search.carries_over else search
        for search in tuning.look_up(tuning.searches_of(figures.values(), setup), setup, tune)
    ]
    if setup.scale == "thesis" or estimate_only:
        jobs = all_jobs()
        for search in needed:
            for stage in range(len(search.stages)):
                trials = search.trials(stage, setup.winners[search.name])
                jobs += [job for settings in trials for job in search.jobs(settings)]
        print(estimate(jobs, setup.store, workers.slots()), flush=True)
    if estimate_only:
        return
    # Searches that do not carry over are made on trained learners, so they wait for the others.
    for first in True, False:
        tuning.search_all([search for search in needed if search.carries_over == first], setup, run)
    run(all_jobs(), "Running")
    for name, module in figures.items():
        _publish(name, module.report(setup), divergences(module.jobs(setup), setup), setup)


def divergences(jobs: Iterable[Job], setup: RunSetup) -> list[str]:
    """A line for each run that diverged."""
    lines = []
    for job in runner.with_prerequisites(jobs).values():
        if isinstance(job, Training):
            result = setup.result(job)
            for run in np.flatnonzero(result["diverged_at"] >= 0):
                step, overshot = result["diverged_at"][run], result["overshot_at"][run]
                cause = "the head overshot" if 0 <= overshot <= step else "too high a learning rate"
                who = f"{job.learner.__name__}, seed {job.seeds[run]}"
                lines.append(f"{who}, diverged at step {step:,} (likely cause: {cause})")
    return lines


def _publish(name: str, report: Report, diverged: list[str], setup: RunSetup) -> None:
    if diverged:
        heading = f"Runs that diverged, all counted above: {len(diverged)}."
        listing = "\n".join(f"- {line}" for line in diverged)
        report = replace(report, notes=f"{report.notes}\n\n{heading}\n\n{listing}".strip())
    path = setup.store.out / f"{name}.png"
    with npz.replacing(path) as file:
        report.figure.savefig(file, format="png", metadata={"Software": None})
    claims_file.record(setup.store.out, name, setup.scale, report)
    verdicts = Counter(claim.verdict for claim in report.claims)
    tally = [f"{verdict}: {n}" for verdict, n in verdicts.items()]
    tally += [f"diverged runs: {len(diverged)}"] * bool(diverged)
    print(f"{path}  {', '.join(tally)}")
