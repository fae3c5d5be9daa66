import json
import warnings
from functools import partial

import numpy as np
import pytest

from reference import OML, crosscheck
from reference.crosscheck.cli import main
from tests.crosscheck.support import (
    altered,
    first_order_window,
    one_by_one,
    right_window,
    small,
    small_cases,
    variant,
)

check_window = partial(crosscheck.check, operation="window", **small("window"))
ALL = ["log_rule", "no_bias", "mean_loss"]


def following(*conventions):
    """`window` under these conventions, worked out from the plain operation."""

    def candidate(x):
        unwanted = "bias" if "no_bias" in conventions else "nothing"
        out = right_window({name: a * (unwanted not in name) for name, a in x.items()})
        for name in ("step_size", "l1") if "log_rule" in conventions else ():
            out[f"grad_{name}"] *= x[name].astype(np.float32)
        k = len(x["targets"]) if "mean_loss" in conventions else 1
        out |= {name: a / k for name, a in out.items() if name.startswith(("grad", "loss"))}
        return {name: a for name, a in out.items() if unwanted not in name}

    return candidate


def built_in(operation, **values):
    right = crosscheck.specification(operation, dtype="float32")
    return lambda x: right(x | {name: np.full_like(x[name], v) for name, v in values.items()})


every_convention, unit_c = following(*ALL), built_in("vtrace", max_c=1)


@pytest.mark.parametrize("conventions", [*([name] for name in ALL), ALL[:2], ALL])
def test_a_convention_is_suggested_and_then_passes(conventions):
    report = check_window(following(*conventions))
    assert not report.passed and f"conventions={conventions}" in str(report)
    assert report.mistakes == [name for name in conventions if name == "mean_loss"]
    assert check_window(following(*conventions), conventions=conventions).passed


@pytest.mark.parametrize("convention", ["log_rule", "mean_loss"])
def test_a_convention_that_is_not_followed_fails(convention):
    assert not check_window(right_window, conventions=convention).passed


def test_a_slip_is_still_named_under_conventions():
    def candidate(x):
        out = first_order_window(x)
        return out | {f"grad_{name}": x[name] * out[f"grad_{name}"] for name in ("step_size", "l1")}

    assert check_window(candidate, conventions=ALL[:2]).mistakes == ["first_order"]


def test_cases_suit_the_conventions_and_keep_their_margins():
    cases = crosscheck.cases("window", conventions=ALL)
    assert {"thesis", "exact_zeros", "dead_units"} < {case.name for case in cases}
    for case in cases:
        assert case.inputs["l1"].min() > 0 and not case.inputs["bias_0"].any()
        assert case.coarsest != "float64"


@pytest.mark.parametrize("operation", ["oml", "lwb", "er_rln"])
def test_a_learners_variants_follow_its_conventions(operation):
    inputs = crosscheck.cases(operation, conventions=ALL, **small(operation))[0].inputs
    got = variant(operation)(inputs | dict.fromkeys(ALL, 1))
    plain = crosscheck.expected(operation, inputs)
    for name, wanted in crosscheck.expected(operation, inputs, conventions=ALL).items():
        np.testing.assert_allclose(got[name], wanted, 1e-9, equal_nan=False)
    assert not np.allclose(got["next_l1"], plain["next_l1"], 1e-7)


def one_l1(candidate, pick=lambda l1: l1[0]):
    """`window` with a scalar ω, from a candidate that has one for each feature."""

    def shared(x):
        out = candidate(x | {"l1": np.full_like(x["l1"], pick(x["l1"]))})
        return out | {"grad_l1": out["grad_l1"].sum()}

    return shared


@pytest.mark.parametrize("pick", [lambda l1: l1[0], np.mean])
@pytest.mark.parametrize("others", [[], ALL])
def test_one_l1_for_all_features_is_suggested_and_then_passes(pick, others):
    candidate, conventions = one_l1(following(*others), pick), [*others, "shared_l1"]
    assert f"conventions={conventions}" in str(check_window(candidate))
    assert check_window(candidate, conventions=conventions).passed


