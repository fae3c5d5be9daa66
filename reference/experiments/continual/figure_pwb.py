"""PwB on coloured digits. Do gradient proposals go for the colour (Javed 2020, Section 6.2)?"""

from dataclasses import replace

import numpy as np

from reference.experiments.claims import Deviations
from reference.experiments.continual import coloured, images, reporting
from reference.experiments.study import Method, Page, Results, Scaled, Widths

PWB, GRADIENT, BY_LOSS = "PwB", "Gradient proposals", "Random (judged by loss)"
METHODS = {
    PWB: Method(fixed={"probe": True}),
    "Fixed filters": Method(fixed={"feature_steps": 0}),
    GRADIENT: Method(fixed={"gradient": True}),
    BY_LOSS: Method(fixed={"by_loss": True}),
}
IDS = {"colours-pwb-beats-gradient-proposals": "colours-pwb-beats-gradient-proposals-ridge-0-003"}
"""A claim keeps the id under which it was first published."""
COMMON = {
    "data": reporting.IMAGES,
    "samples": Scaled(50, 10_000, 25_000),
    "width": Widths(8, 100, 100),
    "rounds": Scaled(1, 15, 50).map(lambda each: coloured.TESTS * each),
}
DEPARTURES = ["three variants beside it, whose gradients go straight through the thresholds"]
STUDY = reporting.study(
    "colours", coloured.run, COMMON, METHODS, DEPARTURES, Scaled(1, 5, 3), uneven=True
)


def report(results: Results, page: Page) -> None:
    proposals = results.common["rounds"]
    caption = (
        f"Red or green copies of {images.describe(results.common['data'])}. Chance is 0.5, and "
        "shape alone can score 0.75. Proposals are judged by the variance of the head's weights, "
        "unless by loss."
    )
    panels = reporting.panels(page, "Coloured digits", caption, sharey=True)
    x, columns = np.linspace(0, proposals, 1 + coloured.TESTS), {}
    for i, colours in enumerate(("colours as in training", "colours reversed")):
        curves = results.each("accuracy").column(i)
        page.bands(panels[i], curves, x)
        panels[i].set(title=colours.capitalize(), xlabel="Proposals for the convolution")
        columns[colours] = curves.column(-1)
    panels[0].set(ylabel="Test accuracy", ylim=(0, 1))
    panels[0].legend(frameon=False, loc="lower left", fontsize=9)

    final = columns["colours reversed"]
    pairs = [(PWB, rival) for rival in METHODS if rival != PWB]
    reporting.margins(page, final, pairs, "accuracy with the colours reversed")
    page.claims = [replace(each, id=IDS.get(each.id, each.id)) for each in page.claims]
    if PWB in results:
        text = "PwB goes by shape (its accuracy with the colours reversed)"
        page.claim("colours-pwb-uses-shape", text, final[PWB], above=0.5)
        gradient, random = results[PWB]["to_colour"].T
        text = "On PwB's path, most gradient proposals go for the colour (their share)"
        page.claim("colours-gradients-exploit", text, gradient, above=0.5)
        text = "Gradient proposals go for the colour more often than random ones (the margin)"
        page.claim("colours-gradients-exploit-more", text, gradient - random, above=0)
    page.deviations = Deviations(shortfalls=(f"{proposals:,} of 4,000 proposals",))
    reporting.table(page, columns)
