"""What the reading of ω changes, and the part that shared units play in Figures 4.4 and 4.5."""

from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes

from reference.experiments import drawing
from reference.experiments.beyond import shared_units
from reference.experiments.engine import measures
from reference.experiments.engine.jobs import State
from reference.experiments.study import Method, Page, Probe, Results, Scaled, Study
from reference.experiments.thesis import as_written, figure_4_3, figure_4_4, sine
from reference.experiments.thesis.figure_4_4 import LITTLE, TEST
from reference.experiments.thesis.figure_4_5 import FEW
from reference.runtime.oml import OML

TUNED, PER_FEATURE = "OML", "OML-per-feature"
SCALED_DOWN = {**sine.FIRST_RULE, "learning_rate": 1e-3}
FULL_SIZE = {**sine.FIRST_RULE, "learning_rate": 1e-4, "biases": "random"}
"""These two lead the short trials of OML's search, until it tries a shared ω."""
METHODS = {
    TUNED: sine.METHODS["OML"],
    PER_FEATURE: Method(
        OML,
        fixed={"shared_l1": False},
        settings=Scaled(SCALED_DOWN, SCALED_DOWN, FULL_SIZE),
        colour=drawing.PINK,
    ),
}

ALL, WITHOUT = "All units", "Shared units set to 0"
PROBES = {
    "units": Probe(shared_units.units),
    ALL: TEST,
    WITHOUT: replace(TEST, function=shared_units.errors_without),  # With the winner of the first.
}
STUDY = Study(sine.PROBLEM, METHODS, as_written.OURS, probes=PROBES, uneven=True)


def report(results: Results, page: Page) -> None:
    caption = (
        f"{sine.sizes(results)} A shared unit is active for more than half of the ids. The panels "
        "of units show the first seed's live ones. The head and the sets of functions are those "
        "of Figure 4.4. Bands are 95% t intervals."
    )
    grid = page.panels("Two readings of ω", caption, 2, 3, size=(12, 7.2))
    (of_loss, *of_errors), (unused, *of_units) = grid
    figure_4_3.draw(of_loss, results)
    of_loss.set(title="While OML learns", ylim=(0, 5))
    _draw_errors(of_errors, results)
    unused.set_axis_off()
    lines, names = of_errors[0].get_legend_handles_labels()
    labels = [_label(results, name) if name in results else name for name in names]
    unused.legend(lines, labels, frameon=False, loc="upper center")
    for axes, name in zip(of_units, METHODS, strict=True):
        axes.set_visible(name in results)
        if name in results:
            _draw_units(axes, results.probed("units")[name], _label(results, name))
    _tabulate(results, page)
    _claim(results, page)


def _label(results: Results, name: str) -> str:
    """A method's reading of ω and its learning rate, since the two may differ in both."""
    settings = results.runs[name].settings
    reading = "One ω" if settings.get("shared_l1") else "An ω for each feature"
    return f"{reading}, rate {settings['learning_rate']:g}"


def _draw_errors(panels: list[Axes], results: Results) -> None:
    """The errors of Figure 4.4's head at the end of its pass, with and without the shared units."""
    colours = {name: results.colour(name) for name in results}
    for axes, probe in zip(panels, (ALL, WITHOUT), strict=True):
        errors = results.probed(probe)
        zero = next(iter(errors.values()))["zero"].mean()
        axes.set(title=f"A new head: {probe.lower()}", xlabel="Function id, in the order seen")
        figure_4_4.draw(axes, errors.each("final"), zero, colours)
        axes.set_ylabel("Test squared error at the end")


def _tabulate(results: Results, page: Page) -> None:
    columns = []
    for name, units in results.probed("units").items():
        column = {
            "settings": as_written.describe(results.runs[name]),
            "loss, last tenth": measures.late_mean(results[name]),
            "loss, whole run": measures.late_mean(results[name], share=1),
            "shared units": units["shared"].sum(axis=1),
            "units that serve one id": (units["ids"] == 1).sum(axis=1),
            "live units": (units["ids"] > 0).sum(axis=1),
            "overlap": units["overlap"],
            "overlap, with each feature multiplied by √γ": units["scaled"],
            "overlap, without the shared units": units["without"],
        }
        for probe in ALL, WITHOUT:
            errors = results.probed(probe)[name]
            column[f"{probe.lower()}: error at the end"] = errors["final"].mean(axis=2)
            column[f"{probe.lower()}: share forgotten"] = figure_4_4.forgotten(errors)
        columns.append(column)
    rows = [(measure, *(column[measure] for column in columns)) for measure in columns[0]]
    page.table(("measure", *(_label(results, name) for name in results)), rows)


def _claim(results: Results, page: Page) -> None:
    text = "OML as tuned ends with a lower loss than with an ω for each feature (the difference)"
    late = results.map(measures.late_mean)
    page.claim("shared-l1-loss", text, late.minus(PER_FEATURE, TUNED), above=0)
    text = "A new head ends with a lower error on its features, too (the difference)"
    final = results.probed(ALL).each("final", lambda errors: errors.mean(axis=2))
    page.claim("shared-l1-head", text, final.minus(PER_FEATURE, TUNED), above=0)
    for name, units in results.probed("units").items():
        id = "shared-units" if name == TUNED else "shared-units-per-feature"
        subject = f"Without the shared units of {name},"
        text = f"{subject} different ids overlap little (the cosine of their means)"
        page.claim(f"{id}-overlap", text, units["without"], below=FEW)
        text = f"{subject} a head loses under a fifth of what it learned (the share)"
        share = figure_4_4.forgotten(results.probed(WITHOUT)[name])
        page.claim(f"{id}-forget", text, share, below=LITTLE)


def _draw_units(axes: Axes, of_runs: State, title: str) -> None:
    """The first seed's live units, each at its mean value and its step size."""
    units = {name: array[0] for name, array in of_runs.items()}
    axes.set_title(title)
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
    axes.legend()
