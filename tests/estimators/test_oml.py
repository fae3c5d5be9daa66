"""The estimators as a user of river meets them."""

import copy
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
from river import (
    checks,
    datasets,
    ensemble,
    evaluate,
    feature_extraction,
    metrics,
    preprocessing,
    rules,
    utils,
)

from reference.estimators import OMLClassifier, OMLRegressor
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


@both
def test_a_clone_is_untrained_and_keeps_a_seed_that_was_given(kind):
    run(model := kind(seed=3), data(kind))
    assert np.array_equal(run(model.clone(), data(kind)), run(kind(seed=3), data(kind)))
    assert np.array_equal(run(kind(), data(kind)), run(kind(seed=0), data(kind)))


@pytest.mark.parametrize("wrap", [lambda model: model, preprocessing.MinMaxScaler().__or__])
def test_an_ensembles_members_differ_but_are_the_same_in_every_run(wrap):
    def members():
        bag = ensemble.BaggingRegressor(wrap(OMLRegressor()).clone(), n_models=3)
        for member, (x, y) in itertools.product(bag, data(OMLRegressor)):
            member.learn_one(x, y)
        return [member.predict_one({"a": 1, "b": 1}) for member in bag]

    assert len(set(first := members())) == 3 and first == members()


def test_widths_as_the_manual_writes_them_go_through_a_grid():
    models = utils.expand_param_grid(OMLRegressor(), {"widths": [[8], [4, 4]]})
    assert [model.widths for model in models] == [(8,), (4, 4)]


@both
def test_a_pipeline_passes_weights_on(kind):
    model = preprocessing.MinMaxScaler() | kind()
    for flip in (np.random.default_rng(0).random(600) < 0.5).tolist():
        model.learn_one({}, flip, w=4 if flip else 1)
    found = model.predict_one({}) if kind is OMLRegressor else model.predict_proba_one({})[True]
    assert found == pytest.approx(0.8, abs=0.08)


@both
def test_only_the_ratios_of_weights_count_and_zero_teaches_nothing(kind):
    model = kind()
    for x, y in data(kind):
        model.learn_one(x, y, w=1000)
        model.learn_one({"new": 1}, 77, w=0)
    assert_close(run(model, data(kind)[:1]), run(trained(kind), data(kind)[:1]))


@pytest.mark.parametrize("bad", [-1, None, math.nan, math.inf, "2"])
def test_a_bad_weight_is_named_and_changes_nothing(bad):
    before = pickle.dumps(model := trained(OMLRegressor))
    with pytest.raises((TypeError, ValueError), match="the weight w"):
        model.learn_one({"a": 1}, 1, w=bad)
    assert pickle.dumps(model) == before


def test_rivers_rules_can_hold_the_regressor():
    model = rules.AMRules(pred_model=OMLRegressor(), pred_type="model")
    assert evaluate.progressive_val_score(data(OMLRegressor, 150), model, metrics.MAE()).get() < 0.6


@both
def test_a_trained_model_can_be_frozen_by_mutate_or_clone(kind):
    model, rates = trained(kind), {"learning_rate": 0, "rule_learning_rate": 0}
    frozen, moving = model.clone(rates, include_attributes=True), copy.copy(model)
    model.mutate(rates)
    first, second, third = (run(each, data(kind)) for each in (model, frozen, moving))
    assert np.array_equal(first, second) and first[0] == third[0] and first[-1] != third[-1]
    assert np.array_equal(model._learner.network.flat, trained(kind)._learner.network.flat)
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
def test_a_format_1_pickle_predicts_as_it_did_and_goes_on_learning(kind):
    stored = (ROOT / f"tests/stored/{kind.__name__}.pickle").read_bytes()
    model, pairs, predictions = pickle.loads(stored)
    assert (type(model), model.widths, model.k, model.seed) == (kind, (4, 3), 5, 7)
    first = outputs(model, pairs[0][0])
    assert_close(first, predictions[: len(first)])
    run(model := pickle.loads(pickle.dumps(model)), pairs)
    run(model, lessons := [({"late": t % 2}, 5 + t % 2) for t in range(200)])
    assert [round(model.predict_one(x)) for x, _ in lessons[:2]] == [5, 6]


