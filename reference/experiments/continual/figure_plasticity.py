"""Does descent lose plasticity, and does generate-and-test help (Javed 2020, Section 6.1.1)?"""

import numpy as np

from reference.experiments import drawing
from reference.experiments.claims import Report, claim
from reference.experiments.continual import reporting, slow_bits
from reference.experiments.continual.study import Method, Study, slug, work_of
from reference.experiments.run_setup import RunSetup

DESCENT, FAST = "Descent", "Descent at 0.01"
ALONE, BOTH, CONTINUAL = "Generate-and-test", "Generate-and-test with descent", "Continual backprop"
RANKING = (BOTH, DESCENT), (BOTH, ALONE), (CONTINUAL, DESCENT), (CONTINUAL, BOTH)
POINTS = 10


def study(setup: RunSetup) -> Study:
    common = {
        "stretches": POINTS * setup.pick(smoke=1, quick=4, thesis=10),
        "steps": setup.pick(smoke=20, quick=1500, thesis=10_000),
        "width": setup.widths(smoke=(5,), quick=(5,), thesis=(5,))[0],
    }
    both = {"learning_rate": (0.003, 0.01, 0.03), "replacement_rate": (1e-5, 1e-4, 1e-3)}
    alone = {"learning_rate": (0.01, 0.03, 0.1), "replacement_rate": (1e-4, 1e-3, 1e-2)}
    # A long run favours lower rates.
    usual = [3e-4, 1e-3, 3e-3, 1e-2]
    of_descent = setup.pick(smoke=usual, quick=usual, thesis=[1e-4, 3e-4, 1e-3, 3e-3, 1e-2])
    usual = [3e-3, 1e-2, 3e-2]
    of_both = setup.pick(smoke=usual, quick=usual, thesis=[3e-4, 1e-3, 3e-3, 1e-2, 3e-2])
    methods = {
        DESCENT: Method({}, {"learning_rate": of_descent}),
        FAST: Method({"learning_rate": 0.01}),
        ALONE: Method({"hidden_learns": False}, alone),
        BOTH: Method({}, both | {"learning_rate": of_both}),
        CONTINUAL: Method({"by_contribution": True}, both),
    }
    return Study(setup, "slow bits", slow_bits.run, common, methods)


searches, jobs = work_of(study)


def report(setup: RunSetup) -> Report:
    plan = study(setup)
    results, stretches, steps = plan.results(), plan.common["stretches"], plan.common["steps"]
    caption = (
        f"Slowly Changing Regression: a bit flips every {steps:,} steps, and the learner has "
        f"{plan.common['width']} ReLUs. Each seed has {slow_bits.RUNS} runs. {reporting.runs(plan)}"
    )
    figure, ((left, right),) = drawing.new_figure("Loss of plasticity", caption, 1, 2, (12, 4.6))
    errors, dead = (
        reporting.each(results, lambda x: x.reshape(-1, POINTS, stretches // POINTS).mean(2), of)
        for of in ("error", "dead")
    )
    reporting.over_time(left, plan, errors, stretches * steps, "Mean squared error")
    reporting.over_time(right, plan, dead, stretches * steps, "Share of units dead")

    early, late = ({m: x[:, part].mean(1) for m, x in errors.items()} for part in np.s_[:2, -2:])
    claims = reporting.margins(plan, late, RANKING, "error over the last fifth", lower=True)
    for method in (name for name in (DESCENT, FAST) if name in results):
        text = (
            f"{method} loses plasticity (its error over the last fifth, less that over the first)"
        )
        rise = late[method] - early[method]
        claims.append(claim(slug(f"{plan.name} {method} worsens"), text, rise, above=0))
    columns = {"error, first fifth": early, "last fifth": late}
    columns["share dead at the end"] = {method: shares[:, -1] for method, shares in dead.items()}
    protocol = reporting.protocol(plan, "our own first weights and utilities, and tuned rates")
    return Report(figure, claims, reporting.measures_table(plan, columns), protocol=protocol)
