"""The learners of Javed 2020, Chapters 5 and 6 on the ten-state ring, and their tuning."""

from dataclasses import replace
from math import ceil
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from reference.backend import Array
from reference.experiments import drawing
from reference.experiments.claims import Deviations, mean, spread
from reference.experiments.engine import measures
from reference.experiments.engine.benchmark import Benchmark
from reference.experiments.engine.jobs import Settings, State
from reference.experiments.study import (
    Grid,
    Method,
    Online,
    Page,
    Results,
    Scaled,
    Steps,
    Tuning,
    Widths,
)
from reference.experiments.thesis import as_written, outcomes, ring_runs
from reference.experiments.thesis.as_written import ADAM, BACKTRACKING, BIASES, RATES, RING
from reference.experiments.thesis.outcomes import NEAR_ZERO
from reference.runtime.lwb import LwB
from reference.runtime.oml import OML
from reference.runtime.streams import TenStateRing

PIECE = 275
"""Steps between snapshots of the error: whole cycles of every learner here."""
DECAY = 0.995
"""Of the running error in Figures 5.2 and 6.1, for each step."""
LIMITS = 1e-8, 30
BLOWN_UP = 3 * measures.CAP
"""The top of an axis that shows a run that has blown up, as some do on raw inputs."""
COLUMNS = 5
HOW_DRAWN = (
    f"The error is taken every {PIECE} steps and decays by {DECAY} a step. Grey: single runs. "
    f"Colour: their median. Dotted: near zero, {NEAR_ZERO}."
)

RATE: Grid = {"learning_rate": RATES}
FIRST_STEP_SIZES: Grid = {"step_size": RATES}
ALLOWED: Grid = {**ADAM, **FIRST_STEP_SIZES, **BIASES, **BACKTRACKING, "k": (5, 25), "l1": (1,)}
"""The settings that Sections 5.1.2 and 6.1.3 allow."""

# The searches below the thesis's scale.
STAGES: list[Grid] = [
    {"betas": ((0.9, 0.99), (0.99, 0.99))},
    {"learning_rate": (1e-3, 3e-4, 1e-4)},
    {"l1": (1.0, 1e-3)},
    {"step_size": (1e-4, 1e-5)},
]
START: Settings = {"step_size": 1e-5, "l1": 1e-3, "learning_rate": 1e-3}

# At the thesis's scale, each method has about an hour of one core, as on the sines.
WALK: list[Grid] = [FIRST_STEP_SIZES, {"betas": ((0.9, 0.9), (0.99, 0.99))}]
THESIS_SEARCHES: dict[str, tuple[list[Grid], int]] = {
    "OML-k5": ([RATE, BIASES], 1_000_000),  # Its steps cost four times as much.
    "OML-k25": ([RATE, BIASES, *WALK], 2_400_000),
    "LwB": ([{**BIASES, **BACKTRACKING}, *WALK], 4_000_000),
}
"""The stages, and the most steps in a trial."""
THESIS_START: Settings = {"step_size": 1e-5, "betas": (0.9, 0.99), "biases": "random"}

ENCODING = Scaled("standard", "standard", "raw")
WIDTHS = Widths((8,) * 2, (32,) * 5, RING.widths)
STEPS = Steps(16 * PIECE, 1600 * PIECE, RING.steps)


def deviations_of(results: Results, name: str) -> Deviations:
    """How one method's runs differ from the thesis's."""
    own = RING.deviations(results, name, ALLOWED)
    return as_written.of_tuning(results.scale) | own if results.runs[name].tuned else own


PROBLEM = Online(
    "ring",
    TenStateRing,
    {"encoding": ENCODING},
    settings={"widths": WIDTHS},
    seeds=Scaled(3, 10, as_written.SEEDS),
    tuning_seeds=Scaled(1, 2, 1),
    steps=STEPS,
    piece=PIECE,
    measure=ring_runs.snapshot,
    score=lambda curves: float(mean(outcomes.late_error(curves), log=True)),
    deviations=lambda results: Deviations.of_all(deviations_of(results, x) for x in results.ours),
    is_rounded=Scaled(False, False, True),
)


def _tuned(name: str, method: Method) -> Method:
    stages, start = STAGES, START
    if method.learner is LwB:  # It draws its rates.
        stages = [stage for stage in STAGES if "learning_rate" not in stage]
        start = {key: x for key, x in START.items() if key != "learning_rate"}
    full_stages, most = THESIS_SEARCHES[name]
    trial = replace(PROBLEM, steps=Scaled(STEPS, STEPS, STEPS.map(lambda steps: min(steps, most))))
    walk = Scaled(stages, stages, full_stages), Scaled(start, start, THESIS_START)
    return replace(method, tuning=Tuning(f"ring-{name}", trial, method, *walk))