def test_format_1_pickles_open_if_untrained_or_trained_on_no_features_or_sparse_ones():
    stored = pickle.loads((ROOT / "tests/stored/estimators_92f2659.pickle").read_bytes())
    assert len(stored) == 6
    for model, x, prediction in stored:
        assert outputs(model, x) == pytest.approx(prediction, abs=1e-12)
        run(model, [({"late": t % 2}, t % 2) for t in range(100)])
        assert [round(model.predict_one({"late": late})) for late in (0, 1)] == [0, 1]


def test_format_2_pickles_predict_as_they_did_and_go_on_learning():
    stored = pickle.loads((ROOT / "tests/stored/estimators_42e2988.pickle").read_bytes())
    assert len(stored) == 7
    for model, answers in stored.values():
        for x, prediction in answers:
            predict = getattr(model, "predict_proba_one", model.predict_one)
            assert predict(x) == pytest.approx(prediction, abs=1e-10)
        run(model, [({"late": t % 2}, t % 2) for t in range(1000)])
        assert [round(model.predict_one({"late": late})) for late in (0, 1)] == [0, 1]


def test_a_format_2_pickle_is_saved_again_as_a_new_estimator_is():
    def layout(model):
        state = model.__getstate__()
        return state["format"], list(state["_learner"]), list(state["_learner"]["inputs"])

    stored = pickle.loads((ROOT / "tests/stored/estimators_42e2988.pickle").read_bytes())
    for model, _ in stored.values():
        assert layout(pickle.loads(pickle.dumps(model))) == layout(type(model)())


@both
def test_a_pickle_names_no_class_of_ours_but_the_estimator(kind):
    assert re.findall(rb"reference[\w.]*", pickle.dumps(trained(kind), protocol=0)) == [
        b"reference.estimators.oml"
    ]


def test_a_pickle_from_a_later_release_is_refused():
    with pytest.raises(ValueError, match=r"format 4.*upgrade"):
        OMLRegressor().__setstate__(OMLRegressor().__getstate__() | {"format": 4})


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
        "import reference.beyond.rule_oml; print('fine'); import reference.estimators"
    )
    done = subprocess.run([sys.executable, "-c", program], cwd=ROOT, capture_output=True, text=True)
    assert done.stdout == "fine\n" and 'pip install "river>=' in done.stderr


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
@pytest.mark.parametrize("gap", [None, math.nan, np.float32("nan"), Decimal("sNaN"), pd.NA])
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


@both
def test_a_wide_learner_takes_most_new_features_without_growing_and_learns_them(kind):
    model, sizes = kind(widths=[4]), set()
    model.learn_one(dict.fromkeys(range(640), 1), 0)
    for name in range(640, 690):
        model.learn_one({name: 1}, 0)
        sizes.add(model._learner.n_inputs)
    assert sorted(sizes) == [660, 680, 701]
    model = pickle.loads(pickle.dumps(model))
    run(model, [({"late": t % 2}, t % 2) for t in range(200)])
    assert [round(model.predict_one({"late": late})) for late in (0, 1)] == [0, 1]
    assert model._learner.n_inputs == 701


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


values = st.floats(-1e100, 1e100) | st.sampled_from([0, 1, 1e-160, 5e-324])


@both
@given(st.lists(st.tuples(st.dictionaries(st.integers(0, 3), values), values), max_size=12))
def test_no_accepted_values_make_a_prediction_infinite(kind, pairs):
    assert np.isfinite(run(kind(k=3), pairs * 3)).all()


@both
@pytest.mark.parametrize("seed", range(3))
def test_no_long_mixture_of_scales_and_weights_makes_a_prediction_infinite(kind, seed):
    rng, model = np.random.default_rng(seed), kind(widths=[4])
    for scales in rng.choice([0, 1e-160, 1, 1e20, 1e99], (4, 3)):
        for a, b, y in (scales * rng.uniform(-1, 1, (170, 3))).tolist():
            x, y = {"a": a} | ({"b": b} if b > 0 else {}), y if kind is OMLRegressor else y > 0
            assert np.isfinite(outputs(model, x)).all()
            model.learn_one(x, y, w=rng.choice([1e-99, 1, 1e99]) if seed else 1)
