"""The four learners of Javed 2020, Section 4.3 on Online Sine Regression, and their tuning."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from reference.experiments import drawing, measures
from reference.experiments.jobs import Call, Settings, State, Training
from reference.experiments.run_setup import RunSetup
from reference.experiments.tuning import Search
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

Grid = Mapping[str, Sequence[Any]]
RATES = (1e-2, 1e-3, 1e-4, 1e-5)
BETAS = [(beta1, beta2) for beta1 in (0.9, 0.95, 0.99) for beta2 in (0.9, 0.95, 0.99)]
ADAM: Grid = {"learning_rate": RATES, "betas": BETAS}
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

# Below the thesis's scale, its grid is walked a setting at a time, with half-decades added.
# It goes past the thesis's range in l1 and buffer size, which helps the baselines a great deal.
RATE: Grid = {"learning_rate": (1e-2, 3e-3, 1e-3, 3e-4, 1e-4)}
RULE_RATE: Grid = {"rule_learning_rate": (3e-2, 1e-2, 3e-3, 1e-3, 1e-4)}
SOME_BETAS: Grid = {"betas": ((0.9, 0.9), (0.99, 0.99), (0.9, 0.999))}
STAGES: dict[str, list[Grid]] = {
    "OML": [RATE, RULE_RATE, SOME_BETAS],
    "Online-SGD": [
        RATE,
        {"l1": (1.0, 1e-1, 1e-2, 1e-3, 1e-5)},
        SOME_BETAS,
        {"l1": (3.0,)},
        {"learning_rate": (3e-4,)},
    ],
    "ER-RLN": [
        RATE,
        {"buffer_size": (100, 1_000, 10_000)},
        RULE_RATE,
        SOME_BETAS,
        {"batch_size": (1, 16, 64)},
        {"update_ratio": (0.1, 0.5, 1)},
        {"buffer_size": (30,)},
        {"learning_rate": (3e-5, 3e-4)},
    ],
    "Random-RLN": [{"learning_rate": RULE_RATE["rule_learning_rate"]}, SOME_BETAS],
}
START: dict[str, Settings] = {
    "OML": {"betas": (0.9, 0.999), "rule_learning_rate": 3e-3},
    "Online-SGD": {"betas": (0.9, 0.999), "l1": 1e-3},
    "ER-RLN": {
        "betas": (0.9, 0.999),
        "rule_learning_rate": 3e-3,
        "buffer_size": 1_000,
        "batch_size": 16,
        "update_ratio": 0.1,
    },
    "Random-RLN": {"betas": (0.9, 0.999)},
}


def n_functions(setup: RunSetup) -> int:
    return setup.pick(smoke=4, quick=10, thesis=50)


def widths(setup: RunSetup) -> tuple[int, ...]:
    return setup.widths(smoke=(16,) * 2, quick=(64,) * 3, thesis=(400,) * 5)


def steps(setup: RunSetup) -> int:
    return setup.steps(smoke=5_000, quick=400_000, thesis=25_000_000)


def piece(setup: RunSetup) -> int:
    return setup.pick(smoke=250, quick=5_000, thesis=10_000)


def seeds(setup: RunSetup) -> tuple[int, ...]:
    return setup.seeds(smoke=3, quick=5, thesis=30)


def trainings(setup: RunSetup, method: str, trial: Settings | None = None) -> list[Training]:
    """A method's reported runs, with its tuned settings; or a trial's runs, on other seeds."""
    settings = setup.winners[f"sine-{method}"] if trial is None else trial
    return setup.trainings(
        Training(
            LEARNERS[method],
            {"widths": widths(setup), **settings},
            OnlineSineRegression,
            {"n_functions": n_functions(setup)},
            seeds(setup) if trial is None else setup.tuning_seeds(smoke=1, quick=2, thesis=1),
            steps(setup)
            if trial is None or setup.scale == "thesis"
            else max(1, steps(setup) * 3 // 4),
            piece=piece(setup),
            measure=measures.online_loss,
            keep_learner=trial is None,
        )
    )


def search(setup: RunSetup, method: str) -> Search:
    """For the lowest loss in the last tenth of a run: a shorter one, below thesis scale."""
    whole = setup.scale == "thesis"
    return Search(
        f"sine-{method}",
        [TABLE_4_1[method]] if whole else STAGES[method],
        jobs=partial(trainings, setup, method),
        score=lambda jobs: float(measures.late_mean(setup.gather(jobs)).mean()),
        start={} if whole else START[method],
    )


def describe(training: Training) -> str:
    """The settings that a training ran with, for a table."""
    shown = sorted(training.settings.keys() - {"widths", "backend"})
    return ", ".join(f"{name}={training.settings[name]}" for name in shown)


def scaled_down(setup: RunSetup) -> str:
    """The sizes, beside the thesis's, for a caption."""
    runs = len(seeds(setup))
    return (
        f"{n_functions(setup)} functions, a {drawing.network(widths(setup))} network, "
        f"{drawing.count(steps(setup))} steps, {runs} seed{'s' * (runs > 1)} "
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
