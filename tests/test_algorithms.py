"""Each learner beside a plain loop over the oracles, for a few windows."""

import numpy as np
import pytest
from autograd import grad
from hypothesis import given
from hypothesis import strategies as st

from reference.beyond.generate_and_test import GenerateAndTest
from reference.runtime.baselines import ERRLN, OnlineSGD, RandomRLN
from reference.runtime.oml import OML
from reference.runtime.streams import OnlineSineRegression
from tests import oracles
from tests.oracles import flatten, unflatten
from tests.support import N_INPUTS, assert_close, assert_identical, data, seeds

ADAM = {"betas": (0.8, 0.95), "epsilon": 1e-5}
TRACKER = {"widths": (5, 4), "step_size": 0.02, "l1": 0.3, "learning_rate": 0.01, **ADAM}


def parameters(learner):
    return [
        [w[0].copy(), b[0].copy()] for w, b in learner.model.network.layers
    ], learner.model.head[0].copy()


class Descent:
    def __init__(self, rate, **_):
        self.rate = rate

    def step(self, theta, gradient):
        return unflatten(flatten(theta) - self.rate * flatten(gradient), theta)


def algorithm_1(learner, states, targets, move_network=True, replay=None):
    """The predictions and final parameters of Javed 2020, Algorithm 1, from the learner's start."""
    (layers, head), predictions = parameters(learner), []
    optimizer = oracles.Adam if learner.optimizer == "adam" else Descent
    network_optimizer = optimizer(0.01, **ADAM)
    rule_optimizer = optimizer(learner.rule_learning_rate or 0.01, **ADAM)
    rule = np.array([[0.02] * 4, [0.3] * 4])
    for start in range(0, len(targets), learner.k):
        piece = states[start : start + learner.k], targets[start : start + learner.k], learner.clip
        grad_layers, *grad_rule = oracles.meta_gradient([layers, *rule], head, *piece)
        _, predicted, head = oracles.window([layers, *rule], head, *piece)
        predictions += predicted
        if learner.rule_scale == "log":
            rule = np.exp(rule_optimizer.step(np.log(rule), rule * grad_rule))
        else:
            rule = np.maximum(rule_optimizer.step(rule, grad_rule), 1e-12)
        if move_network:
            layers = network_optimizer.step(layers, grad_layers)
        for batch in replay(start + learner.k) if replay else ():
            gradient = grad(oracles.regression_loss)(layers, head, states[batch], targets[batch])
            layers = network_optimizer.step(layers, gradient)
    return flatten([predictions, layers, head, rule])


def outcome(learner, states, targets):
    predictions = learner.run(states, targets)
    return flatten([predictions, *parameters(learner), *learner.model.rule()[:2]])


@pytest.mark.filterwarnings("ignore::reference.runtime.health.OvershootWarning")
@given(
    seeds, st.integers(1, 5), st.sampled_from(["adam", "sgd"]), st.sampled_from(["log", "raw"]),
    st.sampled_from([None, 0.002]), st.sampled_from([None, 0.5]),
)  # fmt: skip
def test_oml_is_algorithm_1(seed, k, optimizer, rule_scale, rule_learning_rate, clip):
    options = {"rule_scale": rule_scale, "rule_learning_rate": rule_learning_rate, "clip": clip}
    learner = OML(N_INPUTS, k=k, optimizer=optimizer, rng=seed, **options, **TRACKER)
    expected = algorithm_1(learner, *data(3 * k, seed))
    assert_close(outcome(learner, *data(3 * k, seed)), expected, 1e-8)


@pytest.mark.parametrize("seed", range(3))
def test_random_rln_adapts_only_its_head_and_rule(seed):
    learner = RandomRLN(N_INPUTS, k=4, rng=seed, **TRACKER)
    expected = algorithm_1(learner, *data(12), move_network=False)
    assert_close(outcome(learner, *data(12)), expected)


