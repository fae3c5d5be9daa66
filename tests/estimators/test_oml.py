"""The estimators as a user of river meets them."""

import copy
import csv
import datetime
import itertools
import math
import pickle
import re
import subprocess
import sys
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from river import checks, datasets, evaluate, feature_extraction, metrics, preprocessing

from reference.estimators import OMLClassifier, OMLRegressor
from tests.peers import benchmark_estimators as benchmark
from tests.peers.river_streams import TUNING, linear
from tests.support import assert_close

ROOT = Path(__file__).parents[2]
both = pytest.mark.parametrize("kind", [OMLRegressor, OMLClassifier])


def data(kind, steps=43):
    rows = np.random.default_rng(0).normal(size=(steps, 2)).tolist()
    pairs = [({"a": a, "b": b}, math.sin(2 * a) + b) for a, b in rows]
    return pairs if kind is OMLRegressor else [(x, round(y)) for x, y in pairs]


def outputs(model, x):
    if isinstance(model, OMLRegressor):
        return [model.predict_one(x)]
    return list(model.predict_proba_one(x).values())


def run(model, pairs):
    """All that the model predicts, each time before it learns."""
    predictions = []
    for x, y in pairs:
        predictions += outputs(model, x)
        model.learn_one(x, y)
    return np.array(predictions)


def trained(kind):
    run(model := kind(), data(kind))
    return model


# river's conventions.


@both
def test_rivers_checks_pass_with_none_skipped(kind):
    assert not kind()._unit_test_skips()
    checks.check_estimator(kind())


def test_a_pipeline_is_scored_by_river():
    model, samples = preprocessing.MinMaxScaler() | OMLClassifier(), datasets.Phishing().take(400)
    assert evaluate.progressive_val_score(samples, model, metrics.ROCAUC()).get() > 0.85


@both
def test_the_seed_decides_the_predictions(kind):
    first, again, other = (run(kind(seed=seed), data(kind)) for seed in (1, 1, 2))
    assert np.array_equal(first, again) and not np.array_equal(first, other)
    assert not np.array_equal(*(run(kind(seed=None), data(kind)) for _ in range(2)))


@both
def test_a_copy_made_within_a_window_goes_on_as_the_original_does(kind):
    model, more = trained(kind), [(x | {"new": x["a"] ** 2}, y) for x, y in data(kind)]
    twins = copy.copy(model), copy.deepcopy(model), pickle.loads(pickle.dumps(model))
    twins += (model.clone(include_attributes=True),)
    expected = run(model, more)
    for twin in twins:
        assert np.array_equal(run(twin, more), expected)
    assert np.array_equal(run(model.clone(), more), run(kind(), more))


@both
def test_a_trained_model_can_be_frozen_by_mutate_or_clone(kind):
    model, rates = trained(kind), {"learning_rate": 0, "rule_learning_rate": 0}
    frozen, moving = model.clone(rates, include_attributes=True), copy.copy(model)
    model.mutate(rates)
    first, second, third = (run(each, data(kind)) for each in (model, frozen, moving))
    assert np.array_equal(first, second) and first[0] == third[0] and first[-1] != third[-1]
    assert np.array_equal(model._learner.network, trained(kind)._learner.network)
    with pytest.raises(ValueError, match="'k' is not a mutable"):
        model.clone({"k": 3}, include_attributes=True)


@both
def test_ctrl_c_at_any_call_within_learn_one_changes_nothing(kind):
    def interrupt(frame, event, argument):
        if frame.f_globals["__name__"].startswith("reference.") and next(calls) == fatal:
            raise KeyboardInterrupt

    run(model := kind(widths=(2,), k=2), data(kind, 5))
    before, tracer = pickle.dumps(model), sys.gettrace()
    for fatal in itertools.count():
        calls = itertools.count()
        sys.settrace(interrupt)
        try:
            model.learn_one({"a": 1, "new": 2}, 77)  # This also ends a window.
            break
        except KeyboardInterrupt:
            pass
        finally:
            sys.settrace(tracer)
        assert pickle.dumps(model) == before, fatal
    assert fatal > 50 and pickle.dumps(model) != before


@both
def test_predicting_changes_nothing(kind):
    before = pickle.dumps(model := trained(kind))
    assert outputs(model, {"a": 1e9, "unseen": 3}) == outputs(model, {"a": 1e9})
    assert pickle.dumps(model) == before