K5, K25 = (
    _tuned(f"OML-k{k}", Method(OML, {"k": k}, colour=drawing.BLUE, label=f"OML, k = {k}"))
    for k in (5, 25)
)
LWB = _tuned("LwB", Method(LwB, colour=drawing.RED))
HOSTS = {"OML-k25": K25, "LwB": LWB}


def lwb_with(colour: str, **fixed: Any) -> Method:
    """LwB as it was tuned, but for these settings."""
    return replace(LWB, fixed=fixed, colour=colour)


def running_error(curves: State) -> Array:
    """The snapshots, smoothed as if each held for all the steps since the one before."""
    smooth = curves["error"].copy()
    for i, gap in enumerate(np.diff(curves["step"][0]), start=1):
        smooth[:, i] += DECAY**gap * (smooth[:, i - 1] - smooth[:, i])
    return smooth


def sizes(results: Results) -> str:
    """The sizes, beside the thesis's, for a caption."""
    common = results.common
    inputs = "raw" if common["encoding"] == "raw" else "standardised"
    return (
        f"A {drawing.network(common['widths'])} network, {inputs} inputs, "
        f"{drawing.count(common['steps'])} steps, {results.seeds_text()} "
        "(the thesis: 5×400, raw inputs, 4M steps, 30 seeds)."
    )


BENCHMARK = Benchmark(
    "Ten states",
    sizes,
    curve=lambda curves: (curves["step"][0], running_error(curves)),
    curve_name="Squared error on all ten states",
    limits=LIMITS,
    final=outcomes.late_error,
    final_name="Error, last quarter",
    log=True,
)


def panel(axes: Axes, results: Results, name: str, remark: str = "") -> None:
    """A method's single runs in grey, under their median. The remark follows its name."""
    (x, runs), label = BENCHMARK.curve(results[name]), results.label(name)
    top = BLOWN_UP if results.common["encoding"] == "raw" else LIMITS[1]
    axes.plot(x, runs.T, color="#9A9A9A", linewidth=0.3, alpha=0.5, zorder=0)
    drawing.curve(axes, x, np.median(runs, 0), label, color=results.colour(name), linewidth=0.8)
    axes.axhline(NEAR_ZERO, color=drawing.BLACK, linestyle=":", linewidth=1)
    axes.set(title=label + remark, ylabel=BENCHMARK.curve_name)
    axes.set(yscale="log", xlim=(0, x[-1]), ylim=(LIMITS[0], top))
    drawing.steps_axis(axes)


def panels(page: Page, title: str, remark: str = "") -> None:
    """A `panel` for each method, and their `outcomes_table`."""
    results, rows = page.results, ceil(len(page.results) / COLUMNS)
    columns = ceil(len(results) / rows)
    caption = f"{sizes(results)} {HOW_DRAWN} {remark}".strip()
    size = max(9, 7 + columns), 4.6 + 3 * (rows - 1)
    grid = page.panels(title, caption, rows, columns, size=size, sharey=True, squeeze=False)
    for axes, name in zip(grid.flat, results, strict=False):
        panel(axes, results, name)
    BENCHMARK.make_room(grid[0, 0], (results[name] for name in results.guests))
    for axes in grid[:, 1:].flat:
        axes.set_ylabel("")
    for axes in grid.flat[len(results) :]:
        axes.set_visible(False)
    outcomes_table(page)


def outcomes_table(page: Page) -> None:
    """Of each method's outcomes, errors and settings."""
    results, rows = page.results, []
    for name, curves in results.items():
        first, late = outcomes.first_near_zero(curves), outcomes.last_quarter(curves)
        first, blown_up = first[~np.isnan(first)], curves["error"][:, -1] >= measures.CAP
        counts = len(late), len(first), outcomes.stays(curves).sum(), blown_up.sum()
        errors = np.median(late, axis=1), late.mean(axis=1), late.max(axis=1)
        spreads = map(spread, (first, *errors, outcomes.stray_share(curves)))
        settings = as_written.describe(results.runs[name])
        rows.append((results.label(name), *counts, *spreads, settings))
    of_counts = "runs", "get near zero", "stay", "end blown up"
    of_late = "last quarter: median error", "mean", "highest", "share above 0.01"
    page.table(("method", *of_counts, "first near zero, step", *of_late, "settings"), rows)
    page.notes.append(
        "A cell has the median of the runs, and then the least and the most. An error of "
        f"{measures.CAP:g} stands for that or more, and counts as blown up."
    )
