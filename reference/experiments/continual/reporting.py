"""The studies, curves, tables and claims that the figures of this group share."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from reference.backend import Array
from reference.continual import image_sets, metrics
from reference.experiments import drawing
from reference.experiments.claims import Claim, Deviations, claim, slug, summary, table
from reference.experiments.continual import images, omniglot
from reference.experiments.engine.jobs import Settings, State
from reference.experiments.engine.options import Options
from reference.experiments.study import Count, Grid, Method, Problem, Results, Scaled, Size, Study

Curves = Mapping[str, Array]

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


def by_task(axes: Axes, results: Results, curves: Curves, ylabel: str) -> None:
    """Curves (R, T) against the number of tasks learned."""
    for method, runs in curves.items():
        tasks = np.arange(1, runs.shape[1] + 1)
        drawing.band(axes, tasks, runs, method, results.colour(method), marker=".")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(xlabel="Tasks learned", ylabel=ylabel)


def over_time(axes: Axes, results: Results, curves: Curves, steps: int, name: str) -> None:
    """Curves (R, T) of values that end T equal parts of a run. The legend is beside them."""
    for method, runs in curves.items():
        ends = np.linspace(0, steps, 1 + runs.shape[1])[1:]
        drawing.band(axes, ends, runs, method, results.colour(method))
    drawing.steps_axis(axes)
    axes.set(ylabel=name, xlim=(0, steps))
    if axes is axes.figure.axes[0]:
        axes.figure.legend(frameon=False, fontsize=9, loc="outside right center")


def sparsity(axes: Axes, results: Results) -> dict[str, Array]:
    """Draw how often each feature is active. Returns each method's share of features active."""
    for method, ranked in results.each("activity", lambda shares: -np.sort(-shares)).items():
        features = np.arange(1, ranked.shape[1] + 1)
        drawing.band(axes, features, ranked, method, results.colour(method))
    axes.set(xlabel="Features, the most active first", ylabel="Share of inputs that activate it")
    axes.legend(frameon=False)
    return results.each("activity", lambda shares: shares.mean(axis=1))


def runs(results: Results) -> str:
    """The end of a caption."""
    most = max(each.seeds for each in results.runs.values())
    seeds = f"{results.seeds} to {most}" if most > results.seeds else most
    return f"Seeds: {seeds}. Bands are 95% t intervals."


def metrics_table(
    results: Results, score: str = "accuracy", of: Mapping[str, State] | None = None
) -> str:
    """The four metrics, by default `of` the results, and what each method's search chose."""
    rows: list[tuple[str, ...]] = []
    for method, result in (of or results).items():
        scores = result["scores"]
        if not np.isfinite(scores).all():
            rows.append((method, *["a run diverged"] * 4, ""))
            continue
        measures = (
            metrics.average_accuracy(scores),
            metrics.forgetting(scores),
            metrics.backward_transfer(scores),
            metrics.forward_transfer(scores, result["untrained"]),
        )
        diverged = np.sum(result.get("diverged", 0))
        name = method + f" (runs that diverged, and score 0: {diverged})" * bool(diverged)
        rows.append((name, *map(summary, measures), _tuned(results, method)))
    header = f"average {score}", "forgetting", "backward transfer", "forward transfer", "tuned"
    return table((results.name, *header), rows)


def measures_table(results: Results, columns: Mapping[str, Mapping[str, Array]]) -> str:
    """Measures of each method, by their names, and the settings that its search chose."""
    rows = [
        (method, *(summary(column[method]) for column in columns.values()), _tuned(results, method))
        for method in results
    ]
    return table((results.name, *columns, "tuned"), rows)


def _tuned(results: Results, method: str) -> str:
    settings = results.runs[method].tuned.get("", {}).items()
    return ", ".join(f"{name}={np.squeeze(value):g}" for name, value in settings) or "nothing"


def margins(
    results: Results,
    values: Mapping[str, Array],
    pairs: Iterable[tuple[str, str]],
    what: str,
    lower: bool = False,
) -> list[Claim]:
    """For each pair that was run, that the first has the higher value, or the `lower` one.

    Only the seeds that both have count.
    """
    return [
        claim(
            slug(f"{results.name} {first} beats {second}"),
            f"{first} beats {second} in {what} (the margin)",
            [
                b - a if lower else a - b
                for a, b in zip(values[first], values[second], strict=False)
            ],
            above=0,
        )
        for first, second in pairs
        if first in values and second in values
    ]
