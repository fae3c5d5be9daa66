"""Every shipped rule's window and derivatives, against `autograd` and finite differences."""

from functools import partial
from types import SimpleNamespace

import autograd
import numpy as np
import pytest
from autograd.misc import flatten
from hypothesis import example, given, settings

from reference.beyond import head_rule
from reference.beyond.gradient_rules import IDBD, Descent
from reference.beyond.keyed_rule import KeyedKalman
from reference.beyond.rule_oml import RULES
from reference.mlp import Layer
from tests.beyond import rule_oracles
from tests.support import assert_close, random_like, seeds, thorough

CASES = {
    "Descent": (Descent(0.05, 0.3, max_gain=None), rule_oracles.descent),
    "IDBD": (IDBD(0.15, 0.02), rule_oracles.idbd),
    "KeyedKalman": (KeyedKalman(5, 3, 0.2, 2.0), rule_oracles.keyed),
    "one key, rank 1": (KeyedKalman(1, 1), rule_oracles.keyed),
    "no resets": (KeyedKalman(4, 2, resets=False), partial(rule_oracles.keyed, resets=False)),
}


def noise_like(arrays, rng):
    return {name: rng.normal(size=array.shape) for name, array in arrays.items()}


def inner(a, b):
    return flatten(a)[0] @ flatten(b)[0]


def new_case(name, seed):
    """A window that starts from a disturbed θ and memory. Odd seeds use the robust loss."""
    rng, (rule, oracle) = np.random.default_rng(seed), CASES[name]
    n, d, k = rng.integers(2, 5), rng.integers(2, 5), (1, 4, 6, 7, 2, 3, 5)[seed % 7]
    layers = [Layer(rng.normal(0, 0.6, (i, j)), rng.random(j)) for i, j in [(n, 3), (3, d)]]
    theta, memory = (
        {name: array + rng.normal(0, 0.3, array.shape) for name, array in arrays.items()}
        for arrays in rule.start(n, rng.normal(size=d), rng)
    )
    rest = memory, rng.normal(size=(k, n)), rng.normal(size=k), rng.uniform(0.5, 2, n)
    for array in *theta.values(), *memory.values(), *rest[1:]:
        array.flags.writeable = False
    huber = 0.7 if seed % 2 else None
    trace = head_rule.forward(layers, rule, theta, *rest)
    grad_layers = random_like(layers, rng)
    grad_theta = head_rule.gradient(layers, trace, grad_layers, huber)
    return SimpleNamespace(
        rng=rng, rule=rule, layers=layers, theta=theta, memory=memory, trace=trace, huber=huber,
        phi=[list(map(list, layers)), theta], gradient=[list(map(list, grad_layers)), grad_theta],
        oracle=lambda phi: rule_oracles.window(oracle, phi, *rest, huber),
    )  # fmt: skip


def for_every_rule(test):
    """40 random windows for each of the five cases, after four fixed ones."""

    @pytest.mark.parametrize("name", CASES)
    @settings(max_examples=thorough.max_examples // len(CASES))
    @given(seed=seeds)
    @example(seed=0)
    @example(seed=1)
    @example(seed=2)
    @example(seed=3)
    def property_test(name, seed):
        test(new_case(name, seed))

    return property_test


def test_every_shipped_rule_is_a_case():
    assert {type(rule) for rule, _ in CASES.values()} == set(RULES.values())


@for_every_rule
def test_window_matches_the_oracle(case):
    _, predictions, memory = case.oracle(case.phi)
    assert_close(case.trace.predictions, predictions)
    assert_close(flatten(case.trace.steps[-1].memory)[0], flatten(memory)[0])


@pytest.mark.filterwarnings("ignore:Output seems independent")
@for_every_rule
def test_reverse_mode_matches_autograd(case):
    expected = autograd.grad(lambda phi: case.oracle(phi)[0])(case.phi)
    assert_close(flatten(case.gradient)[0], flatten(expected)[0])


@for_every_rule
def test_forward_mode_matches_reverse_mode_and_finite_differences(case):
    d_layers, d_theta = random_like(case.layers, case.rng), noise_like(case.theta, case.rng)
    slope = head_rule.directional_derivative(case.layers, case.trace, d_layers, d_theta, case.huber)
    direction = [list(map(list, d_layers)), d_theta]
    assert_close(slope, inner(case.gradient, direction))
    (point, unflatten), step = flatten(case.phi), 1e-6 * flatten(direction)[0]
    above, below = (case.oracle(unflatten(point + x))[0] for x in (step, -step))
    assert_close(slope, (above - below) / 2e-6, 1e-6)


@for_every_rule
def test_each_step_obeys_the_adjoint_identity(case):
    rng, d = case.rng, len(case.layers[-1].bias)
    for step in case.trace.steps:
        tangents = [noise_like(case.theta, rng), noise_like(case.memory, rng), rng.normal(size=d)]
        gradients = [rng.normal(size=1), noise_like(case.memory, rng)]
        pushed, pulled = case.rule.jvp(step.notes, *tangents), case.rule.vjp(step.notes, *gradients)
        assert_close(inner(pushed, gradients), inner(pulled, tangents))


@for_every_rule
def test_a_window_without_error_has_no_slope(case):
    exact = case.trace._replace(errors=0 * case.trace.errors)
    d_layers, d_theta = random_like(case.layers, case.rng), noise_like(case.theta, case.rng)
    assert head_rule.directional_derivative(case.layers, exact, d_layers, d_theta, case.huber) == 0
