"""A user's long stream: what is judged, and that more of it never hides a failure."""

import re
from functools import partial
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reference import crosscheck
from reference.crosscheck import answer_key, horizon, options, verdict
from reference.crosscheck.families import find
from tests.crosscheck.long_streams import LEARNERS, sines
from tests.crosscheck.support import altered, one_by_one, variant

ROUND = {"oml": 2, "lwb": 4, "online_sgd": 1, "er_rln": 2}
QUICK = {"widths": (32, 32), "k": 25, "rate": 1e-2}
"""Sizes at which the horizon comes within a few hundred steps."""
right = partial(crosscheck.specification, dtype="float32")


def check(candidate, operation, inputs, **settings):
    """`check`, without the slow search for what a failure means or what a pass may hide."""
    with mock.patch.object(verdict.Examination, "explain", return_value=[]):
        return crosscheck.check(candidate, operation, inputs=inputs, **settings)


def steps_judged(report):
    return int(re.search(r"at steps 0 to ([\d,]+)", str(report))[1].replace(",", "")) + 1


@pytest.mark.parametrize("operation", LEARNERS)
@settings(max_examples=6, deadline=None, derandomize=True, database=None)
@given(data=st.data())
def test_if_a_prefix_fails_the_whole_stream_fails(operation, data):
    """The wrong learner is made as nearly right as still fails on the prefix."""
    seed, rounds = data.draw(st.integers(0, 99)), data.draw(st.integers(1, 5))
    more = data.draw(st.integers(1, 8))
    slipped = variant(operation, data.draw(st.sampled_from(find(operation).slips)))
    only = data.draw(st.sampled_from(["", "predictions", "next_"]))
    sound = crosscheck.specification(operation)
    prefix, whole = (
        sines(operation, n * ROUND[operation], seed, k=2) for n in (rounds, rounds + more)
    )

    def blend(share, inputs):
        wrong, outputs = slipped(inputs), sound(inputs)
        for name in (name for name in outputs if name.startswith(only) and name != "accepted"):
            outputs[name] = outputs[name] + share * (wrong[name] - outputs[name] + 1e-3)
        return outputs

    judge = partial(check, operation=operation, precision="float32")
    share = judge(partial(blend, 1), inputs=prefix).rows[0].share
    barely_wrong = partial(blend, min(1, 1.05 / share))
    if not judge(barely_wrong, inputs=prefix).failure:  # A kink excuses so small an error.
        barely_wrong = partial(blend, 1)
    assert judge(barely_wrong, inputs=prefix).failure
    assert judge(barely_wrong, inputs=whole).failure


def test_an_error_in_the_weights_that_later_tolerances_would_cover_still_fails():
    def early_only(outputs, inputs):
        return {"next_head": outputs["next_head"] + (len(inputs["targets"]) <= 100) / 1000}

    for steps in 100, 125, 2000:
        report = check(altered(early_only, "oml"), "oml", sines("oml", steps, **QUICK))
        assert report.failure.array == "next_head"


@pytest.mark.parametrize("windows", range(1, horizon.EVERY_ROUND + 1))
def test_wrong_weights_after_any_early_window_fail_that_stream_and_a_longer_one(windows):
    def wrong_once(outputs, inputs):
        return {"next_head": outputs["next_head"] + (len(inputs["targets"]) == 2 * windows) / 100}

    for steps in 2 * windows, 22:
        report = check(altered(wrong_once, "oml"), "oml", sines("oml", steps, k=2))
        assert report.failure.array == "next_head"


@pytest.mark.parametrize("operation", LEARNERS)
def test_a_smooth_move_is_not_taken_for_a_kink(operation):
    """Float64's rounding is too fine to reach a kink, so all of a short stream must be judged."""
    found, steps = options.adapted(operation), 3 * ROUND[operation]
    for seed in range(8):
        case = options.own_case(found, sines(operation, steps, seed, widths=(32, 32), k=2))
        plan = horizon.plan(found, case, "float64")
        assert plan.of_predictions.case is case and plan.of_weights[-1].case is case


@pytest.mark.parametrize("operation", LEARNERS)
def test_a_steps_tolerance_does_not_depend_on_later_steps(operation):
    found = options.adapted(operation)
    cases = (options.own_case(found, sines(operation, steps)) for steps in (20, 60))
    short, long = (answer_key.measure(found, x).tolerance("predictions", "float32") for x in cases)
    np.testing.assert_array_equal(short, long[:20])
    assert (np.diff(long) > 0).all()


def test_large_late_steps_do_not_hide_an_error_in_a_windows_first():
    inputs = crosscheck.cases("window", n_inputs=2, widths=[4], k=30)[0].inputs
    inputs["targets"][10:] *= 1e5
    early = altered(lambda out, _: {"predictions": out["predictions"] + np.eye(30)[3] / 100})
    assert check(right("window"), "window", inputs).passed
    assert check(early, "window", inputs).failure.step == 3


def test_vtraces_tolerances_grow_towards_its_first_step():
    case = crosscheck.cases("vtrace", k=30)[0]
    tolerance = answer_key.measure(find("vtrace"), case).tolerance("targets", "float32")
    assert (np.diff(tolerance) < 0).all()


def test_a_right_learner_passes_at_20000_steps_and_is_told_what_was_judged():
    report = check(right("oml"), "oml", sines("oml", 20_000, **QUICK))
    judged, text = steps_judged(report), " ".join(str(report).split())
    assert report.passed and 50 <= judged < 20_000
    assert f"Not judged: steps {judged:,} to 19,999" in text
    assert "the weights (every next_ array) at the end" in text and "after 25, 50" in text


