import matplotlib
import numpy as np
import pytest
from markdown_it import MarkdownIt

from reference.experiments.claims import Deviations, adapted, claim
from reference.experiments.cli import main
from reference.experiments.engine import claims_file, publishing
from reference.experiments.engine.record import Record, Runs
from reference.experiments.study import Page, Study
from tests.experiments.support import results, run


def test_other_settings_are_not_served_from_the_store_and_divergence_is_counted(copy, capsys):
    assert run(copy, "--set", "step_size=5") == 0
    assert "diverged runs: 6" in capsys.readouterr().out
    assert "OML, seed 2, diverged at step" in next(copy.glob("smoke*/claims.md")).read_text("utf-8")


@pytest.mark.parametrize("overshot_at", [-1, 8])
def test_a_divergence_with_no_overshoot_before_it_blames_nothing(overshot_at):
    curves = {"diverged_at": np.array([7, 7]), "overshot_at": np.array([overshot_at, 7])}
    runs = Runs("OML", {}, {}, 9, 1, 2, {}, arrays={"": curves | {"step": np.ones((2, 1))}})
    record = Record("", "smoke", [], {}, {"OML-k5": runs})
    unknown, overshot = publishing.divergences(Study(None, {}), record)
    assert "not known" in unknown and "likely cause" not in unknown
    assert overshot == "- OML-k5, seed 1, diverged at step 7 (likely cause: the head overshot)"


@pytest.mark.parametrize(
    ("of_all", "of_one", "kind"),
    [
        (Deviations(), Deviations(shortfalls=("few seeds",)), "as written"),
        (Deviations(), adapted("a control"), "as written, except where it says adapted"),
        (adapted("a control"), Deviations(), "adapted"),
    ],
)
def test_a_title_calls_no_adapted_part_as_written(of_all, of_one, kind):
    claims = [claim("a", "", [1], above=0), claim("b", "", [1], above=0).under(of_one)]
    assert publishing.kind(Page(None, None, claims, deviations=of_all), "thesis") == kind


def test_an_option_that_a_figure_ignores_is_named_and_changes_no_file(finished, copy, capsys):
    assert run(copy, "--data", str(copy / "absent")) == 0
    assert capsys.readouterr().err == "--data absent changes nothing in figure_4_5.\n"
    assert results(copy) == results(finished)
    assert {claim["options"] for claim in claims_file.read(copy)["claims"]} == {"--steps 20000"}
    assert b"| smoke, `--steps 20000` |" in results(copy)["claims.md"]


def test_searches_that_run_despite_no_tune_are_named(tmp_path, capsys):
    assert main(["figure_clear", "--no-tune", "--estimate", "--out", str(tmp_path)]) == 0
    assert "no winner to borrow: worlds-" in capsys.readouterr().err


def test_a_users_matplotlibrc_does_not_reach_the_figure(finished, copy):
    theirs = {"text.usetex": True, "font.size": 30, "savefig.bbox": "tight", "axes.grid": True}
    with matplotlib.rc_context(theirs):
        assert run(copy, "--redraw") == 0
        assert matplotlib.rcParams["font.size"] == 30
    assert results(copy) == results(finished)


def test_a_figures_other_formats_are_drawn_again(copy):
    assert run(copy, "--redraw", "--format", "svg") == 0
    drawn = results(copy)
    (copy / "figure_4_5.svg").write_bytes(b"an earlier run")
    assert run(copy) == 0 and results(copy) == drawn


@pytest.mark.parametrize("option", ["--set=tag='<b>`*x*|'", "--sweep=tag='<b>`*x*|',y"])
def test_a_users_text_stays_text_in_the_claims(option, tmp_path, monkeypatch, in_process):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text(
        "class _Zero_:\n"
        "    def __init__(self, n_inputs, rng, tag=''): pass\n"
        "    def run(self, states, targets): return 0 * targets\n"
    )
    small = ["figure_4_3", "--scale=smoke", "--steps=250", "--methods=OML", "--out=."]
    assert main([*small, "--learner=mine:_Zero_", option]) == 0
    html = (
        MarkdownIt("commonmark").enable("table").render((tmp_path / "claims.md").read_text("utf-8"))
    )
    assert "<b>" not in html and "<em>x" not in html and "<em>Zero" not in html
    assert "tag=&lt;b&gt;`*x*|" in html.replace("'", "").replace("&quot;", "")
