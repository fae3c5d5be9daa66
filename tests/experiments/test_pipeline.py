from types import SimpleNamespace

import numpy as np
import pytest

from reference.experiments import (
    claims_file,
    pipeline,
)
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


def test_an_option_that_a_figure_ignores_is_named_and_changes_no_file(finished, copy, capsys):
    assert run(copy, "--data", str(copy / "absent")) == 0
    assert capsys.readouterr().err == "--data absent changes nothing in figure_4_5.\n"
    assert results(copy) == results(finished)
    assert {claim["options"] for claim in claims_file.read(copy)["claims"]} == {"--steps 20000"}
    assert b"| smoke, `--steps 20000` |" in results(copy)["claims.md"]


def test_searches_that_run_despite_no_tune_are_named(tmp_path, capsys):
    assert main(["figure_clear", "--no-tune", "--estimate", "--out", str(tmp_path)]) == 0
    assert "no winner to borrow: worlds-" in capsys.readouterr().err
