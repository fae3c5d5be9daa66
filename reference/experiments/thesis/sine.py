"""The four learners of Javed 2020, Section 4.3 on Online Sine Regression, and their tuning."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any

from reference.experiments import drawing, measures
from reference.experiments.claims import Claim, Protocol, claim, is_moving
from reference.experiments.jobs import Call, Job, Settings, State, Training
from reference.experiments.run_setup import RunSetup
from reference.experiments.thesis import as_written
from reference.experiments.thesis.as_written import ADAM, BIASES, RATES, RULE_SCALE
from reference.experiments.tuning import Grid, Search
from reference.runtime.baselines import ERRLN, OnlineSGD, RandomRLN
from reference.runtime.learner import Learner
from reference.runtime.oml import OML
from reference.runtime.streams import OnlineSineRegression

LEARNERS: dict[str, type[Learner]] = {
    "OML": OML,
    "Online-SGD": OnlineSGD,
    "ER-RLN": ERRLN,
    "Random-RLN": RandomRLN,
}

TABLE_4_1: dict[str, Grid] = {
    "OML": ADAM,
    "Online-SGD": {**ADAM, "l1": RATES},
    "ER-RLN": {
        **ADAM,
        "buffer_size": (1_000, 10_000, 100_000),
        "batch_size": (1, 16, 32, 64),
        "update_ratio": (0.1, 0.5, 1, 4, 16),
    },
    "Random-RLN": ADAM,
}
SLOW, SLOW_STEPS = ("Online-SGD", "ER-RLN"), 3_000_000
"""They update the whole network at almost every step, so at the thesis's size they stop early."""

# Each method walks through its part of Table 4.1 and the readings, a setting at a time. At the
# thesis's scale, a trial is as long as about an hour of one core for the walk allows.
WALK: list[Grid] = [
    {"learning_rate": RATES},
    {"betas": ((0.9, 0.9), (0.9, 0.95), (0.95, 0.99), (0.99, 0.99))},
    BIASES,
]
STAGES: dict[str, list[Grid]] = {
    "OML": [*WALK, RULE_SCALE],
    "Online-SGD": [*WALK, {"l1": RATES}],
    "ER-RLN": [
        *WALK,
        RULE_SCALE,
        {"buffer_size": TABLE_4_1["ER-RLN"]["buffer_size"]},
        {"batch_size": (1, 16, 64)},
        {"update_ratio": (0.1, 0.5, 1)},
    ],
    "Random-RLN": [*WALK, RULE_SCALE],
}
FIRST: Settings = {"betas": (0.9, 0.99), "biases": "zero"}
START: dict[str, Settings] = {
    "OML": {**FIRST, "rule_scale": "log"},
    "Online-SGD": {**FIRST, "l1": 1e-2},
    "ER-RLN": {
        **FIRST,
        "rule_scale": "log",
        "buffer_size": 1_000,
        "batch_size": 16,
        "update_ratio": 0.1,
    },
    "Random-RLN": {**FIRST, "rule_scale": "log"},
}
THESIS_TRIAL_STEPS = {
    "OML": 2_400_000,
    "Online-SGD": 280_000,
    "ER-RLN": 500_000,
    "Random-RLN": 8_000_000,
}


def n_functions(setup: RunSetup) -> int:
    return setup.pick(smoke=4, quick=10, thesis=as_written.SINES.stream["n_functions"])


def widths(setup: RunSetup) -> tuple[int, ...]:
    return setup.widths(smoke=(16,) * 2, quick=(64,) * 3, thesis=as_written.SINES.widths)


def steps(setup: RunSetup, method: str = "OML") -> int:
    whole = SLOW_STEPS if method in SLOW else as_written.SINES.steps
    return setup.steps(smoke=5_000, quick=400_000, thesis=whole)


