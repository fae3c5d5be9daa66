"""OML's first objective on incremental sine waves, against pre-training (Javed and White 2019)."""

from reference.experiments import drawing
from reference.experiments.claims import Findings, claim, summary, table
from reference.experiments.continual import reporting, waves
from reference.experiments.study import Method, Results, Scaled, Widths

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


def report(results: Results) -> Findings:
    common = results.common
    caption = (
        f"An encoder of widths {tuple(common['widths'])} is trained for {common['iterations']:,} "
        f"steps and frozen. A linear head then meets ten fresh waves, {common['test_batches']} "
        "batches of 8 each, at its best rate; dashed, the same samples shuffled. "
        f"{reporting.runs(results)}"
    )
    figure, ((left, right),) = drawing.new_figure(
        "OML's 2019 objective on incremental sine waves", caption, columns=2, size=(10, 4.4)
    )
    curves = results.each("errors", lambda errors: reporting.so_far(errors[:, 1:]))
    reporting.by_task(left, results, curves, "Mean squared error on the waves so far")
    active = reporting.sparsity(right, results)
    rows, scored = [], {}
    for method, result in results.items():
        colour, joint = results.colour(method), result["shuffled"][:, -1].mean(axis=1)
        drawing.level(
            left, joint.mean(), f"{method}, shuffled", color=colour, linestyle="--", linewidth=1
        )
        measures = (
            curves[method][:, -1],
            joint,
            active[method],
            (result["activity"] == 0).mean(axis=1),
        )
        rows.append((method, *map(summary, measures)))
        scored[method] = {"scores": -result["errors"][:, 1:], "untrained": -result["errors"][:, 0]}
    left.set_ylim(bottom=0)

    final = {method: curve[:, -1] for method, curve in curves.items()}
    pair = [("OML-2019", "Pre-training")]
    claims = reporting.margins(results, final, pair, "error after ten waves in a row", lower=True)
    if len(results) == len(METHODS):
        text = (
            "OML-2019's features are sparser than pre-training's (the ratio of the shares active)"
        )
        ratio = active["OML-2019"] / active["Pre-training"]
        claims.append(claim("waves-oml-2019-is-sparser", text, ratio, below=1))
    header = "method", "error, in a row", "error, shuffled", "share active", "share dead"
    notes = table(header, rows), reporting.metrics_table(results, "negated error", scored)
    return Findings(figure, claims, notes)
