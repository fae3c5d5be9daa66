"""PwB on coloured digits. Do gradient proposals go for the colour (Javed 2020, Section 6.2)?"""

import numpy as np

from reference.experiments import drawing
from reference.experiments.claims import Protocol, Report, claim
from reference.experiments.continual import coloured, images, reporting
from reference.experiments.continual.study import Method, Study, data, slug, work_of
from reference.experiments.jobs import Settings
from reference.experiments.run_setup import RunSetup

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


def study(setup: RunSetup) -> Study:
    common = {
        "data": data(setup),
        "samples": setup.pick(smoke=50, quick=10_000, thesis=25_000),
        "width": setup.widths(smoke=(8,), quick=(30,), thesis=(100,))[0],
        "proposals": coloured.TESTS * setup.pick(smoke=1, quick=10, thesis=15),
    }
    grid = {"ridge": (0.003, 0.03, 0.3, 3, 30)}
    methods = {name: Method(own, grid) for name, own in VARIANTS.items()}
    methods[WEAK] = Method({"gradient": True, "ridge": 0.003})
    return Study(setup, "colours", coloured.run, common, methods, n_seeds=8, n_tuning_seeds=2)


searches, jobs = work_of(study)


def report(setup: RunSetup) -> Report:
    plan = study(setup)
    results, proposals = plan.results(), plan.common["proposals"]
    caption = (
        f"Red or green copies of {images.describe(plan.common['data'])}. Chance is 0.5, and shape "
        "alone can score 0.75. Proposals are judged by the variance of the head's weights, unless "
        f"by loss. {reporting.runs(plan)}"
    )
    figure, (panels,) = drawing.new_figure("Coloured digits", caption, 1, 2, (10, 4.6), sharey=True)
    columns = {}
    for i, colours in enumerate(("colours as in training", "colours reversed")):
        for method, result in results.items():
            x, curves = np.linspace(0, proposals, 1 + coloured.TESTS), result["accuracy"][..., i]
            drawing.band(panels[i], x, curves, method, reporting.colours(plan)[method])
        panels[i].set(title=colours.capitalize(), xlabel="Proposals", ylim=(0, 1))
        columns[colours] = {method: x["accuracy"][:, -1, i] for method, x in results.items()}
    panels[0].set_ylabel("Test accuracy")
    panels[0].legend(frameon=False, loc="lower left", fontsize=9)

    final = columns["colours reversed"]
    pairs = (PWB, BY_LOSS), (PWB, WEAK)
    claims = reporting.margins(plan, final, pairs, "accuracy with the colours reversed")
    for method in (name for name in (PWB, WIDE) if name in results):
        text = f"{method} goes by shape (its accuracy with the colours reversed)"
        claims.append(claim(slug(f"colours {method} uses shape"), text, final[method], above=0.5))
    if PWB in results:
        gradient, random = results[PWB]["to_colour"].T
        text = "On PwB's path, most gradient proposals go for the colour (their share)"
        claims.append(claim("colours-gradients-exploit", text, gradient, above=0.5))
        text = "Gradient proposals go for the colour more often than random ones (the margin)"
        claims.append(claim("colours-gradients-exploit-more", text, gradient - random, above=0))
    columns["proposals accepted"] = reporting.each(results, np.asarray, "accepted")
    protocol = reporting.protocol(
        plan,
        "fixed tanh features above the convolution, for binary ones that are searched too",
        "one channel unless stated",
        "a ridge that is tuned with the colours reversed",
    ) | Protocol(shortfalls=(f"{proposals} of 4,000 proposals",))
    return Report(figure, claims, reporting.measures_table(plan, columns), protocol=protocol)
