"""`--learner` in the command. Those without `in_process` have real worker processes."""

import os
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure

from reference.experiments.cli import main
from reference.experiments.engine import causality, claims_file, guests, own_classes
from reference.experiments.engine.own_classes import OwnClass
from reference.experiments.engine.record import Record, Runs
from reference.experiments.study import Results
from reference.experiments.thesis import figure_4_4
from reference.experiments.thesis.figure_4_3 import BENCHMARK, STUDY
from tests.experiments.support import check_numbers, claims_in, tree

SMALL = ["--scale", "smoke", "--steps", "550", "--workers", "1", "--out", "out"]
MINE = """
import os, runpy
import numpy as np
import reference
from reference.beyond.rule_oml import RuleOML

class OML(reference.OML):
    pass

class Plain(RuleOML):
    pass

class Constant:
    def __init__(self, n_inputs, rng):
        pass

    def run(self, states, targets):
        import helper
        return 0 * targets + helper.VALUE

class Reader(Constant):
    def run(self, states, targets):
        given = float(open("level.txt").read()) + runpy.run_path("by_path.py")["VALUE"]
        return super().run(states, targets) + given

class Wrapped:
    def __init__(self, n_inputs, rng):
        with open("built.txt", "a") as log:
            log.write("x")
        settings = {"learning_rate": 1e-3, "betas": (0.9, 0.99), "dtype": "float32"}
        self.inner = reference.OML(n_inputs, widths=(16, 16), max_gain=None, rng=rng, **settings)
        self.run = lambda states, targets: self.inner.run(states, targets)

    def features(self, states):
        return self.inner.features(states)

class Tiled:
    grid = np.linspace(-5, 5, 10)

    def __init__(self, n_inputs, rng, shift=0):
        self.level = float(open("level.txt").read()) + shift

    def run(self, states, targets):
        return 0 * targets + self.level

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


def test_runs_are_reused_until_a_file_that_the_class_depends_on_is_edited():
    Path("level.txt").write_text("0")
    Path("by_path.py").write_text("VALUE = 0")

    def run():
        own = ["--learner", "mine:Reader", "--methods", "Reader", "--seeds", "1"]
        assert main(["figure_4_3", *own, *SMALL]) == 0
        saved = {x: x.stat().st_mtime_ns for x in Path("out/runs").glob("own_learner-*")}
        return check_numbers(Path("out"), "figure_4_3").y[0], saved

    def edit(name, old, new):  # Neither its size nor its time gives the edit away.
        before = Path(name).stat()
        Path(name).write_text(Path(name).read_text().replace(old, new))
        os.utime(name, ns=(before.st_atime_ns, before.st_mtime_ns))

    loss, saved = run()
    edit("mine.py", "(Constant):\n", '(Constant):\n    """Only a docstring."""\n')
    assert run() == (loss, saved)
    for name in "helper.py", "level.txt", "by_path.py":
        edit(name, "0", "9")
        before, (loss, _) = loss, run()
        assert loss > before + 20


def test_extend_never_joins_the_seeds_of_a_class_from_before_and_after_an_edit(
    in_process, monkeypatch
):
    def run(level, *options):
        Path("level.txt").write_text(level)
        monkeypatch.setattr(own_classes, "_opened", {})  # As in a new process.
        own = ["--learner", "mine:Tiled", "--methods", "OML"]
        assert main(["figure_4_3", *own, *SMALL, *options]) == 0

    run("0", "--seeds", "1", "--set", "shift=1")
    run("0", "--seeds", "1", "--extend")
    run("9", "--seeds", "2", "--extend")
    run("9", "--seeds", "2", "--out", "whole")
    assert tree("out") == tree("whole")


def test_a_subclass_that_is_added_gets_the_winner_that_the_folder_has(in_process):
    small = ["figure_5_2", "--seeds", "1", *SMALL]
    assert main([*small, "--methods", "OML-k25", "--tune"]) == 0
    assert main([*small, "--methods", "mine:OML", "--learner", "mine:OML", "--extend"]) == 0
    assert claims_in("out")["own-5.2-mine:OML-beats-oml"]["measured"] == 1


def test_a_class_with_features_joins_figures_4_4_and_4_5_and_is_trained_once(monkeypatch):
    for probe in figure_4_4.PROBES.values():
        for name, values in probe.grid.items():
            monkeypatch.setitem(probe.grid, name, values[1:3] or values)
    own = ["--learner", "mine:Wrapped", "--learner", "mine:Constant", "--methods", "OML"]
    held = "betas=(0.9,0.99)", "learning_rate=1e-3", "biases=zero", "rule_scale=log"
    options = [*own, *(f"--set={x}" for x in held), "--tune", *SMALL]
    assert main(["figure_4_4", "figure_4_5", *options]) == 0
    for figure in "figure_4_4", "figure_4_5":
        points = check_numbers(Path("out"), figure).groupby("method").y.apply(list)
        assert points["Wrapped"] == pytest.approx(points["OML"], rel=1e-3, abs=1e-4)
        assert "Constant" not in points
    assert claims_in("out")["own-4.4-Wrapped-beats-oml"]["measured"] == pytest.approx(0, abs=1e-3)
    assert len(Path("built.txt").read_text()) == 3 + 2 * len(causality.CUTS)


def test_omls_own_rule_inherits_its_tuned_settings(in_process):
    own = ["--learner", "mine:Plain", "--methods", "OML-k25", "--width", "32"]
    assert main(["figure_6_1", *own, *SMALL]) == 0
    assert claims_in("out")["own-6.1-Plain-beats-oml"]["measured"] == pytest.approx(1, abs=1e-3)


def test_a_file_may_have_dots_and_dollars_in_its_name(in_process):
    Path("my.$v_$.py").write_text("import reference\nclass OML(reference.OML): pass")
    assert main(["figure_4_3", "--learner", "my.$v_$.py:OML", "--methods", "OML", *SMALL]) == 0
    assert "my.$v_$:OML" in set(check_numbers(Path("out"), "figure_4_3").method)


def test_a_class_needs_predict_only_if_the_ring_is_all_that_is_asked_for(in_process, capsys):
    Path("mine.py").write_text(MINE.replace("import helper", "return 0 * targets"))
    options = ["--learner", "mine:Constant", "--methods", "Constant", "--seeds", "1", *SMALL]
    assert main(["figure_6_1", *options]) == 1
    assert "error: mine:Constant is left out of TenStateRing" in capsys.readouterr().err
    assert main(["figure_6_1", "figure_4_3", *options]) == 0
    printed = capsys.readouterr().err
    assert "no predict method" in printed and "error" not in printed
    assert "Constant" in set(check_numbers(Path("out"), "figure_4_3").method)


def test_a_class_changes_no_claim_of_ours_and_a_run_without_it_keeps_its_results(in_process):
    def claims(folder, *options):
        assert main(["figure_5_2", "--methods", "OML-k25", "--seeds", "1", *options, *SMALL]) == 0
        return [claim | {"options": ""} for claim in claims_in(folder).values()]

    *ours, own = claims("out", "--learner", "mine:OML", "--format", "svg")
    assert "mine:OML" in own["id"] and b"mine:OML" in Path("out/figure_5_2.svg").read_bytes()
    before = tree("out")
    assert claims("out/smaller") == ours and before.items() <= tree("out").items()


def test_a_curve_that_ends_outside_the_usual_axis_is_brought_into_view():
    for loss in 9.0, 5e3:
        axes = Figure().subplots()
        axes.set_ylim(BENCHMARK.limits)
        BENCHMARK.make_room(axes, [{"step": np.array([[10]]), "loss": np.array([[loss]])}])
        assert axes.get_ylim()[0] < 0.2 and loss < axes.get_ylim()[1] < 2 * loss


@pytest.mark.parametrize(
    ("methods", "drawn"),
    [("OML", {"OML", "Plain", "mine:OML"}), ("OML,mine:Plain", {"OML", "Plain"})],
)
def test_methods_keeps_every_class_unless_it_names_some(methods, drawn, in_process):
    own = ["--learner", "mine:Plain", "--learner", "mine:OML", "--seeds", "1"]
    assert main(["figure_4_3", *own, "--methods", methods, *SMALL]) == 0
    names = set(check_numbers(Path("out"), "figure_4_3").method)
    assert names == drawn | {"Bayes filter", "Lower bound"}


def test_classes_that_share_a_name_are_told_apart():
    specs = "a:Mine", "b:Mine", "a:Mine", "a:LwB", "a:Other"
    named = guests.named([OwnClass("", spec, name=spec[2:]) for spec in specs], ["LwB"])
    assert [learner.name for learner in named] == ["a:Mine", "b:Mine", "a:LwB", "Other"]


def test_more_classes_than_colours_still_look_different():
    runs = {f"M{i}": Runs("", {}, {}, 1, 1, 1, {}, True, arrays={"": {}}) for i in range(20)}
    results = Results(STUDY, Record("", "smoke", [], {}, runs))
    assert len({(results.colour(x), results.line(x)) for x in [*runs, *STUDY.hosts]}) == 24
