import numpy as np

from reference import OML, OnlineSineRegression
from reference.experiments.engine import tuning
from reference.experiments.thesis import oml_weights
from tests.experiments.support import plan
from tests.support import assert_identical


def test_the_file_holds_the_first_seeds_last_weights(tmp_path, monkeypatch, in_process):
    monkeypatch.chdir(tmp_path)
    oml_weights.main(["oml.npz", "--scale", "smoke"])
    winner = tuning.recorded(plan("figure_4_3").searches("OML")[""], "quick")
    learner = OML(5, widths=(16, 16), dtype="float32", max_gain=None, rng=(0, 1), **winner)
    learner.run(*OnlineSineRegression(4, rng=(0, 0)).take(5000))
    with np.load("oml.npz") as stored:
        assert list(stored) == list(learner.get_weights())
        for name, array in learner.get_weights().items():
            assert_identical(stored[name], array)
        learner.set_weights(stored)
