import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reference import interference
from reference.interference import Samples
from tests import oracles
from tests.support import assert_close, seeds


@given(seeds, st.integers(1, 40))
def test_transform_has_determinant_one_and_an_inverse(seed, d):
    rng = np.random.default_rng(seed)
    matrix, features = interference.draw_transform(d, rng), rng.random((3, d))
    assert_close(np.linalg.det(matrix), 1)
    assert_close(np.linalg.solve(matrix, interference.transform(features, matrix).T).T, features)


def test_transform_is_unit_upper_triangular_with_entries_up_to_a_tenth():
    matrix = interference.draw_transform(200, np.random.default_rng(0))
    assert_close(np.tril(matrix), np.eye(200), 0)
    assert np.count_nonzero(matrix) == 200 * 201 // 2
    assert_close(np.quantile(matrix[np.triu_indices(200, 1)], [0, 0.5, 1]), [0, 0.05, 0.1], 0.002)


@given(seeds, st.integers(1, 20))
def test_transform_leaves_a_converged_probes_error_unchanged(seed, d):
    rng = np.random.default_rng(seed)
    features, targets = rng.random((60, d)), rng.normal(size=60)
    transformed = interference.transform(features, interference.draw_transform(d, rng, 0.6))
    assert_close(np.linalg.lstsq(transformed, targets)[1], np.linalg.lstsq(features, targets)[1])


def test_a_task_is_30_samples_of_each_sine_in_order_and_new_samples_of_the_same_sines():
    train, test = interference.draw_task(300, np.random.default_rng(0))
    assert (train.inputs[..., 0] != test.inputs[..., 0]).all()
    fits = []
    for inputs, targets in train, test:
        assert (inputs[..., 1:] == np.eye(300)[:, None]).all() and targets.shape == (300, 30)
        basis = np.stack([np.sin(inputs[..., 0]), np.cos(inputs[..., 0])], axis=-1)
        fits.append(np.linalg.pinv(basis) @ targets[..., None])
        assert_close((basis @ fits[-1])[..., 0], targets)
    assert_close(*fits)
    assert 4.9 < np.linalg.norm(fits[0], axis=1).max() <= 5


@pytest.mark.parametrize("betas", [None, (0.9, 0.95)])
def test_the_head_starts_at_zero_and_takes_one_step_a_sample(betas):
    rng = np.random.default_rng(0)
    train = Samples(rng.random((2, 3, 4, 5)), rng.normal(size=(3, 4)))
    head, adam, heads = np.zeros(5), oracles.Adam(0.05, betas), []
    for r, y in zip(train.inputs[1].reshape(12, 5), train.targets.ravel(), strict=True):
        gradient = 2 * (r @ head - y) * r + 0.1 * np.sign(head)
        heads.append(head := adam.step(head, gradient) if betas else head - 0.05 * gradient)
    learned = interference.learn(train, 0.05, 0.1, betas)
    assert_close(learned[1], heads[3::4])
    expected = ((train.inputs[1] @ head - train.targets) ** 2).mean(axis=1)
    assert_close(interference.mean_squared_errors(learned[:, -1:], train)[1], expected)


def test_features_that_share_no_unit_do_not_interfere():
    task = interference.draw_task(4, np.random.default_rng(0))[0]
    x, one_hot = task.inputs[..., :1], task.inputs[..., 1:]
    train = task._replace(
        inputs=np.concatenate([np.sin(x) * one_hot, np.cos(x) * one_hot], axis=-1)
    )
    heads = interference.learn(train, 0.4, 0, None)
    assert interference.mean_squared_errors(heads[-1:], train).max() < 1e-4


def test_one_sample_of_one_function_is_one_step_from_zero():
    train = Samples(np.array([[[1.0, 2.0]]]), np.array([[3.0]]))
    assert_close(interference.learn(train, 0.1, 0.5, None), [[0.6, 1.2]])
