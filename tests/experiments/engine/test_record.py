"""A figure's data: `--redraw`, `--extend` and the file."""

import shutil
from dataclasses import replace

import numpy as np
import pytest

from reference.experiments.cli import main
from reference.experiments.engine import record, runner
from reference.experiments.engine.jobs import Training
from reference.experiments.engine.record import Record, Runs
from tests.experiments.support import ROOT, STORED, claims_in, results, run, tree
from tests.support import assert_identical

pytestmark = pytest.mark.usefixtures("in_process")


def command(out, *options):
    """As on another day, with only what Git would have kept."""
    shutil.rmtree(out / "runs", ignore_errors=True)
    return main([*options, "--scale", "smoke", "--out", str(out)])


def test_redrawing_needs_only_the_data_and_keeps_its_options(finished, tmp_path, monkeypatch):
    monkeypatch.setattr(runner, "run", None)
    shutil.copytree(finished / "data", tmp_path / "data")
    assert main(["--redraw", "--seeds", "9", "--out", str(tmp_path)]) == 0
    assert tree(tmp_path) == tree(finished)


@pytest.mark.parametrize("file", sorted(ROOT.glob("plots/**/data/*.json")), ids=lambda x: x.stem)
def test_the_committed_claims_follow_from_the_committed_data(file, tmp_path):
    shutil.copytree(file.parent, tmp_path / "data")
    assert main([file.stem, "--redraw", "--out", str(tmp_path)]) == 0
    committed = claims_in(file.parents[1])
    for id, claim in claims_in(tmp_path).items():
        assert claim["verdict"] == committed[id]["verdict"]
        measured = committed[id]["measured"]
        assert claim["measured"] == (measured and pytest.approx(measured, rel=1e-4))


def test_no_folder_of_committed_data_passes_4_mb():
    sizes = [sum(map(len, tree(folder).values())) for folder in ROOT.glob("plots/**/data")]
    assert 0 < max(sizes) < 4e6


@pytest.mark.parametrize("figure", ["figure_5_2", "figure_map", "figure_4_3", "figure_clear"])
def test_seeds_added_one_at_a_time_give_the_files_of_one_run(figure, tmp_path):
    small = [figure, "--steps", "275"]
    assert command(tmp_path / "whole", *small, "--seeds", "2") == 0
    for seeds in "1", "2", "1":
        assert command(tmp_path / "parts", *small, "--seeds", seeds, "--extend") == 0
    assert not any(tmp_path.glob("parts/runs/*.npz"))
    assert tree(tmp_path / "parts") == tree(tmp_path / "whole")


def test_methods_may_gain_seeds_apart_and_are_compared_on_those_that_both_have(
    tmp_path, monkeypatch
):
    small, trained, advance = ["figure_6_1", "--steps", "550", "--extend"], [], Training.advance
    assert command(tmp_path / "even", *small, "--methods", "OML-k25,LwB") == 0
    assert command(tmp_path, *small, "--methods", "LwB") == 0
    monkeypatch.setattr(Training, "advance", lambda *a: trained.append(a[0].seeds) or advance(*a))
    assert command(tmp_path, *small, "--methods", "LwB", "--seeds", "5") == 0
    assert command(tmp_path, *small, "--methods", "OML-k25") == 0
    assert set(trained) == {(3, 4), (0, 1, 2)}
    claims, even = claims_in(tmp_path), claims_in(tmp_path / "even")
    assert claims["ring-lwb-converges"]["runs"] == 5
    assert claims["ring-lwb-converges"]["options"] == "--seeds 5 --steps 550"
    assert (
        claims["ring-lwb-beats-oml-k25"]["interval"] == even["ring-lwb-beats-oml-k25"]["interval"]
    )


def test_beside_claims_without_data_seeds_gather_below_until_they_are_as_many(tmp_path, capsys):
    small = ["figure_5_2", "--steps", "275", "--extend"]
    assert command(tmp_path, *small) == 0
    before = tree(tmp_path)
    shutil.rmtree(tmp_path / "data")
    for seeds in 1, 2:
        assert command(tmp_path, *small, "--seeds", str(seeds)) == 0
        assert results(tmp_path).items() <= before.items()
        assert "so this one goes to" in capsys.readouterr().err
    assert command(tmp_path, *small, "--seeds", "3") == 0
    assert "so this one goes to" not in capsys.readouterr().err
    assert len(list(tmp_path.glob("runs/OML-*.npz"))) == 2  # Each for the one new seed.
    assert claims_in(tmp_path)["ring-oml-k5-reaches"]["runs"] == 3
    assert {x: y for x, y in tree(tmp_path).items() if "arrays" in x}.items() >= {
        x: y for x, y in before.items() if "arrays" in x
    }.items()


