"""What a figure is given: the scale, the user's overrides, the tuned settings and the results."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from reference.experiments.jobs import Job, Settings, State, Training
from reference.experiments.own_classes import OwnLearner
from reference.experiments.store import Store

T = TypeVar("T")

SCALES = ("smoke", "quick", "thesis")
FIRST_TUNING_SEED = 1_000_000
"""Reported runs have seeds from 0, and tuning runs from here."""
BOOKKEEPING = ("progress", "learner", "stream", "sources")


class NoMethodError(ValueError):
    """The user asked for none of a figure's methods."""


@dataclass
class RunSetup:
    """The argument of a `catalog.FigureModule`'s functions."""

    store: Store
    scale: str = "quick"
    backend: str = "numpy"
    data: Path | None = None
    n_seeds: int | None = None
    n_steps: int | None = None
    width: int | None = None
    only: Sequence[str] = ()
    overrides: Settings = field(default_factory=dict)
    winners: dict[str, Settings] = field(default_factory=dict)
    """The settings that won each search, by its name."""
    offered: set[str] = field(default_factory=set)
    """Every name that `methods` was given."""
    learners: Sequence[OwnLearner] = ()
    left_out: dict[str, str] = field(default_factory=dict)
    """Why each curve of theirs is missing, by `own_learners.curve_of`."""
    has_failed: bool = False
    """Whether that is a failure of the command."""
    sweep: tuple[str, Sequence[Any]] | None = None
    format: str = "png"
    figures: Sequence[str] = ()
    """The names of all that were asked for."""

    def pick(self, *, smoke: T, quick: T, thesis: T) -> T:
        """The value for this scale."""
        return {"smoke": smoke, "quick": quick, "thesis": thesis}[self.scale]

    def seeds(self, **by_scale: int) -> tuple[int, ...]:
        """The seeds to report, given their number at each scale."""
        return tuple(range(self.n_seeds or self.pick(**by_scale)))

    def tuning_seeds(self, **by_scale: int) -> tuple[int, ...]:
        """Seeds that are never reported."""
        return tuple(FIRST_TUNING_SEED + seed for seed in range(self.pick(**by_scale)))

    def steps(self, **by_scale: int) -> int:
        """The length of a run."""
        return self.n_steps or self.pick(**by_scale)

    def widths(self, **by_scale: tuple[int, ...]) -> tuple[int, ...]:
        """The network's widths."""
        return tuple(self.width or width for width in self.pick(**by_scale))

    def wants(self, method: str) -> bool:
        """Whether the user asked for this method, by its name or by naming none."""
        return not self.only or method in self.only

    def methods(self, names: Iterable[str]) -> list[str]:
        """Those of a figure's methods that the user asked for."""
        names = list(names)
        self.offered.update(names)
        chosen = [name for name in names if self.wants(name)]
        if not chosen:
            raise NoMethodError(f"its methods are {', '.join(names)}")
        return chosen

    def overrides_for(self, training: Training) -> Settings:
        """Those of the user's settings that this training's learner has."""
        known = {field.name for field in fields(training.learner)}
        return {name: value for name, value in self.overrides.items() if name in known}

    def trainings(self, training: Training) -> list[Training]:
        """A training with the user's settings, split into jobs.

        Small networks, and any on a GPU, are fastest with all seeds in one batch. Large ones on a
        CPU are fastest alone. The results are the same bit for bit.
        """
        overrides = self.overrides_for(training)
        settings = {"dtype": "float32", **training.settings, **overrides, "backend": self.backend}
        alone = self.scale == "thesis" and self.backend == "numpy"
        batches = [(seed,) for seed in training.seeds] if alone else [training.seeds]
        return [replace(training, settings=settings, seeds=seeds) for seeds in batches]

    def result(self, job: Job) -> State:
        """The arrays that a finished job produced."""
        state = self.store.load(job)
        if state is None or state["progress"] < 1:
            raise RuntimeError(f"{self.store.path(job)} is missing or unfinished")
        return {name: array for name, array in state.items() if name not in BOOKKEEPING}

    def gather(self, jobs: Iterable[Job]) -> State:
        """The results of jobs whose arrays have a first axis of runs, joined along it."""
        return self._join(jobs, np.concatenate)

    def stack(self, jobs: Iterable[Job]) -> State:
        """The results of jobs that are one run each, with a new first axis of runs."""
        return self._join(jobs, np.stack)

    def _join(self, jobs: Iterable[Job], join: Any) -> State:
        results = [self.result(job) for job in jobs]
        return {name: join([result[name] for result in results]) for name in results[0]}
