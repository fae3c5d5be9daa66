import io
from functools import partial
from pathlib import Path

import autograd
import autograd.numpy as anp
import numpy as np
import pytest
from autograd.misc import flatten

from reference import mlp
from reference.beyond import head_rule
from reference.beyond.gradient_rules import IDBD, Descent
from reference.beyond.head_rule import Step
from reference.beyond.keyed_rule import KeyedKalman
from reference.beyond.rule_oml import RuleOML
from reference.runtime.checkpoint import CheckpointError
from reference.runtime.oml import OML
from tests import support
from tests.beyond import rule_oracles
from tests.support import N_INPUTS, assert_close, assert_identical

SMALL = {"widths": (6, 5), "k": 4, "learning_rate": 1e-2}
small = partial(RuleOML, N_INPUTS, **SMALL)


@pytest.mark.parametrize(
    ("shared", "own"),
    [({}, {}), ({"rule_learning_rate": 0.1}, {"step_size": 0.002, "l1": 0.1}),
     ({"optimizer": "sgd"}, {"l1": 0})],
)  # fmt: skip
def test_with_eq_4_5_it_is_oml(shared, own):
    expected = OML(N_INPUTS, **SMALL, **shared, **own, rng=0).run(*support.data(60))
    rule = {"rule": Descent(**own)} if own else {}
    assert_close(small(**shared, **rule, rng=0).run(*support.data(60)), expected)


def test_the_learner_is_algorithm_1_with_annealing_and_scaled_states():
    settings = {"optimizer": "sgd", "rule_learning_rate": 0.03, "huber": 0.5, "anneal_steps": 14}
    learner = small(rule=KeyedKalman(3, 2), **settings, rng=0)
    layers = [[array[0].copy() for array in layer] for layer in learner.layers()]
    theta, memory = (
        {name: array[0].copy() for name, array in arrays.items()}
        for arrays in (learner.parameters, learner.memory)
    )
    states, targets = support.data(24)
    for i, share in enumerate([1, 6 / 7, 2 / 7, 0, 0, 0]):
        scale = np.sqrt((4 + (states[: 4 * i] ** 2).sum(axis=0)) / (4 + 4 * i))
        piece = states[4 * i : 4 * i + 4], targets[4 * i : 4 * i + 4]
        window = partial(rule_oracles.window, rule_oracles.keyed, memory=memory, scale=scale,
                         states=piece[0], targets=piece[1], huber=0.5)  # fmt: skip
        _, predictions, memory = window([layers, theta])
        assert_close(learner.run(*piece), predictions)
        gradient = autograd.grad(lambda phi, f=window: f(phi)[0])([layers, theta])
        layers, theta = (
            flatten(part)[1](flatten(part)[0] - share * rate * flatten(grad)[0])
            for part, grad, rate in zip([layers, theta], gradient, [1e-2, 0.03], strict=True)
        )


class Mean:
    """A user's rule, with no parameters: the first feature plus a running mean of the rest."""

    def start(self, n_inputs, head, rng):
        return {}, {"mean": np.zeros(1)}

    def step(self, parameters, memory, sample):
        prediction = memory["mean"] + sample.features[..., :1]
        after = {"mean": memory["mean"] + (sample.target - prediction) / 2}
        return Step(prediction, after, np.arange(sample.features.shape[-1]) == 0)

    def vjp(self, first, grad_prediction, grad_memory):
        grad = grad_prediction - grad_memory["mean"] / 2
        return {}, {"mean": grad_memory["mean"] + grad}, grad * first


def test_a_users_rule_learns_and_must_be_passed_to_load():
    learner, file = small(rule=Mean(), rng=0), io.BytesIO()
    states = support.data(40)[0]
    assert learner.run(states, np.full(40, 50.0))[-1] == pytest.approx(50, abs=1)
    learner.save(file)
    with pytest.raises(CheckpointError, match="pass it to load"):
        RuleOML.load(file)
    loaded = RuleOML.load(file, rule=Mean())
    assert_identical(loaded.run(*support.data(9)), learner.run(*support.data(9)))


@pytest.mark.parametrize(
    ("method", "spoil", "message"),
    [
        ("step", lambda out, sample: out._replace(prediction=sample.target), "on the target"),
        ("step", lambda out, _: out._replace(prediction=out.prediction[0]), "prediction has shape"),
        ("step", lambda out, _: out._replace(memory={}), "memory has shapes"),
        ("vjp", lambda out, _: (*out[:2], out[2].T), "vjp's result has shapes"),
    ],
)
def test_a_broken_rule_is_refused_at_once(method, spoil, message):
    rule, sound = Mean(), getattr(Mean(), method)
    setattr(rule, method, lambda *arguments: spoil(sound(*arguments), arguments[-1]))
    with pytest.raises(ValueError, match=message):
        small(rule=rule)


def test_a_rule_can_be_described_in_json():
    assert small(rule={"name": "KeyedKalman", "rank": 2}).rule == KeyedKalman(rank=2)
    file = io.BytesIO()
    small(rule=KeyedKalman(np.int64(3), resets=False)).save(file)
    assert RuleOML.load(file).rule == KeyedKalman(3, resets=False)


@pytest.mark.parametrize(
    "settings",
    [{"rule": "IDBD"}, {"rule": IDBD}, {"rule": {"name": "Adam"}}, {"rule_learning_rate": -1},
     {"huber": 0}, {"anneal_steps": 0}, {"rule": KeyedKalman(1000, 10), "k": 10**5}, {"k": 0}],
    ids=str,
)  # fmt: skip
def test_a_bad_setting_is_named(settings):
    with pytest.raises((ValueError, TypeError), match=f"^{next(iter(settings))}"):
        small(**settings)


def test_the_rule_in_the_docs_has_the_right_gradient():
    page = (Path(__file__).parents[2] / "docs/optimality.md").read_text(encoding="utf-8")
    example = {}
    exec(page.split("```python\n")[-1].split("```")[0], example)
    rule, (states, targets) = example["Normalised"](), support.data(6)
    theta, memory = {"log_c": np.array([0.3])}, {"head": np.array([0.5, -1.0])}
    layers = mlp.initialize((N_INPUTS, 2), np.random.default_rng(1)).layers
    grad_layers = support.random_like(layers, np.random.default_rng(0))
    trace = head_rule.forward(layers, rule, theta, memory, states, targets)
    grad_theta = head_rule.gradient(layers, trace, grad_layers)

    def step(theta, memory, s, r, y):
        prediction, c = anp.dot(memory, r), anp.exp(theta["log_c"][0])
        return prediction, memory - (prediction - y) * r / (c + anp.dot(r, r))

    expected = autograd.grad(
        lambda phi: rule_oracles.window(step, phi, memory["head"], states, targets)[0]
    )([[list(layers[0])], theta])
    assert_close(flatten([list(grad_layers[0]), grad_theta])[0], flatten(expected)[0])
    assert abs(grad_theta["log_c"]) > 1e-3
