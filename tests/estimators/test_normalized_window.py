"""The window of several heads with several outputs, and its gradient, against `autograd`."""

from itertools import pairwise
from types import SimpleNamespace

import autograd
import numpy as np
import pytest
from autograd.misc import flatten
from hypothesis import given
from hypothesis import strategies as st

from reference.estimators import normalized_window as window
from reference.mlp import Layer
from tests.estimators import normalized_oracle
from tests.support import assert_close, random_like, seeds, sizes

pytestmark = pytest.mark.parametrize("softmax", [False, True])
shapes = st.tuples(sizes, st.integers(1, 5), st.integers(1, 3), st.integers(1, 4))


def make(shape, seed, softmax):
    """Step sizes are large, so that second-order terms matter, and some are 0."""
    (widths, k, m, c), rng = shape, np.random.default_rng(seed)
    layers = [Layer(rng.normal(0, i**-0.5, (i, j)), rng.random(j)) for i, j in pairwise(widths)]
    d = 1 + widths[0] + widths[-1]
    heads, weights = rng.normal(0, 0.5, (m, c, d)), rng.uniform(0.5, 2, (k, m))
    step_sizes = rng.random((k, m, d)) * (rng.random((k, m, d)) < 0.8)
    states = rng.normal(size=(k, widths[0]))
    targets = np.eye(c)[rng.integers(c, size=k)] if softmax else rng.normal(size=(k, c))
    for array in heads, step_sizes, states, targets:
        array.flags.writeable = False
    return SimpleNamespace(
        rng=rng,
        layers=layers,
        weights=weights,
        phi=[list(map(list, layers)), step_sizes],
        trace=window.forward(layers, heads, step_sizes, states, targets, softmax),
        oracle=lambda phi: normalized_oracle.window(phi, heads, states, targets, weights, softmax),
    )


@given(shapes, seeds)
def test_predictions_and_heads_match_the_oracle(softmax, shape, seed):
    case = make(shape, seed, softmax)
    _, predictions, heads = case.oracle(case.phi)
    assert_close(case.trace.predictions.swapaxes(0, 1), predictions)
    assert_close(case.trace.heads[-1], heads)


@given(shapes, seeds)
def test_the_gradient_matches_autograd(softmax, shape, seed):
    case = make(shape, seed, softmax)
    expected, _ = flatten(autograd.grad(lambda phi: case.oracle(phi)[0])(case.phi))
    out = random_like(case.layers, case.rng)
    grad_step_sizes = window.gradient(case.layers, case.trace, case.weights, out)
    assert_close(flatten([list(map(list, out)), grad_step_sizes])[0], expected)