@both
def test_a_format_1_pickle_goes_on_as_it_did(kind):
    stored = (ROOT / f"tests/stored/{kind.__name__}.pickle").read_bytes()
    model, pairs, predictions = pickle.loads(stored)
    assert (type(model), model.widths, model.k, model.seed) == (kind, (4, 3), 5, 7)
    assert_close(run(model, pairs), predictions, 1e-8)


@both
def test_a_pickle_names_no_class_of_ours_but_the_estimator(kind):
    assert re.findall(rb"reference[\w.]*", pickle.dumps(trained(kind), protocol=0)) == [
        b"reference.estimators.oml"
    ]


def test_a_pickle_from_a_later_release_is_refused():
    with pytest.raises(ValueError, match=r"format 2.*upgrade"):
        OMLRegressor().__setstate__(OMLRegressor().__getstate__() | {"format": 2})


@pytest.mark.parametrize(
    "name, value",
    [("widths", ()), ("widths", (10**9,)), ("k", 0), ("learning_rate", -1), ("seed", "x")],
)
def test_a_bad_setting_is_refused_by_name_when_given_or_assigned(name, value):
    with pytest.raises((TypeError, ValueError), match=name):
        OMLRegressor(**{name: value})
    with pytest.raises((AttributeError, ValueError), match=name):
        setattr(OMLRegressor(), name, value)


def test_without_river_only_the_estimators_are_missing():
    program = (
        "import sys; sys.modules['river'] = None; from reference import OML;"
        "import reference.beyond.stream_oml; print('fine'); import reference.estimators"
    )
    done = subprocess.run([sys.executable, "-c", program], cwd=ROOT, capture_output=True, text=True)
    assert done.stdout == "fine\n" and 'pip install "oml-reference[river]"' in done.stderr


# Data as it comes.


@both
def test_names_of_any_type_may_come_in_any_order(kind):
    pairs = [({1: x["a"], "1": x["b"], (2, None): 0, None: y}, y) for x, y in data(kind)]
    backwards = [(dict(reversed(x.items())), y) for x, y in pairs]
    assert np.array_equal(run(kind(), pairs), run(kind(), backwards))


@pytest.mark.parametrize("convert", [bool, np.bool_, int, np.float32, Decimal, Fraction])
def test_every_type_of_number_reads_as_its_float(convert):
    pairs = [({"a": float(x["a"] > 0)}, float(y > 0)) for x, y in data(OMLRegressor)]
    converted = [({"a": convert(x["a"])}, convert(y)) for x, y in pairs]
    assert np.array_equal(run(OMLRegressor(), converted), run(OMLRegressor(), pairs))


@both
@pytest.mark.parametrize("gap", [None, math.nan, np.float32("nan"), Decimal("NaN"), pd.NA])
def test_a_missing_value_is_an_absent_feature(kind, gap):
    absent = [(x if x["a"] > 0 else {"b": x["b"]}, y) for x, y in data(kind)]
    gaps = [({"a": gap, "never": gap} | x, y) for x, y in absent]
    assert np.array_equal(run(kind(), gaps), run(kind(), absent))


@both
@pytest.mark.parametrize(
    "bad", ["3.5", "", datetime.date(2020, 1, 1), [1], 1j, math.inf, -1e200, 10**400]
)
def test_a_bad_feature_is_named_and_changes_nothing(kind, bad):
    before, x = pickle.dumps(model := trained(kind)), {"new": 1, "a": 2, "culprit": bad}
    for call in (lambda: model.learn_one(x, 77), lambda: model.predict_one(x)):
        with pytest.raises((TypeError, ValueError), match="feature 'culprit' must be"):
            call()
    assert pickle.dumps(model) == before


@pytest.mark.parametrize(
    "kind, bad",
    [(OMLRegressor, bad) for bad in (None, math.nan, math.inf, "3.5", {"y": 1})]
    + [(OMLClassifier, bad) for bad in (None, math.nan, pd.NA, pd.NaT, ["a"])],
)
def test_a_bad_target_is_named_and_changes_nothing(kind, bad):
    before = pickle.dumps(model := trained(kind))
    with pytest.raises((TypeError, ValueError), match=r"the (target|label) (is missing|must be)"):
        model.learn_one({"new": 1, "a": 2}, bad)
    assert pickle.dumps(model) == before


@pytest.mark.parametrize(
    "n_classes, n_features, message",
    [(1, 10_001, "10,001 features"), (1000, 1, "1,001 classes"), (100, 10_000, "times classes")],
)
def test_a_sample_past_a_limit_changes_nothing(n_classes, n_features, message):
    model = OMLClassifier(widths=(1,))
    for label in range(n_classes):
        model.learn_one({}, label)
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match=f"{message}; the limit is"):
        model.learn_one(dict.fromkeys(range(n_features), 1), "one more")
    assert pickle.dumps(model) == before


