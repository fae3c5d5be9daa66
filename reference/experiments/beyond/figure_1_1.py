"""Javed 2020, Figure 1.1, measured: tracking against the best fixed solution in four rooms."""

import numpy as np
from matplotlib.colors import LogNorm

from reference.beyond import four_rooms
from reference.experiments import drawing, figure_csv
from reference.experiments.beyond import rooms
from reference.experiments.claims import Report, claim, summary, table
from reference.experiments.jobs import Call, Job
from reference.experiments.run_setup import RunSetup
from reference.experiments.thesis import as_written

DWELLS = np.array([1, 2, 5, 10, 20, 50, 100, 200, 500, 1000])
STEP_SIZES = {0.03: drawing.GREEN, 0.1: drawing.BLUE, 0.3: drawing.PINK}
JUDGED = 1
"""The claims and the map are for this one of the step sizes."""


def jobs(setup: RunSetup) -> list[Job]:
    shared = {"dwells": DWELLS.tolist(), "step_sizes": list(STEP_SIZES), "steps": _steps(setup)}
    seeds = setup.seeds(smoke=3, quick=10, thesis=30)
    return [Call(rooms.track, shared | {"seed": seed}) for seed in seeds]


def report(setup: RunSetup) -> Report:
    result, step_size = setup.stack(jobs(setup)), list(STEP_SIZES)[JUDGED]
    ratios = result["tracker"] / result["fixed"][:, None]
    caption = (
        "The target is |x| + |y| and the learner is linear, so it can fit one room at a time. "
        f"{drawing.count(_steps(setup))} steps, {len(ratios)} seeds; bands are 95% intervals. The "
        f"tracker's map is for a step size of {step_size} and stays of {DWELLS[-1]:,} steps, while "
        "the agent is in the room with the dot."
    )
    figure, ((*maps, axes),) = drawing.new_figure(
        "Figure 1.1: tracking against a fixed solution", caption, columns=3, size=(12, 3.9),
        width_ratios=(1, 1, 1.9),
    )  # fmt: skip
    states, targets = four_rooms.table()
    errors = {
        "Best fixed solution": (states @ four_rooms.best_fixed() - targets) ** 2,
        "Tracker": result["cells"][:, JUDGED, -1].mean(axis=0),
    }
    for one, (title, error) in zip(maps, errors.items(), strict=True):
        image = one.imshow(
            error.clip(1e-3), "Blues_r", LogNorm(1e-2, 10), origin="lower", extent=(-1, 1, -1, 1)
        )
        one.plot([-1, 1, np.nan, 0, 0], [0, 0, np.nan, -1, 1], color=drawing.BLACK, linewidth=2)
        rows_at, columns_at = np.indices(error.shape)
        names = {"x_name": "Column", "y_name": "Squared error"}
        figure_csv.note(one, title, columns_at, error, None, row=rows_at, **names)
        one.set(title=title, xticks=[], yticks=[])
        one.spines[:].set_visible(True)
    maps[1].plot(0.5, 0.5, "o", color=drawing.ORANGE)
    figure.colorbar(image, ax=maps, label="Squared error", shrink=0.75)

    drawing.band(axes, DWELLS, result["fixed"], "Best fixed solution", drawing.BLACK)
    rows = []
    for i, (size, colour) in enumerate(STEP_SIZES.items()):
        drawing.band(axes, DWELLS, result["tracker"][:, i], f"Tracker, step size {size}", colour)
        crossings = np.array([rooms.crossover(DWELLS, run) for run in ratios[:, i]])
        axes.plot(crossings.mean(), result["fixed"].mean(), "o", color=colour, zorder=3)
        rows.append((size, summary(crossings), *map(summary, ratios[:, i, [0, -1]].T)))
    axes.set(xscale="log", ylim=(0, None), xlabel="Mean stay in a room, in steps")
    axes.set_ylabel("Mean squared error")
    axes.legend(frameon=False, loc="upper right")

    ratio = f"(the ratio of their losses, at a step size of {step_size})"
    wins = (
        f"Staying {DWELLS[-1]:,} steps in a room, a tracker beats the best fixed solution {ratio}"
    )
    loses = f"Changing rooms at every step, it does worse {ratio}"
    claims = [
        claim("rooms-tracking-wins", wins, ratios[:, JUDGED, -1], below=1),
        claim("rooms-tracking-needs-time", loses, ratios[:, JUDGED, 0], above=1),
    ]
    header = (
        "step size",
        "crossover, steps",
        *(f"loss ratio, stay of {d:,}" for d in DWELLS[[0, -1]]),
    )
    return Report(figure, claims, table(header, rows), protocol=as_written.OURS)


def _steps(setup: RunSetup) -> int:
    return setup.steps(smoke=2_000, quick=50_000, thesis=500_000)
