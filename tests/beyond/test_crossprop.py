from copy import deepcopy

import autograd
import autograd.numpy as anp
import numpy as np
from hypothesis import given

from reference.beyond import crossprop
from tests.continual.oracle import close, quickly, rngs

RATE = 0.1


def half_squared_error(incoming, head, x, y):
    return (y - anp.dot(anp.tanh(anp.dot(x, incoming)), head)) ** 2 / 2


def next_head(incoming, head, x, y):
    return head - RATE * autograd.grad(half_squared_error, 1)(incoming, head, x, y)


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
def test_with_one_unit_the_features_descend_the_error_through_the_heads_last_update(rng):
    incoming, (first, second) = rng.normal(size=(3, 1)), rng.normal(size=(2, 3))
    network = crossprop.Shallow(incoming.copy(), np.zeros(1), np.zeros((3, 1)))
    crossprop.crossprop(network, first, 1.0, RATE)
    trace, head = network.trace.copy(), network.head.copy()
    error = crossprop.crossprop(network, second, -1.0, RATE)

    def through_head(moved):
        return half_squared_error(incoming, next_head(moved, np.zeros(1), first, 1.0), second, -1.0)

    close(network.incoming, incoming - RATE * autograd.grad(through_head)(incoming))
    kept = autograd.jacobian(next_head, 1)(incoming, head, second, -1.0)
    feature_gradient = autograd.grad(lambda u: anp.tanh(anp.dot(second, u))[0])(incoming)
    close(network.trace, kept * trace + RATE * error * feature_gradient)
