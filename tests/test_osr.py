from types import SimpleNamespace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from reference import osr
from reference.runtime.streams import OnlineSineRegression
from tests.support import assert_close, assert_rate, seeds, thorough


def test_sine_states_are_a_uniform_x_and_a_one_hot_id_redrawn_at_rate_one_fifth():
    states, _ = OnlineSineRegression(rng=0).take(100_000)
    x, one_hot, ids = states[:, 0], states[:, 1:], states[:, 1:].argmax(axis=1)
    assert_close(one_hot, np.eye(50)[ids], 0)
    assert_close(np.quantile(x, [0, 0.25, 0.5, 1]), [-5, -2.5, 0, 5], 0.01)
    assert_rate(ids[1:] != ids[:-1], 0.2 * 49 / 50)
    assert_close(one_hot.mean(axis=0), np.full(50, 0.02), 0.006)


def test_one_sine_is_replaced_at_rate_004_and_targets_follow_the_current_sines():
    stream, replaced = OnlineSineRegression(5, seeds=range(4)), []
    for _ in range(2500):
        before = stream.functions.copy()
        states, targets = stream.take(1)
        replaced.append((stream.functions != before).any(axis=-1))
        amplitude, phase = np.einsum("rfp,rf->pr", stream.functions, states[:, 0, 1:])
        assert np.allclose(targets[:, 0], amplitude * np.sin(states[:, 0, 0] + phase), atol=1e-12)
    replaced = np.array(replaced)
    assert replaced.sum(axis=-1).max() == 1
    assert_rate(replaced.any(axis=-1), 0.04)
    for function in range(5):
        assert_rate(replaced[..., function], 0.04 / 5)


def test_first_and_later_sines_have_independent_uniform_amplitudes_and_phases():
    first = OnlineSineRegression(10_000, rng=0).functions[0]
    stream = OnlineSineRegression(20, replace_probability=1, seeds=range(150))
    stream.take(100)
    for functions in first, stream.functions.reshape(-1, 2):
        assert_close(functions.min(axis=0), [0.02, 0], 0.01)
        assert_close(functions.max(axis=0), [6, np.pi], 0.002)
        assert_close(functions.mean(axis=0), [3.01, np.pi / 2], 0.03)
        assert abs(np.corrcoef(functions.T)[0, 1]) < 0.06


def step_by_step(functions, current, uniforms, switch=0.2, replace=0.04, top=6.0):
    """Section 4.3.2, a step at a time, from seven uniform numbers for each."""
    functions, n, states, targets = functions.tolist(), len(functions), [], []
    for u in uniforms:
        if u[1] < switch:
            current = int(u[2] * n)
        if u[3] < replace:
            functions[int(u[4] * n)] = [0.02 + u[5] * (top - 0.02), u[6] * np.pi]
        x, (amplitude, phase) = 10 * u[0] - 5, functions[current]
        states.append([x, *np.eye(n)[current]])
        targets.append(amplitude * np.sin(x + phase))
    return states, targets, functions, [current]


processes = st.just(()) | st.tuples(st.floats(0, 1), st.floats(0, 1), st.floats(0.02, 9))


@thorough
@given(seeds, st.integers(1, 6), st.integers(1, 60), processes)
def test_advance_is_the_process_taken_a_step_at_a_time(seed, n, steps, process):
    functions, current = np.random.default_rng(0).random((n, 2)), np.array([seed % n])
    uniforms = np.random.default_rng(seed).random((steps, 7))
    expected = step_by_step(functions, seed % n, uniforms, *process)
    stream = osr.advance(functions, current, np.random.default_rng(seed), steps, *process)
    for actual, wanted in zip([*stream, functions, current], expected, strict=True):
        assert_close(actual, wanted)


def test_what_has_probability_zero_never_happens():
    zeros, functions, current_id = SimpleNamespace(random=np.zeros), np.ones((2, 2)), np.array([1])
    osr.advance(functions, current_id, zeros, 3, switch_probability=0, replace_probability=0)
    assert current_id == 1 and (functions == 1).all()
