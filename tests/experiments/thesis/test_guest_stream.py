"""`--stream` in the command."""

import json
import shutil
from pathlib import Path

import pytest

from reference.experiments.cli import main
from reference.experiments.engine import record
from tests.experiments.support import STORED, check_numbers, claims_in, tree

SMALL = ["--scale", "smoke", "--steps", "200", "--width", "4", "--workers", "1", "--out", "out"]
MINE = """
import os
import numpy as np

class Line:
    n_inputs = 2

    def __init__(self, rng):
        self.rng, self.scale = rng, float(open("scale.txt").read())

    def take(self, steps):
        states = self.rng.normal(size=(steps, 2))
        return states, self.scale * (states @ [1, -1])

class Unseeded(Line):
    def __init__(self, rng):
        super().__init__(np.random.default_rng())

class Fixed(Line):
    def __init__(self, rng):
        super().__init__(np.random.default_rng(0))

class Global(Line):
    def __init__(self, rng):
        np.random.seed(rng.integers(2**32))
        super().__init__(np.random)

class LaterUnseeded(Line):
    steps = 0

    def take(self, steps):
        self.rng = np.random.default_rng() if self.steps > 100 else self.rng
        self.steps += steps
        return super().take(steps)

class Maze(Line):
    grid = ["#..", "..#"]

    def __init__(self, rng):
        self.rng, self.scale = rng, float(os.environ["SCALE"])

class Ends(Line):
    left = 120

    def take(self, steps):
        self.left -= (steps := min(steps, self.left))
        return super().take(steps)

class LMS:
    def __init__(self, n_inputs, rng, rate=0.01):
        self.weights, self.rate = np.zeros(n_inputs), rate

    def run(self, states, targets):
        predictions = []
        for state, target in zip(states, targets):
            predictions.append(state @ self.weights)
            self.weights += self.rate * (target - predictions[-1]) * state
        return predictions

class Gridded(LMS):
    grid = {"rate": (float("1e300"), 0.002, 0.003)}

class Untuned(LMS):
    grid = np.zeros(3)

    def __init__(self, n_inputs, rng, halvings=7):
        super().__init__(n_inputs, rng, 0.5**halvings)

class Counted(Untuned):
    grid = {"halvings": np.arange(5, 8)}

class Scalar(LMS):
    grid = {"rate": 0.1}

class Empty(LMS):
    grid = {"rate": []}
"""


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch, in_process):
    monkeypatch.chdir(tmp_path)
    Path("mine.py").write_text(MINE)
    Path("scale.txt").write_text("1")


def winner(method):
    return json.loads(Path(f"out/winners/own-Line-{method}.smoke.json").read_bytes())


def test_every_method_is_tuned_on_the_stream_and_compared_in_pairs():
    own = ["--learner", "mine:LMS", "--learner", "mine:Gridded"]
    assert main(["--stream", "mine:Line", *own, *SMALL]) == 0
    assert [path.name for path in Path("out").glob("*.png")] == ["figure_4_3_Line.png"]
    methods = set(check_numbers(Path("out"), "figure_4_3_Line").method)
    assert methods == {"OML", "Online-SGD", "ER-RLN", "Random-RLN", "LMS", "Gridded"}
    assert all(winner(method)["trials"] > 2 for method in methods)
    assert [winner(x)["settings"]["rate"] for x in ("LMS", "Gridded")] == [0.1, 0.003]
    claims = claims_in("out")
    assert claims["own-4.3-Line-LMS-beats-oml"]["verdict"] == "holds"
    assert claims["stream-Line-oml-beats-online-sgd"]["interval"]
    assert all(x["protocol"].startswith("adapted: a stream of your own") for x in claims.values())
    assert record.read(Path("out/data/figure_4_3_Line.json")).runs["OML"].settings["max_gain"] == 1
    before = tree("out")
    Path("mine.py").unlink()
    assert main(["figure_4_3", "--redraw", "--out", "out"]) == 0 and tree("out") == before


def test_large_targets_are_not_capped_and_an_edit_to_the_streams_file_is_noticed():
    def loss(scale):
        Path("scale.txt").write_text(scale)
        own = ["--learner", "mine:LMS", "--methods", "LMS", "--set", "rate=0.0"]
        assert main(["--stream", "mine:Line", *own, *SMALL]) == 0
        return check_numbers(Path("out"), "figure_4_3_Line").y.mean()

    assert loss("1000") / loss("1") == pytest.approx(1e6)


def test_a_sweep_of_a_stream_has_a_name_of_its_own():
    assert main(["--stream", "mine:Fixed", "--methods", "OML", "--sweep", "k=2,4", *SMALL]) == 0
    rows = check_numbers(Path("out"), "figure_4_3_Fixed_sweep_k")
    assert rows[rows.panel == "At the end"].y.nunique() == 2


def test_a_stream_that_ignores_its_seed_is_said_to_be_tuned_on():
    assert main(["--stream", "mine:Fixed", "--methods", "OML,Random-RLN", *SMALL]) == 0
    (claim,) = claims_in("out").values()
    assert "tuning on the reported stream" in claim["protocol"]


