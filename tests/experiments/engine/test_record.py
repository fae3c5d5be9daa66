"""A figure's data: `--redraw`, and the file."""

import shutil
from dataclasses import replace

import numpy as np
import pytest

from reference.experiments.cli import main
from reference.experiments.engine import record, runner
from reference.experiments.engine.record import Record, Runs
from tests.experiments.support import ROOT, STORED, claims_in, command, results, run, tree
from tests.support import assert_identical

pytestmark = pytest.mark.usefixtures("in_process")


def test_redrawing_needs_only_the_data_and_keeps_its_options(finished, tmp_path, monkeypatch):
    monkeypatch.setattr(runner, "run", None)
    shutil.copytree(finished / "data", tmp_path / "data")
    assert main(["--redraw", "--seeds", "9", "--out", str(tmp_path)]) == 0
    assert tree(tmp_path) == tree(finished)


@pytest.mark.parametrize("file", sorted(ROOT.glob("plots/**/data/*.json")), ids=lambda x: x.stem)
def test_the_committed_claims_follow_from_the_committed_data(file, tmp_path):
    shutil.copytree(file.parent, tmp_path / "data")
    assert main([file.stem, "--redraw", "--out", str(tmp_path)]) == 0
    of_folder = claims_in(file.parents[1]).items()
    committed = {id: claim for id, claim in of_folder if claim["figure"] == file.stem}
    assert claims_in(tmp_path).keys() == committed.keys()
    for id, claim in claims_in(tmp_path).items():
        assert claim["verdict"] == committed[id]["verdict"]
        measured = committed[id]["measured"]
        assert claim["measured"] == (measured and pytest.approx(measured, rel=1e-4))


def test_every_committed_figure_has_its_data():
    images = list(ROOT.glob("plots/**/figure_*.png"))
    names = {image: image.name.split(".")[0] for image in images}  # A summary is NAME.summary.png.
    assert images
    assert [x for x, name in names.items() if not record.path(x.parent, name).exists()] == []


def test_no_folder_of_committed_data_passes_4_mb():
    sizes = [sum(map(len, tree(folder).values())) for folder in ROOT.glob("plots/**/data")]
    assert 0 < max(sizes) < 4e6


def test_figures_share_their_arrays_and_only_ours_that_none_names_are_deleted(tmp_path):
    small = ["--steps", "275", "--methods", "OML-k5", "--extend"]
    (arrays := tmp_path / "data/arrays").mkdir(parents=True)
    (arrays / "mine.npz").touch()
    counts = []
    for figure, seeds in ("5_2", 1), ("6_1", 1), ("5_2", 2), ("6_1", 2):
        assert command(tmp_path, f"figure_{figure}", *small, "--seeds", str(seeds)) == 0
        counts.append(len(list(arrays.iterdir())) - 1)
    assert counts == [1, 1, 2, 1] and (arrays / "mine.npz").exists()


@pytest.mark.parametrize("options", [["--redraw"], []])
@pytest.mark.parametrize("pattern", ["*.json", "arrays/*.npz"])
def test_damaged_data_is_named_and_nothing_is_replaced(pattern, options, finished, copy, capsys):
    file = next((copy / "data").glob(pattern))
    file.write_bytes(damaged := file.read_bytes()[:-50])
    assert run(copy, *options) == 1
    assert file.name in capsys.readouterr().err
    assert results(copy) == results(finished) and file.read_bytes() == damaged


@pytest.mark.parametrize("damage", [b"{", b'{"version": 3}', None])
def test_no_array_is_deleted_while_a_record_cannot_be_read_or_is_away(damage, tmp_path):
    small = ["--steps", "275", "--methods", "OML-k5", "--extend"]
    assert command(tmp_path, "figure_5_2", *small, "--seeds", "1") == 0
    before, file = tree(tmp_path / "data/arrays"), record.path(tmp_path, "figure_5_2")
    if damage:  # Then it may even name the arrays that the other figure is about to replace.
        file.write_bytes(damage)
        assert command(tmp_path, "figure_6_1", *small, "--seeds", "1") == 0
    else:
        file.unlink()
    assert command(tmp_path, "figure_6_1", *small, "--seeds", "2") == 0
    assert before.items() < tree(tmp_path / "data/arrays").items()


def test_reading_takes_a_string_and_gives_only_the_cause_of_a_failure(tmp_path):
    assert record.read(str(STORED / "data/figure_5_2.json")).figure == "figure_5_2"
    (file := tmp_path / "figure_a.json").write_text('{"version": 3}')
    with pytest.raises(ValueError, match=r"format 3, and this release reads up to 2$"):
        record.read(str(file))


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
    assert replace(found, arrays={}) == replace(runs, arrays={}, code=[record.UNKNOWN])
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
