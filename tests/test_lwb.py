import numpy as np
import pytest

from reference import lwb, proposals
from reference.model import Optimizer, start_moments
from tests import oracles
from tests.support import (
    ADAM,
    assert_close,
    assert_identical,
    data,
    new_model,
    oracle_of,
    state_of,
    weights_of,
)

RATES = (1e-3, 0.03, 0.3)


def start(seed):
    model = new_model(seed)
    return model, Optimizer(start_moments(model), 0.01, **ADAM)


@pytest.mark.parametrize(("k", "m"), [(1, 1), (3, 5), (4, lwb.PIECE), (2, 2 * lwb.PIECE + 3)])
def test_the_loop_is_learning_with_backtracking(k, m):
    (model, optimizer), stream = start(k), data(8 * (k + m))
    rng = np.random.default_rng(0)
    rates = [RATES[rng.integers(3)] for _ in range(8)]
    oracle, predictions, verdicts = oracles.backtracking(oracle_of(model), *stream, k, m, rates)
    propose = proposals.Proposer(proposals.gradient, RATES, np.random.default_rng(0))
    predicted, decided = lwb.run(model, optimizer, propose, *stream, k, m)
    assert decided == verdicts
    assert set(verdicts) == {False, True}
    assert_close(predicted, predictions, 1e-8)
    assert_close(weights_of(model), oracle.weights(), 1e-8)
    assert optimizer.moments["network"].steps == sum(verdicts)


def test_a_rejected_proposal_leaves_no_trace():
    def ruin(model, optimizer, trace, accepted):
        for array in (model.arrays() | optimizer.arrays()).values():
            array += 3

    ruined, idle = start(0), start(0)
    predictions, verdicts = lwb.run(*ruined, ruin, *data(10), 2, 3)
    assert_identical(predictions, lwb.run(*idle, lambda *_: None, *data(10), 2, 3)[0])
    assert verdicts == [False, False]
    assert state_of(*ruined) == state_of(*idle)


def test_a_proposer_is_shown_the_last_k_steps_and_the_last_verdict():
    propose, seen = proposals.Proposer(proposals.gradient, RATES, np.random.default_rng(0)), []

    def watch(model, optimizer, trace, accepted):
        seen.append((trace.activations[0], accepted))
        propose(model, optimizer, trace, accepted)

    states, targets = data(50)
    _, verdicts = lwb.run(*start(0), watch, states, targets, 2, 3)
    windows, told = zip(*seen, strict=True)
    assert_identical(np.stack(windows), states.reshape(10, 5, -1)[:, :2])
    assert list(told) == [False, *verdicts[:-1]]
    assert set(told) == {False, True}
