"""Does descent lose plasticity, and does generate-and-test help (Javed 2020, Section 6.1.1)?"""

import numpy as np

from reference.experiments import drawing
from reference.experiments.claims import Findings, claim, slug
from reference.experiments.continual import reporting, slow_bits
from reference.experiments.study import Method, Results, Scaled, Widths

DESCENT, FAST = "Descent", "Descent at 0.01"
ALONE, BOTH, CONTINUAL = "Generate-and-test", "Generate-and-test with descent", "Continual backprop"
RANKING = (BOTH, DESCENT), (BOTH, ALONE), (CONTINUAL, DESCENT), (CONTINUAL, BOTH)
POINTS = 10
COMMON = {
    "stretches": Scaled(POINTS, 4 * POINTS, 10 * POINTS),
    "steps": Scaled(20, 1500, 10_000),
    "width": Widths(5, 5, 5),
}
RATES, MORE_RATES = (3e-3, 1e-2, 3e-2), (3e-4, 1e-3, 3e-3, 1e-2)
OF_BOTH = {"learning_rate": RATES, "replacement_rate": (1e-5, 1e-4, 1e-3)}
OF_ALONE = {"learning_rate": (0.01, 0.03, 0.1), "replacement_rate": (1e-4, 1e-3, 1e-2)}
METHODS = {  # A long run favours lower rates.
    DESCENT: Method(grid={"learning_rate": Scaled(MORE_RATES, MORE_RATES, (1e-4, *MORE_RATES))}),
    FAST: Method(fixed={"learning_rate": 0.01}),
    ALONE: Method(fixed={"hidden_learns": False}, grid=OF_ALONE),
    BOTH: Method(grid=Scaled(OF_BOTH, OF_BOTH, OF_BOTH | {"learning_rate": (3e-4, 1e-3, *RATES)})),
    CONTINUAL: Method(fixed={"by_contribution": True}, grid=OF_BOTH),
}
DEPARTURES = ["our own first weights and utilities, and tuned rates"]
STUDY = reporting.study("slow bits", slow_bits.run, COMMON, METHODS, DEPARTURES)


def report(results: Results) -> Findings:
    stretches, steps = results.common["stretches"], results.common["steps"]
    caption = (
        f"Slowly Changing Regression: a bit flips every {steps:,} steps, and the learner has "
        f"{results.common['width']} ReLUs. Each seed has {slow_bits.RUNS} runs. "
        f"{reporting.runs(results)}"
    )
    figure, ((left, right),) = drawing.new_figure("Loss of plasticity", caption, 1, 2, (12, 4.6))
    errors, dead = (
        results.each(of, lambda x: x.reshape(-1, POINTS, stretches // POINTS).mean(2))
        for of in ("error", "dead")
    )
    reporting.over_time(left, results, errors, stretches * steps, "Mean squared error")
    reporting.over_time(right, results, dead, stretches * steps, "Share of units dead")

    early, late = ({m: x[:, part].mean(1) for m, x in errors.items()} for part in np.s_[:2, -2:])
    claims = reporting.margins(results, late, RANKING, "error over the last fifth", lower=True)
    for method in (name for name in (DESCENT, FAST) if name in results):
        text = (
            f"{method} loses plasticity (its error over the last fifth, less that over the first)"
        )
        rise = late[method] - early[method]
        claims.append(claim(slug(f"{results.name} {method} worsens"), text, rise, above=0))
    columns = {"error, first fifth": early, "last fifth": late}
    columns["share dead at the end"] = {method: shares[:, -1] for method, shares in dead.items()}
    return Findings(figure, claims, [reporting.measures_table(results, columns)])
