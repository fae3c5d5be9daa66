"""LwB's proposal generators, and generate-and-test, on the ring (Javed 2020, Section 6.1)."""

from dataclasses import replace
from functools import partial

import numpy as np

from reference.beyond.generate_and_test import GenerateAndTest
from reference.experiments import drawing
from reference.experiments.claims import Report, claim, summary, table
from reference.experiments.jobs import Job, Settings, Training
from reference.experiments.run_setup import RunSetup
from reference.experiments.thesis import as_written, ring_methods
from reference.experiments.tuning import Search

FEATURE_SEARCH = "generate-and-test"
COLOURS = {
    "gradient": drawing.RED,
    "mixture": drawing.PINK,
    "random_search": drawing.GREEN,
    "prune": drawing.SKY,
    "architecture": drawing.ORANGE,
    FEATURE_SEARCH: drawing.BLACK,
}


def _trainings(setup: RunSetup, name: str, trial: Settings | None = None) -> list[Training]:
    base = ring_methods.training(setup, "LwB", trial)
    if name == "gradient":
        return setup.trainings(base)
    if name != FEATURE_SEARCH:
        return setup.trainings(replace(base, settings={**base.settings, "proposal": name}))
    settings = {"widths": ring_methods.widths(setup), **(trial or setup.winners[f"ring-{name}"])}
    return setup.trainings(replace(base, learner=GenerateAndTest, settings=settings))


def searches(setup: RunSetup) -> list[Search]:
    own = Search(
        f"ring-{FEATURE_SEARCH}",
        [{"step_size": (1e-3, 1e-4, 1e-5)}, {"replacement_rate": (1e-4, 1e-5, 1e-6)}],
        jobs=partial(_trainings, setup, FEATURE_SEARCH),
        score=partial(ring_methods.score, setup),
        start={"l1": 1e-3, "learning_rate": 1e-5, "replacement_rate": 1e-5},
    )
    return [*ring_methods.searches(setup, ["LwB"]), own]


def jobs(setup: RunSetup) -> list[Job]:
    return [job for name in COLOURS for job in _trainings(setup, name)]


def report(setup: RunSetup) -> Report:
    curves = {name: setup.gather(_trainings(setup, name)) for name in COLOURS}
    caption = (
        f"{ring_methods.sizes(setup)} Every generator has the settings tuned for the "
        f"gradient; generate-and-test has its own. {ring_methods.HOW_DRAWN}"
    )
    title = "Proposal generators, and generate-and-test"
    figure, grid = drawing.new_figure(title, caption, 2, 3, (11, 7), sharey=True)
    for axes, (name, curve) in zip(grid.flat, curves.items(), strict=True):
        ring_methods.draw(axes, curve, name, COLOURS[name])
    for axes in grid[:, 0]:
        axes.set_ylabel("Squared error on all ten states")
    late = {name: ring_methods.late_error(curve) for name, curve in curves.items()}
    claims = [
        claim(
            f"generators-gradient-beats-{name.replace('_', '-')}",
            f"Gradient proposals end with a lower error than {name} (log₁₀ of their ratio)",
            np.log10(error / late["gradient"]),
            above=0,
        )
        for name, error in late.items()
        if name != "gradient"
    ]
    rows = [
        (name, summary(late[name], log=True),
         summary(curve["accepted"][:, -1] / np.maximum(curve["decided"][:, -1], 1))
         if "accepted" in curve else "")
        for name, curve in curves.items()
    ]  # fmt: skip
    notes = table(("search", "error, last quarter", "share accepted"), rows)
    protocol = as_written.OURS | ring_methods.protocol(setup, ["LwB"])
    return Report(figure, claims, notes, protocol=protocol)
