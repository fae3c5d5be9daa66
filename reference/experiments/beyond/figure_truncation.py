"""Whether OML relapses because its gradient is truncated (Javed 2020, Section 5.1.3)."""

from dataclasses import replace

from reference.experiments import drawing
from reference.experiments.beyond.ring_variants import Shuffled, Untruncated
from reference.experiments.study import Method, Page, Results, Scaled, Steps, Study, Widths
from reference.experiments.thesis import as_written, outcomes, ring
from reference.runtime.oml import OML

# A step size at which the head learns enough for the gradient through it to matter.
SETTINGS = {"k": 5, "learning_rate": 1e-3, "betas": (0.9, 0.99), "step_size": 1e-3, "l1": 1e-3}
PROBLEM = replace(
    ring.PROBLEM,
    stream_settings={"encoding": "standard"},
    settings={"widths": Widths((4,), (16,) * 3, (16,) * 3), **SETTINGS},
    seeds=Scaled(3, 10, 30),
    steps=Steps(4 * ring.PIECE, 600 * ring.PIECE, 4_000_000),
)
PLAIN, CARRIED, SHUFFLED = "Truncated (OML)", "Sensitivity carried", "Truncated, states shuffled"
METHODS = {
    PLAIN: Method(OML, colour=drawing.BLUE),
    CARRIED: Method(Untruncated, {"max_gain": None}, colour=drawing.GREEN),
    SHUFFLED: Method(OML, problem=replace(PROBLEM, stream=Shuffled), colour=drawing.ORANGE),
}
STUDY = Study(PROBLEM, METHODS, as_written.OURS)
CURES = {
    CARRIED: ("truncation-causes-relapses", "Carrying the gradient across windows"),
    SHUFFLED: ("correlation-causes-relapses", "Shuffling the states"),
}


def report(results: Results, page: Page) -> None:
    remark = f"Each panel has the same settings, with k = {results.common['k']}."
    ring.panels(page, "Does truncation cause OML's relapses?", remark)
    for name, (id, cure) in CURES.items():
        text = f"{cure} cuts the error in the last quarter to under half"
        page.claims += outcomes.ends_lower(id, text, results, name, PLAIN, factor=0.5)
