"""MAML on the sinusoid, with its first-order form and plain pre-training (Finn et al. 2017)."""

import numpy as np

from reference.experiments import drawing
from reference.experiments.continual import reporting, sinusoids
from reference.experiments.study import Method, Page, Results, Scaled, Widths

MAML, FIRST_ORDER, PLAIN = "MAML", "First-order MAML", "Pre-training"
ORDERS = {MAML: 2, FIRST_ORDER: 1, PLAIN: 0}
RANKING = (MAML, PLAIN), (FIRST_ORDER, PLAIN), (MAML, FIRST_ORDER)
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


def report(results: Results, page: Page) -> None:
    common = results.common
    baseline = " Pre-training adapts at its best rate." if PLAIN in results else ""
    caption = (
        f"A {drawing.network(common['widths'])} MLP after {common['iterations']:,} outer steps "
        "(the paper: 70,000), each on 25 waves with 10 points to adapt on at a rate of "
        f"{INNER_RATE}.{baseline} Errors are means over {common['test_tasks']:,} fresh waves."
    )
    example, *panels = reporting.panels(page, "MAML on the sinusoid", caption, 3, 13)
    first, grid = next(iter(results.values())), sinusoids.GRID
    wave, (x, y) = sinusoids.wave(first["wave"][0], grid), first["points"][0].T
    drawing.curve(example, grid, wave, "The wave", color="k", linestyle=":")
    drawing.curve(example, x, y, "Its samples", color="k", marker="^", linestyle="")
    example.set(title="The first test wave, after 10 steps", xlabel="x", ylabel="y")
    for method, result in results.items():
        drawing.curve(example, grid, result["fits"][0, -1], method, color=results.colour(method))
    means, columns = results.each("errors", lambda x: x.mean(axis=2).swapaxes(1, 2)), {}
    for i, (axes, shots) in enumerate(zip(panels, sinusoids.TEST_SHOTS, strict=True)):
        errors = means.column(i)
        page.bands(axes, errors, range(1 + sinusoids.TEST_STEPS), marker=".")
        axes.set(title=f"From {shots} points", xlabel="Gradient steps", ylabel="Mean squared error")
        axes.set_ylim(0, 4.5)
        for step in PUBLISHED:
            columns[f"{shots} points, step {step}"] = errors.column(step)
    x, y = np.array(list(PUBLISHED.items())).T
    drawing.curve(panels[0], x, y, "MAML as published", color="k", marker="x", linestyle="")
    panels[1].legend(*panels[0].get_legend_handles_labels(), frameon=False, loc="upper right")

    what = "error after a step on 10 points"
    reporting.margins(page, columns["10 points, step 1"], RANKING, what, lower=True)
    for step, value in PUBLISHED.items() if results.scale == "thesis" else ():
        id = f"sinusoid-maml-step-{step}-as-published"
        text = f"MAML's error on 5 points at step {step} is below the published {value}"
        page.claim(id, text, columns[f"5 points, step {step}"].get(MAML), below=value)
    reporting.table(page, columns)
