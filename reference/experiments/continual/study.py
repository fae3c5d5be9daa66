"""A comparison of methods: a job for each method and seed, after a grid search for each method."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from reference.continual import downloads
from reference.experiments.continual import images, omniglot
from reference.experiments.jobs import Call, Job, Settings, State
from reference.experiments.run_setup import RunSetup
from reference.experiments.tuning import Search


@dataclass(frozen=True)
class Method:
    """Its own arguments to the study's function, and those left to a search."""

    settings: Settings
    grid: Mapping[str, Sequence[Any]] = field(default_factory=dict)


@dataclass(frozen=True)
class Study:
    """`function(seed, **common, **a method's settings)` returns arrays; `cost` is for tuning."""

    setup: RunSetup
    name: str
    function: Callable[..., State]
    common: Settings
    methods: Mapping[str, Method]
    n_seeds: int = 3
    n_tuning_seeds: int = 1

    def chosen(self) -> list[str]:
        """The methods that the user asked for."""
        return self.setup.methods(self.methods)

    def searches(self) -> list[Search]:
        """At the smoke scale a grid shrinks to its middle point."""
        found = []
        for method in self.chosen():
            grid = self.methods[method].grid
            if self.setup.scale == "smoke":
                grid = {name: [values[len(values) // 2]] for name, values in grid.items()}
            if grid:
                trial = partial(self._trial, method)
                found.append(Search(self._search_name(method), [grid], trial, self._cost))
        return found

    def tuned(self, method: str) -> Settings:
        """What won the method's search."""
        return self.setup.winners[self._search_name(method)] if self.methods[method].grid else {}

    def seeds(self) -> tuple[int, ...]:
        """Those that are reported."""
        return self.setup.seeds(smoke=1, quick=self.n_seeds, thesis=self.n_seeds)

    def jobs(self) -> list[Job]:
        """The runs that are reported."""
        return [job for method in self.chosen() for job in self._reported(method)]

    def results(self) -> dict[str, State]:
        """Each method's arrays, with a first axis of seeds."""
        return {method: self.setup.stack(self._reported(method)) for method in self.chosen()}

    def _reported(self, method: str) -> list[Job]:
        return self._calls(method, self.tuned(method), self.seeds())

    def _trial(self, method: str, settings: Settings) -> list[Job]:
        if "data" in self.common:
            settings = {**settings, "data": self.common["data"] | {"tuning": True}}
        seeds = self.setup.tuning_seeds(smoke=1, quick=self.n_tuning_seeds, thesis=1)
        return self._calls(method, settings, seeds)

    def _calls(self, method: str, settings: Settings, seeds: Sequence[int]) -> list[Job]:
        arguments = {**self.common, **self.methods[method].settings, **settings}
        return [Call(self.function, arguments | {"seed": seed}) for seed in seeds]

    def _cost(self, jobs: Sequence[Job]) -> float:
        return float(np.mean([self.setup.result(job)["cost"] for job in jobs]))

    def _search_name(self, method: str) -> str:
        return slug(f"{self.name} {method}")


def work_of(
    *plans: Callable[[RunSetup], Study],
) -> tuple[Callable[[RunSetup], list[Search]], Callable[[RunSetup], list[Job]]]:
    """The `searches` and `jobs` of a figure that shows these studies."""
    return (
        lambda setup: [search for plan in plans for search in plan(setup).searches()],
        lambda setup: [job for plan in plans for job in plan(setup).jobs()],
    )


def slug(text: str) -> str:
    """Lower-case words joined by hyphens."""
    return "-".join(re.findall(r"[a-z0-9]+", text.lower()))


def data(setup: RunSetup) -> Settings:
    """The user's images or the digits, checked. Below full size, about as many as the digits."""
    folder = setup.data
    if folder and "figure_omniglot" in setup.figures and omniglot.is_in(folder):
        folder = folder if downloads.has_any(folder) else None
    return images.source(folder, setup.pick(smoke=10, quick=140, thesis=None))
