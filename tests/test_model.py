from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given

from reference import adam, mlp, oml, pln
from reference.model import Model, Optimizer, start_moments
from tests import oracles
from tests.oracles import flatten
from tests.support import assert_close, new_model, state_of, windows


@pytest.mark.parametrize("logarithmic", [True, False])
def test_the_rule_and_its_gradient_follow_the_scale(logarithmic):
    rule, gradient = np.array([[0.5, 2.0], [3.0, 4.0]]), np.array([[1.0, -2.0], [5.0, 7.0]])
    values = np.log(rule) if logarithmic else rule
    model = Model(mlp.Network(np.ones(4), (1, 2)), np.ones(2), values, logarithmic, clip=0.5)
    assert_close(model.rule()[:2], rule)
    assert model.rule().clip == 0.5
    assert not any(np.shares_memory(part, values) for part in model.rule()[:2])
    expected = rule * gradient if logarithmic else gradient
    assert_close(model.rule_gradient(pln.Rule(*gradient))["rule"], expected)


@pytest.mark.parametrize("logarithmic", [True, False])
@given(case=windows())
def test_a_shared_l1_has_the_gradient_of_one_scalar(logarithmic, case):
    scalar, step_size, clip = 0.2, case.rule.step_size, case.rule.clip
    sizes = [case.states.shape[1], *(len(bias) for _, bias in case.layers)]
    rule = np.stack([step_size, np.full_like(step_size, scalar)])
    values = np.log(rule) if logarithmic else rule
    network = mlp.Network(flatten(case.layers), sizes)
    model = Model(network, case.head, values, logarithmic, clip, shared_l1=True)
    found = oml.meta_gradient(model, model.unroll(case.states, case.targets))["rule"]

    phi = [case.phi[0], step_size, scalar]
    _, of_step_size, of_l1 = oracles.meta_gradient(phi, case.head, case.states, case.targets, clip)
    expected = np.stack([of_step_size, np.full_like(step_size, of_l1)])
    assert_close(found, rule * expected if logarithmic else expected)


@pytest.mark.parametrize(("rule_rate", "moved"), [(None, 0.5), (0.25, 0.25), (0.0, 0.0)])
@pytest.mark.parametrize("method", ["adam", "sgd"])
def test_the_optimiser_moves_what_has_a_gradient_at_its_rate(method, rule_rate, moved):
    values = {name: np.zeros(1) for name in ("network", "rule", "head")}
    moments = {name: adam.start(array) for name, array in values.items()}
    optimizer = Optimizer(moments, 0.5, rule_rate, epsilon=1e-30, method=method)
    optimizer.step(values, {"network": np.ones(1), "rule": -np.ones(1)})
    assert_close(flatten(list(values.values())), [-0.5, moved, 0])


def test_the_optimisers_defaults_are_the_thesiss():
    assert Optimizer({}) == Optimizer({}, 1e-4, None, (0.9, 0.999), 1e-8, "adam")


def test_a_copy_has_the_same_values_and_settings_and_shares_no_memory():
    model = new_model(0, logarithmic=False, clip=0.5)
    optimizer = Optimizer(start_moments(model), 0.1, 0.2, method="sgd")
    assert list(optimizer.moments) == ["network", "rule"]
    copies = model.map(np.copy), optimizer.map(np.copy)
    before = state_of(model, optimizer)
    assert state_of(*copies) == before
    assert (copies[0].logarithmic, copies[0].clip) == (False, 0.5)
    assert replace(copies[1], moments={}) == replace(optimizer, moments={})
    for array in *copies[0].network.layers[0], copies[0].head, copies[0].rule_values:
        array += 1
    for moments in copies[1].moments.values():
        for array in moments:
            array += 1
    assert state_of(model, optimizer) == before
    assert all(after != before[name] for name, after in state_of(*copies).items())
