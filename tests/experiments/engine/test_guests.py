"""`--learner` in the command. Those without `in_process` have real worker processes."""

from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure

from reference.experiments.cli import main
from reference.experiments.engine import claims_file, guest_classes, guests
from reference.experiments.engine.guest_classes import GuestClass
from reference.experiments.engine.record import Record, Runs
from reference.experiments.study import Results
from reference.experiments.thesis import figure_4_4
from reference.experiments.thesis.figure_4_3 import BENCHMARK, STUDY
from tests.experiments.support import check_numbers, claims_in, tree

SMALL = ["--scale", "smoke", "--steps", "550", "--workers", "1", "--out", "out"]
MINE = """
import os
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

class Stopping(Constant):
    # It notes each run that it begins, and stop.txt says what the third does.

    def run(self, states, targets):
        if len(targets) == 250 and not hasattr(self, "is_noted"):
            self.is_noted = open("begun.txt", "a").write("x")
            if os.path.getsize("begun.txt") == 3:
                exec(open("stop.txt").read())
        return super().run(states, targets)

class Wrapped:
    def __init__(self, n_inputs, rng):
        self.file = open(__file__)  # No pickle could hold it.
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


def test_a_subclass_that_changes_nothing_has_its_parents_curve_and_is_compared_with_it():
    assert main(["figure_4_3", "--methods", "OML", "--learner=mine.py:OML", *SMALL]) == 0
    curves = check_numbers(Path("out"), "figure_4_3").groupby("method").y.apply(list)
    assert set(curves.index) == {"OML", "mine:OML", "Bayes filter", "Lower bound"}
    assert curves["mine:OML"] == curves["OML"]
    (claim,) = claims_file.read(Path("out"))["claims"]
    assert claim["interval"] == [0, 0] and claim["options"] == "--steps 550 --learner mine:OML"
    assert "; a method that the thesis does not have" in claim["protocol"]


@pytest.mark.parametrize(
    ("spec", "file", "code", "ending"),
    [
        ("broken:X", "broken.py", "import sys\nsys.exit(0)", "SystemExit: 0"),
        ("broken:X", "broken.py", "\nimport absent", "No module named 'absent'"),
        ("mine:Constant", "helper.py", "\nint('a')", "base 10: 'a'"),
        ("mine:Constant", "helper.py", "\nopen('absent')", "directory: 'absent'"),
    ],
)
def test_a_class_that_raises_stops_the_command_with_its_traceback(spec, file, code, ending, capsys):
    Path(file).write_text(code)
    assert main(["figure_4_3", "--methods", "OML", "--learner", spec, *SMALL]) == 1
    said = capsys.readouterr().err
    assert f"error: {spec} failed" in said and "Traceback" in said and f'{file}", line 2' in said
    assert said.rstrip().endswith(ending) and not tree("out")


def test_a_class_that_kills_its_process_stops_the_command(capsys):
    assert main(["figure_4_3", "--methods", "OML", "--learner", "mine:Crash", *SMALL]) == 1
    assert "a worker was killed, by a crash" in capsys.readouterr().err


def test_nothing_of_a_class_outlives_a_finished_command():
    def loss(value):
        Path("helper.py").write_text(f"VALUE = {value}")
        own = ["--learner", "mine:Constant", "--methods", "Constant", "--seeds", "1"]
        assert main(["figure_4_3", *own, *SMALL]) == 0
        assert not any(Path("out/runs").glob("guest*"))
        return check_numbers(Path("out"), "figure_4_3").y[0]

    assert loss(0) + 20 < loss(9)


@pytest.mark.parametrize(
    ("stop", "status", "edit", "again"),
    [
        ("raise KeyboardInterrupt", 130, "", 1),
        ("raise KeyboardInterrupt", 130, "EDITED = True", 3),
        ("raise ValueError", 1, "", 3),
    ],
)
def test_finished_seeds_are_kept_after_an_interruption_unless_the_file_changed(
    stop, status, edit, again, in_process
):
    command = ["figure_4_3", "--learner", "mine:Stopping", "--methods", "Stopping", *SMALL]
    Path("stop.txt").write_text(stop)
    assert main(command) == status
    Path("mine.py").write_text(MINE + edit)
    assert main([*command, "--estimate"]) == main(command) == 0
    assert len(Path("begun.txt").read_text()) == 3 + again


def test_an_edit_is_noticed_in_the_file_that_defines_a_class_though_another_was_named(in_process):
    Path("second.py").write_text("from mine import Constant")
    guest = GuestClass(str(Path.cwd()), "second:Constant")
    before = guest_classes.examined(guest)
    Path("mine.py").write_text(MINE + "EDITED = True")
    assert guest_classes.examined(guest) != before


def test_classes_of_one_name_from_two_folders_do_not_replace_each_other():
    for folder in Path("v1"), Path("v2"):
        folder.mkdir()
        (folder / "mine.py").write_text(MINE)
        own = ["--learner", f"{folder}/mine.py:Plain", "--methods", "Plain", "--seeds", "1"]
        assert main(["figure_4_3", *own, *SMALL]) == 0
    assert len(list(Path("out").glob("**/figure_4_3.png"))) == 2


def test_extend_never_joins_the_seeds_of_a_class_from_before_and_after_an_edit(in_process):
    def run(level, *options):
        Path("level.txt").write_text(level)
        own = ["--learner", "mine:Tiled", "--methods", "OML"]
        assert main(["figure_4_3", *own, *SMALL, *options]) == 0

    run("0", "--seeds", "1", "--set", "shift=1")
    run("0", "--seeds", "1", "--extend")
    run("9", "--seeds", "2", "--extend")
    run("9", "--seeds", "2", "--set", "shift=1", "--out", "whole")
    assert tree("out") == tree("whole")


def test_a_subclass_that_is_added_gets_the_winner_that_the_folder_has(in_process):
    small = ["figure_5_2", "--seeds", "1", *SMALL]
    assert main([*small, "--methods", "OML-k25", "--tune"]) == 0
    assert main([*small, "--methods", "mine:OML", "--learner", "mine:OML", "--extend"]) == 0
    assert claims_in("out")["own-5.2-mine:OML-beats-oml"]["measured"] == 1


def test_a_class_with_features_joins_figures_4_4_and_4_5(monkeypatch):
    for probe in figure_4_4.PROBES.values():
        for name, values in probe.grid.items():
            monkeypatch.setitem(probe.grid, name, values[1:3] or values)
    own = ["--learner", "mine:Wrapped", "--learner", "mine:Constant", "--methods", "OML"]
    held = "betas=(0.9,0.99)", "learning_rate=1e-3", "biases=zero", "rule_scale=log"
    held += ("shared_l1=False",)
    options = [*own, *(f"--set={x}" for x in held), "--tune", *SMALL]
    assert main(["figure_4_4", "figure_4_5", *options]) == 0
    for figure in "figure_4_4", "figure_4_5":
        points = check_numbers(Path("out"), figure).groupby("method").y.apply(list)
        assert points["Wrapped"] == pytest.approx(points["OML"], rel=1e-3, abs=1e-4)
        assert "Constant" not in points
    assert claims_in("out")["own-4.4-Wrapped-beats-oml"]["measured"] == pytest.approx(0, abs=1e-3)


def test_omls_own_rule_inherits_its_tuned_settings(in_process):
    own = ["--learner", "mine:Plain", "--methods", "OML-k25", "--width", "32"]
    assert main(["figure_6_1", *own, *SMALL]) == 0
    assert claims_in("out")["own-6.1-Plain-beats-oml"]["measured"] == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (["my.v2.py"], "take out the dot"),
        (["random.py"], "Python has a module random already"),
        (["mine.py", "other/mine.py"], "Python has a module mine already"),
    ],
)
def test_a_file_that_python_cannot_import_by_its_name_is_refused(
    files, message, in_process, capsys
):
    Path("other").mkdir()
    for file in files:
        Path(file).write_text(MINE)
    with pytest.raises(SystemExit, match="2"):
        main(["figure_4_3", *(f"--learner={file}:Plain" for file in files), *SMALL])
    assert message in capsys.readouterr().err


def test_a_class_without_predict_is_left_out_of_the_ring(in_process, capsys):
    options = ["--learner", "mine:Constant", "--methods", "Constant", "--seeds", "1", *SMALL]
    with pytest.raises(SystemExit, match="2"):
        main(["figure_6_1", *options])
    assert "no predict method, so it cannot join figure_6_1" in capsys.readouterr().err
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
    assert (
        claims("out/smoke-seeds-1-steps-550-methods-OML-k25") == ours
        and before.items() <= tree("out").items()
    )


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
    named = guests.named([GuestClass("", spec, name=spec[2:]) for spec in specs], ["LwB"])
    assert [learner.name for learner in named] == ["a:Mine", "b:Mine", "a:LwB", "Other"]


def test_more_classes_than_colours_still_look_different():
    runs = {f"M{i}": Runs("", {}, {}, 1, 1, 1, {}, True, arrays={"": {}}) for i in range(20)}
    results = Results(STUDY, Record("", "smoke", [], {}, runs))
    assert len({(results.colour(x), results.line(x)) for x in [*runs, *STUDY.hosts]}) == 24
