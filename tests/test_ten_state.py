from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reference import ten_state
from reference.runtime.streams import TenStateRing
from tests.support import seeds, thorough


def test_the_ring_dwells_5_steps_and_its_close_states_are_25_apart():
    x = TenStateRing(rng=0).take(200_000)[0][:, 0]
    arrivals = np.flatnonzero(x[1:] != x[:-1]) + 1
    assert np.diff(arrivals).mean() == pytest.approx(5, rel=0.02)
    close = arrivals[np.isin(x[arrivals], (3.0, 3.1))]
    assert (x[close[1:]] != x[close[:-1]]).all()
    for one_way in np.diff(close)[::2], np.diff(close)[1::2]:
        assert one_way.mean() == pytest.approx(25, rel=0.03)


@thorough
@given(seeds, st.integers(0, 80), st.just(()) | st.tuples(st.integers(1, 12), st.floats(0, 1)))
def test_walk_is_the_process_taken_a_step_at_a_time(seed, steps, process):
    n, chance = process or (10, 0.2)
    expected, place = [seed % n], np.array([seed % n])
    for uniform in np.random.default_rng(seed).random(steps):
        expected.append((expected[-1] + 1) % n if uniform < chance else expected[-1])
    places = ten_state.walk(place, np.random.default_rng(seed), steps, *process)
    assert (places.tolist(), place.tolist()) == (expected[1:], expected[-1:])


def test_a_ring_with_no_chance_of_moving_never_moves():
    zeros = SimpleNamespace(random=np.zeros)
    assert ten_state.walk(np.array([4]), zeros, 3, chance=0).tolist() == [4] * 3
