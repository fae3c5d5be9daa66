"""The curves, tables and claims that the figures of this group share."""

from collections.abc import Callable, Iterable, Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from reference.backend import Array
from reference.continual import metrics
from reference.experiments import drawing
from reference.experiments.claims import Claim, Protocol, claim, summary, table
from reference.experiments.continual import images, omniglot
from reference.experiments.continual.study import Study, slug
from reference.experiments.jobs import State

Results = Mapping[str, State]

PAPERS_IMAGES = images.MNIST, omniglot.OFFICIAL
BASELINES = {"Fine-tuning": drawing.GREY, "Joint": drawing.BLACK}
OTHERS = (
    drawing.BLUE, drawing.ORANGE, drawing.GREEN, drawing.PINK, drawing.SKY, drawing.RED,
    drawing.BLACK,
)  # fmt: skip


def colours(study: Study) -> dict[str, str]:
    """A colour for each method, whichever of them are drawn."""
    rest = [method for method in study.methods if method not in BASELINES]
    return BASELINES | dict(zip(rest, OTHERS, strict=False))


def each(
    results: Results, measure: Callable[[Array], Array], of: str = "scores"
) -> dict[str, Array]:
    """A measure of one array, for each method."""
    return {method: measure(result[of]) for method, result in results.items()}


def so_far(scores: Array) -> Array:
    """After each task, the mean score on the tasks up to it: (R, T, T) -> (R, T)."""
    return np.tril(scores).sum(axis=-1) / np.arange(1, scores.shape[-1] + 1)


def by_task(axes: Axes, study: Study, curves: Mapping[str, Array], ylabel: str) -> None:
    """Curves (R, T) against the number of tasks learned."""
    for method, runs in curves.items():
        tasks = np.arange(1, runs.shape[1] + 1)
        drawing.band(axes, tasks, runs, method, colours(study)[method], marker=".")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(xlabel="Tasks learned", ylabel=ylabel)


def over_time(axes: Axes, study: Study, curves: Mapping[str, Array], steps: int, name: str) -> None:
    """Curves (R, T) of values that end T equal parts of a run. The legend is beside them."""
    for method, runs in curves.items():
        ends = np.linspace(0, steps, 1 + runs.shape[1])[1:]
        drawing.band(axes, ends, runs, method, colours(study)[method])
    drawing.steps_axis(axes)
    axes.set(ylabel=name, xlim=(0, steps))
    if axes is axes.figure.axes[0]:
        axes.figure.legend(frameon=False, fontsize=9, loc="outside right center")


def sparsity(axes: Axes, study: Study, results: Results) -> dict[str, Array]:
    """Draw how often each feature is active. Returns each method's share of features active."""
    for method, ranked in each(results, lambda shares: -np.sort(-shares), "activity").items():
        features = np.arange(1, ranked.shape[1] + 1)
        drawing.band(axes, features, ranked, method, colours(study)[method])
    axes.set(xlabel="Features, the most active first", ylabel="Share of inputs that activate it")
    axes.legend(frameon=False)
    return each(results, lambda shares: shares.mean(axis=1), "activity")


def runs(study: Study) -> str:
    """The end of a caption."""
    return f"Seeds: {len(study.seeds())}. Bands are 95% t intervals."


def protocol(study: Study, *departures: str) -> Protocol:
    """How the study differs from its paper: in these ways, and by its scale and images."""
    if study.setup.scale != "thesis":
        departures = (*departures, "a smaller problem, network or training")
    if "data" in study.common and study.common["data"]["digest"] not in PAPERS_IMAGES:
        departures = (*departures, "images other than the paper's")
    seeds = len(study.seeds())
    return Protocol(departures, (f"{seeds} of {study.n_seeds} seeds",) * (seeds < study.n_seeds))


def metrics_table(study: Study, results: Results, score: str = "accuracy") -> str:
    """The four metrics, and the settings that each method's search chose."""
    rows: list[tuple[str, ...]] = []
    for method, result in results.items():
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
        rows.append((name, *map(summary, measures), _tuned(study, method)))
    header = f"average {score}", "forgetting", "backward transfer", "forward transfer", "tuned"
    return table((study.name, *header), rows)


def measures_table(study: Study, columns: Mapping[str, Mapping[str, Array]]) -> str:
    """Measures of each method, by their names, and the settings that its search chose."""
    rows = [
        (method, *(summary(column[method]) for column in columns.values()), _tuned(study, method))
        for method in study.chosen()
    ]
    return table((study.name, *columns, "tuned"), rows)


def _tuned(study: Study, method: str) -> str:
    settings = study.tuned(method).items()
    return ", ".join(f"{name}={np.squeeze(value):g}" for name, value in settings) or "nothing"


def margins(
    study: Study, values: Mapping[str, Array], pairs: Iterable[tuple[str, str]], what: str,
    lower: bool = False,
) -> list[Claim]:  # fmt: skip
    """For each pair that was run, that the first has the higher value, or the `lower` one."""
    return [
        claim(
            slug(f"{study.name} {first} beats {second}"),
            f"{first} beats {second} in {what} (the margin)",
            (values[first] - values[second]) * (-1 if lower else 1),
            above=0,
        )
        for first, second in pairs
        if first in values and second in values
    ]
