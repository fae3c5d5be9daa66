"""Which of the user's options change a figure's runs, and which it ignores."""

import shlex
import sys
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from reference.experiments import runner
from reference.experiments.catalog import FigureModule
from reference.experiments.jobs import Training
from reference.experiments.own_runs import OwnRun
from reference.experiments.run_setup import RunSetup
from reference.experiments.sweep import Sweep


def effects(figure: FigureModule, setup: RunSetup) -> dict[str, bool]:
    """Each option that was given, as it is typed, and whether the figure's jobs depend on it."""
    jobs = runner.with_prerequisites(figure.jobs(setup))

    def differs_with(**default: Any) -> bool:
        try:
            others = figure.jobs(replace(setup, **default))
        except (ValueError, RuntimeError):  # Such as the default images, without scikit-learn.
            return True
        return runner.with_prerequisites(others).keys() != jobs.keys()

    found = {}
    for flag, field in ("--seeds", "n_seeds"), ("--steps", "n_steps"), ("--width", "width"):
        if value := getattr(setup, field):
            found[f"{flag} {value}"] = differs_with(**{field: None})
    if setup.data:
        found[f"--data {shlex.quote(setup.data.resolve().name)}"] = differs_with(data=None)
    if setup.backend != "numpy":
        found[f"--backend {setup.backend}"] = differs_with(backend="numpy")
    trainings = [job for job in jobs.values() if isinstance(job, Training)]
    own = [job.arguments for job in jobs.values() if isinstance(job, OwnRun)]
    taken = {name for job in trainings for name in setup.overrides_for(job)}
    taken |= {name for arguments in own for name in arguments["settings"]}
    for name, value in setup.overrides.items():
        found[f"--set {shlex.quote(f'{name}={value}')}"] = name in taken
    for spec in (learner.spec for learner in setup.learners if not learner.fault):
        found[f"--learner {spec}"] = any(arguments["spec"] == spec for arguments in own)
    if setup.sweep:
        text = f"{setup.sweep[0]}={','.join(map(str, setup.sweep[1]))}"
        found[f"--sweep {shlex.quote(text)}"] = isinstance(figure, Sweep)
    return found


def warn_of_unused(effects: Mapping[str, Mapping[str, bool]]) -> None:
    """A line for each option that some figure ignores, given each figure's `effects`."""
    for option in next(iter(effects.values()), ()):
        if names := [name for name, matters in effects.items() if not matters[option]]:
            print(f"{option} changes nothing in {', '.join(names)}.", file=sys.stderr)
