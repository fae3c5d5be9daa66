"""The learners of Javed 2020, Chapters 5 and 6 on the ten-state ring, and their tuning."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from math import ceil

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from reference.backend import Array
from reference.experiments import drawing, measures
from reference.experiments.benchmark import Benchmark
from reference.experiments.claims import TINY, Claim, Protocol, mean, summary, table
from reference.experiments.jobs import Job, Settings, State, Training
from reference.experiments.run_setup import RunSetup
from reference.experiments.thesis import as_written, ring_runs, sine
from reference.experiments.thesis.as_written import ADAM, BACKTRACKING, BIASES, RATES
from reference.experiments.tuning import Grid, Search
from reference.runtime.learner import Learner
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
"""The top of an axis that shows a run that has blown up, as some do at the thesis's size."""
COLUMNS = 4

LEARNERS: dict[str, tuple[type[Learner], Settings]] = {
    "OML-k5": (OML, {"k": 5}),
    "OML-k25": (OML, {"k": 25}),
    "LwB": (LwB, {}),
    "Unverified": (ring_runs.Unverified, {}),
}
LABELS = {
    "OML-k5": "OML, k = 5",
    "OML-k25": "OML, k = 25",
    "LwB": "LwB",
    "Unverified": "Random rates, no verifier",
}

# Below the thesis's scale.
STAGES: list[Grid] = [
    {"betas": ((0.9, 0.99), (0.99, 0.99))},
    {"learning_rate": (1e-3, 3e-4, 1e-4)},
    {"l1": (1.0, 1e-3)},
    {"step_size": (1e-4, 1e-5)},
]
START: Settings = {"step_size": 1e-5, "l1": 1e-3}

FIRST_STEP_SIZES: Grid = {"step_size": RATES}
ALLOWED: Grid = {**ADAM, **FIRST_STEP_SIZES, **BIASES, **BACKTRACKING, "k": (5, 25), "l1": (1,)}
"""The settings that Sections 5.1.2 and 6.1.3 allow."""

# At the thesis's scale, each method has about an hour of one core, as on the sines.
WALK: list[Grid] = [FIRST_STEP_SIZES, {"betas": ((0.9, 0.9), (0.99, 0.99))}]
THESIS_STAGES: dict[str, list[Grid]] = {
    "OML-k5": [{"learning_rate": RATES}, BIASES],  # Its steps cost four times as much.
    "OML-k25": [{"learning_rate": RATES}, BIASES, *WALK],
    "LwB": [{**BIASES, **BACKTRACKING}, *WALK],
}
THESIS_START: Settings = {"step_size": 1e-5, "betas": (0.9, 0.99), "biases": "random"}
THESIS_TRIAL_STEPS = {"OML-k5": 1_000_000, "OML-k25": 2_400_000, "LwB": 4_000_000}


def widths(setup: RunSetup) -> tuple[int, ...]:
    return setup.widths(smoke=(8,) * 2, quick=(32,) * 5, thesis=as_written.RING.widths)


def steps(setup: RunSetup) -> int:
    return setup.steps(smoke=16 * PIECE, quick=1600 * PIECE, thesis=as_written.RING.steps)


def seeds(setup: RunSetup) -> tuple[int, ...]:
    return setup.seeds(smoke=3, quick=10, thesis=as_written.SEEDS)


def tuned(setup: RunSetup, method: str) -> Settings:
    """The winner of a method's search. The control takes what it can of LwB's."""
    if method == "Unverified":
        return {key: x for key, x in tuned(setup, "LwB").items() if key not in BACKTRACKING}
    return setup.winners[f"ring-{method}"]


def training(setup: RunSetup, method: str, trial: Settings | None = None) -> Training:
    """A method's reported runs, with its tuned settings; or a trial's runs, on other seeds."""
    learner, own = LEARNERS[method]
    if fixed := own.keys() & setup.overrides.keys():
        raise ValueError(f"--set {', '.join(fixed)} would change what {method} stands for")
    length = steps(setup)
    if trial is not None and setup.scale == "thesis":
        length = min(length, THESIS_TRIAL_STEPS[method])
    return Training(
        learner,
        {"widths": widths(setup), **own, **(tuned(setup, method) if trial is None else trial)},
        TenStateRing,
        {"encoding": setup.pick(smoke="standard", quick="standard", thesis="raw")},
        seeds(setup) if trial is None else setup.tuning_seeds(smoke=1, quick=2, thesis=1),
        length,
        PIECE,
        ring_runs.snapshot,
    )


def trainings(setup: RunSetup, method: str, trial: Settings | None = None) -> list[Training]:
    """The jobs of `training`. Figure 5.2 looks inside the learner with the long window."""
    keep = method == "OML-k25" and trial is None
    return setup.trainings(replace(training(setup, method, trial), keep_learner=keep))


def protocol(setup: RunSetup, methods: Iterable[str]) -> Protocol:
    """How these methods' reported runs differ from the thesis's."""
    found = as_written.of_tuning(setup.scale)
    for method in methods:
        found |= as_written.RING.protocol(trainings(setup, method), ALLOWED)
    return found


