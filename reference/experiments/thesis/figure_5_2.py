"""Javed 2020, Figure 5.2: OML's error on all ten states, for k = 5 and k = 25."""

import numpy as np

from reference.experiments.claims import Claim, Report, claim
from reference.experiments.jobs import Call, Job, State
from reference.experiments.run_setup import RunSetup
from reference.experiments.thesis import as_written, ring_methods, ring_runs
from reference.experiments.thesis.ring_methods import NEAR_ZERO, STRAY

METHODS = ("OML-k5", "OML-k25")
BENCHMARK = ring_methods.benchmark("5.2", METHODS)
searches = BENCHMARK.searches


def jobs(setup: RunSetup) -> list[Job]:
    has_long_window = "OML-k25" in BENCHMARK.methods(setup)
    return [*BENCHMARK.jobs(setup), *(_gradients(setup) if has_long_window else ())]


def report(setup: RunSetup) -> Report:
    every = BENCHMARK.results(setup)
    curves = {name: every[name] for name in BENCHMARK.ours(every)}
    title = "Figure 5.2: OML on ten states"
    caption = f"{ring_methods.sizes(setup)} {ring_methods.HOW_DRAWN}"
    figure = ring_methods.panels(setup, BENCHMARK, every, (title, caption), 9)
    protocol = ring_methods.protocol(setup, curves)
    claims = as_written.RING.judge(_claims, curves, protocol) if curves else []
    if len({_rate(setup, name) for name in curves}) > 1:
        reason = "the two have different rates"
        claims = [x.withheld(reason) if x.id.startswith("ring-k5") else x for x in claims]
    if "OML-k25" in curves:
        text = "Gradients vanish over 25 steps (the share that reaches the window's first head)"
        share = setup.gather(_gradients(setup))["share"]
        claims.append(claim("ring-gradients-vanish", text, share, below=0.1, log=True))
    ours = Report(figure, claims, ring_methods.notes(setup, BENCHMARK, every), protocol=protocol)
    return BENCHMARK.compared(setup, every, ours)


def _rate(setup: RunSetup, method: str) -> float:
    return ring_methods.trainings(setup, method)[0].settings["learning_rate"]


def _gradients(setup: RunSetup) -> list[Call]:
    return [
        Call(ring_runs.surviving_gradient, training.stream_settings, after=training)
        for training in ring_methods.trainings(setup, "OML-k25")
    ]


def _claims(curves: dict[str, State]) -> list[Claim]:
    claims = []
    for name, curve in curves.items():
        label, id = ring_methods.LABELS[name], f"ring-{name.lower()}"
        text, lowest = f"{label}, reaches near-zero error (its lowest)", curve["error"].min(axis=1)
        claims.append(claim(f"{id}-reaches", text, lowest, below=NEAR_ZERO, log=True))
        text = f"{label}, does not stay there (the share of the last quarter spent above 0.01)"
        relapses = claim(f"{id}-relapses", text, ring_methods.stray_share(curve), above=STRAY)
        claims.append(ring_methods.once_there(relapses, curve))
    if len(curves) == len(METHODS):
        short, long = curves.values()
        text = "k = 5 learns faster than k = 25 (how many times sooner it is first near zero)"
        sooner = ring_methods.first_near_zero(long) / ring_methods.first_near_zero(short)
        sooner[np.minimum(short["error"], long["error"]).min(axis=1) >= NEAR_ZERO] = np.nan
        claims.append(claim("ring-k5-faster", text, sooner, above=1, log=True))
        text = "k = 5 is noisier (the difference in how far log₁₀ of the error moves in 275 steps)"
        excess = ring_methods.jitter(short) - ring_methods.jitter(long)
        claims.append(claim("ring-k5-noisier", text, excess, above=0))
    return claims
