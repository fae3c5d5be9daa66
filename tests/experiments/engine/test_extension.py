"""`--extend`."""

import json

import numpy as np
import pytest

from reference.experiments.cli import main
from reference.experiments.engine import extension, record
from reference.experiments.engine.jobs import Training
from reference.experiments.engine.record import Record, Runs
from tests.experiments.support import claims_in, command, run, tree, write_images

pytestmark = pytest.mark.usefixtures("in_process")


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
    assert command(tmp_path, *small, "--methods", "OML-k25", "--seeds", "3") == 0
    assert set(trained) == {(3, 4), (0, 1, 2)}
    claims, even = claims_in(tmp_path), claims_in(tmp_path / "even")
    assert claims["ring-lwb-converges"]["runs"] == 5
    assert claims["ring-lwb-converges"]["options"] == "--seeds 5 --steps 550"
    assert (
        claims["ring-lwb-beats-oml-k25"]["interval"] == even["ring-lwb-beats-oml-k25"]["interval"]
    )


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
        extension.joined(*(Record("", "smoke", [], {}, {"OML": x}) for x in (old, new)), [])


def test_every_option_defaults_to_the_folders_own(tmp_path):
    options = ["figure_4_3", "--steps", "500", "--width", "4", "--set", "betas=(0.5, 0.9)"]
    options += ["--set", "biases='random'"]
    both = ["--methods", "OML,Random-RLN", "--seeds", "5"]
    assert command(tmp_path / "whole", *options, *both) == 0
    assert command(tmp_path / "parts", *options, "--methods", "OML", "--seeds", "4") == 0
    for more in ["--seeds", "5"], ["--methods", "Random-RLN"]:
        assert main(["figure_4_3", "--extend", *more, "--out", str(tmp_path / "parts")]) == 0
    assert tree(tmp_path / "parts") == tree(tmp_path / "whole")


def test_without_seeds_a_method_that_has_fewer_than_the_others_gains_none(tmp_path):
    small = ["figure_6_1", "--steps", "275", "--extend"]
    for method, seeds in ("LwB", "2"), ("OML-k25", "1"):
        assert command(tmp_path, *small, "--methods", method, "--seeds", seeds) == 0
    before = tree(tmp_path)
    assert command(tmp_path, *small) == 0 and tree(tmp_path) == before


def test_images_must_be_given_again_and_may_have_moved(tmp_path, capsys):
    small, out = ["figure_permuted", "--methods", "Fine-tuning", "--extend"], tmp_path / "out"
    assert command(out, *small, "--seeds", "1", "--data", str(write_images(tmp_path / "a"))) == 0
    with pytest.raises(SystemExit, match="2"):
        command(out, *small, "--seeds", "2")
    assert "was run with --data a, so give it" in capsys.readouterr().err
    for seed, status in (1, 1), (0, 0):
        data = write_images(tmp_path / "b", seed)
        assert command(out, *small, "--seeds", "2", "--data", str(data)) == status


@pytest.mark.parametrize("more", [["--seeds", "4"], ["--methods", "Online-SGD"]])
@pytest.mark.parametrize("is_edited", [False, True])
def test_runs_from_other_code_are_pooled_with_a_word_that_lasts(more, is_edited, tmp_path, capsys):
    assert command(tmp_path, "figure_4_3", "--steps", "250", "--methods", "OML,Random-RLN") == 0
    file = record.path(tmp_path, "figure_4_3")
    if is_edited:
        header = json.loads(file.read_bytes())
        header["runs"]["OML"]["code"] = ["0" * 20]
        file.write_text(json.dumps(header))
    assert command(tmp_path, "figure_4_3", "--extend", *more) == 0
    remark = "earlier runs of OML that came from other code"
    assert (remark in capsys.readouterr().err) == is_edited
    assert command(tmp_path, "figure_4_3", "--redraw") == 0
    assert {remark in claim["shortfalls"] for claim in claims_in(tmp_path).values()} == {is_edited}


def test_data_in_format_1_gains_a_seed_and_its_code_is_said_to_be_unknown(tmp_path, capsys):
    assert command(tmp_path, "figure_4_3", "--steps", "250", "--methods", "OML,Random-RLN") == 0
    file = record.path(tmp_path, "figure_4_3")
    header = json.loads(file.read_bytes())
    header |= {"version": 1, "faults": header.pop("remarks")}
    for name in "remarks", "samples":
        header.pop(name, None)
    for runs in header["runs"].values():
        del runs["code"]
    file.write_text(json.dumps(header))
    assert command(tmp_path, "figure_4_3", "--extend", "--seeds", "4") == 0
    assert "whose code is unknown" in capsys.readouterr().err
    (claim,) = claims_in(tmp_path).values()
    assert claim["runs"] == 4 and "whose code is unknown" in claim["shortfalls"][-1]
