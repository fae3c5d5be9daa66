import pytest
from autograd import grad
from hypothesis import given
from hypothesis import strategies as st

from reference import adam, baselines, window
from reference.model import Optimizer, start_moments
from tests import oracles
from tests.oracles import flatten
from tests.support import ADAM, assert_close, data, new_model, oracle_of, seeds, weights_of


@given(seeds, st.integers(1, 4))
def test_online_sgds_step_descends_the_penalised_error(seed, k):
    first, stream = new_model(seed), data(3 * k, seed)
    theta = [oracle_of(first).layers, first.head.copy()]
    expected, theta = oracles.online_sgd(theta, oracles.Adam(0.01, **ADAM), *stream, k, 0.2)
    model, predictions = baselines.Regressor(first.network, first.head), []
    optimizer = Optimizer({name: adam.start(x) for name, x in model.arrays().items()}, 0.01, **ADAM)
    for states, targets in window.split(*stream, k):
        fit = baselines.regression(model.network.layers, model.head, states, targets)
        baselines.online_sgd(model, optimizer, fit, 0.2, model.network.zeros_like())
        predictions.append(fit.predictions)
    assert_close(flatten(predictions), expected)
    assert_close(flatten([model.network.layers, model.head]), flatten(theta))


@given(seeds, st.integers(1, 5))
def test_the_regression_gradient_is_autograds(seed, size):
    model, batch = new_model(seed), data(size, seed)
    layers, out = model.network.layers, model.network.zeros_like()
    fit = baselines.regression(layers, model.head, *batch)
    grad_head = baselines.regression_gradient(layers, model.head, fit, out.layers)
    expected = grad(oracles.regression_loss, (0, 1))(oracle_of(model).layers, model.head, *batch)
    assert_close(flatten([out.flat, grad_head]), flatten(expected))


@pytest.mark.parametrize("logarithmic", [True, False])
@pytest.mark.parametrize("batches", [[], [[0, 0, 5], [7, 1, 2]]])
def test_random_rln_and_er_rln_are_algorithm_1_with_another_line_13(logarithmic, batches):
    model, (states, targets) = new_model(0, logarithmic), data(12)
    optimizer, oracle = Optimizer(start_moments(model), 0.01, **ADAM), oracle_of(model)
    oracles.algorithm_1(oracle, states, targets, 4, move_network=False, replay=lambda _: batches)
    for piece in window.split(states, targets, 4):
        step = model, optimizer, model.unroll(*piece)
        if batches:
            samples = [(states[batch], targets[batch]) for batch in batches]
            baselines.er_rln(*step, samples, model.network.zeros_like())
        else:
            baselines.random_rln(*step)
    assert_close(weights_of(model), oracle.weights(), 1e-8)
