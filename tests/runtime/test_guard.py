import re
import sys
import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reference import ERRLN, OML, LwB, OnlineSineRegression, RandomRLN, TenStateRing, pln
from reference.beyond.generate_and_test import GenerateAndTest
from reference.beyond.gradient_rules import Descent
from reference.beyond.rule_oml import RuleOML
from reference.runtime import guard
from reference.runtime.health import OvershootWarning
from tests import oracles, strict_cupy
from tests.runtime.support import BASICS
from tests.support import (
    N_INPUTS,
    assert_close,
    assert_identical,
    assert_same_run,
    data,
    data_for,
    make,
    one_run,
    oracle_of,
    reloaded,
    seeds,
    snapshot,
    vector,
)

pytestmark = pytest.mark.filterwarnings("ignore::reference.runtime.health.OvershootWarning")
NAMES = ["OML", "OML-raw-clipped", "RandomRLN", "ERRLN", "LwB", "LwB-sequential"]
NAMES += ["GenerateAndTest", "RuleOML-Descent", "RecurrentOML"]
every_head = pytest.mark.parametrize("name", NAMES)


def guarded(name, max_gain, step_size=0.05, **changes):
    if name.startswith("RuleOML"):
        return make(name, rule=Descent(step_size, max_gain=max_gain), **changes)
    return make(name, step_size=step_size, max_gain=max_gain, **changes)


def growing(name, steps, seed=0, runs=()):
    """A stream on which γ is cut several times, in the middle of windows too."""
    states, targets = data_for(name, steps, seed, runs)
    states[..., 0] *= 1.15 ** np.arange(steps)
    return states, targets


def oracle_for(learner, optimizer="adam"):
    plain = oracle_of(one_run(learner.predictor()), optimizer)
    return oracles.GuardedLearner(**vars(plain), max_gain=learner.max_gain)


def weights(learner):
    return oracles.flatten(list(learner.get_weights().values()))


def test_damping_by_hand():
    gains = vector(1, 2, 5, 9, 9.9, 11, 3, 21, 50)[:, None]
    found = guard.damping(gains**0.5 * [1, 0], pln.Rule(vector(0.25, 7), vector(0, 0)), 0.6)
    assert_close(found[:, 0], 0.3 / vector(0.3, 0.3, 1.25, 1.25, 1.25, 2.75, 2.75, 2.75, 12.5))


def test_a_gain_of_exactly_the_limit_is_not_cut():
    rule = pln.Rule(vector(0.25), vector(0))
    assert guard.damping(np.array([[2.0]]), rule, 1.0) is None
    assert guard.damping(np.array([[2.0], [4.0], [4.0]]), rule, 1.0).tolist() == [
        [1],
        [1 / 8],
        [1 / 8],
    ]


@given(seeds, st.sampled_from([1, 4, 20]), st.sampled_from(["adam", "sgd"]))
def test_guarded_oml_is_the_oracles(seed, k, optimizer):
    learner = OML(N_INPUTS, k=k, max_gain=0.1, optimizer=optimizer, rng=seed, **BASICS)
    oracle, stream = oracle_for(learner, optimizer), growing("OML", 20, seed)
    assert_close(learner.run(*stream), oracles.algorithm_1(oracle, *stream, k), 1e-7)
    assert_close(weights(learner), oracle.weights(), 1e-7)


def with_wild_readings(seed):
    """Its states are large enough for shallow cuts, and two of them call for deep ones."""
    states, targets = data(220, seed)
    states *= np.linspace(3, 12, 220)[:, None]
    states[[60, 130]] *= [[-30], [200]]
    return states, targets


def default_oracle(learner):
    """It has the defaults that docs/api.md lists, and the learner's first network and head."""
    first = learner.get_weights()
    layers = [[first[f"weight_{i}"], first[f"bias_{i}"]] for i in range(2)]
    rule = np.array([[3e-3], [1.0]]) * np.ones(len(first["head"]))
    return oracles.GuardedLearner(
        layers, first["head"], rule, oracles.Adam(1e-4), oracles.Adam(1e-4)
    )


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("kind", [OML, RuleOML, RandomRLN, ERRLN])
def test_a_default_learner_is_the_plain_guarded_loop(kind, seed):
    batches = {"batch_size": 2, "update_ratio": 0.04} if kind is ERRLN else {}  # One a window.
    learner, twin = (kind(N_INPUTS, widths=(8, 6), rng=seed, **batches) for _ in range(2))
    oracle, stream = default_oracle(learner), [x[:200] for x in with_wild_readings(seed)]

    def replay(now):
        return twin.rngs[0].integers(now, size=(1, 2)) if kind is ERRLN else ()

    expected = oracles.algorithm_1(oracle, *stream, 25, kind in (OML, RuleOML), replay)
    assert_close(learner.run(*stream), expected, 1e-9)
    assert_close(learner.get_weights()["step_size"] / oracle.rule[0], np.ones(6), 1e-7)
    assert 3e-3 / 100 < oracle.rule[0].max() < 3e-3 / 2


