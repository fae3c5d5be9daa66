"""The tug of war between two tasks' gradients (after Hadsell et al. 2020), from real descent."""

import numpy as np

from reference.experiments import drawing
from reference.experiments.continual import tug_of_war
from reference.experiments.study import Method, Page, Problem, Results, Scaled, Study

STEPS = 400
ARROWS_AT = 4, 12, 40
PHASES = {"A. Task 1": [0], "B. Then task 2": [1], "C. Both at once": [0, 1]}
COLOURS = drawing.BLUE, drawing.ORANGE
PROBLEM = Problem("tug", tug_of_war.run, {"steps": STEPS}, Scaled(1, 5, 20))
STUDY = Study(PROBLEM, {"Tug of war": Method()}, ["a run of what the paper only sketches"])


def report(results: Results, page: Page) -> None:
    (result,) = results.values()
    caption = (
        "Stochastic descent of a line y = w x + b on the left half of a parabola (task 1, blue) "
        "and the right half (task 2, orange). Contours are each task's loss, and arrows its "
        "negative gradient on that step's batch. The first seed's path runs from circle to star."
    )
    panels = page.panels("The tug of war", caption, 1, 3, size=(12, 5), sharey=True)
    for phase, (axes, title) in enumerate(zip(panels, PHASES, strict=True)):
        path, pulls = result["paths"][0, phase], result["pulls"][0, phase]
        for task, colour in enumerate(COLOURS):
            surface = tug_of_war.WEIGHTS, tug_of_war.BIASES, result["surface"][0, ..., task]
            axes.contour(*surface, [0.1, 0.3, 1, 3], colors=colour, linewidths=0.8, alpha=0.6)
            if task in PHASES[title]:
                arrows = *path[list(ARROWS_AT)].T, *pulls[list(ARROWS_AT), task].T
                axes.quiver(*arrows, color=colour, angles="xy", scale_units="xy", scale=3, zorder=3)
        axes.plot(*path.T, color=drawing.BLACK, linewidth=1)
        drawing.note(axes, title, *path.T, step=np.arange(len(path)))
        axes.plot(*path[0], "ko", *path[-1], "k*", markersize=9, zorder=4)
        axes.set(title=title, xlabel="w")
    panels[0].set(ylabel="b")

    first, second, both = result["losses"].swapaxes(0, 1)
    one, two = result["pulls"][:, 2, STEPS // 2 :].mean(axis=1).swapaxes(0, 1)
    cosine = np.vecdot(one, two) / np.sqrt(np.vecdot(one, one) * np.vecdot(two, two))
    text = "Fine-tuning on task 2 raises task 1's loss (the rise)"
    page.claim("tug-fine-tuning-forgets", text, second[:, 0] - first[:, 0], above=0)
    text = "Joint training ends with the lower mean loss (the margin)"
    page.claim("tug-joint-is-better", text, (second - both).mean(axis=1), above=0)
    text = "In joint training the tasks end up pulling opposite ways (the cosine of their mean"
    page.claim("tug-gradients-oppose", f"{text} gradients)", cosine, below=-0.9)
