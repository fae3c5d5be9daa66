import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reference.runtime.streams import OnlineSineRegression, TenStateRing
from tests.support import assert_close, assert_identical, seeds


def busy_sines(**seeding):
    return OnlineSineRegression(3, replace_probability=0.4, **seeding)


@pytest.mark.parametrize("stream", [busy_sines, TenStateRing])
@given(seeds, st.lists(st.integers(0, 30), min_size=1, max_size=6))
def test_a_stream_is_the_same_however_it_is_cut_or_batched(stream, seed, lengths):
    cut = stream(rng=seed)
    pieces = zip(*(cut.take(length) for length in lengths), strict=True)
    for piecewise, batched in zip(pieces, stream(seeds=[7, seed]).take(sum(lengths)), strict=True):
        assert_identical(np.concatenate(piecewise), batched[1])


def test_the_ring_goes_round_a_users_states_in_order_with_their_targets():
    ring = TenStateRing(states=[1, 2, 3], targets=[10, 20, 30], move_probability=1, rng=0)
    states, targets = ring.take(7)
    assert_close(states[1:, 0], states[:-1, 0] % 3 + 1)
    assert_close(targets, 10 * states[:, 0])


def test_the_standard_encoding_is_a_z_score_and_a_one():
    ring = TenStateRing(states=[1, 5], targets=[0, 0], encoding="standard", rng=0)
    assert_close(ring.table()[0], [[-1, 1], [1, 1]])
    assert ring.take(3)[0].shape == (3, ring.n_inputs)


@pytest.mark.parametrize(
    ("stream", "setting", "value"),
    [
        (OnlineSineRegression, "n_functions", 0),
        (OnlineSineRegression, "n_functions", 10**12),
        (OnlineSineRegression, "switch_probability", 1.1),
        (OnlineSineRegression, "replace_probability", -0.1),
        (OnlineSineRegression, "max_amplitude", 0.01),
        (TenStateRing, "targets", (1, 2)),
        (TenStateRing, "states", [np.nan] * 10),
        (TenStateRing, "move_probability", 2),
        (TenStateRing, "encoding", "one-hot"),
    ],
)
def test_a_streams_bad_setting_is_named(stream, setting, value):
    with pytest.raises(ValueError, match=setting):
        stream(**{setting: value})


@pytest.mark.parametrize("steps", [-1, 1.5, 10**12])
def test_a_stream_refuses_a_bad_length(steps):
    with pytest.raises((ValueError, TypeError), match="steps"):
        OnlineSineRegression().take(steps)
