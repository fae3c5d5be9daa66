"""`--stream` in the command."""

import json
from pathlib import Path

import pytest

from reference.experiments.cli import main
from reference.experiments.engine import own_classes, record
from tests.experiments.support import check_numbers, claims_in, tree

SMALL = ["--scale", "smoke", "--steps", "200", "--width", "4", "--workers", "1", "--out", "out"]
MINE = """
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
    grid = {"rate": [float("1e300"), 0.002, 0.003]}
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


def test_large_targets_are_not_capped_and_an_edit_to_the_streams_file_is_noticed(monkeypatch):
    def loss(scale):
        Path("scale.txt").write_text(scale)
        monkeypatch.setattr(own_classes, "_opened", {})  # As in a new process.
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


def test_a_stream_that_ends_is_named(capsys):
    assert main(["--stream", "mine:Ends", "--methods", "OML", *SMALL]) == 1
    assert "mine:Ends: take returned shape (20, 2), not (50, 2)" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--stream", "mine:Unseeded"], "would not see the same stream"),
        (["--stream", "mine:LMS"], "at its start, it raised TypeError"),
        (["figure_5_2", "--stream", "mine:Line"], "--stream is for figure_4_3"),
    ],
)
def test_misuse_is_refused_at_once(options, message, capsys):
    with pytest.raises(SystemExit, match="2"):
        main([*options, *SMALL])
    assert message in capsys.readouterr().err and not Path("out").exists()
