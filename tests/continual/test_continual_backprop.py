import autograd
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reference.continual.continual_backprop import MATURITY, Renewing
from tests.continual import oracle
from tests.continual.oracle import close, quickly, rngs


def parameters(learner):
    """Each run's, as the oracle lays them out."""
    return np.vstack([*learner.incoming, learner.bias, learner.head, learner.offset]).T


@quickly
@given(rngs, st.booleans())
def test_each_run_descends_its_own_squared_error(rng, hidden_learns):
    learner = Renewing(3, 4, 2, rng, learning_rate=0.1, hidden_learns=hidden_learns)
    learner.bias[...], learner.offset[...] = rng.normal(size=(4, 2)), rng.normal(size=2)
    inputs, targets = rng.normal(size=(3, 2)), rng.normal(size=2)
    before, errors = parameters(learner), learner.step(inputs, targets)

    def loss(flat, run):
        return oracle.squared_error(oracle.outputs(flat, (3, 4, 1), inputs.T[run]), targets[[run]])

    moves = (np.arange(21) >= 16) | hidden_learns
    for run, (flat, after) in enumerate(zip(before, parameters(learner), strict=True)):
        close(errors[run], loss(flat, run))
        close(after, flat - 0.1 * moves * autograd.grad(loss)(flat, run))


@pytest.mark.parametrize(("continual", "weakest", "offset"), [(False, 0, 0), (True, 3, -4 * 50)])
def test_the_weakest_unit_is_replaced_once_mature(continual, weakest, offset):
    """Unit 0 has the least weight, 1 varies least, and 2 adds least. 3 can no longer adapt."""
    rng = np.random.default_rng(0)
    learner = Renewing(2, 4, 1, rng, learning_rate=0, replacement_rate=1, continual=continual)
    learner.incoming[..., 0] = [1, 0.01, 0.1, 0.1], [0, 0, 0, 100]
    learner.bias[:, 0], learner.head[:, 0] = [50, 50, 0.1, 50], [1, 2, 2, -4]
    for t in range(MATURITY + 1):
        assert learner.head.all()
        learner.step(np.array([[(-1) ** t], [0]]), np.zeros(1))
    for found in learner.head, learner.bias, learner.age, learner.utility:
        assert np.array_equal(found[:, 0] == 0, np.arange(4) == weakest)
    assert 0 < abs(learner.incoming[:, weakest]).min() < abs(learner.incoming[:, weakest]).max() < 2
    close(learner.offset, np.array([float(offset)]), 1e-4)
    learner.step(np.ones((2, 1)), np.zeros(1))
    assert learner.age[weakest] == 1


def test_continual_backprop_keeps_the_prediction_on_a_steady_input():
    rng = np.random.default_rng(0)
    learner = Renewing(3, 4, 5, rng, learning_rate=0, replacement_rate=1, continual=True)
    inputs = rng.random((3, 5))
    errors = np.array([learner.step(inputs, np.ones(5)) for _ in range(MATURITY + 5)])
    assert not learner.head.any()
    close(errors[-1], errors[0])


def test_each_mature_unit_adds_the_rate_to_the_chance_of_a_replacement():
    learner = Renewing(
        1, 4, 20_000, np.random.default_rng(0), learning_rate=0, replacement_rate=0.1
    )
    learner.age[:3] = MATURITY
    learner.test(np.zeros((4, 20_000)))
    close((learner.age == 0).mean(axis=1), np.array([0.1, 0.1, 0.1, 0]), 0.01)
