"""PwB on coloured digits. Do gradient proposals go for the colour (Javed 2020, Section 6.2)?"""

import numpy as np

from reference.experiments import drawing
from reference.experiments.claims import Report, claim
from reference.experiments.continual import coloured, images, reporting
from reference.experiments.continual.study import Method, Study, data, slug, work_of
from reference.experiments.jobs import Settings
from reference.experiments.run_setup import RunSetup

PWB, GRADIENT, BLIND = "PwB", "Gradient proposals", "Colour-blind"
VARIANTS: dict[str, Settings] = {
    PWB: {},
    "PwB, 4 channels": {"channels": 4},
    GRADIENT: {"gradient": True},
    "Random, judged by loss": {"by_loss": True},
    "Gradient, judged by loss": {"gradient": True, "by_loss": True},
    BLIND: {"blind": True},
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

    final, pairs = columns["colours reversed"], [(PWB, GRADIENT), (PWB, "Random, judged by loss")]
    claims = reporting.margins(plan, final, pairs, "accuracy with the colours reversed")
    for method, accuracy in final.items():
        cue, low, high = ("shape", 0.5, np.inf) if PWB in method else ("colour", -np.inf, 0.5)
        text = f"{method}: the head goes by {cue} (its accuracy with the colours reversed)"
        id = slug(f"colours {method} uses {cue}")
        claims += [claim(id, text, accuracy, above=low, below=high)] * (method != BLIND)
    departures = "fixed tanh features above the searched convolution, and gradient proposals"
    columns["proposals accepted"] = reporting.each(results, np.asarray, "accepted")
    notes = reporting.measures_table(plan, columns)
    return Report(figure, claims, notes, protocol=reporting.protocol(plan, departures))
