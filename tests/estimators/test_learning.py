"""How well the estimators learn, on streams that are not in the manual's tables."""

import numpy as np
import pytest

from reference.estimators import OMLClassifier, OMLRegressor
from tests.peers import benchmark_estimators as benchmark
from tests.peers import river_streams as streams
from tests.peers.river_streams import TUNING, linear, shifted, spoiled


def ratio(task, stream, rival, is_binary=False):
    """Our error over a rival's."""
    models = benchmark.contenders(task, is_binary)
    (ours, theirs), _ = benchmark.measure(task, [models["OML"], models[rival]], stream)
    return ours / theirs


def error(task, stream):
    model = OMLRegressor() if task == "regression" else OMLClassifier()
    return benchmark.measure(task, [model], stream)[0][0]


@pytest.mark.parametrize("task", ["regression", "classification"])
def test_the_benchmark_prints_a_figure_for_every_model(task, capsys):
    benchmark.compare(task, {"tiny": lambda: [(x, y > 0) for x, y in linear(20, 2, 0.1, seed=0)]})
    cells = capsys.readouterr().out.splitlines()[3].replace("*", "").split("|")[2:-1]
    assert np.isfinite(np.array(cells, float)).tolist() == [True] * len(benchmark.contenders(task))


def test_the_benchmark_times_sparse_input_against_the_linear_model(capsys):
    benchmark.compare_times({"regression": lambda: streams.sparse(200, 50, 3, seed=0)})
    name, *figures = capsys.readouterr().out.splitlines()[3].split("|")[1:-1]
    assert name == " regression " and np.isfinite(np.array(figures, float)).tolist() == [True] * 3


@pytest.mark.parametrize(
    "task, name, most",
    [
        ("regression", "TrumpApproval", 0.6),
        ("regression", "linear, short and precise", 1),
        ("regression", "linear, replaced", 1),
        ("classification", "wine", 1),
        ("classification", "linear, separable", 1.5),
    ],
)
def test_the_defaults_beat_the_linear_model(task, name, most):
    pairs = list(TUNING[task][name]())
    assert ratio(task, pairs, "linear", len({y for _, y in pairs}) == 2) < most


@pytest.mark.parametrize("task, name", [("regression", "Planes2D"), ("classification", "Agrawal")])
def test_learning_the_network_beats_freezing_it(task, name):
    assert ratio(task, list(TUNING[task][name]())[:1200], "frozen") < 0.7


@pytest.mark.parametrize("name", ["Phishing", "20 blobs"])
def test_classes_that_came_one_after_another_are_all_remembered(name):
    assert error("sorted", TUNING["sorted"][name]()) < 15


def test_a_wild_reading_in_the_first_row_of_a_class_does_not_lose_the_class():
    taught, held_out = streams.by_class(streams.blobs(400, 12, 4, seed=0))
    firsts = np.unique([y for _, y in taught], return_index=True)[1]
    assert error("sorted", (spoiled(taught, firsts, -9999, 0), held_out)) < 15


def test_a_wild_first_row_does_not_lose_a_small_first_class():
    taught, held_out = streams.by_class(streams.blobs(150, 12, 3, seed=0))
    taught[0] = dict.fromkeys(range(12), -9999), taught[0][1]
    assert error("sorted", (taught, held_out)) < 15


@pytest.mark.parametrize(
    "name",
    [
        "exact levels",
        "small classes far from the first",
        "a narrow last class",
        "a wild first reading",
    ],
)
def test_sorted_classes_at_distinct_levels_are_told_apart(name):
    assert error("sorted", TUNING["sorted"][name]()) < 3


@pytest.mark.parametrize(
    "means, deviations", [([0, 1.5, 230], [0, 0, 0]), ([0, 5, 1000], [0.5] * 3)]
)
def test_a_distant_class_does_not_blur_two_that_are_close(means, deviations):
    assert error("sorted", streams.levels(means, deviations, 150, seed=1)) < 3


@pytest.mark.parametrize("start, length", [(20, 2), (200, 2), (250, 3), (450, 8)])
def test_a_burst_of_wild_readings_loses_no_sorted_class(start, length):
    wild = {start + t: 700 * (t + 1) for t in range(length)}
    assert error("sorted", streams.levels([0, 6, 12], [1] * 3, 200, seed=0, wild=wild)) < 3


def test_sparse_counts_that_came_sorted_are_remembered():
    assert error("sorted", TUNING["sorted"]["sparse counts"]()) < 15


@pytest.mark.parametrize(
    "name, most", [("slow features, turning boundary", 10), ("3 blobs, renamed halfway", 20)]
)
def test_drift_is_followed_although_labels_come_in_runs_or_stop_coming(name, most):
    assert error("classification", TUNING["classification"][name]()) < most


