import autograd
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reference.beyond.continual_backprop import MATURITY, Renewing
from reference.mlp import Network
from tests.continual import oracle
from tests.continual.oracle import close, quickly, rngs

SIZES = 3, 4, 1


def learner_and_sample(rng, **settings):
    learner = Renewing(Network(rng.normal(size=(2, 21)), SIZES), rng, **settings)
    return learner, (rng.normal(size=(2, 1, 3)), rng.normal(size=(2, 1, 1)))


@quickly
@given(rngs, st.booleans())
def test_each_run_descends_its_own_squared_error(rng, hidden_learns):
    learner, sample = learner_and_sample(rng, learning_rate=0.1, hidden_learns=hidden_learns)
    before, errors = learner.network.flat.copy(), learner.step(*sample)

    def loss(flat, x, y):
        return oracle.squared_error(oracle.outputs(flat, SIZES, x), y)

    for flat, x, y, error, after in zip(before, *sample, errors, learner.network.flat, strict=True):
        moves = (np.arange(21) >= 16) | hidden_learns
        close(error, loss(flat, x, y))
        close(after, flat - 0.1 * moves * autograd.grad(loss)(flat, x, y))


@pytest.mark.parametrize(("by_contribution", "weakest"), [(False, 1), (True, 2)])
def test_the_weakest_unit_is_replaced_once_mature_and_then_has_no_say(by_contribution, weakest):
    learner, sample = learner_and_sample(
        np.random.default_rng(0),
        learning_rate=0,
        replacement_rate=0.25,
        by_contribution=by_contribution,
    )
    (incoming, bias), (head, _) = learner.network.layers
    incoming[...], bias[...], head[..., 0] = 0, [1, 1, 0.01, 1], [2, -1, 3, -4]
    for _ in range(MATURITY - 1):
        learner.step(*sample)
    assert not incoming.any()
    learner.step(*sample)
    replaced = np.tile(np.arange(4) == weakest, (2, 1))
    for found in incoming.any(axis=1), head[..., 0] == 0, learner.age == 0:
        assert np.array_equal(found, replaced)
    learner.step(*sample)
    assert (learner.age[:, weakest] == 1).all()


def test_units_are_replaced_at_the_given_rate(monkeypatch):
    rng, calls = np.random.default_rng(0), []
    learner, sample = learner_and_sample(rng, learning_rate=0, replacement_rate=1 / 64)
    monkeypatch.setattr(learner, "replace", lambda: calls.append(learner.age[0, 0]))
    for _ in range(50):
        learner.step(*sample)
    assert calls == [16, 32, 48]