@pytest.mark.parametrize(("size", "ratio"), [(3, 1), (6, 0.3), (100, 0.5), (5, 2)])
def test_er_rln_replays_the_latest_samples_at_its_ratio(size, ratio):
    settings = {"buffer_size": size, "batch_size": 3, "update_ratio": ratio, "k": 4, **TRACKER}
    learner, twin = (ERRLN(N_INPUTS, rng=1, **settings) for _ in range(2))

    def replay(now):
        latest_in_slot = {t % size: t for t in range(now)}
        due = int(ratio * now) - int(ratio * (now - 4))
        draws = twin.rngs[0].integers(len(latest_in_slot), size=(due, 3))
        return [[latest_in_slot[slot] for slot in batch] for batch in draws]

    expected = algorithm_1(learner, *data(16), move_network=False, replay=replay)
    assert_close(outcome(learner, *data(16)), expected, 1e-8)


@pytest.mark.parametrize("k", [1, 3])
def test_online_sgd_is_adam_on_the_penalised_error(k):
    learner = OnlineSGD(N_INPUTS, widths=(5, 4), k=k, l1=0.2, learning_rate=0.01, rng=0, **ADAM)
    theta, optimizer, (states, targets) = parameters(learner), oracles.Adam(0.01, **ADAM), data(12)
    expected = []

    def objective(theta, t):
        fit = oracles.regression_loss(*theta, states[t : t + k], targets[t : t + k])
        return fit + 0.2 * abs(theta[1]).sum()

    for t in range(0, 12, k):
        expected += list(oracles.features(theta[0], states[t : t + k]) @ theta[1])
        theta = optimizer.step(theta, grad(objective)(theta, t))
    assert_close(learner.run(states, targets), expected)
    assert_close(flatten(parameters(learner)), flatten(theta))


def test_the_defaults_are_the_thesiss():
    learner = OML(51, rng=0)
    assert (learner.widths, learner.k, learner.dtype) == ((400,) * 5, 25, "float64")
    assert_close(flatten(learner.model.rule()[:2]), [3e-3] * 400 + [1.0] * 400)
    assert learner.model.head.var() == pytest.approx(2 / 400, rel=0.25)


def test_an_l1_strength_of_zero_stays_zero():
    learner = OML(N_INPUTS, widths=(4,), k=3, l1=0, rng=0)
    assert np.isfinite(learner.run(*data(30))).all()
    assert not learner.model.rule().l1.any()


def test_oml_learns_features_that_beat_the_random_ones_it_began_with():
    def late_loss(learner):
        states, targets = OnlineSineRegression(3, replace_probability=0.01, rng=0).take(20_000)
        predictions = learner(4, widths=(32, 32), learning_rate=3e-3, rng=0).run(states, targets)
        return np.mean((predictions - targets)[-5000:] ** 2)

    assert late_loss(OML) < 0.7 * late_loss(RandomRLN)


def test_generate_and_test_replaces_the_weakest_mature_feature_and_no_other():
    settings = {"widths": (6, 8), "k": 4, "l1": 0.1, "rng": 0}
    searcher = GenerateAndTest(N_INPUTS, replacement_rate=1 / 32, maturity=8, **settings)
    fixed, (states, targets) = RandomRLN(N_INPUTS, **settings), data(12)
    sizes = []
    for piece in slice(0, 4), slice(4, 8):  # One feature is due each time; none is mature at first.
        assert_identical(searcher.model.network.flat, fixed.model.network.flat)
        assert_identical(*(each.run(states[piece], targets[piece]) for each in (searcher, fixed)))
        sizes.append(abs(fixed.model.head[0]))
    weakest = np.argmin(0.25 * sizes[0] + 0.5 * sizes[1])

    def changed():
        weights = (each.model.network.layers[-1].weight[0] for each in (searcher, fixed))
        return np.flatnonzero(np.not_equal(*weights).any(axis=0)).tolist()

    assert changed() == [weakest]
    assert_close(searcher.model.head[0], fixed.model.head[0] * (np.arange(8) != weakest), 0)
    assert_close([values[0, weakest] for values in searcher.model.rule()[:2]], [3e-3, 0.1])
    searcher.run(states[8:], targets[8:])
    assert len(changed()) == 2  # The newcomer has the least weight, but is too young to go.
