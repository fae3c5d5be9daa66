import numpy as np
from hypothesis import given

from reference import pln
from tests.support import assert_close, thorough, vector, windows


def test_update_by_hand():
    rule = pln.Rule(np.array([0.1, 0.2, 0.5]), np.array([1.0, 2.0, 3.0]))
    head, features = np.array([1.0, -2.0, 0.0]), np.array([3.0, 1.0, 2.0])
    error = pln.predict(head, features) - 0.5
    assert_close(error, [0.5])
    assert_close(pln.update(head, features, error, rule), [0.6, -1.8, -1.0])
    assert_close(pln.update(head, features, error, rule._replace(clip=1.5)), [0.75, -1.8, -0.75])
    assert_close(pln.update(head, features, -error, rule._replace(clip=1.5)), [1.05, -1.4, 0.75])


@thorough
@given(windows())
def test_predict_is_adjoint(w):
    features, d_head, d_features = w.rng.normal(size=(3, len(w.head)))
    u = w.rng.normal(size=1)
    grad_head, grad_features = pln.predict_vjp(w.head, features, u)
    pushed = pln.predict_jvp(w.head, features, d_head, d_features)
    assert_close(u @ pushed, grad_head @ d_head + grad_features @ d_features)


@thorough
@given(windows())
def test_update_is_adjoint(w):
    features, u, d_head, d_features, d_step, d_l1 = w.rng.normal(size=(6, len(w.head)))
    error, d_error = w.rng.normal(size=(2, 1))
    point = w.head, features, error, w.rule
    pushed = pln.update_jvp(*point, d_head, d_features, d_error, pln.Rule(d_step, d_l1))
    grad_features, grad_rule = pln.update_vjp(*point, u)
    grad_error = u @ pln.error_slope(features, error, w.rule)
    pulled = u @ d_head + grad_features @ d_features + grad_error * d_error[0]
    assert_close(u @ pushed, pulled + grad_rule.step_size @ d_step + grad_rule.l1 @ d_l1)


@thorough
@given(windows())
def test_an_update_multiplies_its_own_error_by_one_minus_twice_the_gain(w):
    features, rule = w.rng.random(len(w.head)), pln.Rule(w.rule.step_size, 0 * w.rule.l1)
    error = pln.predict(w.head, features) - 1
    after = pln.predict(pln.update(w.head, features, error, rule), features) - 1
    assert_close(after, (1 - 2 * pln.gain(features, rule)) * error)


def test_the_clip_has_no_slope_exactly_at_its_bound():
    rule = pln.Rule(np.ones(3), np.ones(3), clip=1.0)
    assert pln.unclipped(vector(0.25, 0.5, -0.5), vector(1), rule).tolist() == [True, False, False]


def test_the_l1_strength_has_no_derivative_where_the_head_is_zero():
    head, zeros, rule = vector(0, -2), np.zeros(2), pln.Rule(vector(0.5, 0.5), np.ones(2))
    step = head, zeros, vector(1), rule
    d_rule = pln.Rule(zeros, np.ones(2))
    assert pln.update_jvp(*step, zeros, zeros, vector(0), d_rule).tolist() == [0, 0.5]
    assert pln.update_vjp(*step, np.ones(2))[1].l1.tolist() == [0, 0.5]


def test_the_gain_weights_squared_features_by_their_step_sizes():
    assert pln.gain(vector(2, 3), pln.Rule(vector(0.5, 0.25), np.ones(2))) == 2 + 2.25
