import json
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from reference.continual import metrics
from reference.continual.baselines import FineTuning
from reference.experiments.cli import main
from reference.experiments.continual import (
    figure_ftml,
    figure_split,
    images,
    rainbow,
    sequences,
    slow_bits,
)
from reference.experiments.engine import catalog, job_names
from reference.experiments.engine.plan import FIRST_TUNING_SEED
from reference.experiments.study import Page
from tests.continual import folders
from tests.continual.oracle import close
from tests.experiments.support import check_numbers, plan

METHODS = [
    "Fine-tuning", "Joint", "GEM", "EWC", "LwF", "Progressive", "RCL", "CLEAR", "MbPA++", "MAML",
    "FTML", "FTL", "TOE", "OML-2019", "Rehearsal", "Generative replay", "Crossprop", "PwB",
    "Generate-and-test with descent", "Continual backprop", "LwB for control",
]  # fmt: skip


@pytest.fixture
def folder(tmp_path):
    folders.write(tmp_path / "data")
    return tmp_path / "data"


def test_the_group_draws_every_figure_and_measures_a_claim_on_every_method(tmp_path):
    assert main(["continual", "--scale", "smoke", "--out", str(tmp_path), "--workers", "1"]) == 0
    assert {path.stem for path in tmp_path.glob("*.png")} == set(catalog.expand(["continual"]))
    for figure in catalog.expand(["continual"]):
        check_numbers(tmp_path, figure)
    claims = json.loads((tmp_path / "claims.json").read_bytes())["claims"]
    assert all(claim["measured"] is not None for claim in claims)
    assert len({claim["id"] for claim in claims}) == len(claims)
    assert [m for m in METHODS if not any(m in claim["claim"] for claim in claims)] == []


@pytest.mark.parametrize("scale", ["quick", "thesis"])
def test_every_figure_has_three_runs_and_tunes_on_others_without_test_images(folder, scale):
    figures = catalog.expand(["continual"])
    for planned in (plan(x, scale=scale, data=folder, figures=figures) for x in figures):
        runs_a_seed = slow_bits.RUNS if planned.study.problem.function is slow_bits.run else 1
        assert len({job.arguments["seed"] for job in planned.jobs()}) * runs_a_seed >= 3
        for job in [job for search in planned.all_searches() for job in search.jobs({})]:
            assert job.arguments["seed"] >= FIRST_TUNING_SEED
            assert "data" not in job.arguments or job.arguments["data"]["tuning"]


@pytest.mark.parametrize("method", figure_split.REPLAY)
def test_replay_on_mnist_is_held_to_its_target(method):
    page = Page(SimpleNamespace(name="split-class"))
    for x in 0.87, 0.99:
        figure_split._claim_levels(page, "class", {method: x + np.r_[-1, 0, 1] / 1e3})
    low, high = page.claims
    assert high.id in {"split-class-rehearsal", "split-class-generative-replay"}
    assert (low.verdict, high.verdict) == ("fails", "holds")


def test_tuning_divides_the_training_images(folder):
    source = images.source(folder, None)
    (whole, _), (train, held_out) = images.load(source), images.load(source | {"tuning": True})
    assert sorted(map(bytes, [*train.images, *held_out.images])) == sorted(map(bytes, whole.images))
    assert set(held_out.labels) == {0, 1, 2, 3}


def test_a_link_to_one_file_stands_for_its_set(folder):
    for name in folders.NAMES:
        (folder / name).rename(blob := folder / f"blob{folders.NAMES.index(name)}")
        try:
            (folder / name).symlink_to(blob)
        except OSError:
            pytest.skip("making a link needs a privilege on Windows")
    by_file = images.source(folder / folders.NAMES[0], None)
    assert by_file["digest"] == images.source(folder, None)["digest"]


def test_changed_images_get_other_jobs(folder):
    planned = plan("figure_permuted", scale="smoke", data=folder)
    before = planned.jobs()[0]
    folders.write(folder.parent / "other", seed=1)
    (folder.parent / "other" / folders.NAMES[2]).replace(folder / folders.NAMES[2])
    assert job_names.name(planned.jobs()[0]) != job_names.name(before)
    with pytest.raises(ValueError, match="changed during the run"):
        before.advance(None, 0)