@pytest.mark.parametrize("kind", [OMLRegressor, OMLClassifier])
def test_weights_that_balance_a_rare_class_have_it_found(kind):
    rng, model, found = np.random.default_rng(0), kind(), []
    for y in (rng.random(3000) < 0.01).tolist():
        x = {"a": rng.normal(1.5 * y), "b": rng.normal()}
        if y:
            found.append((model.predict_one(x) or 0) > 0.5)
        model.learn_one(x, y, w=99 if y else 1)
    assert np.mean(found[len(found) // 2 :]) > 0.55  # The best rule finds 0.77.


def test_groups_with_one_label_are_predicted_about_as_well_as_by_logistic_regression():
    assert ratio("groups", streams.patients(100, [10], 4, 0.5, 1), "linear", True) < 1.15


def test_labels_that_turn_over_are_followed():
    pairs = [(x, (y > 0) ^ (t > 250)) for t, (x, y) in enumerate(linear(800, 3, 0, seed=0))]
    assert error("classification", pairs) < 10


def test_labels_that_last_are_followed_if_the_last_is_a_feature():
    assert error("classification", streams.with_last_label(streams.seasons(800, 4, 30, 1))) < 8


FAULTS = {
    "first target": lambda pairs: spoiled(pairs, [0], 1e20),
    "second target": lambda pairs: spoiled(pairs, [1], 9.97e36),
    "lone target": lambda pairs: spoiled(pairs, [200], -1e15),
    "two targets": lambda pairs: spoiled(pairs, [100, 101], -9999),
    "first feature": lambda pairs: spoiled(pairs, [0], -9999, 0),
    "two features": lambda pairs: spoiled(pairs, [200, 201], -9999, 0),
    "a burst of features": lambda pairs: spoiled(pairs, range(100, 130), -9999, 0),
    "new level": lambda pairs: shifted(pairs, 100, 100, 0),
    "new level nearby": lambda pairs: shifted(pairs, 100, 7, 0),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_the_error_returns_to_the_noise_after_a_fault(fault):
    assert error("regression", FAULTS[fault](linear(800, 3, 0.1, seed=0))) < 2 * 0.1**2


def test_a_target_that_is_only_fairly_wild_does_no_lasting_harm():
    clean = list(streams.mackey_glass(1600))
    wild = spoiled(clean, [300], 200)  # It inflates the deviation about 50 times.
    assert error("regression", wild) < 3 * error("regression", clean)


def test_a_lasting_jump_of_the_target_is_not_dismissed_as_outliers():
    pairs = linear(400, 3, 0.3, seed=0, jump=1e4)
    assert ratio("regression", pairs, "linear") < 1.5


def test_a_target_that_stays_at_a_wild_value_is_followed():
    pairs = spoiled(linear(800, 3, 0.1, seed=0), [100, *range(200, 800)], -9999)
    assert error("regression", pairs) < 1


@pytest.mark.parametrize("fee, rate", [(500, 0.3), (-9999, 0.05), (1e6, 0.02)])
def test_a_flat_fee_that_a_flag_announces_is_learned(fee, rate):
    model = OMLRegressor()
    for x, y in streams.fees(1000, fee, rate, seed=0):
        model.learn_one(x, y)
    assert model.predict_one({0: 1, 1: 0}) == pytest.approx(fee, rel=0.02)
    assert model.predict_one({0: 0, 1: 0}) == pytest.approx(5, abs=1e-3 * abs(fee))


def test_a_wild_reading_is_predicted_from_as_one_ten_deviations_out():
    model, values = OMLRegressor(), np.random.default_rng(0).uniform(70, 80, 400)
    for value in values:
        model.learn_one({"price": value}, 2 * value)
    for side in -1, 1:
        expected = 2 * (values.mean() + side * 10 * values.std())
        assert model.predict_one({"price": side * 7500}) == pytest.approx(expected, rel=0.02)


def test_an_outage_after_a_long_calm_does_not_make_the_next_one_overshoot():
    model, predictions = OMLRegressor(), []
    for x, y in TUNING["regression"]["outages after a long calm, 4 lags"]():
        predictions.append(model.predict_one(x))
        model.learn_one(x, y)
    assert min(predictions) > -50 and max(predictions) < 160  # The series is within 10 to 101.


def test_the_presence_of_a_rare_count_does_not_drown_its_value():
    assert error("regression", TUNING["regression"]["linear, rare counts"]()) < 0.075


@pytest.mark.parametrize("name", list(TUNING["awkward"])[-2:])
def test_gaps_cost_little(name):
    clean, awkward = (error("regression", each) for each in TUNING["awkward"][name]())
    assert awkward < 1.15 * clean
