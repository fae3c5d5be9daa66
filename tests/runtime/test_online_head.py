import numpy as np
import pytest

from reference.beyond.gradient_rules import Descent
from reference.beyond.rule_oml import RuleOML
from reference.runtime.oml import OML
from tests.oracles import flatten
from tests.support import (
    EVERY_LEARNER,
    N_INPUTS,
    SMALL,
    assert_close,
    data,
    data_for,
    make,
    reloaded,
)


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


SHARING = {
    name: {"shared_l1": True}
    for name, (kind, _) in EVERY_LEARNER.items()
    if hasattr(kind, "shared_l1")
} | {"RuleOML-Descent": {"rule": Descent(shared_l1=True)}}


@pytest.mark.parametrize("name", SHARING)
def test_a_shared_l1_moves_as_one_number_in_each_run(name):
    learner = make(name, **SHARING[name], seeds=[1, 2])
    first = learner.get_weights()["l1"]
    learner.run(*data_for(name, 60, runs=(2,)))
    learner = reloaded(learner)
    learner.run(*data_for(name, 60, seed=2, runs=(2,)))
    l1 = learner.get_weights()["l1"]
    assert l1.shape == first.shape and (l1 == l1[:, :1]).all() and (l1 != first).any()


@pytest.mark.parametrize("name", ["OML", "LwB", "RuleOML-Descent"])
def test_a_shared_l1_cannot_be_given_unequal_entries(name):
    learner = make(name, **SHARING[name], seeds=[1, 2])
    weights = learner.get_weights() | {"l1": np.array([[0.5] * 5, [0.25] * 5])}
    learner.set_weights(weights)
    with pytest.raises(ValueError, match="l1 must have equal entries"):
        learner.set_weights(weights | {"l1": np.arange(10.0).reshape(2, 5)})
    assert_close(learner.get_weights()["l1"], weights["l1"])


@pytest.mark.parametrize("name", ["OML", "RuleOML-Descent"])
def test_a_checkpoint_with_an_l1_for_each_feature_cannot_begin_to_share_one(name):
    learner = make(name, rng=0)
    learner.run(*data(40))
    with pytest.raises(ValueError, match="shared_l1"):
        reloaded(learner, **SHARING[name])


def test_rule_oml_shares_an_l1_as_oml_does():
    settings, stream = SMALL | {"k": 4, "optimizer": "sgd", "rng": 0}, data(40)
    by_rule = RuleOML(N_INPUTS, rule=Descent(shared_l1=True), **settings)
    assert_close(by_rule.run(*stream), OML(N_INPUTS, shared_l1=True, **settings).run(*stream))
