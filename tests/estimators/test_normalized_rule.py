"""The normalised rule never overshoots. `test_normalized_window` has its derivatives."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from reference.estimators import normalized_rule as rule
from tests.support import assert_close, seeds

powers = st.integers(-6, 9)


def draw(seed, step_power, feature_power):
    """A head that scores its features near 1, however large they and the step sizes are."""
    rng = np.random.default_rng(seed)
    c, d = rng.integers(2, 6, size=2)
    features = rng.normal(size=d) * 10.0**feature_power
    head = rng.normal(size=(c, d)) / 10.0**feature_power
    return rng, head, features, rng.lognormal(0, 2, d) * 10.0**step_power


@given(seeds, powers, powers)
def test_an_update_shrinks_every_error_by_one_plus_the_gain(seed, step_power, feature_power):
    rng, head, features, step_size = draw(seed, step_power, feature_power)
    target = rng.normal(size=len(head))
    error = head @ features - target
    head = rule.update(head, error, rule.direction(features, step_size))
    assert_close(head @ features - target, error / (1 + step_size @ features**2))


@given(seeds, powers, powers)
def test_a_softmax_moves_towards_its_target_and_never_past_it(seed, step_power, feature_power):
    rng, head, features, step_size = draw(seed, step_power, feature_power)
    target = rng.dirichlet(np.ones(len(head)))  # A label cannot be passed; a distribution can.
    before = rule.output(head @ features, softmax=True)
    head = rule.update(head, before - target, rule.direction(features, step_size))
    after = rule.output(head @ features, softmax=True)
    assert target @ np.log(after) >= target @ np.log(before) - 1e-12
    assert (after - target) @ (before - target) > 0


def test_a_step_has_the_value_worked_out_by_hand():
    direction = rule.direction(np.array([1.0, 2.0]), np.array([1.0, 0.5]))
    head = rule.update(np.zeros((2, 2)), np.array([-4.0, 8.0]), direction)
    assert head.tolist() == [[1, 1], [-2, -2]]


def test_a_softmax_of_huge_scores_is_finite():
    assert rule.output(np.array([1e6, -1e6]), softmax=True).tolist() == [1, 0]
