"""CLEAR on a sequence of grid worlds, and without its cloning or replay (Rolnick et al. 2019)."""

import numpy as np

from reference.continual import metrics
from reference.experiments import drawing
from reference.experiments.claims import Report
from reference.experiments.continual import mazes, reporting
from reference.experiments.continual.study import Method, Study, work_of
from reference.experiments.run_setup import RunSetup

RANKING = ("CLEAR", "Fine-tuning"), ("No cloning", "Fine-tuning"), ("CLEAR", "No cloning")


def study(setup: RunSetup) -> Study:
    """The reservoir holds half of all the unrolls."""
    updates = setup.pick(smoke=10, quick=200, thesis=2000)
    common = {
        "side": setup.pick(smoke=3, quick=5, thesis=7),
        "widths": setup.widths(smoke=(8,), quick=(32, 32), thesis=(64, 64)),
        "updates": updates,
    }
    replay = {"capacity": 2 * updates * mazes.ACTORS}
    rates = {"learning_rate": (0.001, 0.003, 0.01)}
    methods = {
        "Fine-tuning": Method({"capacity": 0}, rates),
        "CLEAR": Method(replay | {"cloning": True}, rates),
        "No cloning": Method(replay, rates),
        "Joint": Method({"capacity": 0, "joint": True}, rates),
    }
    return Study(setup, "worlds", mazes.run, common, methods, n_seeds=8, n_tuning_seeds=2)


searches, jobs = work_of(study)


def report(setup: RunSetup) -> Report:
    plan = study(setup)
    results, side, updates = plan.results(), plan.common["side"], plan.common["updates"]
    caption = (
        f"Four {side}×{side} mazes stand in for Atari and DMLab; each is trained on where it is "
        "shaded. Fine-tuning is the same actor-critic with no replay, and Joint visits all four "
        f"from the start. All see the same number of new frames. {reporting.runs(plan)}"
    )
    figure, (panels,) = drawing.new_figure(
        "CLEAR on a sequence of grid worlds", caption, columns=4, size=(13, 4), sharey=True
    )
    for world, axes in enumerate(panels):
        axes.axvspan(world * updates, (world + 1) * updates, color="#EEEEEE")
        for method, result in results.items():
            curves = result["curve"][..., world]
            x = np.linspace(0, len(panels) * updates, curves.shape[1])
            drawing.band(axes, x, curves, method, reporting.colours(plan)[method])
        axes.set(title=f"World {world + 1}", xlabel="Update", ylim=(0, 1.02))
    panels[0].set(ylabel="Return, as a share of the best")
    panels[0].legend(frameon=False, loc="lower right")
    final = reporting.each(results, metrics.average_accuracy)
    claims = reporting.margins(plan, final, RANKING, "average return over the worlds at the end")
    protocol = reporting.protocol(plan, "grid worlds and an MLP for Atari and DMLab")
    return Report(
        figure, claims, reporting.metrics_table(plan, results, "return"), protocol=protocol
    )
