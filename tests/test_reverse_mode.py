"""Reverse mode, forward mode, autograd and finite differences all agree."""

import numpy as np
import pytest
from hypothesis import assume, given

from reference import forward_mode, mlp, pln, reverse_mode, window
from tests import oracles
from tests.oracles import flatten, unflatten
from tests.support import assert_close, thorough, windows


def reverse(layers, head, rule, states, targets):
    out = [mlp.Layer(*map(np.empty_like, layer)) for layer in layers]
    grad_rule = reverse_mode.gradient(
        layers, window.forward(layers, head, rule, states, targets), out
    )
    return [out, grad_rule.step_size, grad_rule.l1]


def forward(w, steps=slice(None), head=None, sensitivity=None):
    pairs = zip(w.states[steps], w.targets[steps], strict=True)
    return forward_mode.gradient(
        w.layers, w.head if head is None else head, w.rule, pairs, sensitivity
    )


def moved(w, step):
    layers, step_size, l1 = unflatten(flatten(w.phi) + step, w.phi)
    return window.forward(layers, w.head, pln.Rule(step_size, l1, w.rule.clip), w.states, w.targets)


def kinks(trace):
    clipped = abs(2 * trace.errors * trace.features) > (trace.rule.clip or np.inf)
    return flatten([*(a > 0 for a in trace.activations), trace.heads > 0, clipped])


def smooth_direction(w, reach):
    """A unit direction along which no ReLU, sign or clip switches within `reach`."""
    direction = w.rng.normal(size=flatten(w.phi).size)
    direction /= np.linalg.norm(direction)
    assume(
        all((kinks(moved(w, h * direction)) == kinks(moved(w, 0))).all() for h in (-reach, reach))
    )
    return direction


@thorough
@given(windows())
def test_reverse_mode_equals_forward_mode_equals_autograd(w):
    expected = flatten(oracles.meta_gradient(w.phi, w.head, w.states, w.targets, w.rule.clip))
    assert_close(flatten(reverse(*w.arguments)), expected)
    assert_close(forward(w).d_loss[:, 0], expected)


@thorough
@given(windows())
def test_gradient_equals_central_differences_away_from_kinks(w):
    v, h = smooth_direction(w, 1e-6), 1e-6
    difference = (window.loss(moved(w, h * v)) - window.loss(moved(w, -h * v))) / (2 * h)
    assert_close(flatten(reverse(*w.arguments)) @ v, difference, 1e-6)


@thorough
@given(windows())
def test_taylor_remainder_falls_at_second_order(w):
    v = smooth_direction(w, 1e-4)
    loss, slope = window.loss(moved(w, 0)), flatten(reverse(*w.arguments)) @ v
    far, near = (abs(window.loss(moved(w, h * v)) - loss - h * slope) for h in (1e-4, 1e-5))
    assert near <= far / 50 + 1e-14 * (1 + loss)  # A wrong slope would give far / 10.


@thorough
@given(windows())
def test_both_modes_keep_runs_on_leading_axes_apart(w):
    def with_others(array):
        stacked = w.rng.normal(0, 0.1, (2, 3, *array.shape))
        stacked[1, 2] = array
        return stacked

    layers = [mlp.Layer(*map(with_others, layer)) for layer in w.layers]
    rule = pln.Rule(with_others(w.rule.step_size), with_others(w.rule.l1), w.rule.clip)
    head, states, targets = map(with_others, (w.head, w.states, w.targets))
    out, *grad_rule = reverse(layers, head, rule, states, targets)
    expected = flatten(reverse(*w.arguments))
    assert_close(
        flatten([a[1, 2] for a in (*(a for layer in out for a in layer), *grad_rule)]), expected
    )
    steps = zip(np.moveaxis(states, -2, 0), np.moveaxis(targets, -1, 0), strict=True)
    assert_close(forward_mode.gradient(layers, head, rule, steps).d_loss[:, 1, 2, 0], expected)


@pytest.mark.parametrize("d", [1, 2])
def test_a_runs_rule_gradient_has_the_same_bits_alone_and_in_a_batch(d):
    rng = np.random.default_rng(0)
    states, targets = rng.random((8, 40, 1)), rng.normal(size=(8, 40))

    def gradient(runs):
        ones = np.ones((runs, d))
        layers, rule = [mlp.Layer(ones[:, None], ones)], pln.Rule(ones / 64, ones / 3)
        trace = window.forward(layers, ones, rule, states[:runs], targets[:runs])
        return np.array(reverse_mode.through_head(trace)[1][:2])[:, 0]

    np.testing.assert_array_equal(gradient(1), gradient(8))