def test_under_shared_l1_a_vector_a_mean_and_a_slip_all_fail():
    def averaged(x):
        return right_window(x) | {"grad_l1": right_window(x)["grad_l1"].mean()}

    check = partial(check_window, conventions=["shared_l1"])
    assert "grad_l1 has shape (5,), where () is expected" in check(right_window).failure.message
    assert check(averaged).mistakes == ["scaled"]
    assert check(one_l1(first_order_window)).mistakes == ["first_order"]


def test_a_scalar_in_a_file_points_to_shared_l1(tmp_path):
    crosscheck.export("window", tmp_path, **small("window"))
    for case in small_cases("window"):
        np.savez(tmp_path / "results" / case.name, **one_l1(right_window)(case.inputs))
    assert "use the convention shared_l1" in crosscheck.compare(tmp_path).failure.message


def test_our_own_learner_with_one_l1_passes_under_that_convention():
    def candidate(x):
        settings = {"learning_rate": float(x["learning_rate"]), "epsilon": float(x["epsilon"])}
        settings |= {"betas": (float(x["beta1"]), float(x["beta2"])), "max_gain": None}
        learner = OML(2, widths=(4, 5), k=3, shared_l1=True, **settings)
        learner.set_weights({name: x[name] for name in learner.get_weights()})
        with warnings.catch_warnings(action="ignore"):  # Some cases overshoot on purpose.
            outputs = {"predictions": learner.run(x["states"], x["targets"])}
        outputs |= {f"next_{name}": array for name, array in learner.get_weights().items()}
        return outputs | {"next_l1": outputs["next_l1"][0]}

    crosscheck.assert_matches(candidate, "oml", conventions=["shared_l1"], **small("oml"))


@pytest.mark.parametrize("operation", ["oml", "lwb", "er_rln"])
def test_a_learners_variants_move_one_l1_too(operation):
    options = {"conventions": ["shared_l1"]}
    inputs = crosscheck.cases(operation, **options, **small(operation))[0].inputs
    got = variant(operation)(inputs | {"shared_l1": 1})["next_l1"]
    wanted = crosscheck.expected(operation, inputs, **options)["next_l1"]
    assert wanted.shape == () and np.ptp(crosscheck.expected(operation, inputs)["next_l1"]) > 0
    np.testing.assert_allclose(got, wanted, 1e-9, equal_nan=False)


def test_each_run_has_its_own_shared_l1():
    options = {"conventions": ["shared_l1"], "runs": 2}
    assert check_window(one_by_one(one_l1(right_window)), **options).passed
    assert "shared_l1'" in str(check_window(one_by_one(one_l1(right_window)), runs=2))


@pytest.mark.parametrize(
    ("operation", "values"),
    [
        ("vtrace", {"max_c": 1.0}),
        ("vtrace_episodes", {"max_rho": 1.0, "max_c": 1.0}),
        ("gem_projection", {"ridge": 0.001}),
        ("adam", {"epsilon": 1e-7}),
        ("online_sgd", {"epsilon": 1e-8}),
        ("adam", {"beta1": 0.9, "beta2": 0.999}),
    ],
)
def test_a_built_in_constant_is_suggested_and_then_passes(operation, values):
    check = partial(crosscheck.check, built_in(operation, **values), operation)
    sizes = {"widths": [8]} if operation == "adam" else {}
    report = check(**sizes)
    assert (report.passed, report.mistakes) == (False, []) and f"fixed={values}" in str(report)
    assert check(fixed=values, **sizes).passed


def test_a_slip_that_fails_the_same_cases_is_not_taken_for_a_constant():
    def swapped(x):
        return crosscheck.expected("vtrace", x | {"max_c": x["max_rho"], "max_rho": x["max_c"]})

    assert crosscheck.check(swapped, "vtrace").notes == ()


@pytest.mark.parametrize(
    ("operation", "fixed"),
    [("window_clipped", {"clip": 0.3, "l1": 0.0}), ("oml", {"epsilon": 1e-8, "step_size": 3e-3})],
)
def test_every_case_has_exactly_the_fixed_values(operation, fixed):
    for case in crosscheck.cases(operation, fixed=fixed, **small(operation)):
        assert all((case.inputs[name] == value).all() for name, value in fixed.items())


