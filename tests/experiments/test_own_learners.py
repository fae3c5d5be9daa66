"""`--learner` in the command. The first two tests have real worker processes."""

import os
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure

from reference.experiments import claims_file, own_learners, runner
from reference.experiments.cli import main
from reference.experiments.own_classes import OwnLearner
from reference.experiments.run_setup import RunSetup
from reference.experiments.store import Store
from reference.experiments.thesis.figure_4_3 import BENCHMARK
from tests.experiments.support import check_numbers, results

SMALL = ["--scale", "smoke", "--steps", "550", "--workers", "1", "--out", "out"]
MINE = """
import os
import reference

class OML(reference.OML):
    pass

class Constant:
    def __init__(self, n_inputs, rng):
        pass

    def run(self, states, targets):
        import helper
        return 0 * targets + helper.VALUE

class Crash(Constant):
    def run(self, states, targets):
        os._exit(0)
"""


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mine.py").write_text(MINE)
    Path("helper.py").write_text("VALUE = 0")


def test_failures_are_named_once_and_the_rest_is_drawn_and_compared(capsys):
    Path("broken.py").write_text("import sys\nsys.exit('no licence')")
    learners = [f"--learner={spec}" for spec in ("broken:X", "mine:Crash", "mine.py:OML")]
    assert main(["figure_4_3", "--methods", "OML", *learners, *SMALL]) == 1
    broken, crash = (line for line in capsys.readouterr().err.splitlines() if "error:" in line)
    assert "broken:X" in broken and "SystemExit: no licence (broken.py, line 2)" in broken
    assert "mine:Crash" in crash and "process died" in crash
    curves = check_numbers(Path("out"), "figure_4_3").groupby("method").y.apply(list)
    assert set(curves.index) == {"OML", "mine:OML", "Bayes filter", "Lower bound"}
    assert curves["mine:OML"] == curves["OML"]
    (claim,) = claims_file.read(Path("out"))["claims"]
    assert claim["interval"] == [0, 0] and claim["options"] == "--steps 550 --learner mine:OML"
    assert "; a method that the thesis does not have" in claim["protocol"]
    notes = claims_file.read(Path("out"))["notes"]["figure_4_3"]
    assert all(line.removeprefix("error: ") in notes for line in (broken, crash))


def test_runs_are_reused_until_the_module_or_one_that_it_imports_is_edited():
    def examined():
        learners = own_learners.examine([OwnLearner(str(Path.cwd()), "mine:Constant")])
        setup = RunSetup(Store(Path("out")), "smoke", n_seeds=1, n_steps=99, learners=learners)
        return setup, *BENCHMARK.runs(setup, "Constant", {})

    def loss(setup, job):
        def run(jobs, label, pool):
            runner.run(jobs, setup.store, pool, 1, label)

        with setup.store.locked():
            own_learners.train([job], setup, 1, run)
        return setup.result(job)["loss"].mean(), setup.store.path(job).stat().st_mtime_ns

    def edit(path, old, new):  # Neither its size nor its time gives the edit away.
        before = path.stat()
        path.write_text(path.read_text().replace(old, new))
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))

    first = loss(*examined())
    assert loss(*(again := examined())) == first
    edit(Path("helper.py"), "0", "9")  # It is imported only in `run`.
    assert loss(*again)[0] > first[0] + 20
    edit(Path("mine.py"), "0 * targets", "9 * targets")
    setup, job = examined()
    assert setup.store.load(job) is None


def test_a_class_needs_predict_only_if_the_ring_is_all_that_is_asked_for(in_process, capsys):
    Path("mine.py").write_text(MINE.replace("import helper", "return 0 * targets"))
    options = ["--learner", "mine:Constant", "--methods", "Constant", "--seeds", "1", *SMALL]
    assert main(["figure_6_1", *options]) == 1
    assert "error: mine:Constant is left out of TenStateRing" in capsys.readouterr().err
    assert main(["figure_6_1", "figure_4_3", *options]) == 0
    printed = capsys.readouterr().err
    assert "no predict method" in printed and "error" not in printed
    assert "Constant" in set(check_numbers(Path("out"), "figure_4_3").method)


def test_a_class_changes_no_claim_of_ours_and_a_run_without_it_leaves_no_trace(in_process):
    def claims(*options):
        assert main(["figure_5_2", "--methods", "OML-k25", "--seeds", "1", *options, *SMALL]) == 0
        return [claim | {"options": ""} for claim in claims_file.read(Path("out"))["claims"]]

    *ours, own = claims("--learner", "mine:OML", "--format", "svg")
    assert "mine:OML" in own["id"] and b"mine:OML" in Path("out/figure_5_2.svg").read_bytes()
    assert claims() == ours
    assert not any(b"mine:OML" in content for content in results(Path("out")).values())


def test_a_curve_that_ends_outside_the_usual_axis_is_brought_into_view():
    for loss in 9.0, 5e3:
        axes = Figure().subplots()
        axes.set_ylim(BENCHMARK.limits)
        BENCHMARK.make_room(axes, [{"step": np.array([[10]]), "loss": np.array([[loss]])}])
        assert axes.get_ylim()[0] < 0.2 and loss < axes.get_ylim()[1] < 2 * loss


def test_methods_keeps_every_class_unless_it_names_some():
    learners = [OwnLearner("", "a:A", "A"), OwnLearner("", "b:B", "B")]
    assert own_learners.selection([], learners) == []
    assert own_learners.selection(["OML"], learners) == ["OML", "A", "B"]
    assert own_learners.selection(["OML", "b:B"], learners) == ["OML", "B"]


def test_classes_that_share_a_name_are_told_apart():
    specs = "a:Mine", "b:Mine", "a:Mine", "a:LwB", "a:Other"
    named = own_learners.named([OwnLearner("", spec) for spec in specs])
    assert [learner.name for learner in named] == ["a:Mine", "b:Mine", "a:LwB", "Other"]


def test_more_classes_than_colours_still_look_different():
    setup = RunSetup(Store(Path()), learners=[OwnLearner("", "", f"M{i}") for i in range(20)])
    styles = {tuple(BENCHMARK.style(setup, name).values()) for name in BENCHMARK.methods(setup)}
    assert len(styles) == 24
