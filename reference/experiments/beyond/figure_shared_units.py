"""Whether a few shared units explain the overlap and forgetting in Figures 4.4 and 4.5."""

from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes

from reference.experiments import drawing, figure_csv
from reference.experiments.beyond import shared_units
from reference.experiments.claims import Report, claim, summary, table
from reference.experiments.jobs import Call, Job, State
from reference.experiments.run_setup import RunSetup
from reference.experiments.thesis import as_written, figure_4_4, sine
from reference.experiments.thesis.figure_4_4 import FINAL, LITTLE
from reference.experiments.thesis.figure_4_5 import FEW
from reference.experiments.tuning import Search

ALL, WITHOUT = "All units", "Shared units set to 0"
COLOURS = {ALL: drawing.BLUE, WITHOUT: drawing.PINK}


def searches(setup: RunSetup) -> list[Search]:
    return [sine.search(setup, "OML"), figure_4_4.search(setup, FINAL, "OML")]


def jobs(setup: RunSetup) -> list[Job]:
    return [*_units(setup), *_tests(setup, ALL), *_tests(setup, WITHOUT)]


def report(setup: RunSetup) -> Report:
    units = setup.gather(_units(setup))
    errors = {name: setup.gather(_tests(setup, name)) for name in COLOURS}
    sizes = sine.sizes(replace(setup, only=["OML"]))
    caption = (
        f"OML's features from {sizes} A shared unit is active for more than half of "
        "the ids. The left panel has the first seed's live units. The right one has the head and "
        "the sets of Figure 4.4, with 95% t intervals."
    )
    figure, ((left, right),) = drawing.new_figure("OML's shared units", caption, 1, 2, (9, 4.6))
    _draw_units(left, {key: value[0] for key, value in units.items()})
    final = {name: error["final"] for name, error in errors.items()}
    figure_4_4.draw(right, final, errors[ALL]["zero"].mean(), COLOURS)
    right.set(xlabel="Function id, in the order seen", ylabel="Test squared error at the end")
    right.legend(frameon=False)

    share = {name: figure_4_4.forgotten(error) for name, error in errors.items()}
    text = "Without the shared units, different ids overlap little (the cosine of their means)"
    claims = [claim("shared-units-overlap", text, units["without"], below=FEW)]
    text = "Without them, a head loses under a fifth of what it learned (the share)"
    claims.append(claim("shared-units-forget", text, share[WITHOUT], below=LITTLE))
    measures = {
        "shared units": units["shared"].sum(axis=1),
        "units that serve one id": (units["ids"] == 1).sum(axis=1),
        "live units": (units["ids"] > 0).sum(axis=1),
        "overlap, with each feature multiplied by √γ": units["scaled"],
        **{f"{name.lower()}: error at the end": x.mean(axis=2) for name, x in final.items()},
    }
    notes = table(("measure", "mean"), [(name, summary(x)) for name, x in measures.items()])
    protocol = as_written.OURS | sine.protocol(setup, ["OML"])
    return Report(figure, claims, notes, protocol=protocol)


def _units(setup: RunSetup) -> list[Call]:
    return [Call(shared_units.units, after=job) for job in sine.trainings(setup, "OML")]


def _tests(setup: RunSetup, name: str) -> list[Call]:
    tests = figure_4_4.tests(setup, FINAL, "OML")
    return (
        tests if name == ALL else [replace(x, function=shared_units.errors_without) for x in tests]
    )


def _draw_units(axes: Axes, units: State) -> None:
    live = (units["mean"] > 0) & (units["step_size"] > 0)
    live &= np.isfinite(units["mean"]) & np.isfinite(units["step_size"])
    for name, chosen, colour in (
        ("Other units", live & ~units["shared"], drawing.GREY),
        ("Shared units", live & units["shared"], drawing.RED),
    ):
        x, y = units["mean"][chosen], units["step_size"][chosen]
        axes.plot(x, y, ".", color=colour, label=name)
        figure_csv.note(axes, name, x, y, unit=chosen.nonzero()[0])
    scale = "log" if live.any() else "linear"
    axes.set(xscale=scale, yscale=scale, xlabel="A unit's mean value", ylabel="Its step size, γ")
    axes.legend(frameon=False)
