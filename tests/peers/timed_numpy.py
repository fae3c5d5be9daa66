"""For the benchmark: other ways to use this package, `autograd`, and the bare matrix products."""

import autograd.numpy as anp
import numpy as np
from autograd import grad_and_aux
from autograd.tracer import getval

from reference import mlp, oml
from reference.model import Model, Optimizer, start_moments


def autograd_gradient(start):
    """The gradient of each window, through a batched MLP, with no optimiser step. One run."""
    phi = [(weight[0], bias[0]) for weight, bias in start.layers], start.log_rule[0]

    def loss(phi, states, targets):
        layers, log_rule = phi
        step_size, l1, head, total, predictions = *anp.exp(log_rule), start.head[0], 0, []
        for weight, bias in layers:
            states = anp.dot(states, weight) + bias
            states = states * (getval(states) > 0)
        for t, target in enumerate(targets):
            r = states[t]
            error = anp.dot(r, head) - target
            head = head - step_size * (2 * error * r + l1 * np.sign(getval(head)))
            total, predictions = total + error * error, [*predictions, getval(error) + target]
        return total, anp.array(predictions)

    def run(states, targets):
        pieces = states.reshape(-1, start.k, states.shape[-1]), targets.reshape(-1, start.k)
        results = [grad_and_aux(loss)(phi, *piece) for piece in zip(*pieces, strict=True)]
        run.gradient = results[0][0]
        return np.concatenate([predictions for _, predictions in results])[None]

    return run


def matrix_products(start):
    """The 3L − 1 products of a window, into buffers that already exist."""
    weights = [weight for weight, _ in start.layers]
    inputs = [np.ones((len(w), start.k, w.shape[1]), w.dtype) for w in weights]
    outputs = [np.ones((len(w), start.k, w.shape[2]), w.dtype) for w in weights]
    layers = list(zip(weights, inputs, outputs, strict=True))
    products = [(x, w, z.copy()) for w, x, z in layers]
    for i, (w, x, z) in reversed(list(enumerate(layers))):
        products += [(x.swapaxes(1, 2), z, w.copy())] + [(z, w.swapaxes(1, 2), x.copy())] * (i > 0)

    def run(states, targets):
        for _ in range(targets.shape[1] // start.k):
            for a, b, out in products:
                np.matmul(a, b, out=out)

    return run


def bare_loop(start):
    """The specification's step functions on the same arrays, with nothing around them."""
    flat = [array.reshape(len(array), -1) for layer in start.layers for array in layer]
    sizes = [start.layers[0][0].shape[1], *(bias.shape[1] for _, bias in start.layers)]
    model = Model(mlp.Network(np.hstack(flat), sizes), start.head.copy(), start.log_rule.copy())
    optimizer, out = Optimizer(start_moments(model), start.rate), model.network.zeros_like()

    def run(states, targets):
        predictions = []
        for t in range(0, targets.shape[1], start.k):
            trace = model.unroll(states[:, t : t + start.k], targets[:, t : t + start.k])
            oml.learn(model, optimizer, trace, out)
            predictions.append(trace.predictions)
        return np.concatenate(predictions, axis=1)

    return run


def guarded(start):
    """The learner with its default guard. The benchmark's seeds count from 0."""
    learner = start.learner
    return type(learner)(**learner.settings() | {"max_gain": 1.0}, seeds=range(*learner.runs)).run


def one_at_a_time(start):
    """The learner of one run, predicting and then learning each sample."""
    learner = type(start.learner)(**start.learner.settings(), rng=0)

    def run(states, targets):
        predictions = []
        for state, target in zip(states[0], targets[0], strict=True):
            predictions.append(learner.predict_one(state))
            learner.learn_one(state, target)
        return np.array([predictions], targets.dtype)

    return run
