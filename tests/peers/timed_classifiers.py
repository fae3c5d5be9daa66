"""Fine-tuning a classifier in PyTorch and JAX, for the benchmark.

Each function takes a new `FineTuning`, and returns a function that learns a task as it would: from
the same weights, and in the same order. That function returns the logits of the task's first batch.
"""

import copy

import numpy as np


def ours(classifier):
    def learn(inputs, labels):
        classifier.learn(inputs, labels)
        return classifier.logits(inputs[: classifier.batch_size])

    return learn


def in_torch(classifier):
    import torch

    torch.set_num_threads(1)
    generator, size = copy.deepcopy(classifier.generator), classifier.batch_size
    layers = [
        [torch.tensor(np.ascontiguousarray(x.T), requires_grad=True) for x in layer]
        for layer in classifier.network.layers
    ]
    weights = [x for layer in layers for x in layer]
    optimizer = torch.optim.Adam(weights, classifier.learning_rate, fused=True)

    def logits(x):
        for layer in layers[:-1]:
            x = torch.nn.functional.linear(x, *layer).relu_()
        return torch.nn.functional.linear(x, *layers[-1])

    def learn(inputs, labels):
        x, y = torch.from_numpy(inputs), torch.from_numpy(labels)
        for rows in torch.from_numpy(generator.permutation(len(y))).split(size):
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(logits(x.index_select(0, rows)), y[rows]).backward()
            optimizer.step()
        return logits(x[:size]).detach().numpy()

    return learn


def in_jax(classifier):
    import jax
    import optax

    generator, size = copy.deepcopy(classifier.generator), classifier.batch_size
    optimizer = optax.adam(classifier.learning_rate)
    layers = [tuple(jax.numpy.array(x) for x in layer) for layer in classifier.network.layers]
    state = layers, optimizer.init(layers)

    def logits(layers, x):
        for weight, bias in layers[:-1]:
            x = jax.nn.relu(x @ weight + bias)
        return x @ layers[-1][0] + layers[-1][1]

    def loss(layers, x, y):
        return optax.softmax_cross_entropy_with_integer_labels(logits(layers, x), y).mean()

    def epoch(state, inputs, labels, batches):
        def step(state, rows):
            layers, moments = state
            gradient = jax.grad(loss)(layers, inputs[rows], labels[rows])
            updates, moments = optimizer.update(gradient, moments)
            return (optax.apply_updates(layers, updates), moments), None

        state, _ = jax.lax.scan(step, state, batches)
        return state, logits(state[0], inputs[:size])

    compiled = jax.jit(epoch, donate_argnums=0)

    def learn(inputs, labels):
        nonlocal state
        batches = generator.permutation(len(labels)).reshape(-1, size)
        state, first = compiled(state, inputs, labels, batches)
        return np.asarray(first)

    return learn