def trial_steps(setup: RunSetup, method: str) -> int:
    if setup.scale == "thesis":
        return min(steps(setup, method), THESIS_TRIAL_STEPS[method])
    return max(1, steps(setup) * 3 // 4)


def piece(setup: RunSetup) -> int:
    return setup.pick(smoke=250, quick=5_000, thesis=10_000)


def seeds(setup: RunSetup) -> tuple[int, ...]:
    return setup.seeds(smoke=3, quick=5, thesis=as_written.SEEDS)


def trainings(
    setup: RunSetup, method: str, trial: Settings | None = None, tuning: str = "sine"
) -> list[Training]:
    """A method's reported runs, with the winner of `tuning`; or a trial's runs, on other seeds."""
    settings = setup.winners[f"{tuning}-{method}"] if trial is None else trial
    return setup.trainings(
        Training(
            LEARNERS[method],
            {"widths": widths(setup), **settings},
            OnlineSineRegression,
            {"n_functions": n_functions(setup)},
            seeds(setup) if trial is None else setup.tuning_seeds(smoke=1, quick=2, thesis=1),
            steps(setup, method) if trial is None else trial_steps(setup, method),
            piece=piece(setup),
            measure=measures.online_loss,
            keep_learner=trial is None,
        )
    )


def search(setup: RunSetup, method: str) -> Search:
    """For the lowest loss in the last tenth of a shorter run.

    The `SLOW` can get worse after a trial has ended, so their two best rates run again, whole.
    """
    has_final = setup.scale == "thesis" and method in SLOW
    return Search(
        f"sine-{method}",
        STAGES[method],
        jobs=partial(trainings, setup, method),
        score=lambda jobs: float(measures.late_mean(setup.gather(jobs)).mean()),
        start=START[method],
        final=partial(_whole_trial, setup, method) if has_final else None,
    )


def _whole_trial(setup: RunSetup, method: str, trial: Settings) -> list[Training]:
    return [replace(job, steps=steps(setup, method)) for job in trainings(setup, method, trial)]


def protocol(setup: RunSetup, methods: Iterable[str], tuning: str = "sine") -> Protocol:
    """How the reported runs of these learners, or of their features, differ from the thesis's."""
    found = as_written.of_tuning(setup.scale)
    for method in (name.removesuffix("-Transformed") for name in methods):
        allowed = {**TABLE_4_1[method], **BIASES, **RULE_SCALE}
        found |= as_written.SINES.protocol(
            trainings(setup, method, tuning=tuning), allowed, if_shorter(setup, method)
        )
    return found


def if_shorter(setup: RunSetup, method: str) -> str:
    """The method's name if its runs are shorter than OML's, and otherwise nothing."""
    return method if steps(setup, method) < steps(setup) else ""


def on_features(setup: RunSetup, claims: list[Claim]) -> list[Claim]:
    """The claims on the `representations`, without verdicts on any that are still changing."""
    for method in "OML", "Online-SGD":
        if method in representations(setup) and _is_still_learning(setup, method):
            reason = f"{method} was still learning"
            claims = [
                each.withheld(reason) if method == "OML" or method.lower() in each.id else each
                for each in claims
            ]
    return claims


def _is_still_learning(setup: RunSetup, method: str) -> bool:
    curves = setup.gather(trainings(setup, method))
    now, halfway = (
        claim(method, "", measures.late_mean(part), above=0)
        for part in (curves, measures.first_half(curves))
    )
    cut_short = as_written.SINES.is_cut_short([curves], protocol(setup, [method]))
    return cut_short and is_moving(now, halfway)


def describe(job: Job) -> str:
    """The settings that a learner was given, for a table."""
    settings = job.settings if isinstance(job, Training) else job.arguments["settings"]
    shown = sorted(settings.keys() - {"widths", "backend"})
    return ", ".join(f"{name}={settings[name]}" for name in shown)


def sizes(setup: RunSetup, network: tuple[int, ...] | None = None) -> str:
    """The sizes, beside the thesis's, for a caption. Give the `network` if not the scale's."""
    slow = " and ".join(name for name in SLOW if setup.wants(name) and if_shorter(setup, name))
    early = f" ({drawing.count(steps(setup, SLOW[0]))} for {slow})" if slow else ""
    return (
        f"{n_functions(setup)} functions, a {drawing.network(network or widths(setup))} network, "
        f"{drawing.count(steps(setup))} steps{early}, {drawing.seeds(len(seeds(setup)))} "
        "(the thesis: 50 functions, 5×400, 25M steps, 30 seeds)."
    )


def representations(setup: RunSetup) -> list[str]:
    """The features that Figures 4.4 and 4.5 compare: three learners', and OML's transformed."""
    names = setup.methods(LEARNERS)
    shown = [name for name in names if name != "ER-RLN" or len(names) == 1]
    return shown + ["OML-Transformed"] * ("OML" in names)


def probe(
    setup: RunSetup, name: str, function: Callable[..., State], **arguments: Any
) -> list[Call]:
    """Jobs that measure one of the `representations`."""
    method = name.removesuffix("-Transformed")
    arguments["transformed"] = method != name
    return [Call(function, arguments, after=training) for training in trainings(setup, method)]


def searches_behind(setup: RunSetup) -> list[Search]:
    """The searches of the learners that the `representations` come from."""
    return [search(setup, name) for name in representations(setup) if name in LEARNERS]
