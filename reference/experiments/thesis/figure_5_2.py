"""Javed 2020, Figure 5.2: OML's error on all ten states, for k = 5 and k = 25."""

from reference.experiments import drawing
from reference.experiments.claims import Report, claim
from reference.experiments.jobs import Job
from reference.experiments.run_setup import RunSetup
from reference.experiments.thesis import ring_methods
from reference.experiments.tuning import Search

METHODS = ("OML-k5", "OML-k25")


def searches(setup: RunSetup) -> list[Search]:
    return ring_methods.searches(setup, setup.methods(METHODS))


def jobs(setup: RunSetup) -> list[Job]:
    return [
        job for method in setup.methods(METHODS) for job in ring_methods.trainings(setup, method)
    ]


def report(setup: RunSetup) -> Report:
    curves = {
        name: setup.gather(ring_methods.trainings(setup, name)) for name in setup.methods(METHODS)
    }
    title, caption = (
        "Figure 5.2: OML on ten states",
        f"{ring_methods.scaled_down(setup)} {ring_methods.HOW_DRAWN}",
    )
    figure, (row,) = drawing.new_figure(title, caption, 1, len(curves), (9, 4.6), sharey=True)
    row[0].set_ylabel("Squared error on all ten states")
    claims = []
    for axes, (name, curve) in zip(row, curves.items(), strict=True):
        label, id = ring_methods.LABELS[name], f"ring-{name.lower()}"
        ring_methods.draw(axes, curve, label, drawing.COLOURS[name])
        text = f"{label}, reaches near-zero error (its lowest)"
        claims.append(
            claim(f"{id}-reaches", text, curve["error"].min(axis=1), below=ring_methods.NEAR_ZERO)
        )
        text = f"{label}, does not stay there (the share of the last quarter spent above 0.01)"
        claims.append(
            claim(f"{id}-relapses", text, ring_methods.stray_share(curve), above=ring_methods.STRAY)
        )
    return Report(figure, claims, ring_methods.notes(setup, curves))
