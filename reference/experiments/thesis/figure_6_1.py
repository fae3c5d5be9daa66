"""Javed 2020, Figure 6.1: LwB beside OML on the ten-state ring, and a control with no verifier."""

from dataclasses import replace

from reference.experiments import drawing
from reference.experiments.claims import Claim, Findings, adapted, claim
from reference.experiments.engine.jobs import State
from reference.experiments.study import Results, Study
from reference.experiments.thesis import as_written, ring, ring_runs

CONTROL = adapted("a control that the thesis does not have")
UNVERIFIED = replace(  # It takes what it can of LwB's tuned settings.
    ring.LWB, learner=ring_runs.Unverified, colour=drawing.PINK, label="Random rates, no verifier"
)
METHODS = {"OML-k5": ring.K5, "OML-k25": ring.K25, "LwB": ring.LWB, "Unverified": UNVERIFIED}
STUDY = Study(ring.PROBLEM, METHODS, hosts=ring.HOSTS, uneven=True)
BENCHMARK = ring.BENCHMARK


def report(results: Results) -> Findings:
    remark = (
        "The control is not in the thesis, so it is adapted. It updates every 5 steps: 11 times as "
        "often as LwB proposes."
    )
    title = "Figure 6.1: Learning with Backtracking on ten states"
    figure = ring.panels(results, title, remark * ("Unverified" in results))
    curves = {name: results[name] for name in results.ours if "LwB" in results}
    claims = as_written.RING.judge(_claims, curves, results.deviations()) if curves else []
    alone = CONTROL if results.ours == ["Unverified"] else adapted()
    return Findings(figure, claims, ring.notes(results), alone)


def _claims(curves: dict[str, State]) -> list[Claim]:
    lwb = curves["LwB"]
    late, stray = ring.late_error(lwb), ring.stray_share(lwb)
    text = "LwB converges to near zero (its mean error, last quarter)"
    claims = [claim("ring-lwb-converges", text, late, below=ring.NEAR_ZERO, log=True)]
    text = "LwB stays there (the share of the last quarter spent above 0.01)"
    stays = claim("ring-lwb-stays", text, stray, below=ring.STRAY)
    claims.append(ring.once_there(stays, lwb))
    text = "About 90% of LwB's steps go to verification (by construction)"
    verifying = lwb["verification_steps"][:, -1] / lwb["step"][:, -1]
    claims.append(claim("ring-lwb-verifies", text, verifying, above=0.88, below=0.92))
    for name, curve in curves.items():
        if name != "LwB":
            text = f"LwB ends with a lower error than {METHODS[name].label} (log₁₀ of their ratio)"
            beats = claim(f"ring-lwb-beats-{name.lower()}", text, ring.decades(curve, lwb), above=0)
            claims.append(beats.under(CONTROL) if name == "Unverified" else beats)
    return claims