@pytest.mark.parametrize("operation", LEARNERS)
def test_a_learner_that_never_learns_fails_and_a_right_one_passes(operation):
    inputs = sines(operation, 40 if operation == "online_sgd" else 400, **QUICK)
    rates = {"learning_rate", "learning_rates"}

    def frozen(x):
        return right(operation)({name: 0 * a if name in rates else a for name, a in x.items()})

    assert check(frozen, operation, inputs).failure
    assert check(right(operation), operation, inputs).passed


def test_a_first_order_gradient_is_named_on_a_long_stream():
    inputs, first_order = sines("oml", 1000, **QUICK), variant("oml", "first_order/step")
    report = crosscheck.check(first_order, "oml", inputs=inputs, precision="float32")
    assert (report.passed, report.mistakes) == (False, ["first_order"])


def off_at(step, error):
    def change(outputs, inputs):
        errors = np.where(np.arange(len(inputs["targets"])) == step, error, 0)
        return {"predictions": outputs["predictions"] + errors.astype(np.float32)}

    return altered(change, "oml")


def test_the_steps_called_judged_are_just_those_at_which_an_error_fails():
    inputs = sines("oml", 2000, **QUICK)
    judged = steps_judged(check(right("oml"), "oml", inputs))
    assert check(off_at(judged - 1, 0.1), "oml", inputs).failure.step == judged - 1
    assert check(off_at(judged, 0.1), "oml", inputs).passed


def test_nan_fails_beyond_the_horizon_too():
    report = crosscheck.check(off_at(1999, np.nan), "oml", inputs=sines("oml", 2000, **QUICK))
    assert report.mistakes == ["non_finite"] and "predictions[1999] is nan" in str(report)
    assert report.notes == ()


def test_final_weights_of_nan_fail_though_they_are_beyond_the_horizon():
    inputs = sines("oml", 2000, **QUICK)
    outputs = right("oml")(inputs)
    assert check(lambda _: outputs, "oml", inputs).passed
    outputs["next_head"][3] = np.nan
    assert "next_head[3] is nan" in check(lambda _: outputs, "oml", inputs).failure.message


def test_a_stream_on_which_the_specification_diverges_is_judged_until_then():
    inputs = sines("oml", 400)
    inputs["states"][200:] *= 1e30
    assert not np.isfinite(crosscheck.expected("oml", inputs)["predictions"]).all()
    assert steps_judged(check(right("oml"), "oml", inputs)) <= 205
    assert check(off_at(7, 0.1), "oml", inputs).failure.step == 7


def test_wrong_weights_fail_however_long_the_stream_and_the_saved_case_replays(tmp_path):
    logarithm = altered(lambda out, _: {"next_l1": np.log(out["next_l1"])}, "oml")
    report = check(logarithm, "oml", sines("oml", 2000, **QUICK))
    assert report.failure.message.startswith("When called again on the first 25 steps, next_l1[")
    report.save(tmp_path)
    with mock.patch.object(verdict.Examination, "explain", return_value=[]):
        assert crosscheck.replay(logarithm, tmp_path).failure == report.failure


@pytest.mark.parametrize("operation", LEARNERS)
def test_without_a_gradients_effect_there_is_no_verdict(operation):
    report = check(right(operation), operation, sines(operation, 40, rate=1e-12))
    assert (report.passed, report.failure) == (False, None)
    assert "No effect of a gradient could be judged" in str(report)


def test_a_window_so_long_that_zeros_would_pass_gets_no_verdict():
    inputs = crosscheck.cases("window", n_inputs=2, widths=[3], k=1200)[0].inputs
    report = check(right("window"), "window", inputs, precision="bfloat16")
    assert (report.passed, report.failure) == (False, None)
    assert re.search(r"too wide to mean anything: predictions at .* grad_weight_0", str(report))


@pytest.mark.parametrize(("steps", "weights_are_judged"), [(75, True), (2000, False)])
def test_files_are_judged_as_far_as_one_result_allows(steps, weights_are_judged, tmp_path):
    inputs = sines("oml", steps, **QUICK)
    crosscheck.export("oml", tmp_path, inputs=inputs)
    outputs = right("oml")(inputs)
    np.savez(tmp_path / "results" / "own_inputs.npz", **outputs | {"next_l1": 0 * inputs["l1"]})
    with mock.patch.object(verdict.Examination, "explain", return_value=[]):
        report = crosscheck.compare(tmp_path)
    assert bool(report.failure) == weights_are_judged
    assert ("To judge the weights" in str(report)) != weights_are_judged


@pytest.mark.parametrize("operation", ["lwb", "er_rln"])
def test_many_runs_have_the_horizon_of_the_shortest(operation):
    found = options.adapted(operation, runs=2)
    runs = [sines(operation, 1000, seed, **QUICK) for seed in (0, 1)]
    alone = [steps_judged(check(right(operation), operation, run)) for run in runs]
    report = check(one_by_one(right(operation)), operation, found.join(runs), runs=2)
    assert report.passed and steps_judged(report) == min(alone) < max(alone)


def test_a_prefix_keeps_only_its_own_cuts():
    found = options.adapted("oml")
    case = options.own_case(found, sines("oml", 15) | {"cuts": [3, 5, 12]})
    prefixes = horizon.plan(found, case, "float32").of_weights
    assert [x.case.inputs["cuts"].tolist() for x in prefixes] == [[3], [3, 5], [3, 5, 12]]
