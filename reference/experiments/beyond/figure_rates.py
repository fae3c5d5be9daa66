"""Whether LwB needs no tuning of its learning rate (Javed 2020, Section 6.1.3)."""

from reference.experiments import drawing
from reference.experiments.study import Page, Results, Study
from reference.experiments.thesis import as_written, outcomes, ring

DRAWN = "Drawn at random"
FIXED = {f"Always {x:g}": ring.lwb_with(drawing.PINK, learning_rate=x) for x in as_written.RATES}
STUDY = Study(ring.PROBLEM, {DRAWN: ring.LWB, **FIXED}, as_written.OURS)


def report(results: Results, page: Page) -> None:
    ring.panels(page, "LwB's learning rate: drawn for each proposal, or fixed")
    for name, rate in zip(FIXED, as_written.RATES, strict=True):
        id = f"rates-drawn-matches-{rate:g}"
        text = f"Drawn rates end with under ten times the error of a fixed {rate:g}"
        page.claims += outcomes.ends_lower(id, text, results, DRAWN, name, factor=10)
