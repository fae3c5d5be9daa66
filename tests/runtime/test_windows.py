"""The ways in which a stream can arrive, other than as each run's own blocks."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reference.runtime.health import DivergenceWarning, OvershootWarning
from tests.support import (
    EVERY_LEARNER,
    assert_close,
    assert_identical,
    data,
    data_for,
    make,
    reloaded,
    snapshot,
)

T = 21
CASES = [(name, {}) for name in EVERY_LEARNER] + [("LwB", {"heads_rest": True})]
WAYS = ["learn", "predict", "predict", "predict", "predict another", "run", "save"]


@pytest.mark.parametrize(("name", "own"), CASES)
@settings(max_examples=settings.default.max_examples // 6)
@given(st.lists(st.sampled_from(WAYS), min_size=T, max_size=T), st.sampled_from([(), (2,)]))
def test_single_samples_mix_freely_with_blocks(name, own, ways, runs):
    seeding = {"seeds": [0, 1]} if runs else {"rng": 0}
    (states, targets), whole = data_for(name, T, runs=runs), make(name, **seeding, **own)
    expected, learner = whole.run(states, targets), make(name, **seeding, **own)
    for t, way in enumerate(["predict"] * 5 + ways[5:]):
        state, target = states[..., t, :].copy(), targets[..., t]
        if way == "run":
            prediction = learner.run(state[..., None, :], target[..., None])
            assert_identical(prediction, expected[..., t, None])
            continue
        if way.startswith("predict"):
            prediction = learner.predict_one(state)
            assert type(prediction) is (np.ndarray if runs else float)
            assert_close(prediction, expected[..., t])
        if way == "predict another":
            learner.predict_one(states[..., t - 1, :])
        learner.learn_one(state, target)
        state[...] = np.nan
        assert learner.steps == t + 1
        learner = reloaded(learner) if way == "save" else learner
    assert snapshot(learner) == snapshot(whole)


@pytest.mark.parametrize("name", EVERY_LEARNER)
def test_one_stream_serves_all_runs(name):
    (states, targets), (shared, each) = data_for(name, T), (make(name, seeds=[0, 1]) for _ in "ab")
    expected = each.run(np.stack([states] * 2), np.stack([targets] * 2))
    assert_identical(shared.run(states, targets), expected)
    assert_identical(shared.predict(states), each.predict(np.stack([states] * 2)))
    assert_close(shared.predict_one(states[0]), each.predict(states[:1])[:, 0])
    assert snapshot(shared) == snapshot(each)


def test_predict_one_follows_new_weights():
    learner, source, (states, targets) = make("OML", rng=0), make("OML", rng=1), data(3)
    learner.learn_one(states[0], targets[0])
    learner.predict_one(states[1])
    learner.set_weights(source.get_weights())
    assert learner.predict_one(states[1]) == source.predict_one(states[1])


@pytest.mark.parametrize(
    ("state", "target", "message"),
    [
        ([1, 2], 0, r"state must have shape \(3,\), not \(2,\)"),
        ([1, 2, np.nan], 0, r"state\[2\] is NaN"),
        ([1, 2, 3], np.inf, "target.* infinite"),
        ([1, 2, 3], [1, 2], "target must have shape"),
        ({"x": 1}, 0, "state must hold real numbers.*dict"),
    ],
)
def test_a_bad_sample_is_named_and_changes_nothing(state, target, message):
    learner = make("OML", rng=0)
    before = snapshot(learner)
    with pytest.raises((ValueError, TypeError), match=message):
        learner.learn_one(state, target)
    assert snapshot(learner) == before


def test_a_divergence_inside_an_open_window_has_the_same_step_either_way():
    (states, targets), steps = data(12), []
    for one_at_a_time in False, True:
        learner = make("OML", k=50, step_size=30.0, max_gain=None, rng=0)
        with pytest.warns(OvershootWarning), pytest.warns(DivergenceWarning):
            if one_at_a_time:
                list(map(learner.learn_one, states, targets))
            else:
                learner.run(states, targets)
            steps.append(learner.diverged_at)
    assert steps[0] == steps[1] > 0
