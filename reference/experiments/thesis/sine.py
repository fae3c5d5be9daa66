"""The four learners of Javed 2020, Section 4.3 on Online Sine Regression, and their tuning."""

from collections.abc import Mapping
from dataclasses import replace

from matplotlib.axes import Axes

from reference.beyond import bayes
from reference.experiments import drawing
from reference.experiments.claims import Deviations, claim, is_moving
from reference.experiments.engine import measures
from reference.experiments.engine.jobs import Settings
from reference.experiments.study import (
    Final,
    Grid,
    Method,
    Online,
    Page,
    Probe,
    Problem,
    Results,
    Scaled,
    Size,
    Steps,
    Study,
    Tuning,
    Widths,
)
from reference.experiments.thesis import as_written, sine_runs
from reference.experiments.thesis.as_written import (
    ADAM,
    BIASES,
    RATES,
    RULE_SCALE,
    SHARED_L1,
    SINES,
)
from reference.runtime.baselines import ERRLN, OnlineSGD, RandomRLN
from reference.runtime.oml import OML
from reference.runtime.streams import OnlineSineRegression

UNTUNED = {
    "OML": Method(OML, colour=drawing.BLUE),
    "Online-SGD": Method(OnlineSGD, colour=drawing.ORANGE),
    "ER-RLN": Method(ERRLN, colour=drawing.GREEN),
    "Random-RLN": Method(RandomRLN, colour=drawing.GREY),
}
NAMES = {method.learner.__name__: name for name, method in UNTUNED.items()}
FILTER = "Bayes filter"
BUFFERS: Grid = {"buffer_size": (1_000, 10_000, 100_000)}
TABLE_4_1: dict[str, Grid] = {
    "OML": ADAM,
    "Online-SGD": {**ADAM, "l1": RATES},
    "ER-RLN": {
        **ADAM,
        **BUFFERS,
        "batch_size": (1, 16, 32, 64),
        "update_ratio": (0.1, 0.5, 1, 4, 16),
    },
    "Random-RLN": ADAM,
}

# Each method walks through its part of Table 4.1 and the readings, a setting at a time. At the
# thesis's scale, a trial is as long as about an hour of one core for the walk allows.
WALK: list[Grid] = [
    {"learning_rate": RATES},
    {"betas": ((0.9, 0.9), (0.9, 0.95), (0.95, 0.99), (0.99, 0.99))},
    BIASES,
]
OF_REPLAY: list[Grid] = [{"batch_size": (1, 16, 64)}, {"update_ratio": (0.1, 0.5, 1)}]
FIRST_REPLAY: Settings = {"buffer_size": 1_000, "batch_size": 16, "update_ratio": 0.1}
FIRST: Settings = {"betas": (0.9, 0.99), "biases": "zero"}
FIRST_RULE: Settings = {**FIRST, "shared_l1": False, "rule_scale": "log"}
OF_RULE: list[Grid] = [SHARED_L1, RULE_SCALE]
SEARCHES: dict[str, tuple[list[Grid], Settings]] = {
    "OML": ([*WALK, *OF_RULE], FIRST_RULE),
    "Online-SGD": ([*WALK, {"l1": RATES}], {**FIRST, "l1": 1e-2}),
    "ER-RLN": ([*WALK, *OF_RULE, BUFFERS, *OF_REPLAY], {**FIRST_RULE, **FIRST_REPLAY}),
    "Random-RLN": ([*WALK, *OF_RULE], FIRST_RULE),
}
TRIAL_STEPS = {"OML": 2_400_000, "Online-SGD": 280_000, "ER-RLN": 500_000, "Random-RLN": 8_000_000}
FINALS: dict[str, tuple[Grid, int]] = {
    "OML": ({"learning_rate": (1e-4, 1e-5), **RULE_SCALE}, SINES.steps),
    "Online-SGD": ({"learning_rate": (1e-3, 1e-4)}, 3_000_000),
    "ER-RLN": ({"learning_rate": (1e-3, 1e-4)}, 3_000_000),
}
"""A short trial favours what learns soonest. So at the thesis's scale, these settings are chosen
again after the walk, by trials of this many steps."""

N_FUNCTIONS = Scaled(4, 10, SINES.stream["n_functions"])
WIDTHS = Widths((16,) * 2, (64,) * 3, SINES.widths)
STEPS = Steps(5_000, 400_000, SINES.steps)
SGD_STEPS = Steps(5_000, 400_000, 9_000_000)
"""Online-SGD updates the whole network at every step, so at the thesis's size it stops early."""
PIECE = Scaled(250, 5_000, 10_000)


def deviations(results: Results) -> Deviations:
    """How the runs differ from the thesis's."""
    of_methods = Deviations.of_all(deviations_of(results, name) for name in results.ours)
    return as_written.of_tuning(results.scale) | of_methods


