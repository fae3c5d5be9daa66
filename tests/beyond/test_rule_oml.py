import copy
import io
import pickle
from functools import partial

import autograd
import numpy as np
import pytest
from autograd.misc import flatten

from reference.beyond import rule_check
from reference.beyond.gradient_rules import IDBD, Descent
from reference.beyond.head_rule import Step
from reference.beyond.keyed_rule import KeyedKalman
from reference.beyond.rule_oml import RuleOML
from reference.runtime.checkpoint import CheckpointError
from reference.runtime.oml import OML
from tests import support
from tests.beyond import rule_oracles
from tests.beyond.own_rules import Faster, FirstOrder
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
        ("step", lambda out, _: out._replace(prediction=out.prediction[0]), "'prediction': .1,"),
        ("step", lambda out, _: out._replace(memory={}), r"not .*memory\.mean"),
        ("vjp", lambda out, _: (*out[:2], out[2].T), "vjp returns the shapes"),
        ("vjp", lambda out, _: (*out, out[2]), "vjp returns the shapes"),
        ("vjp", lambda *_: None, "vjp returns the shapes"),
        ("step", lambda out, _: tuple(out), "a tuple, not a head_rule.Step"),
    ],
)
def test_a_broken_rule_is_refused_at_once(method, spoil, message):
    rule, sound = Mean(), getattr(Mean(), method)
    setattr(rule, method, lambda *arguments: spoil(sound(*arguments), arguments[-1]))
    for exact in True, False:
        with pytest.raises(ValueError, match=message) as caught:
            small(rule=rule, exact_gradient=exact)
        assert "exact_gradient" not in str(caught.value)


def test_a_wrong_gradient_is_refused_unless_it_is_meant():
    with pytest.raises(ValueError, match=r"(?s)FAILED vjp of features.*exact_gradient=False"):
        small(rule=FirstOrder())
    learner, file = small(rule=FirstOrder(), exact_gradient=False, rng=0), io.BytesIO()
    learner.save(file)
    loaded = RuleOML.load(file, rule=FirstOrder())
    assert_identical(loaded.run(*support.data(9)), learner.run(*support.data(9)))


def test_what_was_stored_before_there_was_a_check_opens_with_a_wrong_gradient():
    learner = small(rule=FirstOrder(), exact_gradient=False, rng=0)
    settings, progress, arrays = learner.__getstate__()
    del settings["exact_gradient"], progress["attributes"]
    (opened := RuleOML.__new__(RuleOML)).__setstate__((settings, progress, arrays))
    assert_identical(opened.run(*support.data(9)), learner.run(*support.data(9)))


def test_only_a_users_rule_is_checked_and_only_once(monkeypatch):
    learner = small(rule=Mean(), rng=0)
    monkeypatch.setattr(rule_check, "examine", None)
    for other in copy.deepcopy(learner), pickle.loads(pickle.dumps(learner)), small(rule=IDBD()):
        assert np.isfinite(other.run(*support.data(9))).all()


def test_the_learner_asks_nothing_of_a_jvp_or_of_more_runs_than_it_has():
    class Single(Faster):
        def step(self, parameters, memory, sample):
            return super().step(parameters, memory, sample._replace(target=sample.target.item()))

        def jvp(self, *_):
            raise NotImplementedError

    expected = small(rule=Faster(), rng=0).run(*support.data(9))
    assert_identical(small(rule=Single(), rng=0).run(*support.data(9)), expected)


def test_a_rule_names_its_own_weights():
    class Named(Faster):
        weight_names = {"rule.log_c": "c", "memory.head": "w", "mean_square": None}  # noqa: RUF012

    def own(learner):
        return {name for name in learner.get_weights() if not name.startswith(("weight", "bias"))}

    learner = small(rule=Named())
    assert own(learner) == {"c", "w"}
    assert own(small(rule=Faster())) == {"rule.log_c", "head", "mean_square"}
    learner.set_weights(learner.get_weights() | {"c": [2.0]})
    assert learner.parameters["log_c"] == np.log(2) and learner.get_weights()["c"] == 2


def test_load_holds_a_file_to_the_rules_shapes_before_it_allocates():
    class Large(Faster):
        start = lambda *_: pytest.fail("it allocated")  # noqa: E731

        def array_shapes(self, n_inputs, d):
            return {"memory.head": (10**9,)}

    small(rule=Faster()).save(file := io.BytesIO())
    with pytest.raises(CheckpointError, match=r"memory\.head"):
        RuleOML.load(file, rule=Large())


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