@pytest.mark.parametrize("seed", range(2))
def test_the_default_lwb_is_the_plain_guarded_loop(seed):
    learner, twin = (LwB(N_INPUTS, widths=(8, 6), rng=seed) for _ in range(2))
    rates = [(1e-5, 1e-4, 1e-3, 1e-2)[twin.rngs[0].integers(4)] for _ in range(4)]
    stream = with_wild_readings(seed)
    oracle, expected, _ = oracles.backtracking(default_oracle(learner), *stream, 5, 50, rates)
    assert_close(learner.run(*stream), expected, 1e-9)
    assert_close(learner.get_weights()["step_size"] / oracle.rule[0], np.ones(6), 1e-7)
    assert 3e-3 / 100 < oracle.rule[0].max() < 3e-3 / 2


@pytest.mark.parametrize("seed", range(6))
def test_each_of_lwbs_networks_has_its_own_guard(seed):
    learner = LwB(N_INPUTS, k=3, m=4, max_gain=0.1, biases="random", rng=seed, **BASICS)
    oracle, stream = oracle_for(learner), growing("LwB", 28, seed)
    oracle, predictions, verdicts = oracles.backtracking(oracle, *stream, 3, 4, [0.01] * 4)
    assert_close(learner.run(*stream), predictions, 1e-7)
    assert_close(weights(learner), oracle.weights(), 1e-7)
    assert learner.statistics["accepted"] == sum(verdicts)
    assert oracle.rule[0].max() < 0.02 / 2


def test_the_default_rule_has_omls_guard():
    settings, stream = {"widths": (5, 4), "k": 7, "learning_rate": 0.01}, growing("OML", 40)
    learners = [kind(N_INPUTS, **settings, rng=0) for kind in (OML, RuleOML)]
    assert_close(*(learner.run(*stream) for learner in learners))
    assert_close(*(learner.get_weights()["step_size"] for learner in learners))
    assert learners[1].get_weights()["step_size"].max() < 1e-3


@pytest.mark.parametrize("name", ["OML", "OML-raw-clipped", "RuleOML-Descent"])
@pytest.mark.parametrize(("cut", "kept"), [(3, 3), (3.99, 3.99), (4.01, 2), (1e7, 2)])
def test_a_cut_holds_for_its_window_and_only_a_halving_of_a_deep_one_lasts(name, cut, kept):
    still, state = {"learning_rate": 0, "rule_learning_rate": 0, "rng": 0}, np.ones((1, N_INPUTS))
    gain = (guarded(name, None, **still).features(state) ** 2).sum()  # With γ = 1.
    first = 0.1 * cut / gain
    learner = guarded(name, 0.2, first, **still)
    for _ in range(learner.k - 1):
        learner.run(state, [1.0])
        assert_close(cut * learner.get_weights()["step_size"] / first, np.ones(5))
    learner.run(state, [1.0])
    assert_close(kept * learner.get_weights()["step_size"] / first, np.ones(5))


def test_a_cut_of_exactly_fourfold_lasts_whole():
    assert guard.lasting(vector(1, 0.25, 0.2499, 0)).tolist() == [1, 0.25, 0.5, 0.5]


@pytest.mark.parametrize("kind", [OML, LwB, RandomRLN, RuleOML])
def test_a_default_learner_recovers_from_a_wild_reading(kind):
    def late_error(reading):
        rng = np.random.default_rng(0)
        states = rng.normal(size=(3000, 4))
        targets = states @ rng.normal(size=4) * np.where(np.arange(3000) < 1500, 1, -1)
        states[1010, 0] = reading
        errors = kind(4, widths=(64, 64), rng=1).run(states, targets) - targets
        return np.mean(errors[2500:] ** 2)

    assert late_error(-9999) < 3 * late_error(0)


@every_head
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.filterwarnings("error")
def test_where_nothing_would_overshoot_no_bit_changes(name, dtype):
    on, off = (guarded(name, gain, 1e-3, dtype=dtype, seeds=[0, 1]) for gain in (1.0, None))
    assert_identical(*(learner.run(*data_for(name, 45, runs=(2,))) for learner in (on, off)))
    assert snapshot(on) == snapshot(off)


@every_head
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_cuts_do_not_depend_on_the_pieces_the_batch_or_later_steps(name, dtype):
    states, targets = growing(name, 30, runs=(2,))
    states[0] = data_for(name, 30)[0]
    whole = guarded(name, 0.1, seeds=[0, 1], dtype=dtype)
    expected = whole.run(states, targets)
    assert whole.health.overshot_at[1] >= 0
    for run in 0, 1:
        alone, found = guarded(name, 0.1, rng=run, dtype=dtype), []
        for t in range(30):
            found.append(alone.run(states[run, t : t + 1], targets[run, t : t + 1]))
            alone = reloaded(alone) if t % 7 == 0 else alone
        assert_same_run(name, np.concatenate(found), expected[run])


