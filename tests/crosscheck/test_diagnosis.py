import re

import numpy as np
import pytest

from reference import crosscheck
from reference.continual import oml_2019
from reference.crosscheck.families import OF_THESIS, find
from reference.crosscheck.precision import rounded
from tests.crosscheck.support import altered, check_altered, judge, small, small_cases, variant

SLIPS = {}
for name in crosscheck.OPERATIONS:
    SLIPS |= {slip: name for slip in find(name).slips if slip not in SLIPS}
SYMPTOMS = {"non_finite", "reduced_precision", "transposed_weights", "scaled", "no_gradient"}
SYMPTOMS |= {"runs_mixed"}


@pytest.mark.parametrize("operation", [*OF_THESIS, "maml_gradient", "oml_2019", "oml_2019_classes"])
def test_with_no_slips_a_variant_that_is_written_apart_is_the_specification(operation):
    """The other variants only change what goes into the specification, or comes out of it."""
    assert judge(variant(operation), operation, "float64").passed


@pytest.mark.parametrize("operation", ["oml_2019", "oml_2019_classes"])
def test_the_2019_answers_come_from_the_surveys_module_and_the_variants_do_not(
    operation, monkeypatch
):
    inputs = small_cases(operation)[0].inputs
    monkeypatch.setattr(oml_2019, "gradient", lambda network, *_: 0 * network.flat)
    assert not crosscheck.expected(operation, inputs)["grad_bias_1"].any()
    assert variant(operation)(inputs)["grad_bias_1"].any()


@pytest.mark.parametrize(("slip", "operation"), SLIPS.items())
def test_every_slip_is_rejected_and_named_alone(slip, operation):
    report = judge(variant(operation, slip), operation, "float32")
    same_outputs = {"first_order"} if slip == "detached_clip/constant" else set()
    assert (report.passed, set(report.mistakes)) == (False, {slip.split("/")[0]} | same_outputs)


def test_every_mistake_has_a_variant_or_a_symptom():
    assert {slip.split("/")[0] for slip in SLIPS} | SYMPTOMS == set(crosscheck.MISTAKES)


def test_tensorflows_adam_is_named():
    def adam(x):
        theta, m, v, path = x["parameters"], 0, 0, []
        for t, g in enumerate(x["gradients"], start=1):
            m, v = m + (1 - x["beta1"]) * (g - m), v + (1 - x["beta2"]) * (g * g - v)
            rate = x["learning_rate"] * np.sqrt(1 - x["beta2"] ** t) / (1 - x["beta1"] ** t)
            path.append(theta := theta - rate * m / (np.sqrt(v) + x["epsilon"]))
        return {"next_parameters": path}

    report = judge(adam, "adam", "float32")
    assert report.mistakes == ["adam_epsilon"] and "TensorFlow" in str(report)


def test_a_result_that_depends_on_the_cuts_is_named():
    def change(out, x):
        return {"predictions": out["predictions"] + len(x["cuts"])}

    report = judge(altered(change, "oml"), "oml")
    assert (report.failure.case, report.mistakes) == ("stream_cut", ["state_lost_at_boundary"])


def test_transposed_weights_are_recognised_when_square():
    def change(out, _):
        return {"grad_weight_0": out["grad_weight_0"].T}

    report = crosscheck.check(altered(change), "window", n_inputs=4, widths=[4], k=2)
    assert report.mistakes == ["transposed_weights"]


@pytest.mark.parametrize(
    ("operation", "name", "factor"),
    [
        ("window", "step_size", 1.002),
        ("window", "l1", 0.0),
        ("adam", "learning_rate", 1.001),
        ("vtrace", "rewards", -1.0),
        ("gem_projection", "memory_gradients", -1.0),
        ("gem_projection", "gradient", -1.0),
        ("maml_gradient", "learning_rate", 0.999),
    ],
)
def test_an_input_that_is_off_by_a_factor_is_reported_with_it(operation, name, factor):
    right = crosscheck.specification(operation, dtype="float32")
    report = judge(lambda x: right(x | {name: factor * x[name]}), operation)
    assert report.mistakes == [] and "No known mistake fits" in str(report)
    assert report.notes == (f"The outputs are those that {name} times {factor} would give.",)


SYSTEMATIC = {
    "offset": lambda x: np.ones_like(x),
    "shrinkage": lambda x: -np.sign(x),
    "curve": lambda x: np.tanh(3 * x),
    "ripple": lambda x: x * np.sin(7 * x),
    "neighbour": lambda x: np.roll(x, 1),
    "fixed noise": lambda x: x * np.random.default_rng(1).normal(size=x.shape),
    "one-signed noise": lambda x: abs(x * np.sin(1e9 * x)),
}


@pytest.mark.parametrize("error", SYSTEMATIC)
@pytest.mark.parametrize(
    ("operation", "dtype", "size"),
    [
        ("pln_step", "float64", 1e-8),
        ("vtrace", "float32", 1e-3),
        ("ewc_penalty", "float32", 1e-3),
        ("pln_step", "float16", 5e-2),
    ],
)
def test_a_small_systematic_error_gets_no_name(operation, dtype, size, error):
    def change(out, _):
        return {name: (x + size * SYSTEMATIC[error](x)).astype(dtype) for name, x in out.items()}

    report = judge(altered(change, operation, "float64"), operation)
    assert (report.passed, report.mistakes, report.notes) == (False, [], ())


