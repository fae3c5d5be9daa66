"""The learners of Javed 2020, Chapters 5 and 6 on the ten-state ring, and their tuning."""

from collections.abc import Mapping
from dataclasses import replace
from math import ceil
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from reference.backend import Array
from reference.experiments import drawing
from reference.experiments.claims import TINY, Claim, Deviations, mean, summary, table
from reference.experiments.engine import measures
from reference.experiments.engine.benchmark import Benchmark
from reference.experiments.engine.jobs import Settings, State
from reference.experiments.study import Grid, Method, Online, Results, Scaled, Steps, Tuning, Widths
from reference.experiments.thesis import as_written, ring_runs
from reference.experiments.thesis.as_written import ADAM, BACKTRACKING, BIASES, RATES, RING
from reference.runtime.lwb import LwB
from reference.runtime.oml import OML
from reference.runtime.streams import TenStateRing

NEAR_ZERO = 0.01
"""An error on all states below this is near zero. Predicting 0 has an error of 1.6."""
STRAY = 0.05
"""A run *stays* near zero if it is above for less than this share of its last quarter."""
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
    f"Colour: their geometric mean and its 95% t interval. Dotted: near zero, {NEAR_ZERO}."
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


def deviations(results: Results) -> Deviations:
    """How the runs differ from the thesis's."""
    runs = [results.runs[name] for name in results.ours]
    of_methods = Deviations.of_all(as_written.RING.deviations(each, ALLOWED) for each in runs)
    is_tuned = any(each.tuned for each in runs)
    return as_written.of_tuning(results.scale) | of_methods if is_tuned else of_methods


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
    score=lambda curves: float(mean(late_error(curves), log=True)),
    deviations=deviations,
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


def last_quarter(curves: State) -> Array:
    """The snapshots of the error in the last quarter of each run, (R, snapshots)."""
    return curves["error"][:, curves["step"][0] > 0.75 * curves["step"][0, -1]]


def late_error(curves: State) -> Array:
    return last_quarter(curves).mean(axis=1)


def decades(curves: State, others: State) -> Array:
    """log₁₀ of the ratio of their late errors, on the seeds that both have."""
    return np.log10(np.divide(*map(late_error, measures.paired(curves, others))))


def accepted_share(curves: State) -> Array:
    return curves["accepted"][:, -1] / np.maximum(curves["decided"][:, -1], 1)


def stray_share(curves: State) -> Array:
    return (last_quarter(curves) > NEAR_ZERO).mean(axis=1)


def once_there(staying: Claim, curves: State) -> Claim:
    """A claim on staying near zero, which only a run that got there in time can test."""
    if (first_near_zero(curves) <= 0.75 * curves["step"][0, -1]).all():
        return staying
    return staying.withheld("not every run is near zero before its last quarter")


def first_near_zero(curves: State) -> Array:
    """The step at which each run's error is first near zero, (R,). If it never is, the last."""
    steps = curves["step"]
    return np.where(curves["error"] < NEAR_ZERO, steps, steps[:, -1:]).min(axis=1)


def jitter(curves: State) -> Array:
    """The mean change in the error from one snapshot to the next, in factors of 10, (R,)."""
    logs = np.log10(np.maximum(curves["error"], TINY))
    return abs(np.diff(logs, prepend=logs[:, :1])).mean(axis=1)


def running_error(curves: State) -> Array:
    """The snapshots, smoothed as if each held for all the steps since the one before."""
    smooth = curves["error"].copy()
    for i, gap in enumerate(np.diff(curves["step"][0]), start=1):
        smooth[:, i] += DECAY**gap * (smooth[:, i - 1] - smooth[:, i])
    return smooth


def sizes(results: Results) -> str:
    """The sizes, beside the thesis's, for a caption."""
    common, most = results.common, max(runs.seeds for runs in results.runs.values())
    inputs = "raw" if common["encoding"] == "raw" else "standardised"
    seeds = f"{results.seeds} to " * (results.seeds < most) + drawing.seeds(most)
    return (
        f"A {drawing.network(common['widths'])} network, {inputs} inputs, "
        f"{drawing.count(common['steps'])} steps, {seeds} "
        "(the thesis: 5×400, raw inputs, 4M steps, 30 seeds)."
    )


BENCHMARK = Benchmark(
    "Ten states",
    sizes,
    curve=lambda curves: (curves["step"][0], running_error(curves)),
    curve_name="Squared error on all ten states",
    limits=LIMITS,
    final=late_error,
    final_name="Error, last quarter",
    log=True,
)


def panels(
    results: Results, title: str, remark: str = "", labels: Mapping[str, str] | None = None
) -> Figure:
    """A panel for each method: single runs in grey, under their geometric mean and its interval."""
    rows = ceil(len(results) / COLUMNS)
    columns = ceil(len(results) / rows)
    caption = f"{sizes(results)} {HOW_DRAWN} {remark}".strip()
    size = max(9, 7 + columns), 4.6 + 3 * (rows - 1)
    figure, grid = drawing.new_figure(title, caption, rows, columns, size, sharey=True)
    for axes, (name, curves) in zip(grid.flat, results.items(), strict=False):
        (x, runs), label = BENCHMARK.curve(curves), (labels or {}).get(name, results.label(name))
        axes.plot(x, runs.T, color="#9A9A9A", linewidth=0.35, alpha=0.7, zorder=0)
        drawing.band(axes, x, runs, label, results.colour(name), log=True, linewidth=0.8)
        axes.axhline(NEAR_ZERO, color=drawing.BLACK, linestyle=":", linewidth=1)
        axes.set(yscale="log", title=label, xlim=(0, x[-1]), ylim=LIMITS)
        drawing.steps_axis(axes)
    if results.common["encoding"] == "raw":
        grid[0, 0].set_ylim(top=BLOWN_UP)
    BENCHMARK.make_room(grid[0, 0], (results[name] for name in results.guests))
    for axes in grid.flat[len(results) :]:
        axes.set_visible(False)
    for axes in grid[:, 0]:
        axes.set_ylabel(BENCHMARK.curve_name)
    return figure


def notes(results: Results) -> tuple[str, str]:
    """A table of each method's errors and settings."""
    header = (
        "method",
        "first near zero, step",
        "lowest error",
        "last quarter: mean",
        "highest",
        "share above 0.01",
        "settings",
    )
    rows = [
        (
            results.label(name),
            summary(first_near_zero(curve), log=True),
            summary(curve["error"].min(axis=1), log=True),
            summary(late_error(curve), log=True),
            summary(last_quarter(curve).max(axis=1), log=True),
            summary(stray_share(curve)),
            as_written.describe(results.runs[name]),
        )
        for name, curve in results.items()
    ]
    return table(header, rows), (
        "Steps and errors are geometric means over the runs. A run that is never near zero counts "
        "with its last step."
    )
