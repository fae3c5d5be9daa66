"""Whether LwB needs no tuning of its learning rate (Javed 2020, Section 6.1.3)."""

from dataclasses import replace

import numpy as np

from reference.experiments import drawing
from reference.experiments.claims import Report, claim, summary, table
from reference.experiments.jobs import Job, Training
from reference.experiments.run_setup import RunSetup
from reference.experiments.thesis import as_written, ring_methods
from reference.experiments.tuning import Search

DRAWN = "Drawn at random"
FIXED = {f"Always {rate:g}": rate for rate in as_written.RATES}


def searches(setup: RunSetup) -> list[Search]:
    return ring_methods.searches(setup, ["LwB"])


def jobs(setup: RunSetup) -> list[Job]:
    return [job for name in (DRAWN, *FIXED) for job in _trainings(setup, name)]


def report(setup: RunSetup) -> Report:
    curves = {name: setup.gather(_trainings(setup, name)) for name in (DRAWN, *FIXED)}
    title = "LwB's learning rate: drawn for each proposal, or fixed"
    caption = f"{ring_methods.sizes(setup)} {ring_methods.HOW_DRAWN}"
    figure, (row,) = drawing.new_figure(title, caption, 1, len(curves), (12, 4.4), sharey=True)
    row[0].set_ylabel("Squared error on all ten states")
    for axes, (name, curve) in zip(row, curves.items(), strict=True):
        ring_methods.draw(axes, curve, name, drawing.RED if name == DRAWN else drawing.PINK)
    late = {name: ring_methods.late_error(curve) for name, curve in curves.items()}
    claims = [
        claim(
            f"rates-drawn-matches-{rate:g}",
            f"Drawn rates end with under ten times the error of a fixed {rate:g} (log₁₀ of the "
            "ratio)",
            np.log10(late[DRAWN] / late[name]),
            below=1,
        )
        for name, rate in FIXED.items()
    ]
    rows = [(name, summary(error, log=True)) for name, error in late.items()]
    notes = table(("learning rate", "error, last quarter"), rows)
    protocol = as_written.OURS | ring_methods.protocol(setup, ["LwB"])
    return Report(figure, claims, notes, protocol=protocol)


def _trainings(setup: RunSetup, name: str) -> list[Training]:
    base = ring_methods.training(setup, "LwB")
    fixed = {"learning_rate": FIXED[name]} if name in FIXED else {}
    return setup.trainings(replace(base, settings={**base.settings, **fixed}))
