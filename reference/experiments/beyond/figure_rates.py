"""Whether LwB needs no tuning of its learning rate (Javed 2020, Section 6.1.3)."""

from reference.experiments import drawing
from reference.experiments.claims import Findings
from reference.experiments.study import Results, Study
from reference.experiments.thesis import as_written, outcomes, ring

DRAWN = "Drawn at random"
FIXED = {f"Always {x:g}": ring.lwb_with(drawing.PINK, learning_rate=x) for x in as_written.RATES}
STUDY = Study(ring.PROBLEM, {DRAWN: ring.LWB, **FIXED}, as_written.OURS)


def report(results: Results) -> Findings:
    figure = ring.panels(results, "LwB's learning rate: drawn for each proposal, or fixed")
    claims = []
    for name in (name for name in FIXED if {name, DRAWN} <= results.keys()):
        rate, pair = name.removeprefix("Always "), (results[DRAWN], results[name])
        text = f"Drawn rates end with under ten times the error of a fixed {rate}"
        claims.append(outcomes.ends_lower(f"rates-drawn-matches-{rate}", text, *pair, factor=10))
    return Findings(figure, claims, ring.notes(results))
