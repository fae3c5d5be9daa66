import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reference.runtime.streams import OnlineSineRegression, TenStateRing
from tests.support import assert_close, assert_identical, seeds


def busy_sines(**seeding):
    return OnlineSineRegression(3, replace_probability=0.4, **seeding)


def assert_rate(events, probability):
    assert (
        abs(events.mean() - probability)
        < 4 * (probability * (1 - probability) / events.size) ** 0.5
    )


@pytest.mark.parametrize("stream", [busy_sines, TenStateRing])
@given(seeds, st.lists(st.integers(0, 30), min_size=1, max_size=6))
def test_a_stream_is_the_same_however_it_is_cut_or_batched(stream, seed, lengths):
    cut = stream(rng=seed)
    pieces = zip(*(cut.take(length) for length in lengths), strict=True)
    for piecewise, batched in zip(pieces, stream(seeds=[7, seed]).take(sum(lengths)), strict=True):
        assert_identical(np.concatenate(piecewise), batched[1])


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


def test_the_ring_dwells_5_steps_and_its_close_states_are_25_apart():
    x = TenStateRing(rng=0).take(200_000)[0][:, 0]
    arrivals = np.flatnonzero(x[1:] != x[:-1]) + 1
    assert np.diff(arrivals).mean() == pytest.approx(5, rel=0.02)
    close = arrivals[np.isin(x[arrivals], (3.0, 3.1))]
    assert (x[close[1:]] != x[close[:-1]]).all()
    for one_way in np.diff(close)[::2], np.diff(close)[1::2]:
        assert one_way.mean() == pytest.approx(25, rel=0.03)


def test_the_ring_goes_round_a_users_states_in_order_with_their_targets():
    ring = TenStateRing(states=[1, 2, 3], targets=[10, 20, 30], move_probability=1, rng=0)
    states, targets = ring.take(7)
    assert_close(states[1:, 0], states[:-1, 0] % 3 + 1)
    assert_close(targets, 10 * states[:, 0])


def test_the_standard_encoding_is_a_z_score_and_a_one():
    ring = TenStateRing(states=[1, 5], targets=[0, 0], encoding="standard", rng=0)
    assert_close(ring.table()[0], [[-1, 1], [1, 1]])
    assert ring.take(3)[0].shape == (3, ring.n_inputs)
