import numpy as np
import pytest

from reference.experiments.beyond import shared_units
from reference.experiments.thesis import probes


class TwoOwnUnits:
    """Each of two ids has a unit that is 1, and a third unit is `common` for both."""

    n_inputs, runs, widths = 3, (1,), (3,)

    def __init__(self, common):
        self.common = common

    def features(self, states):
        return np.concatenate([states[..., 1:], np.full_like(states[..., :1], self.common)], -1)

    def get_weights(self):
        return {"step_size": np.array([[1, 1, 1 / 9]])}


def test_the_overlap_is_measured_with_the_shared_unit_without_it_and_scaled():
    units = shared_units.units(TwoOwnUnits(common=3))
    assert units["ids"].tolist() == [[1, 1, 2]] and units["mean"].tolist() == [[0.5, 0.5, 3]]
    overlaps = [units[key].item() for key in ("overlap", "without", "scaled")]
    assert overlaps == pytest.approx([9 / 10, 0, 1 / 2])


def test_a_head_without_the_shared_unit_is_one_on_features_that_never_had_it():
    test = {"transformed": False, "task_seeds": [0], "rate": 0.01, "l1": 0, "betas": None}
    without = shared_units.errors_without(TwoOwnUnits(common=3), **test)["final"]
    never, plain = (probes.interference_errors(TwoOwnUnits(c), **test)["final"] for c in (0, 3))
    assert np.array_equal(without, never) and not np.allclose(without, plain)
