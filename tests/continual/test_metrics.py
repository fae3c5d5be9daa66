import numpy as np
import pandas as pd
import pytest
from hypothesis import given

from reference.continual import metrics
from tests.continual.oracle import quickly, rngs


def test_each_metric_on_a_matrix_worked_by_hand():
    scores = [[0.9, 0.8, 0.1], [0.6, 0.7, 0.4], [0.5, 0.6, 1.0]]
    assert metrics.average_accuracy(scores) == pytest.approx(0.7)
    assert metrics.forgetting(scores) == pytest.approx((0.4 + 0.2) / 2)
    assert metrics.backward_transfer(scores) == pytest.approx((-0.4 - 0.1) / 2)
    assert metrics.forward_transfer(scores, [0.9, 0.2, 0.1]) == pytest.approx((0.6 + 0.3) / 2)


@quickly
@given(rngs)
def test_forgetting_is_at_least_minus_backward_transfer_and_equal_at_diagonal_peaks(rng):
    scores = rng.random((3, 5, 5))
    assert (metrics.forgetting(scores) >= -metrics.backward_transfer(scores)).all()
    peaked = scores + np.eye(5)
    assert metrics.forgetting(peaked) == pytest.approx(-metrics.backward_transfer(peaked))


@pytest.mark.parametrize("scores", [[[1.0]], [1.0, 2.0], np.ones((2, 3)), np.full((2, 2), np.nan)])
def test_bad_scores_are_refused(scores):
    with pytest.raises(ValueError, match="scores"):
        metrics.forgetting(scores)


def test_untrained_scores_must_match():
    with pytest.raises(ValueError, match=r"untrained must have shape \(2,\)"):
        metrics.forward_transfer(np.eye(2), [0.1])


def blank_tables():
    rows = [[0.9, None, None], [0.6, 0.7, None], [0.5, 0.6, 1.0]]
    with_nan = np.array(rows, float)
    masked = np.ma.array(np.nan_to_num(with_nan, nan=9), mask=np.isnan(with_nan))
    return [rows, with_nan, masked, pd.DataFrame(rows), pd.DataFrame(rows, dtype="Float64")]


@pytest.mark.parametrize("scores", blank_tables())
def test_only_forward_transfer_needs_scores_on_future_tasks(scores):
    assert metrics.average_accuracy(scores) == pytest.approx(0.7)
    assert metrics.forgetting(scores) == pytest.approx((0.4 + 0.1) / 2)
    assert metrics.backward_transfer(scores) == pytest.approx((-0.4 - 0.1) / 2)
    with pytest.raises(ValueError, match=r"reads scores\[i - 1, i\]"):
        metrics.forward_transfer(scores, [0.1] * 3)


def test_forward_transfer_needs_only_the_next_task():
    scores = [[0.9, 0.8, np.nan], [0.6, 0.7, 0.4], [0.5, 0.6, 1.0]]
    assert metrics.forward_transfer(scores, [0.9, 0.2, 0.1]) == pytest.approx((0.6 + 0.3) / 2)


@pytest.mark.parametrize("scores", [[[0.9, 0.1], [None, 0.8]], [[0.9, np.inf], [0.6, 0.8]]])
def test_a_blank_score_of_a_learned_task_is_refused_and_so_is_an_infinite_one(scores):
    with pytest.raises(ValueError, match=r"scores\[(1, 0|0, 1)\]"):
        metrics.forgetting(scores)
