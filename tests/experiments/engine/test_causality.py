import numpy as np
import pytest

from reference.experiments.engine import causality
from reference.experiments.engine.guest_classes import GuestError
from reference.runtime.lwb import LwB
from reference.runtime.oml import OML
from reference.runtime.streams import OnlineSineRegression

STATES, TARGETS = OnlineSineRegression(2, rng=0).take(causality.PIECE)


class Predicting:
    """Its noise goes on from one instance to the next, so that no two runs are alike."""

    def __init__(self, predict, noise):
        self.predict, self.noise = predict, noise

    def run(self, states, targets):
        return self.predict(targets) + self.noise()


def check(predict, spread, seed=0):
    rng = np.random.default_rng(seed)
    learner = Predicting(predict, lambda: spread * rng.normal(size=len(TARGETS)))
    causality.check("mine:Mine", lambda: learner, STATES, TARGETS)


def previous(targets):
    return np.concatenate([[0], targets[:-1]])


LOOKING = {
    "its own target": lambda y: 0.8 * y,
    "its size alone": abs,
    "its sign alone": lambda y: 9 * np.sign(y),
    "the next": lambda y: np.roll(y, -1),
    "the piece's mean": lambda y: np.full(len(y), y.mean()),
    "after a warm-up": lambda y: y * (np.arange(len(y)) > 350),
    "at each window's end": lambda y: y * (np.arange(len(y)) % 25 == 24),
}


@pytest.mark.parametrize("spread", [0, 1])
@pytest.mark.parametrize("what", LOOKING)
def test_looking_ahead_is_found_even_under_noise(what, spread):
    with pytest.raises(GuestError, match="looks at targets"):
        check(LOOKING[what], spread)


def test_learning_a_little_before_predicting_is_found():
    with pytest.raises(GuestError, match="prediction 0 of a test stream"):
        check(lambda y: 1e-4 * np.cumsum(y), 0)


class Buffering:
    """It learns before it predicts, but only once it has seen 2,000 samples."""

    seen = 0

    def run(self, states, targets):
        self.seen += len(targets)
        return targets * (np.arange(self.seen - len(targets), self.seen) >= 2000)


def test_looking_ahead_is_found_after_a_long_warm_up():
    with pytest.raises(GuestError, match="prediction 4900 of a test stream"):
        causality.check(
            "mine:Mine", Buffering, *OnlineSineRegression(2, rng=0).take(causality.STEPS)
        )


def test_a_learner_that_is_merely_random_is_never_accused():
    for seed in range(100):
        check(previous, 1, seed)


@pytest.mark.parametrize("kind", [OML, LwB])
def test_our_learners_pass_though_the_changed_targets_ruin_them(kind):
    causality.check(
        "ours", lambda: kind(3, widths=(8,), step_size=1, max_gain=None), STATES, TARGETS
    )