def test_each_figure_gains_seeds_with_its_own_winners(tmp_path):
    small = ["--steps", "275", "--methods", "OML-k5"]
    for folder, seeds in ("whole", "2"), ("parts", "1"):
        assert command(tmp_path / folder, "figure_5_2", *small, "--seeds", seeds, "--tune") == 0
        assert command(tmp_path / folder, "figure_6_1", *small, "--seeds", seeds) == 0
    both = "figure_5_2", "figure_6_1"
    assert command(tmp_path / "parts", *both, *small, "--seeds", "2", "--extend") == 0
    first, second = (record.read(record.path(tmp_path / "whole", x)).runs["OML-k5"] for x in both)
    assert first.tuned != second.tuned
    assert tree(tmp_path / "parts") == tree(tmp_path / "whole")


def test_figures_share_their_arrays_and_only_ours_that_none_names_are_deleted(tmp_path):
    small = ["--steps", "275", "--methods", "OML-k5", "--extend"]
    (arrays := tmp_path / "data/arrays").mkdir(parents=True)
    (arrays / "mine.npz").touch()
    counts = []
    for figure, seeds in ("5_2", 1), ("6_1", 1), ("5_2", 2), ("6_1", 2):
        assert command(tmp_path, f"figure_{figure}", *small, "--seeds", str(seeds)) == 0
        counts.append(len(list(arrays.iterdir())) - 1)
    assert counts == [1, 1, 2, 1] and (arrays / "mine.npz").exists()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--steps", "500"], "steps: 20000 against 500"),
        (["--set", "k=5"], "OML's settings"),
        (["--methods", "Online-SGD", "--set", "learning_rate=0.5"], "OML's settings"),
        (["--scale", "quick"], "scale: smoke against quick"),
    ],
)
def test_other_runs_are_not_added(options, cause, finished, copy, capsys):
    assert run(copy, "--extend", "--seeds", "4", *options) == 1
    assert cause in capsys.readouterr().err and tree(copy) == tree(finished)


def test_runs_that_measured_other_things_are_not_joined():
    old, new = (Runs("OML", {}, {}, 1, 1, 1, {}, arrays={"": {x: np.ones(1)}}) for x in "ab")
    with pytest.raises(ValueError, match="measured"):
        old.then(new)


@pytest.mark.parametrize("options", [["--redraw"], []])
@pytest.mark.parametrize("pattern", ["*.json", "arrays/*.npz"])
def test_damaged_data_is_named_and_nothing_is_replaced(pattern, options, finished, copy, capsys):
    file = next((copy / "data").glob(pattern))
    file.write_bytes(damaged := file.read_bytes()[:-50])
    assert run(copy, *options) == 1
    assert file.name in capsys.readouterr().err
    assert results(copy) == results(finished) and file.read_bytes() == damaged


def test_rounding_is_within_its_bound_repeats_and_crosses_no_power_of_ten():
    near = np.outer([1e-2, 1, 1e4], [1 - 1e-6, 1, 1 + 1e-6]).ravel()
    values = np.concatenate([near, -near, 10 ** np.random.default_rng(0).uniform(-30, 30, 9999)])
    found = record.rounded(values)
    assert abs(found / values - 1).max() < 0.012
    assert_identical(record.rounded(found), found)
    for edge in 1e-2, 1, 1e4:
        assert_identical(np.sign(found - edge), np.sign(values - edge))
    special = np.array([0, np.inf, -np.inf, np.nan])
    np.testing.assert_array_equal(record.rounded(special), special)


@pytest.mark.parametrize("is_rounded", [False, True])
def test_only_long_curves_are_rounded_and_they_pack_small(is_rounded, tmp_path):
    rng, shape = np.random.default_rng(0), (10, 14_546)
    curves = {
        "error": 10 ** rng.normal(-3, 0.3, shape),
        "step": np.tile(275 * np.arange(1, shape[1] + 1), (10, 1)),
        "share": rng.random((10, 50)),
    }
    curves["error"][0, -2:] = np.nan
    runs = Runs("OML", {}, {}, 4_000_000, 2000, 10, {}, is_rounded=is_rounded, arrays={"": curves})
    record.write(file := tmp_path / "figure_a.json", Record("", "thesis", [], {}, {"OML": runs}))
    found = record.read(file).runs["OML"]
    assert replace(found, arrays={}) == replace(runs, arrays={})
    if is_rounded:
        curves["error"] = record.rounded(curves["error"])
        assert sum(map(len, tree(tmp_path).values())) < 10 * 16_000
    np.testing.assert_equal(found.arrays[""], curves)


def test_data_in_format_1_is_drawn_and_judged(tmp_path):
    shutil.copytree(STORED / "data", tmp_path / "data")
    assert main(["figure_5_2", "--redraw", "--out", str(tmp_path)]) == 0
    claim = claims_in(tmp_path)["ring-oml-k25-reaches"]
    assert (claim["runs"], claim["options"]) == (3, "--steps 550")
    curves = record.read(STORED / "data/figure_5_2.json").runs["OML-k25"].arrays[""]
    assert curves["step"][2].tolist() == [275, 550]
    assert curves["error"][2] == pytest.approx([2.3951264, 2.12160759])
