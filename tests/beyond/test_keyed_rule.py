import numpy as np
import pytest

from reference.beyond.head_rule import Sample
from reference.beyond.keyed_rule import KeyedKalman
from tests.support import assert_close


def errors_on(lessons, resets=True):
    """With orthogonal keys and the features as the basis. A lesson is (context, weights)."""
    rng, rule = np.random.default_rng(0), KeyedKalman(2, 2, 1e-8, 10.0, resets)
    theta, memory = rule.start(2, np.zeros(2), rng)
    theta |= {"address": 1e3 * np.array([[1, 1], [1, -1]]), "readout": np.eye(2, 3, 1)}
    errors = []
    for t, (context, weights) in enumerate(lessons):
        features = np.array([np.sin(t), np.cos(t)])
        sample = Sample(np.eye(2)[context], features, np.array([features @ weights]))
        prediction, memory, _ = rule.step(theta, memory, sample)
        errors.append(abs(prediction - sample.target).item())
    return np.array(errors)


def test_orthogonal_keys_do_not_interfere():
    first = [(0, [0.3, 0.1])] * 2
    after = [errors_on([*first, *[(1, w)] * 5, *first])[-2:] for w in ([0, 0], [5, -7])]
    assert_close(*after)


def test_a_reset_learns_a_new_function_faster_than_steady_drift():
    lessons = [(0, [0.3, 0.1])] * 30 + [(0, [-0.2, 0.4])] * 6
    with_resets, without = errors_on(lessons), errors_on(lessons, resets=False)
    assert with_resets[29] < 0.01 < 0.1 < with_resets[30]
    assert with_resets[32:].max() < 0.2 * without[32:].max()


def test_a_state_of_zero_predicts_the_offset_and_writes_nothing():
    rule = KeyedKalman()
    theta, memory = rule.start(3, np.zeros(2), np.random.default_rng(0))
    theta["readout"][:, 0] = 1, 2
    step = rule.step(theta, memory, Sample(np.zeros(3), np.ones(2), np.ones(1)))
    assert step.prediction.tolist() == [3]
    assert not step.memory["slots"].any()


def test_the_start_follows_the_settings():
    rule = KeyedKalman(keys=50, rank=30, noise=0.5, tolerance=3)
    theta, memory = rule.start(40, np.zeros(100), np.random.default_rng(0))
    assert_close(np.exp([theta["log_noise"], theta["log_tolerance"]]).ravel(), [0.5, 3])
    assert theta["address"].std() == pytest.approx(0.1, rel=0.05)
    assert theta["readout"][:, 1:].std() == pytest.approx(0.03, rel=0.05)
    assert abs(theta["address"].mean()) + abs(theta["readout"].mean()) < 0.01
    assert not theta["readout"][:, 0].any()
    assert not memory["slots"].any()


@pytest.mark.parametrize(
    ("name", "value"),
    [("keys", 0), ("rank", 0), ("rank", 10**5), ("noise", 0), ("tolerance", 0), ("resets", "no")],
)
def test_a_bad_setting_is_named(name, value):
    with pytest.raises((ValueError, TypeError), match=name):
        KeyedKalman(**{name: value})
