import copy

import numpy as np
import pandas as pd
import pytest

from reference import OnlineSineRegression
from reference.beyond.bayes import BayesFilter
from reference.continual.baselines import FineTuning
from tests.support import assert_identical, data, make, reloaded, snapshot

STATES, TARGETS = data(14)
FRAME = pd.DataFrame(STATES, columns=["a", "b", "c"])
MIXED = FRAME[["c", "a", "b"]]


def trained(states=FRAME, **seeding):
    learner = make("OML", **seeding or {"rng": 0})
    learner.run(states, TARGETS)
    return learner


@pytest.mark.parametrize("duplicate", [lambda x: x, copy.deepcopy, reloaded])
def test_every_way_in_goes_by_name(duplicate):
    learner, twin = duplicate(trained()), trained(STATES)
    assert_identical(learner.predict(MIXED), twin.predict(STATES))
    assert_identical(learner.features(MIXED), twin.features(STATES))
    assert_identical(learner.predict([row for _, row in MIXED.iterrows()]), twin.predict(STATES))
    assert learner.predict_one(MIXED.iloc[3]) == twin.predict_one(STATES[3])
    learner.learn_one(MIXED.iloc[[3]], 1.0)
    twin.learn_one(STATES[3], 1.0)
    assert_identical(learner.run(MIXED, TARGETS), twin.run(STATES, TARGETS))


def test_a_single_row_names_the_columns_too():
    learner = make("OML", rng=0)
    learner.learn_one(FRAME.iloc[0], 1.0)
    assert_identical(learner.predict(MIXED), learner.predict(STATES))


def test_each_runs_frame_goes_by_name():
    learner, twin = (make("OML", seeds=[0, 1]) for _ in range(2))
    targets = [TARGETS] * 2
    assert_identical(learner.run([FRAME, MIXED], targets), twin.run([STATES] * 2, targets))


@pytest.mark.parametrize("names", [["a", "b", "d"], ["a", "b", "b"]])
def test_other_names_are_refused_and_change_nothing(names):
    learner = trained()
    before = snapshot(learner)
    with pytest.raises(ValueError, match=r"states has the columns .*'a', 'b', 'c'"):
        learner.run(FRAME.set_axis(names, axis=1), TARGETS)
    assert snapshot(learner) == before


def test_a_call_that_is_refused_names_nothing():
    learner = make("OML", rng=0)
    with pytest.raises(ValueError, match="targets"):
        learner.run(MIXED, TARGETS[1:])
    assert_identical(learner.run(FRAME, TARGETS), make("OML", rng=0).run(STATES, TARGETS))


def test_columns_that_nobody_named_go_by_their_numbers():
    plain, expected = pd.DataFrame(STATES), trained(STATES).predict(STATES)
    assert_identical(trained(plain).predict(plain[[2, 0, 1]]), expected)
    assert_identical(trained(plain).predict(FRAME), expected)
    assert_identical(trained().predict(plain), expected)


def test_a_series_of_steps_is_not_taken_for_a_row():
    learner, twin = (make("OML", n_inputs=1, rng=0) for _ in range(2))
    for t in range(3):
        found = learner.run(FRAME.a[t : t + 1], TARGETS[t : t + 1])
        assert_identical(found, twin.run(STATES[t : t + 1, 0], TARGETS[t : t + 1]))


def test_a_classifier_goes_by_name():
    classifier = FineTuning(3, n_classes=2, widths=(4,), rng=0)
    classifier.learn(FRAME, TARGETS > 0)
    for each in classifier, reloaded(classifier), copy.deepcopy(classifier):
        assert_identical(each.logits(MIXED), classifier.logits(STATES))


def test_the_bayes_filter_goes_by_name():
    states, targets = (stream := OnlineSineRegression(2, rng=0)).take(40)
    frame, named = pd.DataFrame(states, columns=["x", "f", "g"]), BayesFilter(stream)
    named.run(frame[:20], targets[:20])
    found = named.run(frame[20:][["x", "g", "f"]], targets[20:])
    np.testing.assert_array_equal(found, BayesFilter(stream).run(states, targets)[20:])


def test_a_named_tuple_goes_by_name():
    learner, rows = trained(), list(MIXED.itertuples(index=False))
    assert learner.predict_one(rows[2]) == learner.predict_one(STATES[2])
    assert_identical(learner.predict(rows), learner.predict(STATES))


@pytest.mark.parametrize("index", [range(14), pd.date_range("2020", periods=14)])
def test_the_lags_of_a_series_go_by_position(index):
    series, (learner, twin) = pd.Series(TARGETS, index), (make("OML", rng=0) for _ in range(2))
    lags = [series.iloc[t - 3 : t] for t in range(3, 14)]
    assert_identical(learner.run(lags, TARGETS[3:]), twin.run(np.array(lags), TARGETS[3:]))
