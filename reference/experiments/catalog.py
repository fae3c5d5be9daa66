"""The figures: each is a module named figure_* in the package of its group."""

import difflib
import importlib
import pkgutil
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Protocol, runtime_checkable

from reference.experiments.claims import Report
from reference.experiments.jobs import Job
from reference.experiments.run_setup import RunSetup
from reference.experiments.tuning import Search

GROUPS = ("thesis", "continual", "beyond")


class FigureModule(Protocol):
    """The functions that a figure's module provides."""

    def jobs(self, setup: RunSetup) -> Sequence[Job]:
        """The work whose results the figure needs."""

    def report(self, setup: RunSetup) -> Report:
        """The drawing and its claims, once the jobs are done."""


@runtime_checkable
class TunedFigureModule(FigureModule, Protocol):
    """One that also has settings to tune."""

    def searches(self, setup: RunSetup) -> Sequence[Search]:
        """The searches whose winners `jobs` looks up in `setup.winners`."""


def searches(modules: Iterable[FigureModule], setup: RunSetup) -> list[Search]:
    """Every search that these figures name, once."""
    tuned = [module for module in modules if isinstance(module, TunedFigureModule)]
    return list({each.name: each for module in tuned for each in module.searches(setup)}.values())


def figures() -> dict[str, str]:
    """Each figure's group, by the figure's name."""
    return {
        module.name: group
        for group in GROUPS
        for module in pkgutil.iter_modules([str(Path(__file__).with_name(group))])
        if module.name.startswith("figure_")
    }


def load(names: Iterable[str]) -> dict[str, FigureModule]:
    """The modules that these names of figures and groups stand for."""
    known = figures()
    chosen: dict[str, str] = {}
    for name in names:
        options = [*GROUPS, "all", *known]
        if name not in options:
            close = difflib.get_close_matches(name, options, n=3, cutoff=0.5) or options
            raise ValueError(f"there is no figure or group {name!r}; try {', '.join(close)}")
        chosen |= {
            figure: group for figure, group in known.items() if name in (figure, group, "all")
        }
    return {
        figure: importlib.import_module(f"reference.experiments.{group}.{figure}")
        for figure, group in chosen.items()
    }
