"""The learners on Online Sine Regression with other rules than Eq. 4.5."""

from reference.beyond.rule_oml import RuleOML
from reference.experiments import drawing, measures
from reference.experiments.beyond import wide_tuning
from reference.experiments.jobs import Settings, Training
from reference.experiments.run_setup import RunSetup
from reference.experiments.thesis import sine
from reference.runtime.streams import OnlineSineRegression

BEST = "KeyedKalman"
COLOURS = drawing.COLOURS | {
    "IDBD": drawing.YELLOW,
    "Descent": drawing.SKY,
    "KeyedKalman-drift": drawing.PINK,
    BEST: drawing.RED,
}
RULES = ("IDBD", "Descent", "KeyedKalman-drift", BEST)


def settings(setup: RunSetup, name: str) -> Settings:
    """Chosen at the quick scale, on streams that are not reported."""
    shared = {"huber": 0.7, "k": 50, "anneal_steps": sine.steps(setup), "learning_rate": 2e-3}
    if name.startswith(BEST):  # Its capacity is in the keys, so its network need not grow.
        rule = {"name": BEST, "keys": setup.pick(smoke=8, quick=24, thesis=120)}
        widths = setup.widths(smoke=(16,) * 2, quick=(64,) * 3, thesis=(64,) * 3)
        return shared | {"rule": rule | {"resets": name == BEST}, "widths": widths}
    own: Settings = {"huber": None}
    if name == "Descent":  # The control: OML's tuned rates, with the best learner's other aids.
        own = {"k": 25, "learning_rate": 3e-3, "rule_learning_rate": 1e-2}
    larger: Settings = {"learning_rate": 1e-4} if setup.scale == "thesis" else {}
    return {**shared, **own, **larger, "rule": {"name": name}, "widths": sine.widths(setup)}


def trainings(setup: RunSetup, name: str) -> list[Training]:
    """The reported runs of a rule or of one of Chapter 4's learners, all on the same streams."""
    if name in sine.LEARNERS:
        return sine.trainings(setup, name, tuning=wide_tuning.name(setup))
    return setup.trainings(
        Training(
            RuleOML,
            settings(setup, name),
            OnlineSineRegression,
            {"n_functions": sine.n_functions(setup)},
            sine.seeds(setup),
            sine.steps(setup),
            sine.piece(setup),
            measures.online_loss,
            keep_learner=True,
        )
    )
