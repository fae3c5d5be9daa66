"""The learners that are set beside the best possible on Online Sine Regression.

Those of Figure 4.3 are tuned outside Table 4.1 of Javed 2020. The grids add half-decades and a
separate rate for γ and ω. They also go past the table's range in l1 and buffer size, which helps
the baselines a great deal. The others have other rules than Eq. 4.5.
"""

from dataclasses import replace
from typing import Any

from reference.beyond.rule_oml import RuleOML
from reference.experiments import drawing
from reference.experiments.engine.jobs import Settings
from reference.experiments.study import Grid, Method, Scaled, Widths
from reference.experiments.thesis import sine
from reference.experiments.thesis.as_written import SHARED_L1

BEST = "KeyedKalman"
RATE: Grid = {"learning_rate": (1e-2, 3e-3, 1e-3, 3e-4, 1e-4)}
RULE_RATE: Grid = {"rule_learning_rate": (3e-2, 1e-2, 3e-3, 1e-3, 1e-4)}
SOME_BETAS: Grid = {"betas": ((0.9, 0.9), (0.99, 0.99), (0.9, 0.999))}
STAGES: dict[str, list[Grid]] = {
    "OML": [RATE, RULE_RATE, SOME_BETAS, SHARED_L1],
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
        *sine.OF_REPLAY,
        {"buffer_size": (30,)},
        {"learning_rate": (3e-5, 3e-4)},
        SHARED_L1,
    ],
    "Random-RLN": [{"learning_rate": RULE_RATE["rule_learning_rate"]}, SOME_BETAS, SHARED_L1],
}
START: dict[str, Settings] = {
    "OML": {"rule_learning_rate": 3e-3, "shared_l1": False},
    "Online-SGD": {"l1": 1e-3},
    "ER-RLN": {"rule_learning_rate": 3e-3, "shared_l1": False, **sine.FIRST_REPLAY},
    "Random-RLN": {"shared_l1": False},
}


def _widely_tuned(name: str, method: Method) -> Method:
    """The thesis's scale is too costly to search twice."""
    wide: dict[str, Any] = {"name": f"sine-wide-{name}", "stages": STAGES[name]}
    wide |= {"start": {"betas": (0.9, 0.999), **START[name]}}
    assert method.tuning
    both: Any = {key: Scaled(x, x, getattr(method.tuning, key)) for key, x in wide.items()}
    return replace(method, tuning=replace(method.tuning, **both))


def _with_rule(rule: Settings, colour: str, **settings: Any) -> Method:
    """Its settings were chosen at the quick scale, on streams that are not reported."""
    shared = {"huber": 0.7, "k": 50, "anneal_steps": sine.STEPS, "learning_rate": 2e-3}
    return Method(RuleOML, {"rule": rule}, settings=shared | settings, colour=colour)


KEYED = {"name": BEST, "keys": Scaled(8, 24, 120)}
NARROW = Widths((16,) * 2, (64,) * 3, (64,) * 3)
"""A keyed rule's capacity is in its keys, so its network need not grow."""
AS_TUNED = {"k": 25, "learning_rate": Scaled(3e-3, 3e-3, 1e-4), "rule_learning_rate": 1e-2}
"""The control has OML's tuned rates, with the best learner's other aids."""
RULES = {
    "IDBD": _with_rule(
        {"name": "IDBD"}, drawing.YELLOW, huber=None, learning_rate=Scaled(2e-3, 2e-3, 1e-4)
    ),
    "Descent": _with_rule({"name": "Descent"}, drawing.SKY, **AS_TUNED),
    f"{BEST}-drift": _with_rule(KEYED | {"resets": False}, drawing.PINK, widths=NARROW),
    BEST: _with_rule(KEYED | {"resets": True}, drawing.RED, widths=NARROW),
}
METHODS = {name: _widely_tuned(name, method) for name, method in sine.METHODS.items()} | RULES
