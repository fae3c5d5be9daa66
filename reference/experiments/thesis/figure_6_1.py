"""Javed 2020, Figure 6.1: LwB beside OML on the ten-state ring, and a control with no verifier."""

from dataclasses import replace

from reference.experiments import drawing
from reference.experiments.claims import Claim, adapted, claim, most_runs
from reference.experiments.engine.jobs import State
from reference.experiments.study import Page, Results, Study
from reference.experiments.thesis import as_written, outcomes, ring, ring_runs

CONTROL = adapted("a control that the thesis does not have")
UNVERIFIED = replace(  # It takes what it can of LwB's tuned settings.
    ring.LWB, learner=ring_runs.Unverified, colour=drawing.PINK, label="Random rates, no verifier"
)
METHODS = {"OML-k5": ring.K5, "OML-k25": ring.K25, "LwB": ring.LWB, "Unverified": UNVERIFIED}
STUDY = Study(ring.PROBLEM, METHODS, hosts=ring.HOSTS, needs=["predict"], uneven=True)
BENCHMARK = ring.BENCHMARK


def report(results: Results, page: Page) -> None:
    remark = (
        "The control is not in the thesis, so it is adapted. It updates every 5 steps: 11 times as "
        "often as LwB proposes."
    )
    title = "Figure 6.1: Learning with Backtracking on ten states"
    ring.panels(page, title, remark if "Unverified" in results else "")
    if "LwB" in results:
        curves = {name: results[name] for name in results.ours}
        page.claims += as_written.RING.judge(_claims, curves, results.deviations())
    if results.ours == ["Unverified"]:
        page.deviations = CONTROL


def _claims(curves: dict[str, State]) -> list[Claim]:
    lwb = curves["LwB"]
    converges = outcomes.late_error(lwb) < outcomes.NEAR_ZERO
    claims = [
        most_runs("ring-lwb-converges", "LwB's mean error ends near zero", converges),
        most_runs("ring-lwb-stays", "LwB gets near zero and stays there", outcomes.stays(lwb)),
    ]
    text = "About 90% of LwB's steps go to verification (by construction)"
    verifying = lwb["verification_steps"][:, -1] / lwb["step"][:, -1]
    claims.append(claim("ring-lwb-verifies", text, verifying, above=0.88, below=0.92))
    for name in (name for name in curves if name != "LwB"):
        text = f"LwB ends with a lower error than {METHODS[name].label}"
        (beats,) = outcomes.ends_lower(f"ring-lwb-beats-{name.lower()}", text, curves, "LwB", name)
        claims.append(beats.under(CONTROL) if name == "Unverified" else beats)
    return claims
