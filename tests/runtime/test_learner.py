"""What every learner promises."""

import copy
import pickle
import sys
import tracemalloc
from itertools import combinations

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from reference import mlp
from reference.beyond.recurrent_oml import RecurrentOML
from tests import strict_cupy
from tests.support import (
    EVERY_LEARNER,
    assert_close,
    assert_identical,
    assert_same_run,
    data_for,
    make,
    reloaded,
    seeds,
    snapshot,
)

pytestmark = [
    pytest.mark.parametrize("name", EVERY_LEARNER),
    pytest.mark.filterwarnings("ignore::reference.runtime.health.OvershootWarning"),
]
T = 40
few = settings(max_examples=settings.default.max_examples // 5)
dtypes = pytest.mark.parametrize("dtype", ["float32", "float64"])
seedings = pytest.mark.parametrize(
    ("seeding", "runs"), [({"rng": 0}, ()), ({"seeds": [1, 2]}, (2,))], ids=["rng", "seeds"]
)


def test_no_prediction_sees_its_own_or_a_later_target(name):
    expected = make(name, rng=0).run(*data_for(name, 23))
    for t in 0, 1, 2, 3, 4, 5, 7, 8, 14:
        (states, targets), (other_states, other_targets) = (data_for(name, 23, s) for s in (0, 1))
        states[t + 1 :], targets[t:] = other_states[t + 1 :], 2 + other_targets[t:]
        changed = make(name, rng=0).run(states, targets)
        assert_identical(changed[: t + 1], expected[: t + 1])
        assert changed[-1] != expected[-1]


@dtypes
@few
@given(seed=seeds, cuts=st.lists(st.integers(0, T), max_size=8))
@example(seed=1, cuts=range(T))
@example(seed=1, cuts=[0, 5, 5, 6, 17])
@example(seed=1, cuts=[4, 8])
def test_a_stream_cut_anywhere_gives_identical_predictions(name, dtype, seed, cuts):
    (whole, cut), stream = (
        (make(name, rng=seed, dtype=dtype) for _ in range(2)),
        data_for(name, T, seed),
    )
    pieces = zip(*(np.split(array, sorted(cuts)) for array in stream), strict=True)
    predictions = np.concatenate([cut.run(*piece) for piece in pieces])
    assert_identical(predictions, whole.run(*stream))
    assert predictions.dtype == dtype
    assert snapshot(cut) == snapshot(whole)


@dtypes
@few
@given(seeds=st.lists(seeds, min_size=1, max_size=4))
@example(seeds=[7, 8, 9])
def test_a_run_is_identical_alone_and_in_a_batch(name, dtype, seeds):
    states, targets = data_for(name, 23, runs=(len(seeds),))
    together = make(name, seeds=seeds, dtype=dtype).run(states, targets)
    assert together.dtype == dtype
    for run, seed in enumerate(seeds):
        alone = make(name, rng=seed, dtype=dtype).run(states[run], targets[run])
        assert_same_run(name, together[run], alone)


def test_inputs_are_never_modified_or_kept(name):
    states, targets = data_for(name, T)
    states.flags.writeable = targets.flags.writeable = False
    expected, learner = make(name, rng=0).run(states, targets), make(name, rng=0)
    mine = states[:7].copy(), targets[:7].copy()
    for array in *mine, learner.run(*mine):
        array[...] = np.nan
    assert_identical(learner.run(states[7:], targets[7:]), expected[7:])


def test_predict_says_what_run_will_and_changes_nothing(name):
    learner, (states, targets) = make(name, rng=0), data_for(name, 16)
    for t in range(16):
        before = snapshot(learner)
        foretold, features = learner.predict(states[t:])[0], learner.features(states[t:])
        if not isinstance(learner, RecurrentOML):  # Only there does a state depend on the last.
            assert_close(learner.predict(states)[t], foretold)
        assert snapshot(learner) == before
        assert features.shape == (16 - t, learner.widths[-1])
        assert_close(foretold, learner.run(states[t : t + 1], targets[t : t + 1])[0])
    assert learner.predict(states[:0]).shape == (0,)


@dtypes
def test_a_loaded_copied_or_pickled_learner_goes_on_alone_and_identically(name, dtype):
    learner = make(name, rng=2, dtype=dtype)
    learner.run(*data_for(name, 14))
    twins = reloaded(learner), copy.deepcopy(learner), pickle.loads(pickle.dumps(learner))
    expected = learner.run(*data_for(name, T, 1))
    for twin in twins:
        assert_identical(twin.run(*data_for(name, T, 1)), expected)
        assert snapshot(twin) == snapshot(learner)


def test_draws_from_the_users_generator_do_not_disturb_a_run(name):
    rng, stream = np.random.default_rng(5), data_for(name, T)
    learner, expected = make(name, rng=rng), make(name, rng=5).run(*stream)
    rng.random(10)
    assert_identical(learner.run(*stream), expected)
    assert (make(name, rng=6).run(*stream) != expected).any()


def test_a_stand_in_for_cupy_gives_the_same_predictions_and_weights(name, monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", strict_cupy.module)
    host, device = (make(name, rng=4, backend=backend) for backend in ("numpy", "cupy"))
    states, targets = data_for(name, 23)
    assert_close(device.run(states, targets), host.run(states, targets))
    assert_close(device.predict(states[:3]), host.predict(states[:3]))
    for key, array in device.get_weights().items():
        assert_close(array, host.get_weights()[key])
    device.set_weights(host.get_weights())
    assert_close(device.predict(states[:3]), host.predict(states[:3]))


@pytest.mark.filterwarnings("ignore::reference.runtime.health.DivergenceWarning")
def test_memory_does_not_grow_with_the_stream(name):
    learner, held = make(name, rng=0), []
    tracemalloc.start()
    for seed in range(4):
        learner.run(*data_for(name, 200, seed))
        arrays = tracemalloc.DomainFilter(True, np.lib.tracemalloc_domain)
        held.append(sum(t.size for t in tracemalloc.take_snapshot().filter_traces([arrays]).traces))
    tracemalloc.stop()
    assert held[-1] <= held[0]


def held_arrays(value, path):
    """Every array that `value` keeps, by each path to it. A network's layers are its views."""
    if isinstance(value, np.ndarray):
        return {path: value}
    if isinstance(value, mlp.Network):
        return {path: value.flat}
    if isinstance(value, list | tuple):
        value = dict(enumerate(value))
    if type(value).__module__.startswith("reference."):
        value = vars(value)
    parts = value.items() if isinstance(value, dict) else ()
    return {p: x for key, part in parts for p, x in held_arrays(part, f"{path}.{key}").items()}


def test_each_array_has_one_owner_and_one_name(name):
    learner = make(name, seeds=[0, 1])
    for steps in 0, 23:
        learner.run(*data_for(name, steps, runs=(2,)))
        held, saved = held_arrays(learner, "learner"), learner.arrays()
        for arrays in held, saved:
            pairs = combinations(arrays, 2)
            assert [(a, b) for a, b in pairs if np.shares_memory(arrays[a], arrays[b])] == []
        for key, array in saved.items():
            assert any(np.shares_memory(array, owner) for owner in held.values()), key
    with pytest.raises(AttributeError, match=r"head.*set_weights"):
        learner.head = np.zeros(5)


@seedings
def test_weights_are_named_copies(name, seeding, runs):
    learner = make(name, dtype="float32", **seeding)
    learner.run(*data_for(name, 14, runs=runs))
    before, weights = snapshot(learner), learner.get_weights()
    for i, width in enumerate(learner.widths):
        assert weights[f"weight_{i}"].shape[-1] == width
        assert weights[f"bias_{i}"].shape == (*runs, width)
    for array in weights.values():
        assert (type(array), array.dtype, array.shape[: len(runs)]) == (np.ndarray, "float32", runs)
        array[...] = np.nan
    assert snapshot(learner) == before


@seedings
@pytest.mark.parametrize("steps", [0, 12, 14])
def test_a_learner_given_weights_predicts_as_their_source_did(name, seeding, runs, steps):
    source, learner = make(name, **seeding), make(name, **seeding)
    source.run(*data_for(name, steps, runs=runs))
    learner.run(*data_for(name, 19, 5, runs))
    weights, (states, targets) = source.get_weights(), data_for(name, 6, 9, runs)
    learner.set_weights({key: array.tolist() for key, array in weights.items()})
    for key, array in learner.get_weights().items():
        assert_close(array, weights[key], 1e-14)
    learner.set_weights(weights)
    for array in weights.values():
        array[...] = np.nan
    assert_close(learner.predict(states), source.predict(states))
    assert_close(reloaded(learner).predict(states), source.predict(states))
    assert_close(learner.run(states, targets)[..., 0], source.run(states, targets)[..., 0])


def test_bad_weights_are_named_and_leave_the_learner_as_it_was(name):
    learner, good = make(name, rng=0, dtype="float32"), make(name, rng=1).get_weights()
    learner.run(*data_for(name, 14))
    before = snapshot(learner)
    cases = [(list(good.values()), "weights must be a dict"), (good | {"extra": 1.0}, "extra")]
    for key, array in good.items():
        values = array[None], array + np.nan, array + 1e60, array + 1j, "text", None
        cases += [(good | {key: value}, key) for value in values]
        cases.append(({other: x for other, x in good.items() if other != key}, f"lacks {key}"))
    cases += [(good | {key: -good[key] - 1}, key) for key in ("step_size", "l1") if key in good]
    for weights, message in cases:
        with pytest.raises((ValueError, TypeError), match=message):
            learner.set_weights(weights)
        assert snapshot(learner) == before
