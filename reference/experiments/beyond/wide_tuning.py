"""The learners of Figure 4.3, tuned outside Table 4.1 of Javed 2020.

The grids add half-decades and a separate rate for γ and ω. They also go past the table's range in
l1 and buffer size, which helps the baselines a great deal.
"""

from dataclasses import replace

from reference.experiments.jobs import Settings
from reference.experiments.run_setup import RunSetup
from reference.experiments.thesis import sine
from reference.experiments.tuning import Grid, Search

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


def name(setup: RunSetup) -> str:
    """The `tuning` for `sine.trainings`. The thesis's scale is too costly to search twice."""
    return "sine" if setup.scale == "thesis" else "sine-wide"


def search(setup: RunSetup, method: str) -> Search:
    narrow = sine.search(setup, method)
    if setup.scale == "thesis":
        return narrow
    return replace(
        narrow, name=f"{name(setup)}-{method}", stages=STAGES[method], start=START[method]
    )