@pytest.fixture
def mine():
    rng = np.random.default_rng(0)
    shapes = {"states": (5, 3), "targets": 5, "weight_0": (3, 8), "bias_0": 8, "head": 8}
    arrays = {name: rng.normal(size=shape) for name, shape in shapes.items()}
    return arrays | {"step_size": np.full(8, 0.02), "l1": np.full(8, 0.1)}


def on_kinks(inputs, units):
    """With these units' sums just above zero at the first step; and a right program just below."""
    bias = inputs["bias_0"].copy()
    bias[units] = 1e-9 - inputs["states"][0] @ inputs["weight_0"][:, units]

    def across(function):
        return lambda x: function(x | {"bias_0": x["bias_0"] - 2e-9})

    return inputs | {"bias_0": bias}, across


def test_own_inputs_are_the_only_case_and_a_slip_in_them_is_named(mine):
    seen = []
    report = crosscheck.check(lambda x: seen.append(x) or right_window(x), "window", inputs=mine)
    assert report.passed and "kink" not in str(report)
    assert len(seen) == 1 and all((seen[0][name] == mine[name]).all() for name in mine)
    assert crosscheck.check(first_order_window, "window", inputs=mine).mistakes == ["first_order"]


def test_own_inputs_that_would_hide_a_slip_say_so(mine):
    inputs = mine | {"step_size": np.full(8, 1e-12)}
    report = crosscheck.check(right_window, "window", inputs=inputs)
    assert report.passed and "first_order" in report.notes[0]


def test_either_side_of_a_kink_passes_but_a_slip_there_does_not(mine):
    inputs, across = on_kinks(mine, [0])
    check = partial(crosscheck.check, operation="window", inputs=inputs, precision="float32")
    for candidate in variant("window"), across(variant("window")):
        report = check(candidate)
        assert report.passed and "lies on a kink" in str(report)
    assert check(across(first_order_window)).failure.array == "grad_step_size"
    inflated = altered(lambda out, _: {"grad_bias_0": 1.5 * out["grad_bias_0"]})
    assert not check(inflated).passed


def test_many_kinks_give_no_verdict_and_no_alarm(mine):
    wide = {name: np.tile(mine[name], 4) for name in ("weight_0", "bias_0", "head", "l1")}
    wide["weight_0"] += np.random.default_rng(1).normal(size=(3, 32))
    inputs, across = on_kinks(mine | wide | {"step_size": np.full(32, 0.002)}, range(32))
    report = crosscheck.check(
        across(variant("window")), "window", inputs=inputs, precision="float32"
    )
    assert (report.passed, report.failure, report.mistakes) == (False, None, [])
    assert "no verdict" in str(report) and "lies on a kink" in str(report)


def test_kinks_never_widen_the_tolerance(mine):
    rng, halved = (
        np.random.default_rng(2),
        altered(lambda x, _: {"grad_bias_0": x["grad_bias_0"] / 2}),
    )
    wide = {name: np.tile(mine[name], 64) for name in ("bias_0", "head", "l1", "step_size")}
    wide["step_size"] /= 64
    for _ in range(8):
        inputs, _ = on_kinks(mine | wide | {"weight_0": rng.normal(size=(3, 512))}, range(512))
        assert not crosscheck.check(halved, "window", inputs=inputs).passed


def test_own_inputs_may_leave_out_what_the_options_decide(mine):
    del mine["bias_0"]
    assert crosscheck.check(every_convention, "window", inputs=mine, conventions=ALL).passed


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"conventions": ["log"]}, ValueError, "no convention called 'log'; it has"),
        ({"fixed": {"head": 1}}, ValueError, "no input to fix called 'head'"),
        ({"fixed": {"l1": np.nan}}, ValueError, "l1 must be in"),
        ({"fixed": {"l1": [1, 2]}}, TypeError, "l1 must be a number"),
        ({"fixed": ["l1"]}, TypeError, "fixed must be a dict"),
        ({"fixed": {"l1": 0.5}}, ValueError, "l1 is not at its fixed value"),
        ({"conventions": ["no_bias"]}, ValueError, "bias_0 must be zero"),
        ({"fixed": {"l1": 0}, "conventions": ["log_rule"]}, ValueError, "l1 must be above 0"),
        ({"k": 3}, ValueError, "leave out k"),
    ],
)
def test_bad_options_are_refused(mine, options, error, words):
    with pytest.raises(error, match=words):
        crosscheck.check(right_window, "window", inputs=mine, **options)


