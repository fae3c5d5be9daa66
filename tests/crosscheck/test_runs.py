import json
from functools import partial

import numpy as np
import pytest

from reference import crosscheck
from reference.crosscheck.cli import main
from reference.crosscheck.families import OF_THESIS
from tests.crosscheck.support import (
    SHARED,
    first_order_window,
    one_by_one,
    right_window,
    small,
    variant,
)

check_window = partial(crosscheck.check, operation="window", runs=3, **small("window"))
right = one_by_one(right_window)


def mixing(name, change):
    return lambda x: right(x | {name: np.broadcast_to(change(x[name]), x[name].shape)})


MIXED = {
    "pooled": mixing("step_size", lambda x: x.mean(axis=0)),
    "all as the first": mixing("l1", lambda x: x[0]),
    "all as the last": mixing("bias_0", lambda x: x[-1]),
    "shifted": mixing("head", lambda x: np.roll(x, 1, axis=0)),
    "one total": lambda x: (out := right(x)) | {"loss": out["loss"] * 0 + out["loss"].sum()},
}
pooled = MIXED["pooled"]


@pytest.mark.parametrize("operation", OF_THESIS)
def test_runs_that_are_computed_one_by_one_pass(operation):
    shared = SHARED | ({"l1"} if operation == "online_sgd" else set())
    candidate = one_by_one(crosscheck.specification(operation, dtype="float32"), shared)
    report = crosscheck.check(candidate, operation, runs=2, **small(operation))
    assert (report.passed, report.runs, report.precision) == (True, 2, "float32"), report


def test_a_runs_own_inputs_gain_an_axis_and_differ_along_it():
    alone = {case.name: case.inputs for case in crosscheck.cases("window", **small("window"))}
    cases = crosscheck.cases("window", runs=3, **small("window"))
    assert alone.keys() < {case.name for case in cases}
    for case in cases:
        for name, x in case.inputs.items():
            assert len({run.tobytes() for run in x}) == 3, (case.name, name)
            assert np.array_equal(x[0], alone.get(case.name, {name: x[0]})[name])


def test_the_runs_of_lwb_reach_different_verdicts():
    case = next(x for x in crosscheck.cases("lwb", runs=2, **small("lwb")) if x.name == "backtrack")
    accepted = crosscheck.expected("lwb", case.inputs, runs=2)["accepted"]
    assert accepted.tolist() == [[0, 1, 0, 1], [1, 0, 1, 0]]


@pytest.mark.parametrize("runs", [2, 3])
@pytest.mark.parametrize("way", MIXED)
def test_mixed_runs_are_named(way, runs):
    assert check_window(MIXED[way], runs=runs).mistakes == ["runs_mixed"]


def through_files(candidate, folder):
    crosscheck.export("window", folder, runs=3, **small("window"))
    for case in (folder / "cases").iterdir():
        inputs = {path.stem: np.load(path) for path in (case / "inputs").iterdir()}
        np.savez(folder / "results" / f"{case.name}.npz", **candidate(inputs))
    return crosscheck.compare(folder)


@pytest.mark.parametrize("way", MIXED)
def test_mixed_runs_are_named_through_files(way, tmp_path):
    assert through_files(MIXED[way], tmp_path).mistakes == ["runs_mixed"]


def test_other_mistakes_and_chance_are_not_taken_for_mixing(tmp_path):
    def noisy(x, rng=np.random.default_rng(0)):  # noqa: B008
        return right(x) | {"loss": rng.normal(size=3)}

    first_order = one_by_one(first_order_window)
    for i, (candidate, mistakes) in enumerate([(first_order, ["first_order"]), (noisy, [])]):
        for report in check_window(candidate), through_files(candidate, tmp_path / str(i)):
            assert (report.passed, report.mistakes) == (False, mistakes)


def test_a_slip_in_the_last_run_alone_is_located_and_named():
    def candidate(x):
        wrong = one_by_one(variant("window", "l2_for_l1"))(x)
        return {name: np.concatenate([a[:2], wrong[name][2:]]) for name, a in right(x).items()}

    report = check_window(candidate, precision="float32")
    assert (report.failure.index[0], report.failure.step, report.mistakes) == (2, 1, ["l2_for_l1"])


def test_a_convention_is_suggested_for_many_runs():
    unbiased = one_by_one(crosscheck.specification("window", conventions=["no_bias"]))
    assert "conventions=['no_bias']" in str(check_window(unbiased))
    assert check_window(unbiased, conventions=["no_bias"]).passed


def test_a_large_run_does_not_widen_a_small_runs_tolerance():
    inputs = crosscheck.cases("mlp", runs=2, **small("mlp"))[0].inputs
    inputs["grad_features"][0] *= 1e6
    exact = crosscheck.specification("mlp", dtype="float32", runs=2)

    def off(x):
        return exact(x) | {"grad_bias_1": exact(x)["grad_bias_1"] * np.float32([[1], [1.01]])}

    assert crosscheck.check(exact, "mlp", inputs=inputs, runs=2).passed
    assert crosscheck.check(off, "mlp", inputs=inputs, runs=2).mistakes == ["scaled"]


def test_one_run_has_the_axis_too_and_a_candidate_without_it_fails():
    assert check_window(right, runs=1).passed
    report = check_window(lambda x: {name: a[0] for name, a in right(x).items()})
    assert "where (3, 3) is expected" in report.failure.message


def test_runs_on_the_command_line_and_in_a_saved_failure(tmp_path, capsys):
    here, sizes = "tests.crosscheck.test_runs", ["--widths", "4,5", "--k", "3", "--n-inputs", "2"]
    assert main([f"{here}:pooled", "--runs", "3", "--save", str(tmp_path), *sizes]) == 1
    manifest = json.loads((tmp_path / "manifest.json").read_text())
    assert (manifest["version"], manifest["runs"]) == (3, 3) and "runs=3" in capsys.readouterr().out
    assert main([f"{here}:pooled", "--replay", str(tmp_path), "--json"]) == 1
    report = json.loads(capsys.readouterr().out)
    assert (report["runs"], report["mistakes"]) == (3, ["runs_mixed"])
    assert main([f"{here}:right", "--replay", str(tmp_path)]) == 0


@pytest.mark.parametrize(
    ("operation", "options", "words"),
    [
        ("vtrace", {"runs": 2}, "for the thesis's operations"),
        ("window", {"runs": 0}, "runs must be at least 1"),
        ("window", {"runs": 10**6}, r"runs must be in \[1, 256"),
        ("window", {"runs": 200, "n_inputs": 51, "widths": [400] * 5}, "the limit is 335,544"),
    ],
)
def test_bad_runs_are_refused(operation, options, words):
    with pytest.raises(ValueError, match=words):
        crosscheck.cases(operation, **options)
