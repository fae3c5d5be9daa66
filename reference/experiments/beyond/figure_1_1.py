"""Javed 2020, Figure 1.1, measured: tracking against the best fixed solution in four rooms."""

import numpy as np
from matplotlib.colors import LogNorm

from reference.beyond import four_rooms
from reference.experiments import drawing
from reference.experiments.beyond import rooms
from reference.experiments.study import Method, Page, Problem, Results, Scaled, Steps, Study
from reference.experiments.thesis import as_written

DWELLS = np.array([1, 2, 5, 10, 20, 50, 100, 200, 500, 1000])
COLOURS = {0.03: drawing.GREEN, 0.1: drawing.BLUE, 0.3: drawing.PINK}
JUDGED = "Tracker, step size 0.1"
"""The claims and the map are for this one."""
SIZES = {"dwells": DWELLS.tolist(), "steps": Steps(2_000, 50_000, 500_000)}
METHODS = {
    f"Tracker, step size {size}": Method(fixed={"step_size": size}, colour=colour)
    for size, colour in COLOURS.items()
}
STUDY = Study(Problem("rooms", rooms.track, SIZES, Scaled(3, 10, 30)), METHODS, as_written.OURS)


def report(results: Results, page: Page) -> None:
    shown = JUDGED if JUDGED in results else next(iter(results))
    step_size, fixed = results.runs[shown].settings["step_size"], results[shown]["fixed"]
    caption = (
        "The target is |x| + |y| and the learner is linear, so it can fit one room at a time. "
        f"{drawing.count(results.common['steps'])} steps, {results.seeds} seeds; bands are 95% "
        f"intervals. The tracker's map is for a step size of {step_size} and stays of "
        f"{DWELLS[-1]:,} steps, while the agent is in the room with the dot."
    )
    title = "Figure 1.1: tracking against a fixed solution"
    *maps, axes = page.panels(title, caption, 1, 3, size=(12, 3.9), width_ratios=(1, 1, 1.9))
    states, targets = four_rooms.table()
    errors = {
        "Best fixed solution": (states @ four_rooms.best_fixed() - targets) ** 2,
        "Tracker": results[shown]["cells"][:, -1].mean(axis=0),
    }
    for one, (title, error) in zip(maps, errors.items(), strict=True):
        image = one.imshow(
            error.clip(1e-3), "Blues_r", LogNorm(1e-2, 10), origin="lower", extent=(-1, 1, -1, 1)
        )
        one.plot([-1, 1, np.nan, 0, 0], [0, 0, np.nan, -1, 1], color=drawing.BLACK, linewidth=2)
        rows_at, columns_at = np.indices(error.shape)
        names = {"x_name": "Column", "y_name": "Squared error"}
        drawing.note(one, title, columns_at, error, None, row=rows_at, **names)
        one.set(title=title, xticks=[], yticks=[])
        one.spines[:].set_visible(True)
    maps[1].plot(0.5, 0.5, "o", color=drawing.ORANGE)
    page.figure.colorbar(image, ax=maps, label="Squared error", shrink=0.75)

    drawing.band(axes, DWELLS, fixed, "Best fixed solution", drawing.BLACK)
    ratios, rows = results.each("tracker", lambda losses: losses / fixed), []
    for name, runs in ratios.items():
        drawing.band(axes, DWELLS, results[name]["tracker"], name, results.colour(name))
        crossings = np.array([rooms.crossover(DWELLS, run) for run in runs])
        axes.plot(crossings.mean(), fixed.mean(), "o", color=results.colour(name), zorder=3)
        rows.append((results.runs[name].settings["step_size"], crossings, *runs[:, [0, -1]].T))
    axes.set(xscale="log", ylim=(0, None), xlabel="Mean stay in a room, in steps")
    axes.set_ylabel("Mean squared error")
    axes.legend(frameon=False, loc="upper right")

    judged = f"(the ratio of their losses, at a step size of {step_size})"
    text = f"Staying {DWELLS[-1]:,} steps in a room, a tracker beats the best fixed solution"
    page.claim("rooms-tracking-wins", f"{text} {judged}", ratios.column(-1).get(JUDGED), below=1)
    text = f"Changing rooms at every step, it does worse {judged}"
    page.claim("rooms-tracking-needs-time", text, ratios.column(0).get(JUDGED), above=1)
    stays = [f"loss ratio, stay of {dwell:,}" for dwell in DWELLS[[0, -1]]]
    page.table(("step size", "crossover, steps", *stays), rows)
