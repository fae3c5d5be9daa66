"""docs/recipes.md as it is written. tests/estimators runs the recipe for river."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest

from reference import OnlineSineRegression
from reference.experiments.beyond.figure_readings import GUARDED_LWB
from reference.experiments.cli import main
from reference.experiments.engine import claims_file
from tests.experiments.support import ROOT, check_numbers

PAGE = (ROOT / "docs/recipes.md").read_text(encoding="utf-8")
PROGRAMS = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
_, MINE, DRIFT, WEIGHTS, FEATURES, _, CONVERGING = PROGRAMS
AGAINST, STREAM, SWEEP = map(str.split, re.findall(r"^python run_all.py (.*)", PAGE, re.M))
SMALL = ["--scale", "smoke", "--steps", "550", "--workers", "1"]


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch, in_process):
    monkeypatch.chdir(tmp_path)
    Path("mine.py").write_text(MINE, encoding="utf-8")
    Path("problem.py").write_text(DRIFT, encoding="utf-8")


def test_my_method_is_compared_with_oml_on_the_sines_and_the_ring():
    assert main([*AGAINST, *SMALL, "figure_5_2", "--methods", "OML,OML-k25"]) == 0
    claims = {claim["id"]: claim for claim in claims_file.read(Path("mine"))["claims"]}
    for number in "4.3", "5.2":
        rows = check_numbers(Path("mine"), f"figure_{number.replace('.', '_')}")
        assert "MyLearner" in set(rows.method)
        assert claims[f"own-{number}-MyLearner-beats-oml"]["interval"]
    assert "paired difference from OML" in Path("mine/claims.md").read_text(encoding="utf-8")


def test_my_own_stream_is_drawn_with_my_method():
    assert main([*STREAM, *SMALL, "--methods", "Random-RLN"]) == 0
    methods = set(check_numbers(Path("mine"), "figure_4_3_Drift").method)
    assert methods == {"Random-RLN", "MyLearner"}


@pytest.mark.parametrize(
    ("command", "file", "values"),
    [
        (SWEEP, "figure_4_3_sweep_k.pdf", [5, 25, 100]),
        (
            [*AGAINST, "--sweep", "rate=0.1,0.5", "--seeds=1"],
            "figure_4_3_sweep_rate.png",
            [0.1, 0.5],
        ),
    ],
)
def test_a_sweep_has_a_curve_and_a_final_loss_for_each_value(command, file, values):
    assert main([*command, *SMALL]) == 0
    rows = check_numbers(Path("mine"), Path(file).stem)
    final = rows[rows.panel == "At the end"]
    assert final.x.tolist() == values and final.y.nunique() == rows.method.nunique() == len(values)
    assert Path("mine", file).exists()


def test_pytorchs_weights_give_pytorchs_predictions():
    torch = pytest.importorskip("torch", reason="PyTorch is not installed")
    torch.manual_seed(0)
    exec(WEIGHTS, names := {})
    theirs = names["head"](names["network"](names["states"]))[:, 0].tolist()
    assert names["learner"].predict(names["states"].numpy()) == pytest.approx(theirs, abs=1e-6)


def test_the_committed_oml_has_learned_the_sines_and_its_features_are_drawn():
    Path("plots/thesis").mkdir(parents=True)
    file = shutil.copy(ROOT / "plots/thesis/oml_weights.npz", "plots/thesis")
    exec(FEATURES, names := {})
    assert Path("features.png").exists() and all(axes.lines for axes in names["panels"])
    with np.load(file) as stored:
        assert {array.dtype.name for array in stored.values()} == {"float32"}
    states, targets = OnlineSineRegression(50, rng=1).take(5000)
    errors = (names["learner"].run(states, targets) - targets) ** 2
    assert errors[-2000:].mean() < 0.5 * (targets[-2000:] ** 2).mean()


@pytest.mark.filterwarnings("ignore:.*lowered")
def test_the_lwb_that_converges_has_the_settings_of_its_figure():
    exec(CONVERGING.replace("4_000_000", "110"), names := {})
    expected = {**GUARDED_LWB.fixed, **GUARDED_LWB.settings}
    assert {name: getattr(names["learner"], name) for name in expected} == expected
