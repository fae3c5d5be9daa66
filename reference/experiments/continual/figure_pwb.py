"""PwB on coloured digits. Do gradient proposals go for the colour (Javed 2020, Section 6.2)?"""

import numpy as np

from reference.experiments import drawing
from reference.experiments.claims import Deviations, Findings, claim, slug
from reference.experiments.continual import coloured, images, reporting
from reference.experiments.engine.jobs import Settings
from reference.experiments.study import Method, Results, Scaled, Widths

PWB, WIDE, BY_LOSS = "PwB", "PwB (4 channels)", "Random (judged by loss)"
WEAK = "Gradient proposals (ridge 0.003)"
"""Tuning gives gradient proposals a ridge so strong that few are accepted. This one is weak."""
VARIANTS: dict[str, Settings] = {
    PWB: {"probe": True},
    WIDE: {"channels": 4},
    "Gradient proposals": {"gradient": True},
    BY_LOSS: {"by_loss": True},
    "Gradient (judged by loss)": {"gradient": True, "by_loss": True},
    "Colour-blind": {"blind": True},
}
COMMON = {
    "data": reporting.IMAGES,
    "samples": Scaled(50, 10_000, 25_000),
    "width": Widths(8, 30, 100),
    "proposals": Scaled(1, 10, 15).map(lambda each: coloured.TESTS * each),
}
RIDGES = {"ridge": (0.003, 0.03, 0.3, 3, 30)}
METHODS = {name: Method(fixed=own, grid=RIDGES) for name, own in VARIANTS.items()}
METHODS[WEAK] = Method(fixed={"gradient": True, "ridge": 0.003})
DEPARTURES = (
    "fixed tanh features above the convolution, for binary ones that are searched too",
    "one channel unless stated",
    "a ridge that is tuned with the colours reversed",
)
STUDY = reporting.study("colours", coloured.run, COMMON, METHODS, DEPARTURES, 8, tuning_seeds=2)


def report(results: Results) -> Findings:
    proposals = results.common["proposals"]
    caption = (
        f"Red or green copies of {images.describe(results.common['data'])}. Chance is 0.5, and "
        "shape alone can score 0.75. Proposals are judged by the variance of the head's weights, "
        f"unless by loss. {reporting.runs(results)}"
    )
    figure, (panels,) = drawing.new_figure("Coloured digits", caption, 1, 2, (10, 4.6), sharey=True)
    columns = {}
    for i, colours in enumerate(("colours as in training", "colours reversed")):
        for method, result in results.items():
            x, curves = np.linspace(0, proposals, 1 + coloured.TESTS), result["accuracy"][..., i]
            drawing.band(panels[i], x, curves, method, results.colour(method))
        panels[i].set(title=colours.capitalize(), xlabel="Proposals", ylim=(0, 1))
        columns[colours] = {method: x["accuracy"][:, -1, i] for method, x in results.items()}
    panels[0].set_ylabel("Test accuracy")
    panels[0].legend(frameon=False, loc="lower left", fontsize=9)

    final = columns["colours reversed"]
    pairs = (PWB, BY_LOSS), (PWB, WEAK)
    claims = reporting.margins(results, final, pairs, "accuracy with the colours reversed")
    for method in (name for name in (PWB, WIDE) if name in results):
        text = f"{method} goes by shape (its accuracy with the colours reversed)"
        claims.append(claim(slug(f"colours {method} uses shape"), text, final[method], above=0.5))
    if PWB in results:
        gradient, random = results[PWB]["to_colour"].T
        text = "On PwB's path, most gradient proposals go for the colour (their share)"
        claims.append(claim("colours-gradients-exploit", text, gradient, above=0.5))
        text = "Gradient proposals go for the colour more often than random ones (the margin)"
        claims.append(claim("colours-gradients-exploit-more", text, gradient - random, above=0))
    columns["proposals accepted"] = results.each("accepted")
    fewer = Deviations(shortfalls=(f"{proposals} of 4,000 proposals",))
    return Findings(figure, claims, [reporting.measures_table(results, columns)], fewer)
