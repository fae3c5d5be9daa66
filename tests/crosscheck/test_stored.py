"""Cases and reports of past releases, which every later one opens. Never write them again."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest

from reference import crosscheck
from tests.crosscheck.support import first_order_window, one_by_one, pln_step, right_window

STORED = Path(__file__).parents[1] / "stored" / "crosscheck"
SECOND = STORED.with_name("crosscheck_v2")
THIRD = STORED.with_name("crosscheck_v3")
ANSWERS = json.loads((STORED / "answers.json").read_text())


@pytest.mark.parametrize("operation", ANSWERS)
def test_an_operation_gives_the_answers_that_it_did(operation):
    outputs, then = crosscheck.expected(operation, ANSWERS[operation]["inputs"]), ANSWERS[operation]
    assert list(outputs) == list(then["expected"])
    for name, wanted in then["expected"].items():
        np.testing.assert_allclose(
            outputs[name], wanted, 1e-11, 1e-14, equal_nan=False, strict=True
        )


def test_exported_cases_and_their_results_compare_and_replay():
    report = crosscheck.compare(STORED / "pln_step")
    assert (report.passed, report.precision, len(report.rows)) == (True, "float32", 3)
    assert crosscheck.replay(pln_step, STORED / "pln_step").passed


def test_a_users_own_case_in_version_2_compares():
    report = crosscheck.compare(SECOND / "oml_2019")
    assert (report.passed, report.precision) == (True, "float32")


def test_a_whole_learners_runs_in_version_3_compare_under_their_options():
    report = crosscheck.compare(THIRD / "oml").as_dict()
    assert (report["passed"], report["precision"], report["runs"]) == (True, "float32", 2)
    assert (report["conventions"], report["fixed"]) == (["no_bias"], {"beta1": 0.5})


def suited(candidate, stored):
    """The candidate, for the cases in this folder. Those of version 3 have several runs."""
    return one_by_one(candidate) if stored == THIRD else candidate


@pytest.mark.parametrize("stored", [STORED, SECOND, THIRD])
def test_a_saved_failure_gives_the_report_that_it_did(stored):
    then = json.loads((stored / "window_report.json").read_text())
    report = crosscheck.replay(suited(first_order_window, stored), stored / "window")
    now = json.loads(json.dumps(report.as_dict()))
    for record in now["failure"], *now["cases"]:
        record["share"] = pytest.approx(record["share"], rel=1e-4)
    assert {name: now[name] for name in then} == then
    assert crosscheck.replay(suited(right_window, stored), stored / "window").passed


@pytest.mark.parametrize("stored", [STORED, SECOND, THIRD])
def test_a_pickled_report_prints_and_saves(stored, tmp_path):
    report = pickle.loads((stored / "window_report.pickle").read_bytes())
    assert "first_order" in str(report) and report.as_dict()["notes"] == []
    report.save(tmp_path)
    again = crosscheck.replay(suited(first_order_window, stored), tmp_path)
    assert again.mistakes == ["first_order"]
