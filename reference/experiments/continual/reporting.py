"""The studies, curves, tables and claims that the figures of this group share."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from reference.backend import Array
from reference.continual import image_sets, metrics
from reference.experiments import drawing
from reference.experiments.claims import Deviations, slug
from reference.experiments.continual import images, omniglot
from reference.experiments.engine.jobs import Settings, State
from reference.experiments.engine.options import Options
from reference.experiments.study import (
    ByMethod,
    Count,
    Grid,
    Method,
    Page,
    Problem,
    Results,
    Scaled,
    Size,
    Study,
)

Values = ByMethod[Array]

PAPERS_IMAGES = images.MNIST, omniglot.OFFICIAL
BASELINES = {"Fine-tuning": drawing.GREY, "Joint": drawing.BLACK}


def _images(options: Options) -> Settings:
    folder = options.data
    if folder and "figure_omniglot" in options.figures and omniglot.is_in(folder):
        folder = folder if image_sets.has_any(folder) else None
    return images.source(folder, Scaled(10, 140, None).at(options))


IMAGES = Size(_images)
"""The user's images or the digits, checked. Below full size, about as many as the digits."""


def study(
    name: str,
    function: Callable[..., State],
    common: Settings,
    methods: Mapping[str, Method],
    departures: Sequence[str] = (),
    seeds: Count = 3,
    tuning_seeds: int = 1,
    uneven: bool = False,
) -> Study:
    """Of a paper's experiment, which it departs from in these ways, and by its scale and images."""

    def deviations(results: Results) -> Deviations:
        found = [x for x in (results.method(name).departure for name in results) if x]
        if results.scale != "thesis":
            found.append("a smaller problem, network or training")
        if "data" in common and results.common["data"]["digest"] not in PAPERS_IMAGES:
            found.append("images other than the paper's")
        ran, usual = results.seeds, results.at(seeds)
        return Deviations(tuple(found), (f"{ran} of {usual} seeds",) if ran < usual else ())

    sizes = Scaled(1, seeds, seeds), Scaled(1, tuning_seeds, 1)
    methods = {x: replace(methods[x], colour=BASELINES.get(x.split("/")[-1], "")) for x in methods}
    problem = Problem(name, function, common, *sizes, deviations=deviations)
    return Study(problem, methods, departures, uneven=uneven)


def at_full_size(method: Method, grid: Grid | None = None, **settings: float) -> Method:
    """The method, with these settings, and with no grid but this one, at the thesis's scale."""
    grids = Scaled(method.grid, method.grid, grid or {})
    return replace(method, settings=Scaled({}, {}, settings), grid=grids)


def so_far(scores: Array) -> Array:
    """After each task, the mean score on the tasks up to it: (R, T, T) -> (R, T)."""
    return np.tril(scores).sum(axis=-1) / np.arange(1, scores.shape[-1] + 1)


def panels(
    page: Page,
    title: str,
    caption: str,
    columns: int = 2,
    width: float = 10,
    runs: str = "",
    **grid: Any,
) -> Any:
    """One row of axes. The caption goes on to give the `runs`, by default the seeds."""
    caption += f" Bands are 95% t intervals over {runs or page.results.seeds_text()}."
    return page.panels(title, caption, 1, columns, size=(width, 4.5), **grid)


def by_task(page: Page, axes: Axes, curves: Values, ylabel: str) -> None:
    """Curves (R, T) against the number of tasks learned."""
    page.bands(axes, curves, marker=".")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(xlabel="Tasks learned", ylabel=ylabel)


def over_time(page: Page, axes: Axes, curves: Values, steps: int, name: str) -> None:
    """Curves (R, T) of values that end T equal parts of a run. The legend is beside them."""
    parts = next(iter(curves.values())).shape[1]
    page.bands(axes, curves, np.linspace(0, steps, 1 + parts)[1:])
    drawing.steps_axis(axes)
    axes.set(ylabel=name, xlim=(0, steps))
    if not page.figure.legends:
        page.figure.legend(frameon=False, fontsize=9, loc="outside right center")


def sparsity(page: Page, axes: Axes, id: str) -> dict[str, Values]:
    """Draw how often each feature is active, and claim it. Returns columns for a table."""
    shares = page.results.each("activity")
    page.bands(axes, shares.map(lambda x: -np.sort(-x)))
    axes.set(xlabel="Features, the most active first", ylabel="Share of inputs that activate it")
    axes.legend(frameon=False)
    active, dead = shares.map(lambda x: x.mean(axis=1)), shares.map(lambda x: (x == 0).mean(axis=1))
    text = "OML-2019's features are sparser than pre-training's (the ratio of the shares active)"
    page.claim(id, text, active.over("OML-2019", "Pre-training"), below=1)
    return {"share active": active, "share dead": dead}


def four_metrics(of: Mapping[str, State], score: str = "accuracy") -> dict[str, Values]:
    """Columns for a table, from each method's `scores` and `untrained`, if they are finite."""
    kept = ByMethod({method: x for method, x in of.items() if np.isfinite(x["scores"]).all()})
    forward = kept.map(lambda x: metrics.forward_transfer(x["scores"], x["untrained"]))
    return {
        f"average {score}": kept.each("scores", metrics.average_accuracy),
        "forgetting": kept.each("scores", metrics.forgetting),
        "backward transfer": kept.each("scores", metrics.backward_transfer),
        "forward transfer": forward,
    }


def table(page: Page, columns: Mapping[str, Values]) -> None:
    """Measures of each method, by their names, and the settings that its search chose."""
    rows = []
    for method, runs in page.results.runs.items():
        diverged = np.sum(page.results[method].get("diverged", 0))
        name = f"{method} (runs that diverged, and score 0: {diverged})" if diverged else method
        cells = [column.get(method, "a run diverged") for column in columns.values()]
        tuned = [f"{key}={np.squeeze(value):g}" for key, value in runs.tuned.get("", {}).items()]
        rows.append((name, *cells, ", ".join(tuned) or "nothing"))
    page.table((page.results.name, *columns, "tuned"), rows)


def as_published(page: Page, values: Values, method: str, value: float, on: str) -> None:
    """Claim that a method's accuracy agrees with a paper's."""
    id = slug(f"{page.results.name} {method} as published")
    text = f"{method} is within 0.03 of its published {value:g} on {on}"
    page.claim(id, text, values.get(method), above=value - 0.03, below=value + 0.03)


def margins(
    page: Page, values: Values, pairs: Iterable[Sequence[str]], what: str, lower: bool = False
) -> None:
    """Claim for each pair that the first has the higher value, or the `lower` one."""
    for first, second in pairs:
        id, text = slug(f"{page.results.name} {first} beats {second}"), f"{first} beats {second}"
        margin = values.minus(second, first) if lower else values.minus(first, second)
        page.claim(id, f"{text} in {what} (the margin)", margin, above=0)