def test_a_class_without_a_grid_is_said_to_be_untuned():
    names = "Untuned", "Counted"
    own = [*(f"--learner=mine:{name}" for name in names), "--methods=OML", "--format=svg"]
    assert main(["--stream", "mine:Line", *own, *SMALL]) == 0
    assert winner("Counted")["settings"] == {"halvings": 5}
    claim = claims_in("out")["own-4.3-Line-Untuned-beats-oml"]
    assert claim["shortfalls"] == ["no grid to tune Untuned by"]
    assert "Each method but Untuned" in Path("out/figure_4_3_Line.svg").read_text("utf-8")


def test_a_loss_that_falls_far_is_drawn_on_a_logarithmic_axis():
    own = ["--learner", "mine:LMS", "--methods", "LMS", "--set", "rate=0.1", "--format", "svg"]
    assert main(["--stream", "mine:Line", *own, *SMALL]) == 0
    assert "geometric" in Path("out/figure_4_3_Line.svg").read_text("utf-8")


def test_an_estimate_does_not_say_that_work_which_it_cannot_time_takes_no_time(capsys):
    assert main(["--stream", "mine:Line", "--estimate", *SMALL]) == 0
    assert "Estimate: none of the" in capsys.readouterr().out


def test_a_change_in_the_samples_is_noticed_whatever_its_cause(monkeypatch):
    def loss(scale):
        monkeypatch.setenv("SCALE", scale)
        own = ["--learner", "mine:Untuned", "--methods", "Untuned"]
        assert main(["--stream", "mine:Maze", *own, *SMALL]) == 0
        return check_numbers(Path("out"), "figure_4_3_Maze").y.mean()

    assert loss("2") / loss("1") == pytest.approx(4)


def test_a_stream_of_the_same_name_from_another_file_replaces_nothing(capsys):
    own = ["--learner", "mine:Untuned", "--methods", "Untuned", *SMALL]
    assert main(["--stream", "mine:Line", *own]) == 0
    before = tree("out")
    Path("second.py").write_text(MINE.replace("[1, -1]", "[5, 5]"))
    assert main(["--stream", "second.py:Line", *own]) == 0
    assert "so figure_4_3_Line goes to" in capsys.readouterr().err
    assert before.items() <= tree("out").items()


def test_a_stream_that_raises_stops_the_command_with_its_traceback(capsys):
    assert main(["--stream", "mine:LMS", *SMALL]) == 1
    assert "mine:LMS failed in __init__.\nTraceback" in capsys.readouterr().err


def test_extending_takes_the_folders_options_and_refuses_other_samples(capsys):
    assert main(["--stream", "mine:Ends", "--methods=OML", *SMALL, "--steps=100", "--seeds=4"]) == 0
    more = ["--stream", "mine:Ends", "--extend", "--out", "out"]
    assert main([*more, "--learner", "mine:Untuned"]) == 0
    claim = claims_in("out")["own-4.3-Ends-Untuned-beats-oml"]
    assert (claim["runs"], claim["scale"]) == (4, "smoke") and not any(
        Path("out/runs").glob("*.npz")
    )
    Path("scale.txt").write_text("2")
    assert main([*more, "--seeds", "5"]) == 1
    assert "the stream's samples" in capsys.readouterr().err


def test_a_streams_data_from_42e2988_is_drawn_with_its_fault_but_not_extended(capsys):
    shutil.copytree(STORED.with_name("run_42e2988"), "out")
    assert main(["figure_4_3", "--redraw", "--out", "out"]) == 0
    assert "mine:Broken is left out" in Path("out/claims.md").read_text("utf-8")
    assert record.read("out/data/figure_4_3_Line.json").runs["Zero"].learner == "mine:Zero"
    assert main(["--stream", "mine:Line", "--extend", "--seeds", "4", "--out", "out"]) == 1
    assert "the stream's samples: not recorded" in capsys.readouterr().err


def test_a_class_that_looks_ahead_is_stopped_before_any_search(capsys):
    Path("mine.py").write_text(MINE.replace("return predictions", "return targets"))
    assert main(["--stream", "mine:Line", "--learner", "mine:LMS", *SMALL]) == 1
    said = capsys.readouterr().err
    assert "mine:LMS looks at targets" in said and "Tuning" not in said


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--stream", "mine:Unseeded"], "would not see the same stream"),
        (["--stream", "mine:Global"], "would not see the same stream"),
        (["--stream", "mine:LaterUnseeded"], "other samples by step 200"),
        (["--stream", "mine:Ends"], "If it has ended, give --steps 120"),
        (["--stream", "mine:Line", "--learner", "mine:Scalar"], "mine:Scalar: its grid must"),
        (["--stream", "mine:Line", "--learner", "mine:Empty"], "mine:Empty: its grid must"),
        (["figure_5_2", "--stream", "mine:Line"], "--stream is for figure_4_3"),
    ],
)
def test_misuse_is_refused_at_once(options, message, capsys):
    with pytest.raises(SystemExit, match="2"):
        main([*options, *SMALL])
    assert message in capsys.readouterr().err and not Path("out").exists()
