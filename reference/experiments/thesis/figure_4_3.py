"""Javed 2020, Figure 4.3: the online loss of four learners on Online Sine Regression.

The Bayes filter and the lower bound, which the thesis does not have, show what can be reached.
"""

from dataclasses import replace
from math import ceil

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba

from reference.backend import Array
from reference.experiments import drawing
from reference.experiments.claims import Claim, Deviations, claim
from reference.experiments.engine import measures
from reference.experiments.engine.benchmark import Benchmark
from reference.experiments.engine.jobs import State
from reference.experiments.study import Page, Results, Study
from reference.experiments.thesis import as_written, sine
from reference.experiments.thesis.sine import FILTER

RANKING = (
    ("OML", "Online-SGD"),
    ("OML", "ER-RLN"),
    ("OML", "Random-RLN"),
    ("Online-SGD", "ER-RLN"),
    ("ER-RLN", "Random-RLN"),
)
HEADER = "method", "steps", "loss, last tenth", "loss, whole run", "settings"
PLAIN_NAMES = {
    "Online-SGD": "Gradient descent\n(Online-SGD)",
    "ER-RLN": "Replay\n(ER-RLN)",
    "Random-RLN": "A random network\n(Random-RLN)",
}
"""What the `summary` calls the baselines."""
MOST_POINTS = 250
FILTER_STEPS = sine.STEPS.map(lambda steps: min(steps, 1_000_000))
"""The filter has nothing to learn over time, so a part of a long stream gives its mean loss."""

METHODS = sine.METHODS | {FILTER: sine.bayes_filter(FILTER_STEPS)}
STUDY = Study(sine.PROBLEM, METHODS, hosts=sine.METHODS, uneven=True)


def _stride(curves: State) -> int:
    """How many pieces make a point."""
    return ceil(curves["step"].shape[1] / MOST_POINTS)


def _points(curves: State, stride: int = 0) -> tuple[Array, Array]:
    """The step at which each point ends, (T,), and its mean running loss, (R, T)."""
    ends, running = curves["step"][0], measures.running_loss(curves)
    stride = stride or _stride(curves)
    bins = np.split(np.arange(len(ends)), range(stride, len(ends), stride))
    means = np.stack([running[:, pieces].mean(axis=1) for pieces in bins], axis=1)
    return ends[[pieces[-1] for pieces in bins]], means


BENCHMARK = Benchmark(
    "Online Sine Regression",
    sine.sizes,
    curve=_points,
    curve_name="Running squared error",
    limits=(0, 7),
    final=measures.late_mean,
    final_name="Loss, last tenth",
)


def report(results: Results, page: Page) -> None:
    filter_loss = measures.late_mean(results[FILTER], share=1)
    span = drawing.count(measures.length(results[FILTER]))
    caption = (
        f"{sine.sizes(results)} {how_drawn(results)} The Bayes filter's line is its mean over the "
        f"first {span} steps of the same streams. The lower bound is for a predictor that is told "
        "of every replacement."
    )
    axes = page.panels("Figure 4.3: Online Sine Regression", caption, size=(9, 4.8))
    draw(axes, results)
    page.bands(axes, {FILTER: np.outer(filter_loss, [1, 1])}, axes.get_xlim())
    bound = sine.draw_lower_bound(axes, results)
    axes.set_ylim(BENCHMARK.limits)
    BENCHMARK.make_room(axes, (results[name] for name in results.guests))
    page.figure.legend(frameon=False, loc="outside right center")
    best = (FILTER, span, "", filter_loss, ""), ("Lower bound", "", "", f"{bound:.3g}", "")
    page.table(HEADER, [*rows(results), *best])
    page.claims += claims_on(results, results.deviations())


def summary(results: Results, page: Page) -> None:
    """Single runs and their median, for a reader who has not seen the thesis."""
    caption = f"{sine.sizes(results)} Pale: single runs. Dark: their median."
    axes = page.panels("Predicting a stream of sine functions", caption, size=(9, 4.4))
    for name, (x, runs) in _points_of_all(results).items():
        colour, label = results.colour(name), PLAIN_NAMES.get(name, name)
        axes.plot(x, runs.T, color=to_rgba(colour, 0.25), linewidth=0.5)
        axes.plot(x, np.median(runs, axis=0), color=colour, label=label, zorder=3)
    drawing.level(axes, measures.late_mean(results[FILTER], share=1).mean(), "The best possible")
    drawing.steps_axis(axes)
    steps = measures.length(_longest(results))
    axes.set(ylabel="Squared error", xlim=(0, steps), ylim=BENCHMARK.limits)
    BENCHMARK.make_room(axes, (results[name] for name in results.guests))
    page.figure.legend(frameon=False, loc="outside right center", labelspacing=1)