def test_unequal_entries_of_l1_are_refused_under_shared_l1(mine):
    with pytest.raises(ValueError, match="l1 must have equal entries"):
        crosscheck.expected("window", mine | {"l1": np.arange(8)}, conventions=["shared_l1"])


def test_a_saved_failure_keeps_its_options(tmp_path):
    check_window(right_window, conventions=ALL, fixed={"l1": 0.5}).save(tmp_path)
    assert json.loads((tmp_path / "manifest.json").read_text())["version"] == 2
    assert not crosscheck.replay(right_window, tmp_path).passed
    report = crosscheck.replay(every_convention, tmp_path).as_dict()
    assert (report["passed"], report["conventions"], report["fixed"]) == (True, ALL, {"l1": 0.5})


def test_options_apply_to_the_stored_cases_that_suit_them(tmp_path):
    crosscheck.export("vtrace", tmp_path)
    report = crosscheck.replay(unit_c, tmp_path, fixed={"max_c": 1})
    skipped = {row.case for row in report.rows if row.status == "skipped"}
    assert report.passed and skipped == {"unequal_limits", "max_c_matters"}
    with pytest.raises(ValueError, match="Export again"):
        crosscheck.replay(unit_c, tmp_path, fixed={"max_c": 0.1})


def test_all_three_work_on_the_command_line(mine, tmp_path, capsys):
    here, file, folder = "tests.crosscheck.test_options", tmp_path / "mine.npz", tmp_path / "cases"
    assert main([f"{here}:unit_c", "vtrace"]) == 1 and "--fixed max_c=1" in capsys.readouterr().out
    assert main([f"{here}:unit_c", "vtrace", "--fixed", "max_c=1"]) == 0
    np.savez(file, **{name: x for name, x in mine.items() if name != "bias_0"})
    options = [
        "--inputs",
        str(file),
        "--conventions",
        "log_rule,no_bias",
        "--conventions=mean_loss",
    ]
    assert main([f"{here}:every_convention", *options]) == 0
    assert main(["export", "window", str(folder), *options]) == 0
    np.savez(folder / "results" / "own_inputs.npz", **every_convention(mine))
    assert main(["compare", str(folder)]) == 0
    np.savez(file, **mine | {"head": np.array([{}])})
    assert main([f"{here}:every_convention", *options]) == 2
    assert "pickled objects" in capsys.readouterr().err


def test_own_inputs_have_the_limit_on_steps_that_seeded_cases_have(mine):
    long = mine | {"states": np.ones((2001, 3)), "targets": np.ones(2001)}
    with pytest.raises(ValueError, match="k may be at most 2,000"):
        crosscheck.check(right_window, "window", inputs=long)
    inputs = small_cases("online_sgd")[0].inputs
    long = inputs | {"states": np.ones((20_001, 2)), "targets": np.ones(20_001)}
    with pytest.raises(ValueError, match="T may be at most 20,000"):
        crosscheck.cases("online_sgd", inputs=long)


@pytest.mark.parametrize("operation", ["oml_2019", "oml_2019_classes"])
@pytest.mark.parametrize("options", [{}, {"precision": "bfloat16"}, {"widths": [20, 4], "m": 8}])
def test_some_case_reaches_the_inner_clip(operation, options):
    plain = crosscheck.specification(operation)
    assert not crosscheck.check(plain, operation, conventions=["inner_clip"], **options).passed


@pytest.mark.parametrize("operation", ["oml_2019", "oml_2019_classes"])
def test_variants_follow_the_inner_clip(operation):
    def check(*slips):
        clipped = lambda x: variant(operation, *slips)(x | {"inner_clip": 1})  # noqa: E731
        return crosscheck.check(clipped, operation, conventions=["inner_clip"])

    assert check().passed and check("first_order").mistakes == ["first_order"]