def test_a_common_factor_is_not_taken_for_rounding():
    report = check_altered(lambda out, _: {name: x * 1.001 for name, x in out.items()})
    assert report.mistakes == ["scaled"]


def test_a_fisher_divided_by_one_too_few_is_scaled_though_one_sample_gives_nan():
    @np.errstate(all="ignore")
    def change(out, x):
        return {name: a * len(x["inputs"]) / (len(x["inputs"]) - 1) for name, a in out.items()}

    report = crosscheck.check(altered(change, "ewc_fisher"), "ewc_fisher")
    assert report.mistakes == ["scaled"] and "n/(n − 1)" in report.notes[0]


@pytest.mark.parametrize("lost", [lambda _: None, np.zeros_like])
def test_a_gradient_that_is_never_reached_is_named_and_zeros_are_not_advised(lost):
    report = check_altered(lambda out, _: {"grad_weight_0": lost(out["grad_weight_0"])})
    assert report.mistakes == ["no_gradient"] and "return zeros" not in str(report)


@pytest.mark.parametrize(("operation", "words"), [("adam", {"ε"}), ("vtrace", set())])
def test_advice_on_nan_has_only_causes_that_can_apply(operation, words):
    report = judge(
        altered(lambda out, _: {n: np.nan * x for n, x in out.items()}, operation), operation
    )
    assert report.mistakes == ["non_finite"]
    assert {word for word in ("ε", "proposal", "softmax") if word in str(report)} == words


def test_rounding_is_told_from_a_pattern_through_files_too(tmp_path):
    crosscheck.export("mlp", tmp_path, **small("mlp"))
    changes = {
        "rounded": (lambda x: rounded(x, "tf32"), ["reduced_precision"]),
        "rippled": (lambda x: x * (1 + 3e-4 * np.sin(3 * x)), []),
    }
    for folder, (change, mistakes) in changes.items():
        (tmp_path / folder).mkdir()
        for case in small_cases("mlp"):
            outputs = crosscheck.expected("mlp", {n: change(x) for n, x in case.inputs.items()})
            np.savez(tmp_path / folder / case.name, **outputs)
        report = crosscheck.compare(tmp_path, tmp_path / folder, precision="float32")
        assert (report.passed, report.mistakes) == (False, mistakes)


def test_a_fisher_of_zeros_has_no_gradient():
    zeros = altered(lambda out, _: {name: 0 * x for name, x in out.items()}, "ewc_fisher")
    assert judge(zeros, "ewc_fisher").mistakes == ["no_gradient"]


def short(beta):
    """The top 16 of a float32's 32 bits."""
    return np.frombuffer(b"\0\0" + np.array(beta, "<f4").tobytes()[2:], "<f4")[0]


@pytest.mark.parametrize("sizes", [{}, {"widths": [8]}])
@pytest.mark.parametrize("names", [["beta2"], ["beta1", "beta2"]])
def test_betas_of_16_bits_fail_even_in_bfloat16(names, sizes):
    assert short(0.999) == pytest.approx(0.996, abs=1e-4)
    right = crosscheck.specification("adam")
    report = crosscheck.check(
        lambda x: right(x | {name: short(x[name]) for name in names}),
        "adam",
        precision="bfloat16",
        **sizes,
    )
    assert (report.passed, report.mistakes) == (False, ["adam_short_betas"])


def test_a_pass_that_cannot_show_short_betas_points_to_adam_resumed():
    report = judge(variant("adam", "adam_short_betas"), "adam", "bfloat16")
    assert report.passed and "adam_short_betas" in str(report) and "adam_resumed" in str(report)
    assert not judge(variant("adam_resumed", "adam_short_betas"), "adam_resumed", "bfloat16")


@pytest.mark.parametrize(
    ("operation", "crashes", "which", "size"),
    [
        ("window", lambda x: len(x["targets"]) == 1, "k is 1.", "k"),
        ("mlp", lambda x: "weight_1" not in x, "the depth is 1.", "widths"),
        ("oml_2019", lambda x: len(x["trajectory_inputs"]) == 1, "k is 1.", "k"),
        (
            "oml_2019",
            lambda x: x["held_out_targets"].shape[1] > 1,
            "width is 2 or 3 or 5.",
            "widths",
        ),
        ("maml_gradient", lambda x: x["k"] > 1, "k is 2 or 5", "k"),
    ],
)
def test_the_size_that_crashes_is_named_and_the_advice_works(operation, crashes, which, size):
    candidate = altered(lambda _, x: {}[1] if crashes(x) else {}, operation)
    (note,) = crosscheck.check(candidate, operation).notes
    advice = eval(f"dict({re.search('pass (.*), or --', note)[1]})")
    assert which in note and f"--{size} " in note
    assert crosscheck.check(candidate, operation, **advice).passed


def test_a_crash_that_no_size_explains_gets_no_advice_on_sizes():
    candidate = altered(lambda _, x: {}[1] if not x["head"].all() else {}, "pln_step")
    report = crosscheck.check(candidate, "pln_step")
    assert (report.failure.case, report.notes) == ("exact_zeros", ())
