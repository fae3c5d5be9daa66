"""The derivatives in `kalman` are tested with `KeyedKalman`'s, in test_head_rule.py."""

import numpy as np

from reference.beyond import kalman
from tests.support import assert_close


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
