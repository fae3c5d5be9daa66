"""LwB's proposal generators, and generate-and-test, on the ring (Javed 2020, Section 6.1)."""

from dataclasses import replace

from reference.beyond.generate_and_test import GenerateAndTest
from reference.experiments import drawing
from reference.experiments.claims import slug
from reference.experiments.study import Method, Page, Results, Study, Tuning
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
REMARK = "Every generator has the settings tuned for the gradient; generate-and-test has its own."


def report(results: Results, page: Page) -> None:
    ring.panels(page, "Proposal generators, and generate-and-test", REMARK)
    for name in (name for name in results if name != "gradient"):
        id = slug(f"generators gradient beats {name}")
        text = f"Gradient proposals end with a lower error than {name}"
        page.claims += outcomes.ends_lower(id, text, results, "gradient", name)
    counts = ((name, results[name]) for name in COLOURS if name in results)
    shares = [(name, x["accepted"][:, -1] / x["decided"][:, -1].clip(1)) for name, x in counts]
    page.table(("generator", "share accepted"), shares)
