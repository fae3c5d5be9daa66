"""Javed 2020, Figure 6.1: LwB beside OML on the ten-state ring, and a control with no verifier."""

import numpy as np

from reference.experiments.claims import Claim, Report, adapted, claim
from reference.experiments.jobs import State
from reference.experiments.run_setup import RunSetup
from reference.experiments.thesis import as_written, ring_methods

CONTROL = adapted("a control that the thesis does not have")
BENCHMARK = ring_methods.benchmark("6.1", ring_methods.LEARNERS)
searches, jobs = BENCHMARK.searches, BENCHMARK.jobs


def report(setup: RunSetup) -> Report:
    every = BENCHMARK.results(setup)
    curves = {name: every[name] for name in BENCHMARK.ours(every)}
    title = "Figure 6.1: Learning with Backtracking on ten states"
    caption = f"{ring_methods.sizes(setup)} {ring_methods.HOW_DRAWN}"
    if "Unverified" in curves:
        caption += (
            " The control is not in the thesis, so it is adapted. It updates every 5 steps: "
            "11 times as often as LwB proposes."
        )
    figure = ring_methods.panels(setup, BENCHMARK, every, (title, caption), 11)
    protocol = ring_methods.protocol(setup, curves)
    if list(curves) == ["Unverified"]:
        protocol |= CONTROL
    claims = as_written.RING.judge(_claims, curves, protocol) if "LwB" in curves else []
    ours = Report(figure, claims, ring_methods.notes(setup, BENCHMARK, every), protocol=protocol)
    return BENCHMARK.compared(setup, every, ours)


def _claims(curves: dict[str, State]) -> list[Claim]:
    lwb = curves["LwB"]
    late, stray = ring_methods.late_error(lwb), ring_methods.stray_share(lwb)
    text = "LwB converges to near zero (its mean error, last quarter)"
    claims = [claim("ring-lwb-converges", text, late, below=ring_methods.NEAR_ZERO, log=True)]
    text = "LwB stays there (the share of the last quarter spent above 0.01)"
    stays = claim("ring-lwb-stays", text, stray, below=ring_methods.STRAY)
    claims.append(ring_methods.once_there(stays, lwb))
    text = "About 90% of LwB's steps go to verification (by construction)"
    verifying = lwb["verification_steps"][:, -1] / lwb["step"][:, -1]
    claims.append(claim("ring-lwb-verifies", text, verifying, above=0.88, below=0.92))
    for name, curve in curves.items():
        if name != "LwB":
            label = ring_methods.LABELS[name]
            text = f"LwB ends with a lower error than {label} (log₁₀ of their ratio)"
            decades = np.log10(ring_methods.late_error(curve) / late)
            beats = claim(f"ring-lwb-beats-{name.lower()}", text, decades, above=0)
            claims.append(beats.under(CONTROL) if name == "Unverified" else beats)
    return claims
