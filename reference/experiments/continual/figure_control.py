"""LwB for control on a grid world, against accepting all (Javed 2020, Section 6.1.2)."""

import numpy as np

from reference.experiments import drawing
from reference.experiments.claims import Report, adapted, claim
from reference.experiments.continual import acting, reporting
from reference.experiments.continual.study import Method, Study, slug, work_of
from reference.experiments.run_setup import RunSetup

RATES = [1e-5, 1e-4, 1e-3, 1e-2]
"""Those of Section 6.1.3. Bold proposals have ten times these."""
LWB, ALL, BOLD = "LwB for control", "Accepting all", " (bold)"


def study(setup: RunSetup) -> Study:
    common = {
        "side": setup.pick(smoke=3, quick=5, thesis=7),
        "widths": setup.widths(smoke=(8,), quick=(32,), thesis=(64,)),
        "steps": setup.pick(smoke=1000, quick=50_000, thesis=500_000),
        "k": 20,
    }
    verifiers = {"m": (10, 25, 50, 100), "recency": (0.01, 0.1)}
    methods = {}
    for kind, rates in ("", RATES), (BOLD, [10 * rate for rate in RATES]):
        methods[LWB + kind] = Method({"rates": rates}, verifiers)
        methods[ALL + kind] = Method({"rates": rates, "m": 0})
    methods["One tuned rate"] = Method({"m": 0}, {"rates": ([0.003], [0.01], [0.03], [0.1])})
    return Study(setup, "control", acting.run, common, methods, n_seeds=10, n_tuning_seeds=3)


searches, jobs = work_of(study)


def report(setup: RunSetup) -> Report:
    plan = study(setup)
    results, side = plan.results(), plan.common["side"]
    caption = (
        f"An actor-critic in a {side}×{side} maze. Each proposal learns from {plan.common['k']} "
        "steps, at a random rate from 1e-5 to 1e-2, or ten times that if bold. The steps include "
        f"those of verification, which accepting all does not spend. {reporting.runs(plan)}"
    )
    figure, ((axes,),) = drawing.new_figure("LwB for control", caption, size=(9.5, 4.8))
    rewards = reporting.each(results, np.asarray, "reward")
    reporting.over_time(axes, plan, rewards, plan.common["steps"], "Reward, as a share of the best")
    axes.set_ylim(0, 1.02)

    means = {method: curves.mean(axis=1) for method, curves in rewards.items()}
    pairs = [(LWB + kind, ALL + kind) for kind in ("", BOLD)]
    claims = reporting.margins(plan, means, pairs, "mean reward over the run")
    columns = {"mean reward": means}
    for name in "harmful proposals", "helpful proposals", "harm":
        columns[f"share of {name} accepted"] = reporting.each(results, np.asarray, name)
    for method in (name for name, _ in pairs if name in results):
        harmful, helpful = (results[method][f"{x} proposals"] for x in ("harmful", "helpful"))
        text = f"{method} accepts helpful proposals more often than harmful ones (the margin)"
        claims.append(claim(slug(f"control {method} discerns"), text, helpful - harmful, above=0))
    protocol = adapted("an experiment that the thesis does not have")
    return Report(figure, claims, reporting.measures_table(plan, columns), protocol=protocol)
