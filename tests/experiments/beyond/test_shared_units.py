import numpy as np
import pytest

from reference.experiments.beyond import shared_units
from reference.experiments.cli import main
from reference.experiments.thesis import sine_runs


class TwoOwnUnits:
    """Each of two ids has a unit that is 1, and a third unit is `common` for both."""

    n_inputs, runs, widths = 3, (1,), (3,)

    def __init__(self, common):
        self.common = common

    def features(self, states):
        return np.concatenate([states[..., 1:], np.full_like(states[..., :1], self.common)], -1)

    def get_weights(self):
        return {"step_size": np.array([[1, 1, 1 / 9]])}


def test_the_overlap_is_measured_without_the_shared_unit_and_scaled():
    units = shared_units.units(TwoOwnUnits(common=3))
    assert units["ids"].tolist() == [[1, 1, 2]] and units["mean"].tolist() == [[0.5, 0.5, 3]]
    assert [units[key].item() for key in ("without", "scaled")] == pytest.approx([0, 1 / 2])


def test_there_is_no_overlap_to_measure_if_only_shared_units_are_active():
    learner = TwoOwnUnits(common=3)
    learner.features = lambda states: np.ones_like(states)
    assert np.isnan(shared_units.units(learner)["without"])


def test_the_figure_is_drawn_for_a_learner_that_diverged(tmp_path):
    options = [
        "--scale",
        "smoke",
        "--steps",
        "2000",
        "--set",
        "learning_rate=1e6",
        "--workers",
        "1",
    ]
    assert main(["figure_shared_units", *options, "--out", str(tmp_path)]) == 0
    assert "Runs that diverged" in (tmp_path / "claims.md").read_text(encoding="utf-8")


def test_a_head_without_the_shared_unit_is_one_on_features_that_never_had_it():
    test = {"transformed": False, "task_seeds": [0], "rate": 0.01, "l1": 0, "betas": None}
    without = shared_units.errors_without(TwoOwnUnits(common=3), **test)["final"]
    never, plain = (sine_runs.interference_errors(TwoOwnUnits(c), **test)["final"] for c in (0, 3))
    assert np.array_equal(without, never) and not np.allclose(without, plain)
