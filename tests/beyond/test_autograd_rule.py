import sys

import autograd.numpy as anp
import numpy as np
import pytest
from autograd import grad
from autograd.misc import flatten

from reference import mlp, pln
from reference.beyond import head_rule
from reference.beyond.gradient_rules import Descent
from reference.beyond.head_rule import HeadRule, Step
from reference.beyond.rule_oml import RuleOML
from reference.crosscheck import check_rule
from tests import support
from tests.beyond import rule_oracles
from tests.beyond.own_rules import RECIPE, Averaged, Faster, Normalised, dot
from tests.support import N_INPUTS, assert_close


def learner(rule, **settings):
    return RuleOML(N_INPUTS, widths=(6, 5), k=4, learning_rate=0.01, rule=rule, **settings)


def test_the_recipe_runs(capsys):
    exec(RECIPE, {})
    assert capsys.readouterr().out.startswith("passed")


@pytest.mark.parametrize("rule", [Normalised(), Faster()])
def test_the_recipes_rules_have_the_right_meta_gradient(rule):
    theta, memory = {"log_c": np.array([0.3])}, {"head": np.array([0.5, -1.0])}
    layers, stream = mlp.initialize((N_INPUTS, 2), np.random.default_rng(1)).layers, support.data(6)
    grad_layers = support.random_like(layers, np.random.default_rng(0))
    trace = head_rule.forward(layers, rule, theta, memory, *stream)
    grad_theta = head_rule.gradient(layers, trace, grad_layers)

    def step(theta, memory, s, r, y):
        prediction, c = anp.dot(memory, r), anp.exp(theta["log_c"][0])
        return prediction, memory - (prediction - y) * r / (c + anp.dot(r, r))

    oracle = grad(lambda phi: rule_oracles.window(step, phi, memory["head"], *stream)[0])
    expected = oracle([[list(layers[0])], theta])
    assert_close(flatten([list(grad_layers[0]), grad_theta])[0], flatten(expected)[0])
    assert abs(grad_theta["log_c"]) > 1e-3


class Guarded(Descent):
    vjp = None

    def step(self, parameters, memory, sample):
        w, r = memory["head"], sample.features
        pull = 2 * (dot(w, r) - sample.target) * r + anp.exp(parameters["log_l1"]) * anp.sign(w)
        return Step(dot(w, r), {"head": w - anp.exp(parameters["log_step_size"]) * pull})


class WithoutParameters(HeadRule):
    start, step = Averaged.start, Averaged.step


@pytest.mark.filterwarnings("ignore::reference.runtime.health.OvershootWarning")
@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-9), ("float32", 1e-3)])
@pytest.mark.parametrize(
    "rules",
    [(Normalised(), Faster()), (Guarded(2), Descent(2)), (WithoutParameters(), Averaged())],
)
def test_a_rule_without_a_vjp_learns_as_one_with_it_does(rules, dtype, tolerance):
    derived, written = (learner(rule, seeds=[0, 1], dtype=dtype) for rule in rules)
    assert_close(derived.run(*support.data(21)), written.run(*support.data(21)), tolerance)


def test_a_jvp_gets_the_rules_own_notes():
    class Forward(Guarded):
        def step(self, parameters, memory, sample):
            w, r, (log_gamma, log_l1) = memory["head"], sample.features, parameters.values()
            rule = pln.Rule(anp.exp(log_gamma), anp.exp(log_l1))
            notes = w, r, dot(w, r) - sample.target, rule
            return super().step(parameters, memory, sample)._replace(notes=notes)

    assert "passed  jvp of memory.head" in str(report := check_rule(Forward())) and report


def test_only_a_rule_without_a_vjp_needs_autograd(monkeypatch):
    monkeypatch.setitem(sys.modules, "autograd", None)
    assert np.isfinite(learner(Averaged(), rng=0).run(*support.data(5))).all()
    with pytest.raises(ImportError, match=r"no vjp.*pip install autograd"):
        learner(Normalised())


def test_a_step_that_autograd_cannot_follow_is_refused_with_the_cause():
    class InPlace(Normalised):
        def step(self, parameters, memory, sample):
            head = np.zeros(memory["head"].shape)
            head[...] = memory["head"]
            return super().step(parameters, {"head": head}, sample)

    with pytest.raises(TypeError, match=r"written with autograd\.numpy"):
        learner(InPlace())
