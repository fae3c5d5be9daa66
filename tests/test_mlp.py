import copy

import numpy as np
import pytest
from autograd import grad, make_jvp
from hypothesis import given

from reference import mlp
from tests import oracles
from tests.oracles import flatten
from tests.support import assert_close, random_like, seeds, sizes, thorough, windows


@thorough
@given(windows())
def test_forward_matches_the_oracle(w):
    expected = [oracles.features(w.layers, state) for state in w.states]
    assert_close(mlp.forward(w.layers, w.states)[-1], expected)


@thorough
@given(windows())
def test_jvp_and_vjp_match_autograd_and_are_adjoint(w):
    activations = mlp.forward(w.layers, w.states)
    v, u = random_like(w.layers, w.rng), w.rng.normal(size=activations[-1].shape)
    pushed, pulled = mlp.jvp(w.layers, activations, v), random_like(w.layers, w.rng)
    mlp.vjp(w.layers, activations, u, pulled)

    def features(layers):
        return oracles.features(layers, w.states)

    assert_close(pushed, make_jvp(features)(w.phi[0])([list(layer) for layer in v])[1])
    assert_close(flatten(pulled), flatten(grad(lambda a: (u * features(a)).sum())(w.phi[0])))
    assert_close(np.vdot(u, pushed), flatten(pulled) @ flatten(v))


def test_relu_has_slope_zero_at_zero():
    layers = [mlp.Layer(np.array([[1.0]]), np.array([-2.0]))]
    activations, out = (
        mlp.forward(layers, np.array([[2.0]])),
        [mlp.Layer(np.ones((1, 1)), np.ones(1))],
    )
    assert mlp.jvp(layers, activations, out) == 0
    mlp.vjp(layers, activations, np.ones((1, 1)), out)
    assert not flatten(out).any()


@thorough
@given(sizes, seeds)
def test_layers_are_views_that_tile_the_flat_vector(sizes, seed):
    network = mlp.Network(np.zeros((2, mlp.count_parameters(sizes))), sizes)
    network.flat[...] = np.random.default_rng(seed).random(network.flat.shape)
    assert_close(flatten([(w[1], b[1]) for w, b in network.layers]), network.flat[1], 0)


def test_the_thesis_network_has_660400_weights_before_biases():
    assert mlp.count_parameters((51, *[400] * 5)) == 660_400 + 5 * 400


def test_initialisation_is_hes():
    for weight, bias in mlp.initialize((50, 400, 200), np.random.default_rng(0)).layers:
        assert weight.var() == pytest.approx(2 / len(weight), rel=0.04)
        assert abs(weight.mean()) < 4 * weight.std() / weight.size**0.5
        assert not bias.any()


def test_a_new_gradient_buffer_is_zero():
    assert not mlp.Network(np.ones(6), (2, 2)).zeros_like().flat.any()


def test_a_tangent_passes_a_relu_that_is_just_on_and_not_one_at_zero():
    layers = [mlp.Layer(np.array([[0.0, 0.25]]), np.zeros(2))]
    tangents = [mlp.Layer(np.ones((1, 2)), np.ones(2))]
    assert mlp.jvp(layers, mlp.forward(layers, np.ones((1, 1))), tangents).tolist() == [[0, 2]]


def test_a_copied_networks_layers_are_views_of_its_own_vector():
    network = mlp.Network(np.zeros(6), (2, 2))
    twin = copy.deepcopy(network)
    twin.flat[...] = range(6)
    assert flatten(twin.layers).tolist() == list(range(6))
    assert not network.flat.any()
