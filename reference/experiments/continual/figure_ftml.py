"""FTML, FTL and TOE on rainbow images: the samples that each new task needs (Finn et al. 2019)."""

import numpy as np

from reference.backend import Array
from reference.experiments.continual import images, rainbow, reporting
from reference.experiments.study import Grid, Method, Page, Results, Scaled, Widths

GROUPS = 8
"""The tasks are drawn in this many groups, and the claims are about the later half."""
COMMON = {
    "side": Scaled(4, 8, 28),
    "margin": Scaled(1, 1, 7),
    "n_tasks": Scaled(2, 56, 56),
    "arrivals": Scaled(2, 8, 36),
    "arrival_size": Scaled(5, 10, 25),
    "data": reporting.IMAGES,
    "widths": Widths((8,), (64,), (256, 256)),
    "outer_steps": Scaled(1, 8, 20),
}
BOTH = {"learning_rate": (0.001, 0.003), "inner_rate": (0.03, 0.1)}
ONE = {"learning_rate": (0.0003, 0.001, 0.003, 0.01)}
GRIDS: dict[str, Grid] = {"FTML": BOTH, "FTL": BOTH, "TOE": ONE}
METHODS = {name: Method(fixed={"method": name}, grid=grid) for name, grid in GRIDS.items()}
DEPARTURES = ["an MLP for a convolutional network, and a lower goal"]
STUDY = reporting.study("rainbow", rainbow.run, COMMON, METHODS, DEPARTURES, Scaled(1, 6, 3))


def samples_needed(curves: Array, goal: float, arrival_size: int) -> Array:
    """(..., arrivals) -> (...). A task that never gets there counts as needing one more lot."""
    return arrival_size * (1 + np.cumprod(curves < goal, axis=-1).sum(axis=-1))


def report(results: Results, page: Page) -> None:
    goal = results.at(Scaled(0.7, 0.7, 0.9))
    lot, lots, n_tasks = (results.common[name] for name in ("arrival_size", "arrivals", "n_tasks"))
    caption = (
        f"{n_tasks} tasks made from {images.describe(results.common['data'])} with 7 "
        "backgrounds, 2 scales and 4 rotations. An MLP stands in for the convolutions. Images "
        f"arrive {lot} at a time; a task that is short of the goal after {lot * lots} counts as "
        f"{lot * lots + lot}."
    )
    left, right = reporting.panels(page, "Follow the meta-leader", caption)
    needed = results.each("curves", lambda curves: samples_needed(curves, goal, lot))
    later = results.each("curves", lambda curves: curves[:, n_tasks // 2 :])
    groups = np.array(np.array_split(np.arange(n_tasks), min(GROUPS, n_tasks)))
    means = needed.map(lambda x: x[:, groups].mean(axis=2))
    page.bands(left, means, groups.mean(axis=1) + 1, marker=".")
    left.set(xlabel="Task", ylabel=f"Images needed for {goal:.0%} accuracy")
    left.legend(frameon=False)
    means = later.map(lambda curves: curves.mean(axis=1))
    page.bands(right, means, lot * np.arange(1, lots + 1))
    right.set(xlabel="Images of the task so far", ylabel="Accuracy on the later half of the tasks")

    late = needed.map(lambda x: x[:, n_tasks // 2 :].mean(axis=1))
    short = later.map(lambda x: (x.max(axis=2) < goal).mean(axis=1))
    what = "the images that each of the later tasks needs"
    reporting.margins(page, late, [("FTML", "FTL"), ("FTML", "TOE")], what, lower=True)
    columns = reporting.four_metrics(results)
    columns |= {"images that a later task needs": late, "share short of the goal": short}
    reporting.table(page, columns)
