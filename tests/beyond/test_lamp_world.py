import copy
import io

import numpy as np
import pytest

from reference.beyond.lamp_world import RingWorld
from tests.support import assert_close, assert_identical


@pytest.fixture(scope="module")
def walk():
    stream = RingWorld(5, discount=0.8, rng=0)
    states, cumulants = stream.take(60_000)
    return stream, states, cumulants, *stream.locate(states)


def test_the_agent_sees_only_the_lamp_and_moves_as_its_action_says(walk):
    _, states, cumulants, places, actions = walk
    assert (np.diff(places) % 5 == np.array([4, 1])[actions[:-1]]).all()
    assert_close(states, np.c_[places == 0, 1 - actions, actions, 0.8 * (places != 0)])
    assert_close(cumulants[:-1], states[1:, 0])


def test_values_are_the_mean_returns(walk):
    stream, states, cumulants, places, actions = walk
    returns = cumulants.copy()
    for t in reversed(range(len(returns) - 1)):
        returns[t] += states[t + 1, 3] * returns[t + 1]
    means = [[returns[(places == p) & (actions == a)].mean() for a in (0, 1)] for p in range(5)]
    assert_close(means, stream.values(), 0.015)


def test_the_memoryless_error_is_that_of_the_best_table(walk):
    stream, states, _, places, actions = walk
    values, cells = stream.values()[places, actions][1:], 4 * states[1:, 0] + 2 * actions[:-1]
    cells += actions[1:]
    residuals = [values[cells == cell] - values[cells == cell].mean() for cell in range(8)]
    error = np.mean(np.concatenate(residuals) ** 2)
    assert stream.memoryless_error() == pytest.approx(error, rel=0.02)


def test_cutting_and_saving_change_nothing():
    stream, file = RingWorld(seeds=[0, 1]), io.BytesIO()
    whole = copy.deepcopy(stream)
    states, first = whole.take(30)[0], stream.take(11)[0]
    assert_identical(stream.locate(first)[0], whole.locate(states)[0][:, :11])
    stream.save(file)
    assert_identical(np.hstack([first, RingWorld.load(file).take(19)[0]]), states)


@pytest.mark.parametrize(("name", "value"), [("n_places", 1), ("n_places", 1001), ("discount", 2)])
def test_a_bad_setting_is_named(name, value):
    with pytest.raises(ValueError, match=name):
        RingWorld(**{name: value})
