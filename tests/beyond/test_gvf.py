"""The window of Appendix A, against `autograd` and finite differences."""

from types import SimpleNamespace

import autograd
import autograd.numpy as anp
import numpy as np
import pytest
from autograd.misc import flatten
from autograd.tracer import getval
from hypothesis import given

from reference import pln
from reference.beyond import gvf
from reference.mlp import Layer
from tests.support import assert_close, random_like, seeds, thorough


def oracle(phi, head, before, rows, feedback, held=None, damping=None):
    """The loss, predictions, targets and last head. `held` replaces the bootstrapped targets."""
    weight, bias, step_size, l1 = phi
    (state, action, cumulant), n_actions = before, len(before[1])
    heads, loss, predictions, targets = anp.reshape(head, (n_actions, -1)), 0, [], []
    for t, (observation, next_action, continuation, next_cumulant) in enumerate(rows):
        joined = anp.concatenate([feedback * state, observation, action])
        next_state = anp.tanh(anp.dot(joined, weight) + bias)
        predictions.append(anp.dot(heads[next_action.argmax()], next_state))
        targets.append(getval(cumulant + continuation * predictions[-1]))
        error = anp.dot(heads[action.argmax()], state) - (held or targets)[t]
        pull = anp.ravel(2 * error * anp.outer(action, state)) + l1 * np.sign(getval(heads)).ravel()
        pull = pull if damping is None else damping[t] * pull
        heads, loss = (
            heads - anp.reshape(step_size * pull, heads.shape),
            loss + anp.sum(error**2),
        )
        state, action, cumulant = next_state, next_action, next_cumulant
    return loss, predictions, targets, anp.ravel(heads)


def new_case(seed):
    rng, feedback = np.random.default_rng(seed), float(seed % 8 < 6)
    (n, n_actions, d), k = rng.integers(1, 4, 3), 1 + seed % 9
    layer = Layer(rng.normal(size=(d + n + n_actions, d)), rng.normal(size=d))
    head, rule = rng.normal(size=n_actions * d), pln.Rule(*rng.uniform(0, 0.3, (2, n_actions * d)))
    head *= seed % 5 != 3  # As the learner starts.
    actions = np.eye(n_actions)[rng.integers(n_actions, size=k + 1)]
    before = gvf.Before(rng.uniform(-1, 1, d), actions[0], rng.normal(size=1))
    columns = rng.normal(size=(k, n)), actions[1:], rng.random((k, 1)), rng.normal(size=(k, 1))
    states, cumulants = np.hstack(columns[:3]), columns[3][:, 0]
    max_gain = None if seed % 7 < 3 else 0.1
    trace = gvf.forward(layer, head, rule, before, states, cumulants, feedback, max_gain)
    damping = trace.head.damping  # A constant to the derivatives.
    grad_layer, d_layer = random_like([layer] * 2, rng)
    grad_rule, d_rule = gvf.gradient(layer, trace, grad_layer), rng.normal(size=(2, len(head)))
    rows = list(zip(*columns, strict=True))
    return SimpleNamespace(
        rng=rng, layer=layer, trace=trace, d_layer=d_layer, d_rule=pln.Rule(*d_rule),
        phi=[*layer, *rule[:2]], gradient=flatten([*grad_layer, *grad_rule[:2]])[0],
        oracle=lambda phi, held=None: oracle(phi, head, before, rows, feedback, held, damping),
    )  # fmt: skip


cases = seeds.map(new_case)


@thorough
@given(cases)
def test_window_matches_the_oracle(case):
    _, predictions, targets, head = case.oracle(case.phi)
    assert_close(case.trace.predictions, predictions)
    assert_close(case.trace.targets, targets)
    assert_close(case.trace.head.heads[-1], head)


@pytest.mark.filterwarnings("ignore:Output seems independent")
@thorough
@given(cases)
def test_reverse_mode_matches_autograd(case):
    expected = autograd.grad(lambda phi: case.oracle(phi)[0])(case.phi)
    assert_close(case.gradient, flatten(expected)[0])


@thorough
@given(cases)
def test_forward_mode_matches_reverse_mode_and_finite_differences_with_targets_held(case):
    slope = gvf.directional_derivative(case.layer, case.trace, case.d_layer, case.d_rule)
    direction = flatten([*case.d_layer, *case.d_rule[:2]])[0]
    assert_close(slope, case.gradient @ direction)
    (point, unflatten), held = flatten(case.phi), case.oracle(case.phi)[2]
    losses = [case.oracle(unflatten(point + h * direction), held)[0] for h in (1e-6, -1e-6)]
    assert_close(slope, (losses[0] - losses[1]) / 2e-6, 1e-6)
