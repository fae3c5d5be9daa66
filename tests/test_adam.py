import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reference import adam
from tests import oracles
from tests.support import assert_close, seeds, thorough, vector

decays = st.floats(0, 0.999)


@thorough
@given(seeds, st.floats(1e-5, 1), st.tuples(decays, decays), st.floats(1e-8, 1), st.integers(1, 70))
def test_adam_is_kingma_and_bas_algorithm_1(seed, rate, betas, epsilon, steps):
    rng, oracle = np.random.default_rng(seed), oracles.Adam(rate, betas, epsilon)
    expected = rng.normal(size=(2, 5))
    theta, moments = expected.copy(), adam.start(expected)
    for gradient in rng.normal(size=(steps, 2, 5)) * 10.0 ** rng.integers(-9, 3, 5):
        adam.step(theta, gradient, moments, rate, betas, epsilon)
        expected = oracle.step(expected, gradient)
    assert_close(theta, expected)


def test_every_block_of_a_large_array_is_stepped_once_with_the_papers_defaults():
    gradients = np.random.default_rng(0).normal(0, 1e-7, (2, 3, adam.BLOCK_BYTES // 8 + 5))
    expected, oracle = np.zeros_like(gradients[0]), oracles.Adam(0.1)
    theta, moments = expected.copy(), adam.start(expected)
    for gradient in gradients:
        adam.step(theta, gradient, moments, 0.1)
        expected = oracle.step(expected, gradient)
    assert_close(theta, expected)


LAYOUTS = {
    "transposed": np.asfortranarray,
    "with gaps": lambda array: np.pad(array, ((0, 0), (0, 1)))[:, :-1],
    "reversed": lambda array: array[::-1].copy()[::-1],
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("which", range(4))
def test_a_large_array_moves_alike_in_any_layout(layout, which):
    plain = list(np.random.default_rng(0).random((4, 3, adam.BLOCK_BYTES // 8)))
    other = [array.copy() for array in plain]
    other[which], start = LAYOUTS[layout](other[which]), plain[0].copy()
    for theta, gradient, first, second in plain, other:
        adam.step(theta, gradient, adam.Moments(first, second, np.zeros((3, 1), int)), 0.1)
    assert (plain[0] != start).all()
    np.testing.assert_array_equal(other, plain)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_dead_units_moments_never_become_subnormal(dtype):
    theta, tiny = np.zeros(1, dtype), np.finfo(dtype).tiny
    moments = adam.start(theta)
    moments.first[...] = moments.second[...] = 1e12 * tiny
    for _ in range(300):
        adam.step(theta, 0 * theta, moments, 1e-3, (0.9, 0.9))
        assert all(m == 0 or m >= tiny for m in moments[:2])
    assert moments.first == moments.second == 0


def test_adam_flushes_moments_up_to_the_threshold_and_only_every_32_steps():
    limit = 1e8 * np.finfo(float).tiny
    gradient = vector(limit, -1.000000001 * limit)
    theta, moments, firsts = np.zeros(2), adam.start(np.zeros(2)), []
    for _ in range(64):
        adam.step(theta, gradient, moments, 0.1, betas=(0, 0))
        firsts.append(moments.first.copy())
    assert np.argwhere(np.array(firsts) != gradient).tolist() == [[31, 0], [63, 0]]


def test_adam_counts_steps_for_each_run():
    assert adam.start(np.ones((2, 3, 4))).steps.shape == (2, 3, 1)