def test_labels_of_any_type_are_learned_when_they_arrive_late():
    model, labels = OMLClassifier(), ["cat", 3, ("a", 1), frozenset(), False]
    assert model.predict_one({"a": 1}) is None
    for known in range(1, 6):
        for t in range(73):
            model.learn_one({t % known: 1}, labels[t % known])  # Only presence tells them apart.
        assert list(model.predict_proba_one({})) == labels[:known]
    assert [model.predict_one({i: 1}) for i in range(5)] == labels


@pytest.mark.parametrize("words", [feature_extraction.BagOfWords, feature_extraction.TFIDF])
def test_a_words_presence_counts_although_its_value_varies(words):
    rng, texts = np.random.default_rng(0), []
    for label in rng.choice(["good", "bad"], 200):
        filler = rng.choice(["the", "film", "was", "very", "plot"], rng.integers(1, 5))
        texts.append((" ".join([*filler, *[label] * rng.integers(1, 3)]), label))
    score = evaluate.progressive_val_score(texts, words() | OMLClassifier(), metrics.Accuracy())
    assert score.get() > 0.9


@both
@pytest.mark.parametrize("unit, offset", [(1e-9, 0), (1e12, 0), (3600, 1.7e9), (1.8, 32)])
def test_units_and_offsets_do_not_matter(kind, unit, offset):
    def convert(value):
        return unit * value + offset

    pairs = [(x | {"constant": 0.0}, y) for x, y in data(kind, 150)]
    converted = [({name: convert(x[name]) for name in x}, convert(y)) for x, y in pairs]
    predictions = run(kind(), converted)
    if kind is OMLRegressor:
        predictions = (predictions - offset) / unit
    assert_close(predictions[1:], run(kind(), pairs)[1:], 1e-6)


@pytest.mark.parametrize("where", ["feature", "target"])
def test_a_wild_value_is_soon_forgotten(where):
    pairs = linear(500, 3, 0.3, seed=0)
    x, y = pairs[200]
    pairs[200] = (x | {0: 1e15}, y) if where == "feature" else (x, -1e15)
    errors = run(OMLRegressor(), pairs) - [y for _, y in pairs]
    assert np.mean(errors[300:] ** 2) < 2 * 0.3**2


def test_a_lasting_jump_of_the_target_is_not_dismissed_as_outliers():
    models = benchmark.contenders("regression", pairs := linear(400, 3, 0.3, seed=0, jump=1e4))
    ours, theirs = (benchmark.measure("regression", models[k], pairs)[0] for k in ("OML", "linear"))
    assert ours < 1.5 * theirs  # They are about level: we doubt the first sample, then hurry.


values = st.floats(-1e100, 1e100) | st.sampled_from([0, 1, 1e-160, 5e-324])


@both
@given(st.lists(st.tuples(st.dictionaries(st.integers(0, 3), values), values), max_size=12))
def test_no_accepted_values_make_a_prediction_infinite(kind, pairs):
    assert np.isfinite(run(kind(k=3), pairs * 3)).all()


# How well they learn.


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
    models = benchmark.contenders(task, pairs := list(TUNING[task][name]()))
    ours, theirs = (benchmark.measure(task, models[key], pairs)[0] for key in ("OML", "linear"))
    assert ours < most * theirs


@pytest.mark.parametrize("task, name", [("regression", "Planes2D"), ("classification", "Agrawal")])
def test_learning_the_network_beats_freezing_it(task, name):
    models = benchmark.contenders(task, pairs := list(TUNING[task][name]())[:1200])
    errors = [benchmark.measure(task, models[key], pairs)[0] for key in ("OML", "network frozen")]
    assert errors[0] < 0.7 * errors[1]


def test_the_manuals_recipe_learns_from_a_spreadsheets_csv(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    with Path("rentals.csv").open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["temperature", "weather", "rentals"])
        for t in range(400):
            degrees, weather = rng.uniform(0, 30), rng.choice(["sun", "rain, heavy"])
            rentals = 10 * degrees + 200 * (weather == "sun")
            writer.writerow(["" if t % 50 == 7 else degrees, weather, rentals])
    page = (ROOT / "docs/recipes.md").read_text(encoding="utf-8")
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], names := {})
    assert names["score"].get() < 25
    assert names["model"].predict_one({"temperature": 20, "weather": "sun"}) == pytest.approx(
        400, abs=20
    )
