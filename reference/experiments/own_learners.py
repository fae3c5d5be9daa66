"""`--learner`: naming a user's classes, and running each in processes of its own."""

import sys
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import BrokenExecutor
from dataclasses import replace

from reference.experiments import drawing, own_classes, own_runs, runner, workers
from reference.experiments.jobs import Job, Settings, Training
from reference.experiments.own_classes import NoPredictError, OwnError, OwnLearner
from reference.experiments.own_runs import OwnRun
from reference.experiments.run_setup import RunSetup
from reference.experiments.workers import Workers

DIED = "its process died, by a crash, os._exit or a lack of memory"


def named(learners: Sequence[OwnLearner]) -> list[OwnLearner]:
    """Each class once, with its name: the class's own, or MODULE:CLASS if that is taken."""
    names = {learner: learner.spec.partition(":")[2] for learner in learners}
    if len({learner.spec for learner in names}) < len(names):
        raise ValueError("--learner: two files have the same name and class; rename one")
    taken = [*drawing.COLOURS, *names.values()]
    # A legend leaves out a name that starts with an underscore.
    return [
        replace(learner, name=learner.spec if taken.count(name) > 1 or name[0] == "_" else name)
        for learner, name in names.items()
    ]


def examine(learners: Sequence[OwnLearner]) -> list[OwnLearner]:
    """The learners, `named`, and each `examined` in a new process."""
    found = []
    for learner in named(learners):
        with workers.local(1) as pool:
            try:
                learner = pool.executor.submit(own_classes.examined, learner).result()
            except (OwnError, BrokenExecutor) as error:
                cause = DIED if isinstance(error, BrokenExecutor) else error
                fault = f"{learner.spec} is left out: {cause}"
                print(f"error: {fault}", file=sys.stderr)
                learner = replace(learner, fault=fault)
        found.append(learner)
    return found


def selection(only: Sequence[str], learners: Sequence[OwnLearner]) -> list[str]:
    """`--methods`, with the user's classes that it names, or with all of them if it names none."""
    names = {learner.spec: learner.name for learner in learners}
    chosen = [names.get(name, name) for name in only]
    return chosen if not only or set(chosen) & set(names.values()) else [*chosen, *names.values()]


def jobs(learner: OwnLearner, like: Sequence[Training], overrides: Settings) -> list[OwnRun]:
    """A run for each seed of `like`, on its stream, with the settings that it inherits."""
    model = like[0]
    settings = {name: x for name, x in model.settings.items() if name in learner.inherits}
    settings |= {name: x for name, x in overrides.items() if name in learner.accepts}
    shared = {name: getattr(learner, name) for name in ("folder", "spec", "code")}
    for name in "stream", "stream_settings", "steps", "piece", "measure":
        shared[name] = getattr(model, name)
    return [
        OwnRun(own_runs.own_learner, shared | {"settings": settings, "seed": seed})
        for training in like
        for seed in training.seeds
    ]


def curve_of(job: OwnRun) -> str:
    """What the seeds of one curve share. If one of them fails, the curve is left out."""
    return repr([job.arguments[name] for name in ("spec", "stream", "settings")])


def train(
    jobs: Iterable[Job], setup: RunSetup, count: int, run: Callable[[list[Job], str, Workers], None]
) -> None:
    """Do those jobs that are a user's, on `count` processes, and say in `setup` what failed.

    A class may lack `predict`, unless the ring is the only problem that was asked for.
    """
    curves: dict[str, list[OwnRun]] = {}
    for job in runner.with_prerequisites(jobs).values():
        if isinstance(job, OwnRun):
            curves.setdefault(curve_of(job), []).append(job)
            state = setup.store.load(job)
            if state and any(own_classes.digest(file) != was for file, was in state["sources"]):
                setup.store.path(job).unlink()
    problems = {runs[0].arguments["stream"] for runs in curves.values()}
    for curve, runs in curves.items():
        who = spec = runs[0].arguments["spec"]
        if setup.sweep and setup.sweep[0] in (settings := runs[0].arguments["settings"]):
            who += f" with {setup.sweep[0]}={settings[setup.sweep[0]]}"
        try:
            with workers.local(count) as pool:
                try:
                    run(list(runs), spec, pool)
                except BrokenExecutor:
                    raise OwnError(DIED) from None
        except OwnError as error:
            problem = runs[0].arguments["stream"].__name__
            setup.left_out[curve] = fault = f"{who} is left out of {problem}: {error}"
            is_error = not (isinstance(error, NoPredictError) and len(problems) > 1)
            print("error: " * is_error + fault, file=sys.stderr)
            setup.has_failed |= is_error
