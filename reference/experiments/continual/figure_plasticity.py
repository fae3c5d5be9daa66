"""Does descent lose plasticity, and does generate-and-test help (Javed 2020, Section 6.1.1)?"""

from reference.experiments.claims import slug
from reference.experiments.continual import reporting, slow_bits
from reference.experiments.study import Method, Page, Results, Scaled, Widths

DESCENT, FAST = "Descent", "Descent at 0.01"
ALONE, BOTH, CONTINUAL = "Generate-and-test", "Generate-and-test with descent", "Continual backprop"
RANKING = (BOTH, DESCENT), (BOTH, ALONE), (CONTINUAL, DESCENT), (CONTINUAL, BOTH)
POINTS = 10
COMMON = {
    "stretches": Scaled(POINTS, 4 * POINTS, 10 * POINTS),
    "steps": Scaled(20, 1500, 10_000),
    "width": Widths(5, 5, 5),
}
REPLACING = {"learning_rate": (3e-3, 1e-2), "replacement_rate": (1e-4, 1e-3)}
SLOW = {"learning_rate": (3e-4, 1e-3, 3e-3)}
ONLY_REPLACING = {"learning_rate": (0.01, 0.03), "replacement_rate": (1e-4, 1e-3)}
METHODS = {  # At full size, only those are tuned that do better at lower rates in a long run.
    DESCENT: Method(grid=SLOW),
    FAST: Method(fixed={"learning_rate": 0.01}),
    ALONE: reporting.at_full_size(
        Method(fixed={"hidden_learns": False}, grid=ONLY_REPLACING),
        learning_rate=0.03,
        replacement_rate=1e-3,
    ),
    BOTH: reporting.at_full_size(Method(grid=REPLACING), SLOW, replacement_rate=1e-4),
    CONTINUAL: reporting.at_full_size(
        Method(fixed={"continual": True}, grid=REPLACING), learning_rate=0.01, replacement_rate=1e-4
    ),
}
DEPARTURES = [
    "tuned rates for descent, and two kinds of generate-and-test beside them",
    "a transfer to the bias, which in the authors' code adds 0",
]
STUDY = reporting.study("slow bits", slow_bits.run, COMMON, METHODS, DEPARTURES, seeds=1)


def report(results: Results, page: Page) -> None:
    stretches, steps = results.common["stretches"], results.common["steps"]
    caption = (
        f"Slowly Changing Regression: a bit flips every {steps:,} steps, and the learner has "
        f"{results.common['width']} ReLUs."
    )
    runs = f"{results.seeds * slow_bits.RUNS} runs"
    left, right = reporting.panels(page, "Loss of plasticity", caption, width=12, runs=runs)
    errors, dead = (
        results.each(of, lambda x: x.reshape(-1, POINTS, stretches // POINTS).mean(2))
        for of in ("error", "dead")
    )
    reporting.over_time(page, left, errors, stretches * steps, "Mean squared error")
    reporting.over_time(page, right, dead, stretches * steps, "Share of units dead")

    early, late = errors.map(lambda x: x[:, :2].mean(1)), errors.map(lambda x: x[:, -2:].mean(1))
    reporting.margins(page, late, RANKING, "error over the last fifth", lower=True)
    rise = {method: late[method] - early[method] for method in results}
    for method in DESCENT, FAST:
        text = f"{method} loses plasticity (its error's rise from the first fifth to the last)"
        page.claim(slug(f"slow bits {method} worsens"), text, rise.get(method), above=0)
    columns = {"error, first fifth": early, "last fifth": late}
    columns["share dead at the end"] = dead.column(-1)
    reporting.table(page, columns)
