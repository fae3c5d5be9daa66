"""FTML, FTL and TOE on rainbow images: the samples that each new task needs (Finn et al. 2019)."""

import numpy as np

from reference.backend import Array
from reference.experiments import drawing
from reference.experiments.claims import Report, summary, table
from reference.experiments.continual import images, rainbow, reporting
from reference.experiments.continual.study import Method, Study, data, work_of
from reference.experiments.run_setup import RunSetup

GROUPS = 8
"""The tasks are drawn in this many groups, and the claims are about the later half."""


def study(setup: RunSetup) -> Study:
    smoke = {"side": 4, "margin": 1, "n_tasks": 2, "arrivals": 2, "arrival_size": 5}
    quick = {"side": 8, "margin": 1, "n_tasks": 56, "arrivals": 8, "arrival_size": 10}
    thesis = {"side": 28, "margin": 7, "n_tasks": 56, "arrivals": 36, "arrival_size": 25}
    common = {
        **setup.pick(smoke=smoke, quick=quick, thesis=thesis),
        "data": data(setup),
        "widths": setup.widths(smoke=(8,), quick=(64,), thesis=(256, 256)),
        "outer_steps": setup.pick(smoke=1, quick=8, thesis=20),
    }
    both = {"learning_rate": (0.001, 0.003), "inner_rate": (0.03, 0.1)}
    methods = {
        "FTML": Method({"method": "FTML"}, both),
        "FTL": Method({"method": "FTL"}, both),
        "TOE": Method({"method": "TOE"}, {"learning_rate": (0.0003, 0.001, 0.003, 0.01)}),
    }
    return Study(setup, "rainbow", rainbow.run, common, methods)


searches, jobs = work_of(study)


def samples_needed(curves: Array, goal: float, arrival_size: int) -> Array:
    """(..., arrivals) -> (...). A task that never gets there counts as needing one more lot."""
    return arrival_size * (1 + np.cumprod(curves < goal, axis=-1).sum(axis=-1))


def report(setup: RunSetup) -> Report:
    plan = study(setup)
    results, goal = plan.results(), setup.pick(smoke=0.7, quick=0.7, thesis=0.9)
    lot, lots, n_tasks = (plan.common[name] for name in ("arrival_size", "arrivals", "n_tasks"))
    caption = (
        f"{n_tasks} tasks made from {images.describe(plan.common['data'])} with 7 backgrounds, 2 "
        f"scales and 4 rotations. An MLP stands in for the convolutions. Images arrive {lot} at a "
        f"time; a task that is short of the goal after {lot * lots} counts as {lot * lots + lot}. "
        f"{reporting.runs(plan)}"
    )
    figure, ((left, right),) = drawing.new_figure(
        "Follow the meta-leader", caption, columns=2, size=(10, 4.4)
    )
    groups = np.array_split(np.arange(n_tasks), min(GROUPS, n_tasks))
    late, rows = {}, []
    for method, result in results.items():
        colour, curves = reporting.colours(plan)[method], result["curves"][:, n_tasks // 2 :]
        needed = samples_needed(result["curves"], goal, lot)
        means = np.stack([needed[:, group].mean(axis=1) for group in groups], axis=1)
        drawing.band(left, np.mean(groups, axis=1) + 1, means, method, colour, marker=".")
        drawing.band(right, lot * np.arange(1, lots + 1), curves.mean(axis=1), method, colour)
        late[method] = needed[:, n_tasks // 2 :].mean(axis=1)
        missed = (curves.max(axis=2) < goal).mean(axis=1)
        rows.append((method, summary(late[method]), summary(missed)))
    left.set(xlabel="Task", ylabel=f"Images needed for {goal:.0%} accuracy")
    right.set(
        xlabel="Images of the task so far", ylabel="Accuracy, over the later half of the tasks"
    )
    left.legend(frameon=False)
    what = "the images that each of the later tasks needs"
    claims = reporting.margins(plan, late, [("FTML", "FTL"), ("FTML", "TOE")], what, lower=True)
    needs = table(("later half of the tasks", "images needed", "share short of the goal"), rows)
    protocol = reporting.protocol(plan, "an MLP for a convolutional network, and a lower goal")
    return Report(
        figure, claims, f"{needs}\n\n{reporting.metrics_table(plan, results)}", protocol=protocol
    )
