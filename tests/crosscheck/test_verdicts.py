import json
import re
import subprocess
import sys

import numpy as np
import pytest

from reference import crosscheck
from tests import strict_cupy
from tests.crosscheck.support import (
    altered,
    check_altered,
    coarse_keys,
    first_order_window,
    judge,
    right_window,
    small,
)

GRADIENTS = ["grad_step_size", "grad_l1"] + [
    f"grad_{p}_{i}" for p in ("weight", "bias") for i in (0, 1)
]


@pytest.mark.parametrize("operation", crosscheck.OPERATIONS)
def test_the_specification_passes_in_float32(operation):
    candidate = crosscheck.specification(operation, dtype="float32")
    report = judge(candidate, operation)
    assert (report.passed, report.precision, report.mistakes) == (True, "float32", []), report


@pytest.mark.parametrize("name", GRADIENTS)
def test_a_thousandth_in_one_gradient_fails_and_the_constant_is_given(name):
    report = check_altered(lambda out, _: {name: out[name] * np.float32(1.001)})
    assert (report.passed, report.failure.array, report.mistakes) == (False, name, ["scaled"])
    assert f"The constant is 1.001. It is in {name}." in str(report)


def test_a_thousandth_in_the_deepest_gradient_fails_too():
    def change(out, _):
        return {name: x * np.float32(1.001) for name, x in out.items() if name == "grad_weight_4"}

    report = crosscheck.check(altered(change), "window")
    assert [row.case for row in report.rows if row.status == "failed"] == ["k25", "thesis"]
    assert report.failure.case == "k25"


def test_a_failure_gives_the_first_step_the_worst_index_and_the_share():
    def change(out, _):
        return {"predictions": out["predictions"] + np.float32([0, 0.01, 0.5]), "loss": 0.0}

    report = check_altered(change)
    failure = report.failure
    assert (failure.array, failure.step, failure.index) == ("predictions", 1, (2,))
    half = check_altered(
        lambda out, _: {"predictions": out["predictions"] + np.float32([0, 0, 0.25])}
    )
    assert failure.share == pytest.approx(2 * half.failure.share, rel=1e-4)
    assert "predictions[2] is" in str(report) and "at step 1" in str(report)


def test_the_coarsest_dtype_sets_the_tolerance_unless_one_is_stated():
    assert check_altered(lambda *_: {}, dtype="float64").precision == "float64"
    half = check_altered(lambda out, _: {"loss": np.float16(out["loss"])})
    assert (half.passed, half.precision) == (True, "float16")
    assert [row.case for row in half.rows if row.status == "skipped"] == ["sign_changes"]
    assert not check_altered(lambda out, _: {"loss": np.float16(out["loss"])}, precision="float32")


def test_float32_arithmetic_behind_float64_outputs_is_reduced_precision():
    def widen(out, _):
        return {name: np.float64(x) for name, x in out.items()}

    assert check_altered(widen).mistakes == ["reduced_precision"]
    assert check_altered(widen, precision="float32").passed


@pytest.mark.parametrize("operation", crosscheck.OPERATIONS)
def test_zeros_fail_even_in_the_coarsest_format(operation):
    zeros = altered(lambda out, _: {name: 0 * x for name, x in out.items()}, operation)
    keys = [key for key in coarse_keys(operation) if key.case.size < 100]
    assert any(key.worst(zeros(key.case.inputs), "bfloat16") > 1 for key in keys)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda out, _: {"loss": np.nan}, "loss is NaN"),
        (lambda out, _: {"loss": -np.inf}, "loss is -inf"),
        (lambda out, _: {"predictions": out["predictions"][:, None]}, "shape (3, 1), where (3,)"),
        (lambda out, _: {"grad_l1": 0.0}, "grad_l1 has shape ()"),
        (lambda out, _: {"grad_l1": None}, "it is None"),
        (lambda out, _: {"loss": "small"}, "loss is not an array of real numbers"),
        (lambda out, _: {"loss": 1j}, "complex128"),
        (lambda out, _: {"predictions": [1.0, [2.0, 3.0]]}, "predictions is not an array"),
        (lambda out, _: {"grad_weight_0": out["grad_weight_0"].T}, "PyTorch's (out, in) layout"),
        (lambda out, x: x["head"].fill(0) or {}, "modified its input head"),
        (lambda out, x: x["haed"], "raised KeyError: 'haed'"),
        (lambda out, x: sys.exit(0), "raised SystemExit"),
    ],
)
def test_a_broken_candidate_gets_a_failed_report_with_the_cause(change, words):
    report = check_altered(change)
    assert not report.passed and words in report.failure.message
    assert json.loads(json.dumps(report.as_dict(), allow_nan=False))["passed"] is False


@pytest.mark.parametrize(
    ("candidate", "words"),
    [
        (lambda x: {}, "missing output: predictions, next_head, loss"),
        (lambda x: None, "returned NoneType"),
        (
            lambda x: {n.replace("next_head", "nexthead"): a for n, a in right_window(x).items()},
            "is 'nexthead' a misspelling of 'next_head'?",
        ),
    ],
)
def test_missing_outputs_are_named(candidate, words):
    assert words in crosscheck.check(candidate, "window", **small("window")).failure.message


