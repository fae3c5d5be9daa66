"""OML's first objective on incremental sine waves, against pre-training (Javed and White 2019)."""

import numpy as np

from reference.experiments import drawing
from reference.experiments.continual import reporting, waves
from reference.experiments.study import Method, Page, Results, Scaled, Widths

COMMON = {
    "widths": Widths((8,), (64, 64, 128), (300,) * 6),
    "iterations": Scaled(2, 1500, 50_000),
    "batches": Scaled(1, 4, 40),
    "test_batches": Scaled(1, 40, 40),
    "problems": Scaled(1, 20, 50),
}
BOTH = {"learning_rate": (0.003, 0.01), "inner_rate": (0.03, 0.1)}
RATES = {"learning_rate": (0.001, 0.003, 0.01, 0.03)}
METHODS = {
    "OML-2019": reporting.at_full_size(Method(grid=BOTH), learning_rate=1e-4, inner_rate=0.003),
    "Pre-training": reporting.at_full_size(Method(grid=RATES), learning_rate=1e-4),
}
DEPARTURES = ["a shallower network, a linear head and shorter trajectories"]
STUDY = reporting.study("waves", waves.run, COMMON, METHODS, DEPARTURES)


def report(results: Results, page: Page) -> None:
    common = results.common
    caption = (
        f"An encoder of widths {tuple(common['widths'])} is trained for {common['iterations']:,} "
        f"steps and frozen. A linear head then meets ten fresh waves, {common['test_batches']} "
        "batches of 8 each, at its best rate; dashed, the same samples shuffled."
    )
    title = "OML's 2019 objective on incremental sine waves"
    left, right = reporting.panels(page, title, caption)
    curves = results.each("errors", lambda errors: reporting.so_far(errors[:, 1:]))
    reporting.by_task(page, left, curves, "Mean squared error on the waves so far")
    shuffled = results.each("shuffled", lambda errors: errors[:, -1].mean(axis=1))
    for method, errors in shuffled.items():
        style = {"color": results.colour(method), "linestyle": "--", "linewidth": 1}
        drawing.level(left, errors.mean(), f"{method}, shuffled", **style)
    left.set_ylim(bottom=0)

    final = curves.column(-1)
    pair = [("OML-2019", "Pre-training")]
    reporting.margins(page, final, pair, "error after ten waves in a row", lower=True)
    negated = results.each("errors", np.negative)
    scored = {method: {"scores": x[:, 1:], "untrained": x[:, 0]} for method, x in negated.items()}
    columns = {"error, in a row": final, "error, shuffled": shuffled}
    columns |= reporting.sparsity(page, right, "waves-oml-2019-is-sparser")
    reporting.table(page, columns | reporting.four_metrics(scored, "negated error"))