@every_head
def test_predict_and_predict_one_know_of_the_cuts(name):
    (states, targets), learner = growing(name, 30), guarded(name, 0.1, rng=1)
    for t, expected in enumerate(guarded(name, 0.1, rng=1).run(states, targets)):
        assert_close(learner.predict_one(states[t]), expected, 1e-9)
        assert_close(learner.predict(states[t:])[0], expected, 1e-9)
        learner.learn_one(states[t], targets[t])


@every_head
def test_a_device_makes_the_same_cuts_with_no_more_waits(name, monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", cupy := strict_cupy.module)
    stream, waits = growing(name, 30, runs=(2,)), []
    for max_gain, step_size in (None, 1e-9), (0.1, 0.05):
        learner = guarded(name, max_gain, step_size, seeds=[0, 1], backend="cupy")
        before, found = cupy.waits, learner.run(*stream)
        waits.append(cupy.waits - before)
    assert_close(found, guarded(name, 0.1, seeds=[0, 1]).run(*stream), 1e-8)
    assert waits[0] == waits[1]


def test_on_a_device_it_adds_at_most_5_percent_to_a_windows_launches(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", cupy := strict_cupy.module)

    def launches(max_gain):
        learner = OML(N_INPUTS, widths=(8,) * 5, max_gain=max_gain, backend="cupy", rng=0)
        cupy.launches = 0
        learner.run(*data(250))
        return cupy.launches

    assert launches(1.0) <= 1.05 * launches(None)


@every_head
def test_it_says_once_when_it_first_cut_and_how_to_turn_it_off(name):
    (states, targets), learner = growing(name, 30), guarded(name, 0.1, rng=1)
    bare = guarded(name, None, rng=1).run(states[:12], targets[:12])
    with pytest.warns(OvershootWarning, match="step_size was divided.*max_gain=None") as caught:
        found = np.concatenate([learner.run(states[t : t + 6], targets[t : t + 6]) for t in (0, 6)])
        learner.run(states[12:], targets[12:])
    (warning,), step = caught, learner.health.overshot_at[0]
    assert f"at step {step}," in str(warning.message) and warning.filename == __file__
    assert_identical(found[: step + 1], bare[: step + 1])


@pytest.mark.parametrize("name", ["OML", "LwB"])
def test_the_warning_gives_the_divisor(name):
    learner, state = guarded(name, 1.0, 100.0, rng=0), np.ones((1, N_INPUTS))
    gain = 100 * (learner.features(state) ** 2).sum()
    with pytest.warns(OvershootWarning, match=re.escape(f"divided by {2 * gain:.2g} ")):
        learner.run(state, [1.0])


@pytest.mark.parametrize(("max_gain", "blamed"), [(None, False), (1.0, False), (1.5, True)])
def test_only_a_limit_above_one_is_blamed_for_a_divergence(max_gain, blamed):
    assert ("max_gain" in guarded("OML", max_gain).likely_causes(0)) == blamed


def test_a_step_that_has_not_come_cuts_nothing():
    learner, (states, targets) = guarded("OML", 1.0, 1e-3, rng=0), data(2)
    start = learner.get_weights()
    learner.run(states * [[1], [1e3]], targets)  # The window keeps these rows.
    learner.set_weights(start)
    learner.run(states[:1], targets[:1])
    assert_close(learner.get_weights()["step_size"], start["step_size"])


def test_a_resting_head_still_has_its_step_sizes():
    learner = guarded("LwB", 1.0, 1e-3, heads_rest=True, rng=0)
    learner.run(*data(learner.k + 1))
    assert_close(learner.get_weights()["step_size"], np.full(5, 1e-3))


def test_a_cut_of_the_proposal_alone_is_reported_too():
    def inflate(draft):
        draft.layers[-1].bias[...] = 100

    learner = make("LwB", proposal=inflate, rng=0)
    with pytest.warns(OvershootWarning, match="at step 2,"):
        learner.run(*data(7))
    assert_close(learner.get_weights()["step_size"], np.full(5, 3e-3))
    with warnings.catch_warnings(action="error"):  # What is left of that proposal is not news.
        learner.set_weights(learner.get_weights())
        learner.run(*data(2))


@pytest.mark.parametrize("kind", [OML, LwB, RandomRLN, ERRLN, GenerateAndTest, RuleOML])
def test_the_defaults_learn_the_ring(kind):
    states, targets = TenStateRing(rng=3).take(500)
    learner = kind(1, widths=(100, 100), dtype="float32", rng=4)
    assert np.mean((learner.run(states, targets) - targets)[250:] ** 2) < np.mean(targets**2)
    assert learner.diverged_at is None and learner.health.overshot_at[0] >= 0


def test_the_defaults_stay_finite_on_states_in_any_units():
    states, targets = OnlineSineRegression(3, rng=0).take(600)
    errors = OML(4, widths=(64, 64), rng=0).run(1000 * states, targets) - targets
    assert np.median(abs(errors[300:])) < np.median(abs(errors[:10]))
