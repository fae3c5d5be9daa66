"""Javed 2020, Figure 5.2: OML's error on all ten states, for k = 5 and k = 25."""

import numpy as np

from reference.experiments.claims import Claim, claim, most_runs
from reference.experiments.engine import measures
from reference.experiments.engine.jobs import State
from reference.experiments.study import Page, Probe, Results, Study
from reference.experiments.thesis import as_written, outcomes, ring, ring_runs

METHODS = {"OML-k5": ring.K5, "OML-k25": ring.K25}
GRADIENT = Probe(ring_runs.surviving_gradient, {"encoding": ring.ENCODING}, of=["OML-k25"])
STUDY = Study(
    ring.PROBLEM,
    METHODS,
    probes={"gradient": GRADIENT},
    hosts=ring.HOSTS,
    needs=["predict"],
    uneven=True,
)
BENCHMARK = ring.BENCHMARK


def report(results: Results, page: Page) -> None:
    ring.panels(page, "Figure 5.2: OML on ten states")
    curves = {name: results[name] for name in results.ours}
    is_unfair = len({results.runs[name].settings["learning_rate"] for name in curves}) > 1
    for each in as_written.RING.judge(_claims, curves, results.deviations()):
        is_withheld = is_unfair and each.id.startswith("ring-k5")
        page.claims.append(each.withheld("the two have different rates") if is_withheld else each)
    text = "Gradients vanish over 25 steps (the share that reaches the window's first head)"
    share = results.probed("gradient").each("share").get("OML-k25")
    page.claim("ring-gradients-vanish", text, share, below=0.1, log=True)


def _claims(curves: dict[str, State]) -> list[Claim]:
    claims = []
    for name, curve in curves.items():
        label, id = METHODS[name].label, f"ring-{name.lower()}"
        reaches = ~np.isnan(outcomes.first_near_zero(curve))
        claims.append(most_runs(f"{id}-reaches", f"{label}, gets near zero", reaches))
        text = f"{label}, gets there before its last quarter and does not stay"
        claims.append(most_runs(f"{id}-relapses", text, outcomes.relapses(curve)))
    if len(curves) == len(METHODS):
        short, long = measures.paired(*curves.values())
        text = "k = 5 learns faster than k = 25 (how many times sooner it is first near zero)"
        sooner = outcomes.first_near_zero(long) / outcomes.first_near_zero(short)
        claims.append(claim("ring-k5-faster", text, sooner, above=1, log=True))
        text = "k = 5 is noisier (the difference in how far log₁₀ of the error moves in 275 steps)"
        excess = outcomes.jitter(short) - outcomes.jitter(long)
        claims.append(claim("ring-k5-noisier", text, excess, above=0))
    return claims
