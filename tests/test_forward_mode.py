import tracemalloc
from itertools import islice, repeat

import numpy as np
import pytest
from hypothesis import given

from reference import forward_mode, mlp, pln
from tests.oracles import flatten
from tests.support import assert_close, random_like, thorough, windows
from tests.test_reverse_mode import forward, reverse


@thorough
@given(windows())
def test_directional_derivative_is_the_gradient_along_the_direction(w):
    d_layers, d_rule = random_like(w.layers, w.rng), w.rng.normal(size=(2, len(w.head)))
    slope = forward_mode.directional_derivative(*w.arguments, d_layers, pln.Rule(*d_rule))
    assert_close(slope, flatten(reverse(*w.arguments)) @ flatten([d_layers, d_rule]))


@thorough
@given(windows())
def test_a_carried_sensitivity_joins_two_windows_into_one(w):
    cut = len(w.targets) // 2
    first = forward(w, slice(cut))
    second = forward(w, slice(cut, None), first.head, first.d_head)
    assert_close((first.d_loss + second.d_loss)[:, 0], flatten(reverse(*w.arguments)))


def test_forward_mode_memory_does_not_grow_with_k():
    layers = mlp.initialize((3, 20, 20), np.random.default_rng(0)).layers
    rule, stream = pln.Rule(np.full(20, 1e-3), np.ones(20)), repeat((np.ones(3), np.array(1.0)))

    def peak(k):
        tracemalloc.start()
        forward_mode.gradient(layers, np.ones(20), rule, islice(stream, k))
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    assert peak(200) < 1.2 * peak(10)


def test_full_forward_mode_refuses_the_thesis_network():
    sizes = (51, *[400] * 5)
    layers, ones = mlp.Network(np.zeros(mlp.count_parameters(sizes)), sizes).layers, np.ones(400)
    with pytest.raises(ValueError, match=r"265,280,000 numbers.*limit"):
        forward_mode.gradient(layers, ones, pln.Rule(ones, ones), [])


def test_forward_mode_accepts_exactly_its_limit(monkeypatch):
    layers, ones = [mlp.Layer(np.ones((1, 2)), np.ones(2))], np.ones(2)
    monkeypatch.setattr(forward_mode, "MAX_SENSITIVITY", (4 + 4) * 2)
    carry = forward_mode.gradient(layers, ones, pln.Rule(ones, ones), [])
    assert (carry.d_head.shape, carry.d_loss.shape) == ((8, 2), (8, 1))
    monkeypatch.setattr(forward_mode, "MAX_SENSITIVITY", (4 + 4) * 2 - 1)
    with pytest.raises(ValueError, match="16 numbers"):
        forward_mode.gradient(layers, ones, pln.Rule(ones, ones), [])
