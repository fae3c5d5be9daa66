import numpy as np
import pytest

from reference.runtime.oml import OML
from tests.oracles import flatten
from tests.support import N_INPUTS, assert_close, data


def test_the_defaults_are_the_thesiss():
    learner = OML(51, rng=0)
    assert (learner.widths, learner.k, learner.dtype) == ((400,) * 5, 25, "float64")
    assert_close(flatten(learner.model.rule()[:2]), [3e-3] * 400 + [1.0] * 400)
    assert learner.model.head.var() == pytest.approx(2 / 400, rel=0.25)


def test_an_l1_strength_of_zero_stays_zero():
    learner = OML(N_INPUTS, widths=(4,), k=3, l1=0, rng=0)
    assert np.isfinite(learner.run(*data(30))).all()
    assert not learner.model.rule().l1.any()


def test_random_biases_are_drawn_like_the_weights():
    weights = OML(50, widths=(400, 900), biases="random", rng=0).get_weights()
    assert weights["bias_0"].var() == pytest.approx(2 / 50, rel=0.2)
    assert weights["bias_1"].var() == pytest.approx(2 / 400, rel=0.2)