def searches(setup: RunSetup, methods: Iterable[str]) -> list[Search]:
    """The searches that these methods' settings come from."""
    found = []
    for method in dict.fromkeys("LwB" if name == "Unverified" else name for name in methods):
        if setup.scale == "thesis":
            stages, start = THESIS_STAGES[method], THESIS_START
        elif method == "LwB":
            stages, start = [stage for stage in STAGES if "learning_rate" not in stage], START
        else:
            stages, start = STAGES, {**START, "learning_rate": 1e-3}
        jobs = partial(trainings, setup, method)
        found.append(Search(f"ring-{method}", stages, jobs, partial(score, setup), start))
    return found


def score(setup: RunSetup, jobs: Sequence[Job]) -> float:
    """Of a trial: the error in the last quarter, as a geometric mean over seeds."""
    return float(mean(late_error(setup.gather(jobs)), log=True))


def last_quarter(curves: State) -> Array:
    """The snapshots of the error in the last quarter of each run, (R, snapshots)."""
    return curves["error"][:, curves["step"][0] > 0.75 * curves["step"][0, -1]]


def late_error(curves: State) -> Array:
    return last_quarter(curves).mean(axis=1)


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
    decades = np.log10(np.maximum(curves["error"], TINY))
    return abs(np.diff(decades, prepend=decades[:, :1])).mean(axis=1)


def running_error(curves: State) -> Array:
    """The snapshots, smoothed as if each held for all the steps since the one before."""
    smooth = curves["error"].copy()
    for i, gap in enumerate(np.diff(curves["step"][0]), start=1):
        smooth[:, i] += DECAY**gap * (smooth[:, i - 1] - smooth[:, i])
    return smooth


def draw(axes: Axes, curves: State, label: str, colour: str) -> None:
    """Single runs in grey, under their geometric mean and its interval, on a logarithmic axis."""
    x, runs = curves["step"][0], running_error(curves)
    axes.plot(x, runs.T, color="#9A9A9A", linewidth=0.35, alpha=0.7, zorder=0)
    drawing.band(axes, x, runs, label, colour, log=True, linewidth=0.8)
    axes.axhline(NEAR_ZERO, color=drawing.BLACK, linestyle=":", linewidth=1)
    axes.set(yscale="log", title=label, xlim=(0, x[-1]), ylim=LIMITS)
    drawing.steps_axis(axes)


def sizes(setup: RunSetup, runs: int | None = None) -> str:
    """The sizes, beside the thesis's, for a caption."""
    inputs = "raw inputs" if setup.scale == "thesis" else "standardised inputs"
    return (
        f"A {drawing.network(widths(setup))} network, {inputs}, "
        f"{drawing.count(steps(setup))} steps, "
        f"{drawing.seeds(runs or len(seeds(setup)))} "
        "(the thesis: 5×400, raw inputs, 4M steps, 30 seeds)."
    )


HOW_DRAWN = (
    f"The error is taken every {PIECE} steps and decays by {DECAY} a step. Grey: single runs. "
    f"Colour: their geometric mean and its 95% t interval. Dotted: near zero, {NEAR_ZERO}."
)


def benchmark(figure: str, drawn: Iterable[str]) -> Benchmark:
    """Of a figure that draws these methods."""
    return Benchmark(
        figure=figure,
        problem="Ten states",
        learners={name: learner for name, (learner, _) in LEARNERS.items()},
        drawn=list(drawn),
        baseline="OML-k25",
        trainings=trainings,
        tuning=searches,
        sizes=sizes,
        curve=lambda curves: (curves["step"][0], running_error(curves)),
        curve_name="Squared error on all ten states",
        limits=LIMITS,
        final=late_error,
        final_name="Error, last quarter",
        log=True,
    )


def panels(
    setup: RunSetup,
    bench: Benchmark,
    curves: Mapping[str, State],
    text: tuple[str, str],
    width: float,
) -> Figure:
    """A figure with a panel for each method, given its title and caption."""
    rows = ceil(len(curves) / COLUMNS)
    shape, size = (rows, ceil(len(curves) / rows)), (width, 4.6 + 3 * (rows - 1))
    figure, grid = drawing.new_figure(*text, *shape, size, sharey=True)
    for axes, (name, curve) in zip(grid.flat, curves.items(), strict=False):
        draw(axes, curve, LABELS.get(name, name), bench.style(setup, name)["colour"])
    if setup.scale == "thesis":
        grid[0, 0].set_ylim(top=BLOWN_UP)
    bench.make_room(grid[0, 0], (curves[name] for name in curves if name not in LEARNERS))
    for axes in grid.flat[len(curves) :]:
        axes.set_visible(False)
    for axes in grid[:, 0]:
        axes.set_ylabel(bench.curve_name)
    return figure


def notes(setup: RunSetup, bench: Benchmark, curves: Mapping[str, State]) -> str:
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
            LABELS.get(name, name),
            summary(first_near_zero(curve), log=True),
            summary(curve["error"].min(axis=1), log=True),
            summary(late_error(curve), log=True),
            summary(last_quarter(curve).max(axis=1), log=True),
            summary(stray_share(curve)),
            sine.describe(bench.runs(setup, name, {})[0]),
        )
        for name, curve in curves.items()
    ]
    return (
        f"{table(header, rows)}\n\nSteps and errors are geometric means over the runs. A run that "
        "is never near zero counts with its last step."
    )
