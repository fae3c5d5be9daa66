"""The Bayes filter and the lower bound, beside the learners on Online Sine Regression."""

from matplotlib.axes import Axes

from reference.beyond import bayes
from reference.experiments import drawing
from reference.experiments.jobs import Call
from reference.experiments.run_setup import RunSetup
from reference.experiments.thesis import sine, yardstick
from reference.runtime.streams import OnlineSineRegression

FILTER = "Bayes filter"


def filters(setup: RunSetup, steps: int) -> list[Call]:
    """The Bayes filter on the first steps of the learners' streams."""
    shared = {"n_functions": sine.n_functions(setup), "steps": steps, "piece": sine.piece(setup)}
    return [Call(yardstick.filter_loss, shared | {"seed": seed}) for seed in sine.seeds(setup)]


def lower_bound(setup: RunSetup) -> float:
    return bayes.lower_bound(OnlineSineRegression(sine.n_functions(setup)))


def draw_lower_bound(axes: Axes, bound: float) -> None:
    drawing.level(axes, bound, "Lower bound", linewidth=1)
