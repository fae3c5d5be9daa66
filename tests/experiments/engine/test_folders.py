"""A run replaces only what the same options made."""

import json
import shutil
import threading
from pathlib import Path

import pytest

from reference.experiments.cli import main
from reference.experiments.engine import folders
from reference.experiments.engine.catalog import Figure
from reference.experiments.engine.options import Options
from tests.experiments.support import ROOT, claims_in, results, run, tree, write_images

pytestmark = pytest.mark.usefixtures("in_process")
TINY = ["--scale", "smoke", "--steps", "500", "--seeds", "1"]


@pytest.mark.parametrize(
    ("options", "name"),
    [
        (["--seeds", "2"], "smoke-seeds-2-steps-20000"),
        (["--seeds", "4"], "smoke-seeds-4-steps-20000"),
        (["--steps", "500"], "smoke-steps-500"),
        (["--width", "4"], "smoke-steps-20000-width-4"),
        (["--set", "learning_rate=0.01"], "smoke-steps-20000-set-learning_rate=0.01"),
        (["--width", "8", "--set", "widths=(8,8)"], "smoke-steps-20000-set-widths=-8-8"),
        (["--methods", "OML"], "smoke-steps-20000-methods-OML"),
    ],
)
def test_other_options_go_to_a_subfolder_named_after_them(options, name, finished, copy, capsys):
    assert run(copy, *options) == 0
    (folder,) = copy.glob("smoke*")
    assert folder.name.startswith(name)
    assert f"so figure_4_5 goes to {folder}." in capsys.readouterr().err
    assert tree(finished).items() <= tree(copy).items()
    assert results(folder).keys() == results(finished).keys()


@pytest.mark.parametrize(
    "idle", [["--seeds", "3"], ["--width", "16"], ["--set", "dtype=float32"], ["--no-tune"]]
)
def test_an_option_that_changes_nothing_sends_nothing_elsewhere(idle, finished, copy, capsys):
    (copy / "figure_4_5.png").write_bytes(b"")
    assert run(copy, *idle) == 0
    assert capsys.readouterr().err == f"{' '.join(idle)} changes nothing in figure_4_5.\n"
    assert tree(copy) == tree(finished)


def test_the_same_options_in_another_order_find_their_subfolder_again(copy):
    first, second = "--set=k=5", "--set=l1=0.5"
    assert run(copy, *TINY, first, second) == run(copy, *TINY, first, second) == 0
    (folder,) = copy.glob("smoke*")
    assert run(folder, *TINY, second, first) == 0
    assert not any(folder.glob("smoke*"))


def test_a_sweeps_values_tell_it_apart_even_where_the_folders_name_cannot(tmp_path):
    sweep = ["figure_4_3", *TINY, "--methods", "OML", "--out", str(tmp_path), "--sweep"]
    values = "widths=(2,),(3,)", "widths=(2,3),(4,)", "widths=(2,),(3,4)"
    assert [main([*sweep, each]) for each in values] == [0, 0, 0]
    files = tmp_path.glob("**/data/figure_4_3_sweep_widths.json")
    assert len({tuple(json.loads(file.read_bytes())["sweep"]) for file in files}) == 3
    assert any(tmp_path.glob("smoke*-2"))


def test_images_are_told_apart_by_their_contents_and_not_by_their_folder(tmp_path):
    def count(name, seed):
        data = write_images(tmp_path / name, seed)
        options = ["--scale", "smoke", "--methods", "Fine-tuning", "--data", str(data)]
        assert main(["figure_permuted", *options, "--out", str(tmp_path / "out")]) == 0
        return [len(list(tmp_path.glob(f"out/**/{x}"))) for x in ("*.png", "*.smoke.json")]

    assert count("images", 0) == count("a copy", 0) == [1, 1]
    assert count("images", 1) == [2, 2]


def test_a_winner_that_two_figures_share_is_replaced_only_by_the_same_search(tmp_path, capsys):
    def tune(figure, *options):
        common = ["--scale", "smoke", "--methods", "Random-RLN", "--tune", "--out", str(tmp_path)]
        assert main([figure, *common, *options]) == 0
        return tree(tmp_path / "winners")

    first = tune("figure_4_3", "--steps", "500")
    assert tune("figure_4_5", "--steps", "250") == first
    assert "so the winner sine-Random-RLN goes to" in capsys.readouterr().err
    assert tree(tmp_path / "smoke-steps-250/winners").keys() == first.keys()
    assert tune("figure_optimality", "--steps", "500").items() > first.items()


@pytest.mark.parametrize(
    "name", ["figure_4_5.png", "figure_4_5.pdf", "figure_4_5.csv", "claims.md"]
)
def test_a_file_that_the_command_did_not_make_is_kept(name, tmp_path):
    (tmp_path / name).write_bytes(b"mine")
    assert run(tmp_path, *TINY) == 0
    assert results(tmp_path) == {name: b"mine"}
    assert any(tmp_path.glob("smoke*/figure_4_5.png"))


@pytest.mark.parametrize("options", [[], ["--extend"]])
def test_claims_without_data_are_kept(options, copy):
    shutil.rmtree(copy / "data")
    for name in "figure_4_5.png", "figure_4_5.csv":
        (copy / name).unlink()
    before = results(copy)
    assert run(copy, *options) == 0
    assert results(copy) == before and any(copy.glob("smoke*/claims.json"))


def test_a_bare_smoke_run_changes_no_committed_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ignored = shutil.ignore_patterns("runs", "smoke*")
    before = tree(shutil.copytree(ROOT / "plots", "plots", ignore=ignored))
    figures = "figure_4_3", "figure_clear", "figure_1_1"
    assert main([*figures, "--scale", "smoke", "--steps", "500"]) == 0
    after = tree("plots")
    assert before.items() <= after.items()
    assert all("smoke" in name for name in after.keys() - before.keys())
    for folder, figure in zip(("", "continual", "beyond"), figures, strict=True):
        assert any(Path("plots", folder).glob(f"smoke*/{figure}.png"))


def test_each_committed_figure_is_in_its_default_folder():
    for folder in "", "beyond", "continual", "published", "thesis":
        for claim in claims_in(ROOT / "plots" / folder).values():
            home = folders.home(Figure(claim["figure"]), Options(scale=claim["scale"]))
            assert home == Path("plots", folder)


@pytest.mark.parametrize("redraw", [[], ["--redraw"]])
def test_a_default_run_waits_for_a_groups_folder(redraw, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    command, image = ["figure_1_1", *TINY], Path("plots/beyond/figure_1_1.png")
    assert main(command) == 0
    image.unlink()
    is_waiting, other = threading.Event(), threading.Thread(target=main, args=[command + redraw])
    monkeypatch.setattr(folders, "say", lambda text: is_waiting.set())
    with folders.Locks() as locks:
        locks.hold(image.parent)
        other.start()
        assert is_waiting.wait(60) and not image.exists()
    other.join()
    assert image.exists()


def test_a_users_own_runs_folder_is_not_hidden_from_git(tmp_path):
    (tmp_path / "runs" / "mine").mkdir(parents=True)
    with folders.Locks() as locks:
        locks.hold(tmp_path)
    assert not (tmp_path / "runs" / ".gitignore").exists()
