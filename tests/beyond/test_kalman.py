import autograd.numpy as anp
import numpy as np
from autograd import grad, make_vjp
from hypothesis import given
from hypothesis import strategies as st

from reference.beyond import kalman
from tests.oracles import flatten
from tests.support import assert_close, seeds, thorough


def test_corrections_give_the_posterior_of_bayesian_linear_regression():
    rng, noise = np.random.default_rng(0), np.array([[0.3]])
    design, targets, belief = rng.normal(size=(7, 3)), rng.normal(size=7), np.eye(4, 3, -1)
    for b, y in zip(design[..., None], targets, strict=True):
        expected = kalman.forecast(belief, b, noise)
        belief = kalman.correct(belief, expected, expected.mean - y, noise).belief
    covariance = np.linalg.inv(np.eye(3) + design.T @ design / 0.3)
    mean, b = covariance @ design.T @ targets / 0.3, rng.normal(size=3)
    assert_close(belief[0], mean)
    assert_close(belief[1:].T @ belief[1:], covariance)
    expected = kalman.forecast(belief, b[:, None], noise)
    assert_close(expected.mean.item(), mean @ b)
    assert_close(expected.variance.item(), 0.3 + b @ covariance @ b)


def test_trust_falls_from_one_to_a_half_at_the_tolerated_error():
    assert_close(kalman.trust(np.array([0.0, 6.0, -6.0, 18.0]), 4.0, 9.0), [1, 0.5, 0.5, 0.1])


def test_transpose_leaves_leading_axes_alone():
    assert kalman.transpose(np.zeros((2, 3, 4, 5))).shape == (2, 3, 5, 4)


def potter(belief, basis, noise, target):
    """One correction, for `autograd`: the mean above the transposed root of the covariance."""
    mean, root, b, noise = belief[0], belief[1:].T, basis[:, 0], noise[0, 0]
    f = anp.dot(root.T, b)
    a = 1 / (anp.dot(f, f) + noise)
    mean = mean + a * anp.dot(root, f) * (target - anp.dot(mean, b))
    root = anp.dot(root, np.eye(len(b)) - a / (1 + anp.sqrt(a * noise)) * anp.outer(f, f))
    return anp.concatenate([mean[None], root.T])


@thorough
@given(seeds, st.integers(1, 5), st.floats(1e-3, 10), st.floats(-5, 5))
def test_a_corrections_jvp_and_vjp_match_autograd(seed, m, variance, target):
    rng = np.random.default_rng(seed)
    belief, d_belief, u = rng.normal(size=(3, m + 1, m))
    basis, d_basis = rng.normal(size=(2, m, 1))
    noise, d_noise = np.array([[variance]]), rng.normal(size=(1, 1))
    expected = kalman.forecast(belief, basis, noise)
    result = kalman.correct(belief, expected, expected.mean - target, noise)
    pull, value = make_vjp(potter, (0, 1, 2))(belief, basis, noise, target)
    assert_close(result.belief, value)

    grad_belief, grad_expected, grad_noise = kalman.correct_vjp(belief, expected, noise, result, u)
    by_forecast, grad_basis = kalman.forecast_vjp(belief, basis, expected, grad_expected)
    pulled = grad_belief + by_forecast, grad_basis, grad_noise + grad_expected.variance
    assert_close(flatten(pulled), flatten(pull(u)))

    tangents = d_belief, d_basis, d_noise
    d_expected = kalman.forecast_jvp(belief, basis, expected, *tangents)
    point = belief, expected, noise, result
    pushed = kalman.correct_jvp(*point, d_belief, d_expected, d_expected.mean, d_noise)
    assert_close(np.vdot(u, pushed), flatten(pull(u)) @ flatten(tangents))


@thorough
@given(st.floats(-10, 10), st.floats(-4, 4), st.floats(-4, 4))
def test_the_slopes_of_trust_match_autograd(error, log_variance, log_tolerance):
    def share(error, log_variance, log_tolerance):
        return 1 / (1 + error * error * anp.exp(-log_variance - log_tolerance))

    point = error, np.exp(log_variance), np.exp(log_tolerance)
    by_error, by_log = kalman.trust_slopes(*point, kalman.trust(*point))
    expected = grad(share, (0, 1, 2))(error, log_variance, log_tolerance)
    assert_close([by_error, by_log, by_log], expected)