def deviations_of(results: Results, name: str, allowed: Grid | None = None) -> Deviations:
    """Those of one method. What is `allowed` is by default its part of Table 4.1."""
    if allowed is None:
        table = TABLE_4_1.get(NAMES.get(results.runs[name].learner, name), {})
        allowed = {**table, **BIASES, **SHARED_L1, **RULE_SCALE}
    return as_written.SINES.deviations(results, name, allowed)


PROBLEM = Online(
    "sine",
    OnlineSineRegression,
    {"n_functions": N_FUNCTIONS},
    settings={"widths": WIDTHS},
    seeds=Scaled(3, 5, as_written.SEEDS),
    tuning_seeds=Scaled(1, 2, 1),
    steps=STEPS,
    piece=PIECE,
    deviations=deviations,
    is_rounded=Scaled(False, False, True),
)


def tuned(name: str, problem: Online, search: str | Size) -> Method:
    """One of the four learners, tuned for the lowest loss in the last tenth of a trial."""

    def at_most(limit: int) -> Size:
        return STEPS.map(lambda steps: min(steps, limit))

    short = STEPS.map(lambda steps: max(1, steps * 3 // 4))
    trial = replace(problem, steps=Scaled(short, short, at_most(TRIAL_STEPS[name])))
    tuning = Tuning(search, trial, UNTUNED[name], *SEARCHES[name])
    if name in FINALS:
        grid, steps = FINALS[name]
        final = Final(replace(problem, steps=at_most(steps)), grid)
        tuning = replace(tuning, final=Scaled(None, None, final))
    return replace(UNTUNED[name], problem=problem, tuning=tuning)


METHODS = {name: tuned(name, PROBLEM, f"sine-{name}") for name in UNTUNED}
METHODS["Online-SGD"] = replace(METHODS["Online-SGD"], problem=replace(PROBLEM, steps=SGD_STEPS))
REPRESENTATIONS = METHODS | {
    "ER-RLN": replace(METHODS["ER-RLN"], on_request=True),
    "OML-Transformed": replace(
        METHODS["OML"], colour=drawing.SKY, view_of="OML", probe_arguments={"transformed": True}
    ),
}
"""The features that Figures 4.4 and 4.5 compare."""


def study_of_features(probes: Mapping[str, Probe]) -> Study:
    """A study that gives each of the `REPRESENTATIONS` to these probes, once it is trained."""
    return Study(
        PROBLEM, REPRESENTATIONS, probes=probes, hosts=METHODS, needs=["features"], uneven=True
    )


def bayes_filter(steps: Size) -> Method:
    """On the first steps of the learners' streams."""
    sizes = {"n_functions": N_FUNCTIONS, "steps": steps, "piece": PIECE}
    problem = Problem("filter", sine_runs.filter_loss, sizes, PROBLEM.seeds)
    return Method(problem=problem, colour=drawing.BLACK, is_yardstick=True)


def draw_lower_bound(axes: Axes, results: Results) -> float:
    """Draw the lower bound as a level line, and return its value."""
    bound = bayes.lower_bound(OnlineSineRegression(results.common["n_functions"]))
    drawing.level(axes, bound, "Lower bound", linewidth=1)
    return bound


def withhold_unsettled(page: Page) -> None:
    """Take the verdicts from the claims on features that were still changing when a run was cut."""
    for method in (name for name in ("OML", "Online-SGD") if name in page.results):
        curves, reason = page.results[method], f"{method} was still learning"
        now, halfway = (
            claim(method, "", measures.late_mean(part), above=0)
            for part in (curves, measures.first_half(curves))
        )
        cut_short = as_written.SINES.is_cut_short([curves], deviations_of(page.results, method))
        for i, each in enumerate(page.claims if cut_short and is_moving(now, halfway) else ()):
            if method == "OML" or method.lower() in each.id:
                page.claims[i] = each.withheld(reason)


def lengths(results: Results) -> str:
    """The steps and seeds, for a caption."""
    usual = results.common["steps"]
    steps = {name: results.runs[name].steps for name in (*results.ours, *results.guests)}
    shorter = [f"{drawing.count(own)} for {name}" for name, own in steps.items() if own < usual]
    exceptions = f" ({', '.join(shorter)})" if shorter else ""
    return f"{drawing.count(usual)} steps{exceptions}, {results.seeds_text()}"


def sizes(results: Results, widths: list[int] | None = None) -> str:
    """The sizes, beside the thesis's, for a caption. Give the `widths` if not the problem's."""
    network = drawing.network(widths or results.common["widths"])
    return (
        f"{results.common['n_functions']} functions, a {network} network, {lengths(results)} "
        "(the thesis: 50 functions, 5×400, 25M steps, 30 seeds)."
    )