def test_lists_python_floats_and_extra_outputs_are_accepted():
    def change(out, _):
        return {
            "predictions": list(out["predictions"]),
            "loss": [float(out["loss"])],
            "notes": "hi",
        }

    assert check_altered(change).passed


@pytest.mark.parametrize(
    ("extra", "real"),
    [
        ("prediction", "predictions"),
        ("Loss", "loss"),
        ("head_next", "next_head"),
        ("grad_weights_0", "grad_weight_0"),
        ("grad_weight_2", "grad_weight_[01]"),
        ("grad_stepsize", "grad_step_size"),
    ],
)
def test_an_extra_output_that_is_nearly_a_real_one_fails(extra, real):
    report = check_altered(lambda *_: {extra: 0.0})
    assert re.match(f"is '{extra}' a misspelling of '{real}'", report.failure.message)


@pytest.mark.parametrize("operation", ["window", "mlp", "adam_resumed", "ewc_penalty"])
def test_inputs_their_gradients_and_unlike_names_are_fair_extras(operation):
    def extras(out, x):
        prefix = "next" if "adam" in operation else "grad"
        names = {*x, *(f"{prefix}_{name}" for name in x), "logs", "grad_norm", "time", 3}
        return dict.fromkeys(names - out.keys(), "anything")

    assert judge(altered(extras, operation), operation).passed


def test_wrong_shapes_alone_still_give_the_precision_and_no_outputs_give_none():
    report = check_altered(lambda out, _: {"predictions": out["predictions"][None]})
    assert report.precision == "float32" and "cases at float32" in str(report)
    report = check_altered(lambda out, _: {}[0])
    assert report.precision is None and "float" not in str(report)


def test_a_buffer_that_the_candidate_reuses_is_copied():
    buffer = np.empty(5)
    assert check_altered(lambda out, _: {"grad_l1": np.add(out["grad_l1"], 0, out=buffer)}).passed


def test_an_array_on_a_gpu_is_fetched(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", cupy := strict_cupy.module)
    report = check_altered(lambda out, _: {name: cupy.asarray(x) for name, x in out.items()})
    assert (report.passed, report.precision) == (True, "float32")


def test_a_pass_of_a_whole_learner_in_a_coarse_format_says_what_it_does_not_show():
    right = crosscheck.specification("oml")
    assert "a wrong gradient or optimiser can pass" in str(judge(right, "oml", "bfloat16"))
    assert "can pass" not in str(judge(right, "oml", "float32"))


def test_a_pass_in_a_coarse_format_names_the_inputs_and_slips_that_it_hides():
    def hidden(operation, **options):
        right = crosscheck.specification(operation)
        return crosscheck.check(right, operation, precision="bfloat16", **options).notes[0]

    assert "only when beta2 is close to 1" in hidden("adam")
    assert "beta2" not in hidden("adam_resumed") and "some forms" not in hidden("adam_resumed")
    assert "beta1 off by a tenth;" in hidden("adam", k=1)
    assert "one_step_advantage" in hidden("vtrace", k=1)


def test_the_error_that_a_pass_may_hide_is_the_largest_that_passes():
    def check(change):
        return judge(altered(change, "vtrace", "float64"), "vtrace", "bfloat16")

    size, name = re.search(r"up to (\S+)% in (\w+)", check(lambda *_: {}).notes[0]).groups()
    assert check(lambda out, _: {name: out[name] * (1 + 0.009 * float(size))}).passed
    assert not check(lambda out, _: {name: out[name] * (1 + 0.011 * float(size))}).passed


def test_a_gradient_may_be_none_where_it_is_zero():
    def change(out, x):
        return {"grad_step_size": None, "grad_l1": None}

    assert crosscheck.check(altered(change), "window", n_inputs=2, widths=[3], k=1).passed


def test_checking_nothing_is_not_a_pass():
    report = crosscheck.check(
        right_window, "window", precision="bfloat16", k=400, widths=[3], n_inputs=1
    )
    assert not report.passed and "nothing was checked" in str(report)


def test_the_assertion_carries_the_report():
    crosscheck.assert_matches(right_window, "window", **small("window"))
    with pytest.raises(AssertionError, match="is create_graph=True missing"):
        crosscheck.assert_matches(first_order_window, "window", **small("window"))


def test_the_surveys_operations_are_not_offered_on_a_gpu():
    with pytest.raises(ValueError, match="backend of vtrace must be one of 'numpy'"):
        crosscheck.specification("vtrace", backend="cupy")


def test_swapped_arguments_are_misuse():
    with pytest.raises(TypeError, match="candidate must be a function"):
        crosscheck.check("window", right_window)


def test_the_checker_imports_no_other_array_library():
    code = "import sys, reference.crosscheck; print({'torch', 'jax', 'cupy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_a_crash_inside_a_library_is_placed_in_the_users_own_code():
    report = crosscheck.check(lambda x: np.linalg.inv(x["rewards"]), "vtrace")
    assert "LinAlgError" in report.failure.message and __file__ in report.failure.message
