"""The studies, curves, tables and claims that the figures of this group share."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from reference.backend import Array
from reference.continual import image_sets, metrics
from reference.experiments import claims, drawing
from reference.experiments.claims import Claim, Deviations, claim, slug, summary
from reference.experiments.continual import images, omniglot
from reference.experiments.engine.jobs import Settings, State
from reference.experiments.engine.options import Options
from reference.experiments.study import Count, Grid, Method, Problem, Results, Scaled, Size, Study

Values = Mapping[str, Array]
"""For each method that ran, an array with a first axis of runs."""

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
        return Deviations(tuple(found), (f"{ran} of {usual} seeds",) * (ran < usual))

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


def column(results: Results, array: str, i: int) -> dict[str, Array]:
    """Entry i of the last axis of each method's array."""
    return results.each(array, lambda values: values[..., i])


def panels(
    results: Results, title: str, caption: str, columns: int = 2, width: float = 10, **options: Any
) -> tuple[Figure, Array]:
    """A figure and its one row of axes. The caption goes on to give the seeds."""
    most = max(each.seeds for each in results.runs.values())
    seeds = f"{results.seeds} to " * (results.seeds < most) + drawing.seeds(most)
    caption += f" Bands are 95% t intervals over {seeds}."
    figure, (row,) = drawing.new_figure(title, caption, 1, columns, (width, 4.5), **options)
    return figure, row


def bands(axes: Axes, results: Results, curves: Values, x: Any = None, **style: Any) -> None:
    """Curves (R, T) against x, or else against 1 to T."""
    for method, runs in curves.items():
        places = np.arange(1, runs.shape[1] + 1) if x is None else np.asarray(x)
        drawing.band(axes, places, runs, method, results.colour(method), **style)


def by_task(axes: Axes, results: Results, curves: Values, ylabel: str) -> None:
    """Curves (R, T) against the number of tasks learned."""
    bands(axes, results, curves, marker=".")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(xlabel="Tasks learned", ylabel=ylabel)


def over_time(axes: Axes, results: Results, curves: Values, steps: int, name: str) -> None:
    """Curves (R, T) of values that end T equal parts of a run. The legend is beside them."""
    parts = next(iter(curves.values())).shape[1]
    bands(axes, results, curves, np.linspace(0, steps, 1 + parts)[1:])
    drawing.steps_axis(axes)
    axes.set(ylabel=name, xlim=(0, steps))
    if axes is axes.figure.axes[0]:
        axes.figure.legend(frameon=False, fontsize=9, loc="outside right center")


def sparsity(axes: Axes, results: Results, id: str) -> tuple[list[Claim], dict[str, Values]]:
    """Draw how often each feature is active. Returns a claim on it, and columns for a table."""
    bands(axes, results, results.each("activity", lambda shares: -np.sort(-shares)))
    axes.set(xlabel="Features, the most active first", ylabel="Share of inputs that activate it")
    axes.legend(frameon=False)
    active = results.each("activity", lambda shares: shares.mean(axis=1))
    dead = results.each("activity", lambda shares: (shares == 0).mean(axis=1))
    text = "OML-2019's features are sparser than pre-training's (the ratio of the shares active)"
    sparser = compare(id, text, active, "OML-2019", "Pre-training", np.divide, below=1)
    return sparser, {"share active": active, "share dead": dead}


def four_metrics(of: Mapping[str, State], score: str = "accuracy") -> dict[str, Values]:
    """Columns for a table, from each method's `scores` and `untrained`, if they are finite."""
    kept = {method: x for method, x in of.items() if np.isfinite(x["scores"]).all()}
    measures: dict[str, Callable[[State], Array]] = {
        f"average {score}": lambda x: metrics.average_accuracy(x["scores"]),
        "forgetting": lambda x: metrics.forgetting(x["scores"]),
        "backward transfer": lambda x: metrics.backward_transfer(x["scores"]),
        "forward transfer": lambda x: metrics.forward_transfer(x["scores"], x["untrained"]),
    }
    return {name: {m: measure(x) for m, x in kept.items()} for name, measure in measures.items()}


def table(results: Results, columns: Mapping[str, Values]) -> str:
    """Measures of each method, by their names, and the settings that its search chose."""
    rows = []
    for method, runs in results.runs.items():
        diverged = np.sum(results[method].get("diverged", 0))
        name = method + f" (runs that diverged, and score 0: {diverged})" * bool(diverged)
        cells = [summary(x[method]) if method in x else "a run diverged" for x in columns.values()]
        tuned = [f"{key}={np.squeeze(value):g}" for key, value in runs.tuned.get("", {}).items()]
        rows.append((name, *cells, ", ".join(tuned) or "nothing"))
    return claims.table((results.name, *columns, "tuned"), rows)


def level(id: str, text: str, values: Values, method: str, **bounds: Any) -> list[Claim]:
    """A claim on a method's value, if it ran."""
    return [claim(id, text, values[method], **bounds)] if method in values else []


def as_published(name: str, values: Values, method: str, value: float, on: str) -> list[Claim]:
    """That a method's accuracy agrees with a paper's."""
    text = f"{method} is within 0.03 of its published {value:g} on {on}"
    bounds = {"above": value - 0.03, "below": value + 0.03}
    return level(slug(f"{name} {method} as published"), text, values, method, **bounds)


def compare(
    id: str,
    text: str,
    values: Values,
    first: str,
    second: str,
    how: Callable[[Array, Array], Array] = np.subtract,
    **bounds: Any,
) -> list[Claim]:
    """A claim on `how(first, second)`, if both ran. Only the seeds that both have count."""
    if not {first, second} <= values.keys():
        return []
    return [claim(id, text, list(map(how, values[first], values[second])), **bounds)]


def margins(
    results: Results, values: Values, pairs: Iterable[Sequence[str]], what: str, lower: bool = False
) -> list[Claim]:
    """For each pair, that the first has the higher value, or the `lower` one."""
    signed, found = {method: -x if lower else x for method, x in values.items()}, []
    for first, second in pairs:
        id, text = slug(f"{results.name} {first} beats {second}"), f"{first} beats {second}"
        found += compare(id, f"{text} in {what} (the margin)", signed, first, second, above=0)
    return found
