import numpy as np
import pytest

from reference import verifier
from reference.runtime.baselines import RandomRLN
from tests import oracles
from tests.lwb_support import SMALL, nothing, replayed, small
from tests.support import (
    N_INPUTS,
    assert_close,
    assert_identical,
    data,
    make,
    needs_steady_blas,
    new_model,
    state_of,
)

pytestmark = pytest.mark.filterwarnings("ignore::reference.runtime.health.OvershootWarning")


def test_only_a_strictly_lower_finite_loss_is_ahead():
    before, after = [2, 2, 2, 2, 2, np.nan, np.inf, 0], [1.9, 1, 2, 3, np.nan, 1, 1, 0]
    assert np.flatnonzero(verifier.is_ahead(np.array([before, after]))).tolist() == [0, 1]


def test_verify_is_pure():
    learner, (states, targets), losses = small(), data(6, runs=(1,)), np.ones((2, 1))
    before = state_of(learner.model, learner.descent)
    _, total = verifier.verify(learner.model, losses, states[None], targets[None])
    assert state_of(learner.model, learner.descent) == before and (losses == 1).all()
    assert_close(total[0, 0], 1 + replayed(learner.predictor(), states[0], targets[0])[0])


def test_finiteness_is_judged_for_each_network_of_each_run():
    learner = make("LwB", seeds=[0, 1, 2])
    learner.model.head[1, 2, 0] = np.nan
    assert verifier.is_finite(learner.model, learner.descent).tolist() == [
        [True] * 3,
        [True, True, False],
    ]


@pytest.mark.parametrize("value", [None, np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("where", ["weight", "bias", "head"])
@needs_steady_blas
def test_identical_nan_and_infinite_proposals_are_rejected(value, where):
    def spoil(draft):
        if value is not None:
            array = draft.head if where == "head" else getattr(draft.layers[-1], where)
            array.flat[draft.rng.integers(array.size)] = value

    learner = small(proposal=spoil)
    predictions = learner.run(*data(180))
    assert learner.statistics == {"decided": 20, "accepted": 0, "verification_steps": 120}
    assert_identical(predictions, small(proposal=nothing).run(*data(180)))
    assert_close(predictions, RandomRLN(N_INPUTS, learning_rate=0, rng=0, **SMALL).run(*data(180)))


def test_at_rest_the_head_stands_still_and_the_loss_is_that_of_plain_regression():
    model, stream = new_model(0), data(6)
    trace, total = verifier.verify_at_rest(model, np.ones(()), *stream)
    assert (trace.heads == model.head).all()
    assert_close(total, 1 + 6 * oracles.regression_loss(model.network.layers, model.head, *stream))


def test_a_second_moment_that_has_overflowed_is_not_finite():
    learner = small()
    learner.descent.moments["network"].second[1, 0, 3] = np.inf
    assert verifier.is_finite(learner.model, learner.descent).tolist() == [[True], [False]]


def test_a_step_size_of_zero_is_at_rest_too():
    model = small().predictor()
    model.rule_values[...] = -np.inf
    assert not verifier.at_rest(model).step_size.any()
