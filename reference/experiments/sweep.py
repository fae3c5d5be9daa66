"""`--sweep`: a benchmark's learners with one setting at several values, as a figure of its own."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import ceil
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_hex

from reference.backend import Array
from reference.experiments import drawing, figure_csv
from reference.experiments.benchmark import Benchmark, as_note
from reference.experiments.catalog import FigureModule
from reference.experiments.claims import (
    FEWEST_RUNS,
    Report,
    adapted,
    interval,
    mean,
    summary,
    table,
)
from reference.experiments.jobs import Job, State, Training
from reference.experiments.run_setup import NoMethodError, RunSetup
from reference.experiments.tuning import Search

COLUMNS = 3
MARKERS = "os^vD"
WIDE = 10
"""An axis is logarithmic if its largest number is over this many times its least."""


@dataclass(frozen=True)
class Sweep:
    """A `catalog.FigureModule`. The other settings stay as they were tuned."""

    benchmark: Benchmark
    setting: str
    values: Sequence[Any]

    def methods(self, setup: RunSetup) -> list[str]:
        """Those that have the setting."""
        chosen = self.benchmark.methods(setup)
        return [name for name in chosen if self.setting in self.benchmark.settings(setup, name)]

    def searches(self, setup: RunSetup) -> list[Search]:
        return self.benchmark.searches(setup, self.methods(setup))

    def jobs(self, setup: RunSetup) -> list[Job]:
        runs = self._runs(setup).values()
        return [job for by_value in runs for jobs in by_value.values() for job in jobs]

    def report(self, setup: RunSetup) -> Report:
        bench, rows = self.benchmark, []
        results = {
            method: {i: setup.gather(jobs) for i, jobs in by_value.items()}
            for method, by_value in self._runs(setup).items()
            if by_value
        }
        if not results:
            raise NoMethodError("none of its methods ran")
        taken = {name for method in results for name in bench.settings(setup, method)}
        given = "".join(
            f", with {name}={x}" for name, x in setup.overrides.items() if name in taken
        )
        caption = (
            f"{bench.sizes(setup)} The other settings are as in Figure {bench.figure}{given}, and "
            f"are not tuned again. Means are {'geometric' if bench.log else 'arithmetic'}; bands "
            "and bars are 95% t intervals."
        )
        n_panels = len(results) + 1
        shape = ceil(n_panels / COLUMNS), min(n_panels, COLUMNS) - (n_panels == 4)
        what, size = f"a sweep of {self.setting}", (4.5 * shape[1], 3.4 * shape[0] + 1)
        figure, grid = drawing.new_figure(f"{bench.problem}: {what}", _plain(caption), *shape, size)
        last = grid.flat[len(results)]
        for axes, (method, curves) in zip(grid.flat, results.items(), strict=False):
            self._draw_curves(axes, self._name(method), curves)
            self._draw_finals(last, self._name(method), curves, bench.style(setup, method))
            for i, curve in curves.items():
                losses = bench.final(curve), bench.difference(curve, next(iter(curves.values())))
                cells = [summary(loss, bench.log) for loss in losses]
                diverged = (curve["diverged_at"] >= 0).sum() if "diverged_at" in curve else ""
                rows.append((self._name(method), self._label(i), *cells, diverged))
        every = [curve for curves in results.values() for curve in curves.values()]
        self._finish(last, [mean(bench.final(c), bench.log) for c in every])
        for axes in grid.flat[n_panels:]:
            axes.set_visible(False)
        header = "method", "setting", bench.final_name.lower()
        header_end = bench.difference_name("the method's first row"), "runs that diverged"
        notes = [f"**Protocol:** {adapted(what)}. {caption}", table((*header, *header_end), rows)]
        notes += [
            as_note(bench.fault(setup, method, {self.setting: value}))
            for method in self.methods(setup)
            for value in self.values
        ]
        return Report(figure, [], "\n\n".join(filter(None, notes)), protocol=adapted(what))

    def check(self, setup: RunSetup) -> None:
        """Refuse a value that one of our learners would."""
        trainings = [job for job in self.jobs(setup) if isinstance(job, Training)]
        for job in {(job.learner, repr(job.settings)): job for job in trainings}.values():
            try:
                job.start()
            except (TypeError, ValueError) as error:
                value = job.settings[self.setting]
                raise ValueError(f"--sweep {self.setting}={value}: {error}") from None

    def _runs(self, setup: RunSetup) -> dict[str, dict[int, Sequence[Job]]]:
        """By method, and by the value's place."""
        return {
            method: {
                i: jobs
                for i, value in enumerate(self.values)
                if (jobs := self.benchmark.runs(setup, method, {self.setting: value}))
            }
            for method in self.methods(setup)
        }

    def _draw_curves(self, axes: Axes, method: str, curves: Mapping[int, State]) -> None:
        bench, shades = self.benchmark, np.linspace(0, 0.85, len(self.values))
        for i, curve in curves.items():
            colour, name = to_hex(colormaps["viridis"](shades[i])), f"{method}, {self._label(i)}"
            drawing.band(axes, *bench.curve(curve), name, colour, bench.log, linewidth=1)
        axes.set(yscale="log" if bench.log else "linear", ylim=bench.limits)
        bench.make_room(axes, curves.values())
        axes.set(title=method, ylabel=bench.curve_name)
        drawing.steps_axis(axes)
        axes.legend(axes.lines, [_plain(self._label(i)) for i in curves], frameon=False, fontsize=9)

    def _draw_finals(
        self, axes: Axes, method: str, curves: Mapping[int, State], style: Mapping[str, str]
    ) -> None:
        places, log, colour = self._places(), self.benchmark.log, style["colour"]
        order = sorted(curves, key=places.__getitem__)
        x = [places[i] for i in order]
        runs = np.stack([self.benchmark.final(curves[i]) for i in order], axis=1)
        line = style["linestyle"] if self._is_numeric() else "none"
        marker = MARKERS[len(axes.lines) % len(MARKERS)]
        axes.plot(x, mean(runs, log), marker=marker, color=colour, linestyle=line, label=method)
        ends = interval(runs, log) if len(runs) >= FEWEST_RUNS else None
        if ends:
            axes.vlines(x, *ends, color=colour)
        names = [f"{method}, {self._label(i)}" for i in order]
        figure_csv.note(axes, names, x if self._is_numeric() else "", mean(runs, log), ends)

    def _finish(self, axes: Axes, finals: Sequence[Array]) -> None:
        places = self._places()
        axes.set(title="At the end", xlabel=self.setting, ylabel=self.benchmark.final_name)
        if self._is_numeric() and 0 < WIDE * min(places) < max(places):
            axes.set_xscale("log")
        if 0 < WIDE * min(finals) < max(finals):
            axes.set_yscale("log")
        axes.set_xticks(places, [_plain(str(value)) for value in self.values])
        axes.set_xticks([], minor=True)
        axes.margins(x=0.1)
        axes.legend(frameon=False, fontsize=9)

    def _is_numeric(self) -> bool:
        return all(type(value) in (int, float) for value in self.values)

    def _places(self) -> Sequence[float]:
        """Of the values, on an axis."""
        return self.values if self._is_numeric() else range(len(self.values))

    def _label(self, i: int) -> str:
        return f"{self.setting}={self.values[i]}"

    def _name(self, method: str) -> str:
        """The ring's names for OML say what k is, which a sweep of k would contradict."""
        is_ours = method in self.benchmark.learners
        return method.replace("-k", " tuned at k = ") if is_ours and self.setting == "k" else method


def swept(figures: Mapping[str, FigureModule], setup: RunSetup) -> dict[str, FigureModule]:
    """The figures, with a sweep in place of each that can have one. Refuse a bad name or value."""
    if not setup.sweep:
        return dict(figures)
    (setting, values), found = setup.sweep, {}
    for name, module in figures.items():
        sweep = hasattr(module, "BENCHMARK") and Sweep(module.BENCHMARK, setting, values)
        if sweep and sweep.methods(setup):
            sweep.check(setup)
            name, module = f"{name}_sweep_{setting}", sweep
        found[name] = module
    if found.keys() == figures.keys():
        raise ValueError(
            f"--sweep {setting}: it must be a setting of a method that you run in Figure 4.3, "
            "5.2 or 6.1"
        )
    return found


def _plain(text: str) -> str:
    return text.replace("$", r"\$")  # Matplotlib reads mathematics between two of them.
