from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from reference.experiments import (
    claims_file,
    drawing,
    pipeline,
)
from reference.experiments.claims import Protocol, Report, adapted, claim
from reference.experiments.cli import main
from tests.experiments.support import (
    JOB,
    results,
    run,
)


def test_other_settings_are_not_served_from_the_store_and_divergence_is_counted(copy, capsys):
    assert run(copy, "--set", "step_size=5", "--steps", "500") == 0
    assert "diverged runs: 6" in capsys.readouterr().out
    assert "OML, seed 2, diverged at step" in (copy / "claims.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("overshot_at", [-1, 8])
def test_a_divergence_with_no_overshoot_before_it_blames_nothing(overshot_at):
    result = {"diverged_at": np.array([7, 7]), "overshot_at": np.array([overshot_at, 7])}
    unknown, overshot = pipeline.divergences([JOB], SimpleNamespace(result=lambda job: result))
    assert "not known" in unknown and "likely cause" not in unknown
    assert overshot == "OML, seed 1, diverged at step 7 (likely cause: the head overshot)"


def test_a_diverged_run_is_named_by_the_settings_that_set_it_apart():
    jobs = [replace(JOB, settings={**JOB.settings, "k": k}, seeds=(0,)) for k in (5, 25)]
    result = {"diverged_at": np.array([7]), "overshot_at": np.array([7])}
    lines = pipeline.divergences(jobs, SimpleNamespace(result=lambda job: result))
    assert [line.split(", seed")[0] for line in lines] == ["OML with `k=5`", "OML with `k=25`"]


@pytest.mark.parametrize(
    ("of_all", "of_one", "kind"),
    [
        (Protocol(), Protocol(shortfalls=("few seeds",)), "as written"),
        (Protocol(), adapted("a control"), "as written, except where it says adapted"),
        (adapted("a control"), Protocol(), "adapted"),
    ],
)
def test_a_title_calls_no_adapted_part_as_written(of_all, of_one, kind):
    figure, _ = drawing.new_figure("Title", "Caption")
    claims = [claim("a", "", [1], above=0), claim("b", "", [1], above=0).under(of_one)]
    drawing.say_protocol(Report(figure, claims, protocol=of_all), "thesis")
    assert figure.get_suptitle() == f"Title ({kind})"


def test_an_option_that_a_figure_ignores_is_named_and_changes_no_file(finished, copy, capsys):
    assert run(copy, "--data", str(copy / "absent")) == 0
    assert capsys.readouterr().err == "--data absent changes nothing in figure_4_5.\n"
    assert results(copy) == results(finished)
    assert {claim["options"] for claim in claims_file.read(copy)["claims"]} == {"--steps 20000"}
    assert b"| smoke, `--steps 20000` |" in results(copy)["claims.md"]


def test_searches_that_run_despite_no_tune_are_named(tmp_path, capsys):
    assert main(["figure_clear", "--no-tune", "--estimate", "--out", str(tmp_path)]) == 0
    assert "no winner to borrow: worlds-" in capsys.readouterr().err
