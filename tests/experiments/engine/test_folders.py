import shutil
from pathlib import Path

import pytest

from reference.experiments.cli import main
from reference.experiments.engine import folders
from reference.experiments.engine.catalog import Figure
from reference.experiments.engine.options import Options
from reference.experiments.engine.record import Record
from tests.experiments.support import ROOT, claims_in, plan, results, run, tree

pytestmark = pytest.mark.usefixtures("in_process")


@pytest.mark.parametrize(
    ("options", "lack"),
    [
        (["--seeds", "2"], "more seeds"),
        (["--steps", "500"], "more steps"),
        (["--width", "4"], "more units"),
        (["--set", "widths=(16,)"], "more units"),
        (["--methods", "OML"], "more methods (Random-RLN)"),
    ],
)
def test_a_smaller_run_goes_to_a_subfolder_and_says_so(options, lack, finished, copy, capsys):
    assert run(copy, *options) == 0
    assert f"with {lack}, so this one goes to {copy / 'smaller'}." in capsys.readouterr().err
    assert tree(finished).items() <= tree(copy).items()
    assert results(copy / "smaller").keys() == results(finished).keys()


def test_a_subfolder_is_kept_from_a_still_smaller_run_and_a_larger_run_replaces(copy):
    for steps in 500, 250, 500, 20250:
        assert run(copy, "--steps", str(steps)) == 0
    found = [
        claims_in(copy / x)["features-oml-sparse"]["options"] for x in ("", "smaller", "smaller-2")
    ]
    assert found == ["--steps 20250", "--steps 500", "--steps 250"]


def test_a_bare_smoke_run_changes_no_committed_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    before = tree(
        shutil.copytree(ROOT / "plots", "plots", ignore=shutil.ignore_patterns("runs", "smoke"))
    )
    figures = "figure_4_3", "figure_clear", "figure_1_1"
    assert main([*figures, "--scale", "smoke", "--steps", "500"]) == 0
    after = tree("plots")
    assert before.items() <= after.items()
    assert all("smoke/" in name for name in after.keys() - before.keys())
    for folder, figure in zip(("", "continual", "beyond"), figures, strict=True):
        assert Path("plots", folder, "smoke", f"{figure}.png").exists()


def test_each_committed_figure_is_in_its_default_folder():
    for file in ROOT.glob("plots/*/claims.json"):
        for claim in claims_in(file.parent).values() if file.parent.name != "smoke" else ():
            home = folders.home(Figure(claim["figure"]), Options(scale=claim["scale"]))
            assert ROOT / home == file.parent


@pytest.mark.parametrize(
    ("figure", "options", "folder"),
    [
        ("figure_4_3", {"scale": "quick"}, "quick"),
        ("figure_4_3", {"seeds": 2}, "smaller"),
        ("figure_4_3", {"seeds": 3, "steps": 3_000_000}, "smaller"),
        ("figure_4_3", {"seeds": 3, "methods": ["OML"]}, "smaller"),
        ("figure_4_3", {"seeds": 3}, ""),
        ("figure_optimality", {"seeds": 3, "steps": 2_000_000, "methods": ["KeyedKalman"]}, ""),
    ],
)
def test_claims_without_data_say_how_large_their_run_was(figure, options, folder, tmp_path):
    shutil.copy(ROOT / "plots/thesis/claims.json", tmp_path)
    planned = plan(figure, **{"scale": "thesis", "out": tmp_path, **options})
    new = Record(figure, planned.options.scale, [], {}, planned.outline())
    assert folders.choose(Figure(figure), new, planned.options)[0] == tmp_path / folder


def test_claims_without_data_say_that_their_run_had_a_users_class(copy):
    shutil.rmtree(copy / "data")
    file = copy / "claims.json"
    file.write_text(file.read_text().replace('"--steps 20000"', '"--steps 20000 --learner a:B"'))
    before = results(copy)
    assert run(copy) == 0
    assert results(copy) == before and results(copy / "smaller")
