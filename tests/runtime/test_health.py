import numpy as np
import pytest

from reference.runtime.health import DivergenceWarning, OvershootWarning
from tests.support import LEARNERS, assert_identical, data, make


def test_overshoot_warns_once_at_its_step_with_a_remedy_that_works():
    states, targets = data(12)
    states[6] *= 100
    learner = make("RandomRLN", rng=0, step_size=0.01, learning_rate=0)
    with pytest.warns(RuntimeWarning) as caught:
        learner.run(states[:2], targets[:2])
        learner.run(states[2:], targets[2:])
        learner.run(states, targets)
    (message,) = (str(w.message) for w in caught if w.category is OvershootWarning)
    assert "at step 6" in message
    divisor = float(message.split("Divide step_size by ")[1].split()[0])
    make("RandomRLN", rng=0, step_size=0.01 / divisor, learning_rate=0).run(states, 100 * targets)


def test_a_finite_blow_up_is_divergence_with_its_step_and_cause():
    learner, (states, targets) = make("RandomRLN", rng=0, step_size=3.0), data(24)
    with pytest.warns(OvershootWarning), pytest.warns(DivergenceWarning) as caught:
        predictions = learner.run(states, targets)
        caught = list(caught)
    assert np.isfinite(predictions).all()
    limits = 100 * np.maximum(1, np.maximum.accumulate(abs(targets)))
    step = np.argmax(abs(predictions - targets) > limits)
    assert learner.diverged_at == step > 0
    assert f"at step {step}," in str(caught[-1].message)
    assert "lower step_size" in str(caught[-1].message)


def test_divergence_without_overshoot_blames_the_learning_rate():
    with pytest.warns(DivergenceWarning, match="learning_rate"):
        make("OnlineSGD", rng=0, learning_rate=100.0).run(*data(20))


def test_large_targets_are_not_divergence():
    learner, (states, targets) = make("RandomRLN", rng=0), data(40)
    learner.run(states[:20], 1e6 * targets[:20])
    learner.run(states[20:], targets[20:])
    assert learner.diverged_at is None


@pytest.mark.parametrize("name", LEARNERS)
def test_a_diverging_run_leaves_its_batch_unharmed(name):
    states, targets = data(60, runs=(3,))
    states[1, 10:] *= 1e30
    learner = make(name, seeds=[0, 1, 2], dtype="float32")
    with pytest.warns(RuntimeWarning):
        predictions = learner.run(states, targets)
    assert [step is None for step in learner.diverged_at] == [True, False, True]
    for run in 0, 2:
        alone = make(name, rng=run, dtype="float32").run(states[run], targets[run])
        assert_identical(predictions[run], alone)
