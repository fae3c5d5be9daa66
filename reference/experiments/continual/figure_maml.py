"""MAML on the sinusoid, with its first-order form and plain pre-training (Finn et al. 2017)."""

import numpy as np

from reference.backend import Array
from reference.experiments import drawing
from reference.experiments.claims import Findings, claim, summary, table
from reference.experiments.continual import reporting, sinusoids
from reference.experiments.study import Method, Results, Scaled, Widths

ORDERS = {"MAML": 2, "First-order MAML": 1, "Pre-training": 0}
RANKING = (
    ("MAML", "Pre-training"),
    ("First-order MAML", "Pre-training"),
    ("MAML", "First-order MAML"),
)
PUBLISHED = {1: 0.67, 5: 0.38, 10: 0.35}
"""MAML's error after this many steps on five points."""
INNER_RATE = 0.001
"""What the authors' code uses on the sinusoid. Their paper says 0.01."""
COMMON = {
    "widths": Widths((8,), (40, 40), (40, 40)),
    "iterations": Scaled(5, 3000, 70_000),
    "test_tasks": Scaled(5, 300, 2000),
    "inner_rate": INNER_RATE,
}
METHODS = {name: Method(fixed={"order": order}) for name, order in ORDERS.items()}
DEPARTURES = "Glorot's initialisation", "the inner rate of the authors' code, not their paper"
STUDY = reporting.study("sinusoid", sinusoids.run, COMMON, METHODS, DEPARTURES, Scaled(1, 8, 3))


def report(results: Results) -> Findings:
    colours = {method: results.colour(method) for method in results}
    errors = results.each("errors", lambda errors: errors.mean(axis=2))
    baseline = " Pre-training adapts at its best rate." * ("Pre-training" in results)
    caption = (
        f"A {drawing.network(results.common['widths'])} MLP after {results.common['iterations']:,} "
        "outer steps (the paper: 70,000), each on 25 waves with 10 points to adapt on at a rate of "
        f"{INNER_RATE}.{baseline} Errors are means over "
        f"{results.common['test_tasks']:,} fresh waves. {reporting.runs(results)}"
    )
    figure, ((example, *panels),) = drawing.new_figure(
        "MAML on the sinusoid", caption, columns=3, size=(13, 4.2)
    )
    first, grid = next(iter(results.values())), sinusoids.GRID
    wave, (x, y) = sinusoids.wave(first["wave"][0], grid), first["points"][0].T
    drawing.curve(example, grid, wave, "The wave", color="k", linestyle=":")
    drawing.curve(example, x, y, "Its samples", color="k", marker="^", linestyle="")
    example.set(title="The first test wave, after 10 steps", xlabel="x", ylabel="y")
    for method, result in results.items():
        drawing.curve(example, grid, result["fits"][0, -1], method, color=colours[method])
        for axes, runs in zip(panels, errors[method].swapaxes(0, 1), strict=True):
            drawing.band(axes, np.arange(runs.shape[1]), runs, method, colours[method], marker=".")
    for axes, shots in zip(panels, sinusoids.TEST_SHOTS, strict=True):
        axes.set(title=f"From {shots} points", xlabel="Gradient steps", ylabel="Mean squared error")
        axes.set_ylim(0, 4.5)
    x, y = np.array(list(PUBLISHED.items())).T
    drawing.curve(panels[0], x, y, "MAML as published", color="k", marker="x", linestyle="")
    panels[1].legend(*panels[0].get_legend_handles_labels(), frameon=False, loc="upper right")

    one_step = {method: runs[:, 1, 1] for method, runs in errors.items()}
    claims = reporting.margins(
        results, one_step, RANKING, "error after a step on 10 points", lower=True
    )
    if results.scale == "thesis" and "MAML" in errors:
        for step, value in PUBLISHED.items():
            text = f"MAML's error on 5 points at step {step} is below the published {value}"
            name = f"sinusoid-maml-step-{step}-as-published"
            claims.append(claim(name, text, errors["MAML"][:, 0, step], below=value))
    rows = [
        (method, shots, *_cells(runs[:, i]))
        for method, runs in errors.items()
        for i, shots in enumerate(sinusoids.TEST_SHOTS)
    ]
    header = "method", "points", *(f"error at step {step}" for step in PUBLISHED)
    return Findings(figure, claims, [table(header, rows)])


def _cells(errors: Array) -> list[str]:
    columns = errors[:, list(PUBLISHED)].T
    return [summary(runs) if np.isfinite(runs).all() else "overflows" for runs in columns]
