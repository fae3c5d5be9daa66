from copy import deepcopy

import autograd
import autograd.numpy as anp
import numpy as np
from hypothesis import given

from reference.continual import crossprop
from tests.continual.oracle import close, quickly, rngs

RATE = 0.1


def features(incoming, x):
    return anp.append(anp.tanh(anp.dot(x, incoming[:, :-1])), 1)


def half_squared_error(incoming, head, x, y):
    return (y - anp.dot(features(incoming, x), head)) ** 2 / 2


def next_head(incoming, head, x, y):
    return head - RATE * autograd.grad(half_squared_error, 1)(incoming, head, x, y)


def test_both_layers_start_from_the_standard_normal():
    incoming, head, trace = crossprop.initialize(21, 2000, np.random.default_rng(0))
    close(
        np.array([incoming.mean(), head.mean(), incoming.std(), head.std()]),
        np.r_[0.0, 0, 1, 1],
        0.05,
    )
    assert np.array_equal(trace, np.zeros((21, 2001)))


@quickly
@given(rngs)
def test_backprop_descends_half_the_squared_error(rng):
    network = crossprop.Shallow(rng.normal(size=(3, 4)), rng.normal(size=4), np.zeros((3, 4)))
    x, y, (incoming, head, _) = rng.normal(size=3), rng.normal(), deepcopy(network)
    error = crossprop.backprop(network, x, y, RATE)
    close(error**2 / 2, half_squared_error(incoming, head, x, y))
    close(network.head, next_head(incoming, head, x, y))
    step = RATE * autograd.grad(half_squared_error)(incoming, head, x, y)
    close(network.incoming, incoming - step)


@quickly
@given(rngs)
def test_from_a_zero_head_the_trace_is_exact_after_one_step(rng):
    incoming, x, y = rng.normal(size=(3, 4)), rng.normal(size=3), rng.normal()
    network = crossprop.Shallow(incoming.copy(), np.zeros(4), np.zeros((3, 4)))
    crossprop.crossprop(network, x, y, RATE)
    jacobian = autograd.jacobian(next_head)(incoming, np.zeros(4), x, y)
    close(network.trace, np.einsum("jij->ij", jacobian))
    close(network.head, next_head(incoming, np.zeros(4), x, y))
    assert np.array_equal(network.incoming, incoming)


@quickly
@given(rngs)
def test_each_unit_descends_the_error_through_its_own_weights_last_update(rng):
    incoming, (first, second) = rng.normal(size=(3, 2)), rng.normal(size=(2, 3))
    network = crossprop.Shallow(incoming.copy(), np.zeros(2), np.zeros((3, 2)))
    crossprop.crossprop(network, first, 1.0, RATE)
    trace, head = network.trace.copy(), network.head.copy()
    error = crossprop.crossprop(network, second, -1.0, RATE)

    def through_head(moved):
        return half_squared_error(incoming, next_head(moved, np.zeros(2), first, 1.0), second, -1.0)

    close(network.incoming, incoming - RATE * autograd.grad(through_head)(incoming))
    kept = autograd.jacobian(next_head, 1)(incoming, head, second, -1.0).diagonal()
    feature_gradient = autograd.grad(lambda u: features(u, second).sum())(incoming)
    close(network.trace, kept * trace + RATE * error * feature_gradient)