@pytest.mark.parametrize(
    ("which", "content", "message"),
    [
        (0, b"\0\0\x08\x03", "train-images-idx3-ubyte is truncated"),
        (1, folders.encode(np.arange(48) % 2), "needs 4 or more classes"),
        (3, folders.encode(np.arange(12) % 5), "class 0 in only one"),
    ],
)
def test_bad_data_stops_the_command_before_any_work(folder, capsys, which, content, message):
    (folder / folders.NAMES[which]).write_bytes(content)
    with pytest.raises(SystemExit, match="2"):
        main(["continual", "--data", str(folder), "--out", str(folder / "out")])
    assert message in capsys.readouterr().err
    assert not (folder / "out").exists()


def test_without_scikit_learn_one_line_says_what_to_install(monkeypatch, tmp_path, capsys):
    monkeypatch.setitem(sys.modules, "sklearn.datasets", None)
    images._read_once.cache_clear()
    with pytest.raises(SystemExit, match="2"):
        main(["continual", "--out", str(tmp_path)])
    (line,) = capsys.readouterr().err.splitlines()
    assert "oml-reference[continual]" in line


def test_the_methods_import_nothing_but_numpy_and_scipy():
    code = (
        "import pkgutil, sys, reference.continual as c\n"
        "for m in pkgutil.iter_modules(c.__path__): __import__('reference.continual.' + m.name)\n"
        "print(*{'sklearn', 'matplotlib', 'autograd', 'torch'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == []


def test_permuted_tasks_reorder_pixels_and_split_tasks_divide_classes(folder):
    train, test = images.load(images.source(folder, None))
    one, two = sequences.permuted(train, test, 2, 20, np.random.default_rng(0))
    assert len(one.train.labels) == 20
    assert not np.array_equal(one.inputs(test), two.inputs(test))
    assert np.array_equal(np.sort(one.inputs(test)), np.sort(two.inputs(test)))
    tasks = sequences.split(train, test, 5, None, np.random.default_rng(0))
    assert [(set(task.train.labels), set(task.test.labels)) for task in tasks] == [
        ({0, 1}, {0, 1}),
        ({2, 3}, {2, 3}),
    ]


def test_a_shuffled_split_pairs_other_classes_and_relabels_both_sets_alike():
    digits = images.Labelled(np.arange(10.0).reshape(10, 1, 1), np.arange(10))
    tasks = sequences.shuffled_split(digits, digits, 5, None, np.random.default_rng(0))
    assert [sorted(task.test.labels) for task in tasks] == np.arange(10).reshape(5, 2).tolist()
    assert any(abs(np.diff(task.test.images.ravel())) > 1 for task in tasks)
    for train, test, _ in tasks:
        np.testing.assert_equal(*(x.images[x.labels.argsort()] for x in (train, test)))


def test_only_separate_heads_save_fine_tuning_on_split_digits():
    arguments = 0, images.source(None, 30), "split", 2, None, FineTuning
    shared, separate = (
        sequences.run(*arguments, separate_heads=heads, epochs=20)["scores"][-1, 0]
        for heads in (False, True)
    )
    assert shared < 0.2 < 0.6 < separate


def test_a_run_that_diverges_is_marked_and_scores_zero(folder):
    arguments = 0, images.source(folder, None), "split", 2, None, FineTuning
    result = sequences.run(*arguments, optimizer="sgd", learning_rate=1e20, epochs=3)
    assert result["diverged"]
    assert not result["scores"].any()


def test_a_learner_that_stands_still_has_no_forward_transfer():
    result = sequences.run(
        0, images.source(None, 30), "split", 5, None, FineTuning, learning_rate=0
    )
    assert result["untrained"].any()
    assert metrics.forward_transfer(result["scores"], result["untrained"]) == 0


def test_painting_scales_turns_and_colours():
    picture = np.zeros((1, 4, 4))
    picture[0, :2, :1] = 1
    expected = np.tile([1.0, 0, 0], (4, 4, 1))
    expected[2, 1] = 1, 0.5, 0.5
    close(rainbow.paint(picture, 4, (1, 0, 0), 1, 1)[0] + 0.5, expected.ravel().astype("float32"))


def test_samples_needed_is_the_first_lot_at_the_goal():
    curves = np.array([[0.9, 0.1, 0.1], [0.1, 0.7, 0.1], [0.1, 0.2, 0.3]])
    assert figure_ftml.samples_needed(curves, 0.7, 10).tolist() == [10, 20, 40]
