"""LwB for control on a grid world, against accepting all (Javed 2020, Section 6.1.2)."""

from reference.experiments.claims import slug
from reference.experiments.continual import acting, reporting
from reference.experiments.study import Method, Page, Problem, Results, Scaled, Study, Widths

RATES = [1e-5, 1e-4, 1e-3, 1e-2]
"""Those of Section 6.1.3. Bold proposals have ten times these."""
LWB, ALL, BOLD = "LwB for control", "Accepting all", " (bold)"
COMMON = {
    "side": Scaled(3, 5, 7),
    "widths": Widths((8,), (32,), (64,)),
    "steps": Scaled(1000, 50_000, 500_000),
    "k": 20,
}
VERIFIERS = {"m": (10, 25, 50, 100), "recency": (0.01, 0.1)}
TENFOLD = [10 * rate for rate in RATES]
METHODS = {
    LWB: Method(fixed={"rates": RATES}, grid=VERIFIERS),
    ALL: Method(fixed={"rates": RATES, "m": 0}),
    LWB + BOLD: Method(fixed={"rates": TENFOLD}, grid=VERIFIERS),
    ALL + BOLD: Method(fixed={"rates": TENFOLD, "m": 0}),
    "One tuned rate": Method(fixed={"m": 0}, grid={"rates": ([0.003], [0.01], [0.03], [0.1])}),
}
PROBLEM = Problem("control", acting.run, COMMON, Scaled(1, 10, 10), Scaled(1, 3, 1))
STUDY = Study(PROBLEM, METHODS, ["an experiment that the thesis does not have"])


def report(results: Results, page: Page) -> None:
    side = results.common["side"]
    caption = (
        f"An actor-critic in a {side}×{side} maze. Each proposal learns from {results.common['k']} "
        "steps, at a random rate from 1e-5 to 1e-2, or ten times that if bold. The steps include "
        "those of verification, which accepting all does not spend."
    )
    axes = reporting.panels(page, "LwB for control", caption, 1)
    rewards, steps = results.each("reward"), results.common["steps"]
    reporting.over_time(page, axes, rewards, steps, "Reward, as a share of the best")
    axes.set_ylim(0, 1.02)

    means = rewards.map(lambda curves: curves.mean(axis=1))
    pairs = [(LWB + kind, ALL + kind) for kind in ("", BOLD)]
    reporting.margins(page, means, pairs, "mean reward over the run")
    columns = {"mean reward": means}
    for name in "harmful proposals", "helpful proposals", "harm":
        columns[f"share of {name} accepted"] = results.each(name)
    for method in (name for name, _ in pairs if name in results):
        harmful, helpful = (results[method][f"{x} proposals"] for x in ("harmful", "helpful"))
        text = f"{method} accepts helpful proposals more often than harmful ones (the margin)"
        page.claim(slug(f"control {method} discerns"), text, helpful - harmful, above=0)
    reporting.table(page, columns)
