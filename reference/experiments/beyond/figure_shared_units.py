"""Whether a few shared units explain the overlap and forgetting in Figures 4.4 and 4.5."""

from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes

from reference.experiments import drawing
from reference.experiments.beyond import shared_units
from reference.experiments.engine.jobs import State
from reference.experiments.study import Page, Probe, Results, Study
from reference.experiments.thesis import as_written, figure_4_4, sine
from reference.experiments.thesis.figure_4_4 import LITTLE, TEST
from reference.experiments.thesis.figure_4_5 import FEW

ALL, WITHOUT = "All units", "Shared units set to 0"
COLOURS = {ALL: drawing.BLUE, WITHOUT: drawing.PINK}
PROBES = {
    "units": Probe(shared_units.units),
    ALL: TEST,
    WITHOUT: replace(TEST, function=shared_units.errors_without),  # With the winner of the first.
}
STUDY = Study(sine.PROBLEM, {"OML": sine.METHODS["OML"]}, as_written.OURS, probes=PROBES)


def report(results: Results, page: Page) -> None:
    units = results.probed("units")["OML"]
    errors, sizes = {name: results.probed(name)["OML"] for name in COLOURS}, sine.sizes(results)
    caption = (
        f"OML's features from {sizes} A shared unit is active for more than half of "
        "the ids. The left panel has the first seed's live units. The right one has the head and "
        "the sets of Figure 4.4, with 95% t intervals."
    )
    left, right = page.panels("OML's shared units", caption, 1, 2, size=(9, 4.6))
    _draw_units(left, {key: value[0] for key, value in units.items()})
    final = {name: error["final"] for name, error in errors.items()}
    figure_4_4.draw(right, final, errors[ALL]["zero"].mean(), COLOURS)
    right.set(xlabel="Function id, in the order seen", ylabel="Test squared error at the end")
    right.legend(frameon=False)

    text = "Without the shared units, different ids overlap little (the cosine of their means)"
    page.claim("shared-units-overlap", text, units["without"], below=FEW)
    text = "Without them, a head loses under a fifth of what it learned (the share)"
    page.claim("shared-units-forget", text, figure_4_4.forgotten(errors[WITHOUT]), below=LITTLE)
    measures = {
        "shared units": units["shared"].sum(axis=1),
        "units that serve one id": (units["ids"] == 1).sum(axis=1),
        "live units": (units["ids"] > 0).sum(axis=1),
        "overlap, with each feature multiplied by √γ": units["scaled"],
        **{f"{name.lower()}: error at the end": x.mean(axis=2) for name, x in final.items()},
    }
    page.table(("measure", "mean"), measures.items())


def _draw_units(axes: Axes, units: State) -> None:
    live = (units["mean"] > 0) & (units["step_size"] > 0)
    live &= np.isfinite(units["mean"]) & np.isfinite(units["step_size"])
    for name, chosen, colour in (
        ("Other units", live & ~units["shared"], drawing.GREY),
        ("Shared units", live & units["shared"], drawing.RED),
    ):
        x, y = units["mean"][chosen], units["step_size"][chosen]
        axes.plot(x, y, ".", color=colour, label=name)
        drawing.note(axes, name, x, y, unit=chosen.nonzero()[0])
    scale = "log" if live.any() else "linear"
    axes.set(xscale=scale, yscale=scale, xlabel="A unit's mean value", ylabel="Its step size, γ")
    axes.legend(frameon=False)
