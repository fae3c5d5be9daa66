"""The learner on arrays. test_oml.py has what a user sees of it."""

import numpy as np

from reference.estimators.stream_oml import MAX_LOG_FACTOR, Classifier, Regressor, Settings
from tests.support import assert_close


def make(n, k=5, learning_rate=0.01, rule_learning_rate=0.05, kind=Regressor):
    learner = kind(Settings((8, 8), k, learning_rate, rule_learning_rate, 0, kind is Classifier))
    learner.add_inputs(n)
    return learner


def trained(learner, steps, function=lambda values: np.sin(values[:1])):
    for values in np.random.default_rng(0).normal(3, 2, (steps, 2)):
        learner.learn(values, function(values))
    return learner


def test_a_linear_map_is_learned_exactly_while_the_statistics_move():
    learner = trained(make(2), 600, lambda values: [[30, -4]] @ values + 1000)
    assert_close(learner.predict(np.array([1.0, 5.0])) - 1000, [10], 1e-6)


def test_new_inputs_change_no_prediction_even_within_a_window():
    learner = trained(make(2), 43)
    before = learner.predict(np.array([1.0, 2.0]))
    learner.add_inputs(3)
    assert_close(learner.predict(np.array([1, 2, np.nan, np.nan, np.nan])), before)


def test_the_network_moves_once_a_window_and_only_with_a_learning_rate():
    first = make(2).network.flat
    assert np.array_equal(trained(make(2), 4).network.flat, first)
    assert not np.array_equal(trained(make(2), 5).network.flat, first)
    frozen = trained(make(2, learning_rate=0), 20)
    assert np.array_equal(frozen.network.flat, first)
    assert frozen.log_factors.any(axis=1).tolist() == [True, True, False, False, False]


def test_only_the_first_head_reads_the_network():
    heads = trained(make(2), 20).heads
    assert heads[..., -8:].any(axis=(1, 2)).tolist() == [True, False, False, False, False]


def test_a_classifiers_last_head_is_the_mean_of_its_neighbour_weighted_by_time():
    learner, quick = make(1, kind=Classifier), []
    learner.add_class()
    learner.add_class()
    for label in np.random.default_rng(0).integers(2, size=12):
        learner.learn(np.zeros(1), label)
        quick.append(learner.heads[-2])
    assert learner.heads[-1].any()
    assert_close(learner.heads[-1], np.average(quick, axis=0, weights=range(1, 13)))


def test_step_sizes_stay_bounded_when_larger_is_always_better():
    learner = make(1, k=2, rule_learning_rate=1)
    for t in range(200):
        learner.learn(np.zeros(1), np.array([1.5**t]))
    assert learner.log_factors.max() == MAX_LOG_FACTOR
