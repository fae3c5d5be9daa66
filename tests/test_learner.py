"""What every learner promises."""

import copy
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reference.runtime.streams import OnlineSineRegression
from tests.support import LEARNERS, assert_close, assert_identical, data, make, seeds, snapshot

pytestmark = [
    pytest.mark.parametrize("name", LEARNERS),
    pytest.mark.filterwarnings("ignore::reference.runtime.health.OvershootWarning"),
]
T = 40
few = settings(max_examples=settings.default.max_examples // 3)
dtypes = st.sampled_from(["float32", "float64"])


@few
@given(seeds, st.integers(0, T - 1))
def test_no_prediction_sees_its_own_or_a_later_target(name, seed, t):
    states, targets = data(T, seed)
    expected = make(name, rng=seed).run(states, targets)
    targets[t:] += 1
    states[t + 1 :] *= -1
    assert_identical(make(name, rng=seed).run(states, targets)[: t + 1], expected[: t + 1])


@few
@given(seeds, st.lists(st.integers(0, T), max_size=8), dtypes)
def test_a_stream_cut_anywhere_gives_identical_predictions(name, seed, cuts, dtype):
    whole, cut = (make(name, rng=seed, dtype=dtype) for _ in range(2))
    pieces = zip(*(np.split(array, sorted(cuts)) for array in data(T, seed)), strict=True)
    predictions = np.concatenate([cut.run(*piece) for piece in pieces])
    assert_identical(predictions, whole.run(*data(T, seed)))
    assert predictions.dtype == dtype
    assert snapshot(cut) == snapshot(whole)


@few
@given(st.lists(seeds, min_size=1, max_size=4), dtypes)
def test_a_run_is_identical_alone_and_in_a_batch(name, seeds, dtype):
    states, targets = data(T, runs=(len(seeds),))
    together = make(name, seeds=seeds, dtype=dtype).run(states, targets)
    for run, seed in enumerate(seeds):
        alone = make(name, rng=seed, dtype=dtype).run(states[run], targets[run])
        assert_identical(together[run], alone)


def test_inputs_are_never_modified_or_kept(name):
    states, targets = data(T)
    states.flags.writeable = targets.flags.writeable = False
    expected, learner = make(name, rng=0).run(states, targets), make(name, rng=0)
    mine = states[:7].copy(), targets[:7].copy()
    for array in *mine, learner.run(*mine):
        array[...] = np.nan
    assert_identical(learner.run(states[7:], targets[7:]), expected[7:])


def test_predict_says_what_run_will_and_changes_nothing(name):
    learner, (states, targets) = make(name, rng=0), data(16)
    for t in range(16):
        before = snapshot(learner)
        foretold, features = learner.predict(states)[t], learner.features(states)
        assert snapshot(learner) == before
        assert features.shape == (16, learner.widths[-1])
        assert_close(foretold, learner.run(states[t : t + 1], targets[t : t + 1])[0])


def test_a_copy_goes_on_alone_and_identically(name):
    learner = make(name, rng=0)
    learner.run(*data(13))
    twin = copy.deepcopy(learner)
    assert_identical(twin.run(*data(T)), learner.run(*data(T)))


def test_draws_from_the_users_generator_do_not_disturb_a_run(name):
    rng = np.random.default_rng(5)
    learner = make(name, rng=rng)
    rng.random(10)
    assert_identical(learner.run(*data(T)), make(name, rng=5).run(*data(T)))
    assert (make(name, rng=6).run(*data(T)) != make(name, rng=5).run(*data(T))).any()


@pytest.mark.filterwarnings("ignore::reference.runtime.health.DivergenceWarning")
def test_memory_does_not_grow_with_the_stream(name):
    learner, stream, held = make(name, rng=0), OnlineSineRegression(2, rng=0), []
    tracemalloc.start()
    for _ in range(4):
        learner.run(*stream.take(200))
        arrays = tracemalloc.DomainFilter(True, np.lib.tracemalloc_domain)
        held.append(sum(t.size for t in tracemalloc.take_snapshot().filter_traces([arrays]).traces))
    tracemalloc.stop()
    assert held[-1] <= held[0]