def how_drawn(results: Results) -> str:
    longest = _longest(results)
    steps = drawing.count(longest["step"][0, _stride(longest) - 1])
    return (
        f"The running loss decays by 0.97 a step; a point is its mean over {steps} steps. Bands "
        "are 95% t intervals."
    )


def draw(axes: Axes, results: Results, log: bool = False) -> None:
    """Each learner's running loss; with `log`, its geometric mean."""
    for name, (x, runs) in _points_of_all(results).items():
        drawing.band(axes, x, runs, name, results.colour(name), log, linestyle=results.line(name))
    drawing.steps_axis(axes)
    axes.set(ylabel=BENCHMARK.curve_name, xlim=(0, measures.length(_longest(results))))


def rows(results: Results) -> list[tuple[object, ...]]:
    """Each learner's losses after each number of steps at which one of them stops."""
    lengths = {name: results.runs[name].steps for name in (*results.ours, *results.guests)}
    found: list[tuple[object, ...]] = []
    for steps in sorted(set(lengths.values())):
        for name in (name for name in lengths if lengths[name] >= steps):
            curves, settings = measures.until(results[name], steps), results.runs[name]
            losses = [measures.late_mean(curves, share=share) for share in (0.1, 1)]
            found.append((name, drawing.count(steps), *losses, as_written.describe(settings)))
    return found


def _points_of_all(results: Results) -> dict[str, tuple[Array, Array]]:
    """Each learner's `_points`, spaced as those of the longest run."""
    stride = _stride(_longest(results))
    return {name: _points(results[name], stride) for name in (*results.ours, *results.guests)}


def _longest(results: Results) -> State:
    return max((results[name] for name in (*results.ours, *results.guests)), key=measures.length)


def claims_on(curves: dict[str, State], deviations: Deviations) -> list[Claim]:
    """Each compares its methods on the same seeds, after the same number of steps."""
    claims = []
    comparisons = [
        *((pair, _beats) for pair in RANKING),
        (("ER-RLN", "Random-RLN"), _marginal),
        (tuple(sine.METHODS), _regret),
    ]
    for names, claims_of in comparisons:
        if set(names) <= curves.keys():
            lengths = {measures.length(curves[name]) for name in names}
            steps = min(lengths)
            runs = measures.paired(*(measures.until(curves[name], steps) for name in names))
            equal = dict(zip(names, runs, strict=True))
            when = f"In the first {drawing.count(steps)} steps, " if len(lengths) > 1 else ""
            for found in as_written.SINES.judge(claims_of, equal, deviations):
                claims.append(replace(found, claim=when + found.claim))
    return claims


def _beats(curves: dict[str, State]) -> list[Claim]:
    better, worse = curves
    text = f"{better} ends with a lower loss than {worse} (the difference over the last tenth)"
    margin = measures.late_mean(curves[worse]) - measures.late_mean(curves[better])
    return [claim(f"osr-{better}-beats-{worse}".lower(), text, margin, above=0)]


def _marginal(curves: dict[str, State]) -> list[Claim]:
    text = "ER-RLN is at best marginally better than Random-RLN (the share of the loss saved)"
    saved = 1 - measures.late_mean(curves["ER-RLN"]) / measures.late_mean(curves["Random-RLN"])
    return [claim("osr-er-rln-marginal", text, saved, below=0.1)]


def _regret(curves: dict[str, State]) -> list[Claim]:
    losses = {name: measures.late_mean(curve, share=1) for name, curve in curves.items()}
    oml = losses.pop("OML")
    text = "OML has the lowest regret over the whole run (its lead a step over the best baseline)"
    lead = np.min(list(losses.values()), axis=0) - oml
    return [claim("osr-oml-lowest-regret", text, lead, above=0)]
