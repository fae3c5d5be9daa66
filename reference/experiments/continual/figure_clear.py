"""CLEAR on a sequence of grid worlds, and without its cloning or replay (Rolnick et al. 2019)."""

import numpy as np

from reference.experiments.continual import mazes, reporting
from reference.experiments.study import Method, Page, Results, Scaled, Widths

RANKING = ("CLEAR", "Fine-tuning"), ("No cloning", "Fine-tuning"), ("CLEAR", "No cloning")
UPDATES = Scaled(10, 200, 2000)
COMMON = {"side": Scaled(3, 5, 7), "widths": Widths((8,), (32, 32), (64, 64)), "updates": UPDATES}
REPLAY = {"capacity": UPDATES.map(lambda updates: 2 * updates * mazes.ACTORS)}
"""The reservoir holds half of all the unrolls."""
RATES = {"learning_rate": (0.001, 0.003, 0.01)}
METHODS = {
    "Fine-tuning": Method(fixed={"capacity": 0}, grid=RATES),
    "CLEAR": Method(fixed={**REPLAY, "cloning": True}, grid=RATES),
    "No cloning": Method(fixed=REPLAY, grid=RATES),
    "Joint": Method(fixed={"capacity": 0, "joint": True}, grid=RATES),
}
DEPARTURES = ["grid worlds and an MLP for Atari and DMLab"]
STUDY = reporting.study("worlds", mazes.run, COMMON, METHODS, DEPARTURES, seeds=8, tuning_seeds=2)


def report(results: Results, page: Page) -> None:
    side, updates = results.common["side"], results.common["updates"]
    caption = (
        f"Four {side}×{side} mazes stand in for Atari and DMLab; each is trained on where it is "
        "shaded. Fine-tuning is the same actor-critic with no replay, and Joint visits all four "
        "from the start. All see the same number of new frames."
    )
    title = "CLEAR on a sequence of grid worlds"
    panels = reporting.panels(page, title, caption, 4, 13, sharey=True)
    x = np.linspace(0, 4 * updates, 1 + 4 * mazes.TESTS_PER_WORLD)
    for world, axes in enumerate(panels):
        axes.axvspan(world * updates, (world + 1) * updates, color="#EEEEEE")
        page.bands(axes, results.each("curve").column(world), x)
        axes.set(title=f"World {world + 1}", xlabel="Update", ylim=(0, 1.02))
    panels[0].set(ylabel="Return, as a share of the best")
    panels[0].legend(frameon=False, loc="lower right")
    columns = reporting.four_metrics(results, "return")
    what = "average return over the worlds at the end"
    reporting.margins(page, columns["average return"], RANKING, what)
    reporting.table(page, columns)
