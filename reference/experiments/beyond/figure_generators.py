"""LwB's proposal generators, and generate-and-test, on the ring (Javed 2020, Section 6.1)."""

from dataclasses import replace

from reference.beyond.generate_and_test import GenerateAndTest
from reference.experiments import drawing
from reference.experiments.claims import Findings, slug, summary, table
from reference.experiments.study import Method, Results, Study, Tuning
from reference.experiments.thesis import as_written, outcomes, ring

COLOURS = {
    "gradient": drawing.RED,
    "mixture": drawing.PINK,
    "random_search": drawing.GREEN,
    "prune": drawing.SKY,
    "architecture": drawing.ORANGE,
}
UNTUNED = Method(GenerateAndTest, colour=drawing.BLACK)
TUNING = Tuning(
    "ring-generate-and-test",
    ring.PROBLEM,
    UNTUNED,
    [{"step_size": (1e-3, 1e-4, 1e-5)}, {"replacement_rate": (1e-4, 1e-5, 1e-6)}],
    start={"l1": 1e-3, "learning_rate": 1e-5, "replacement_rate": 1e-5},
)
METHODS = {name: ring.lwb_with(colour, proposal=name) for name, colour in COLOURS.items()}
METHODS["gradient"], METHODS["generate-and-test"] = ring.LWB, replace(UNTUNED, tuning=TUNING)
STUDY = Study(ring.PROBLEM, METHODS, as_written.OURS)


def report(results: Results) -> Findings:
    remark = (
        "Every generator has the settings tuned for the gradient; generate-and-test has its own."
    )
    figure = ring.panels(results, "Proposal generators, and generate-and-test", remark)
    claims, rows = [], []
    for name, curves in results.items():
        if name != "gradient" and "gradient" in results:
            id = slug(f"generators gradient beats {name}")
            text = f"Gradient proposals end with a lower error than {name}"
            claims.append(outcomes.ends_lower(id, text, results["gradient"], curves))
        if "accepted" in curves:
            rows.append((name, summary(outcomes.accepted_share(curves))))
    notes = [*ring.notes(results), table(("generator", "share accepted"), rows)]
    return Findings(figure, claims, notes)
