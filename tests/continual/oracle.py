"""What the tests share: a network written for `autograd`, and two checks on any gradient."""

from itertools import pairwise

import autograd
import autograd.numpy as anp
import numpy as np
from hypothesis import settings
from hypothesis import strategies as st

from reference.mlp import Network

quickly = settings(max_examples=12, deadline=None, derandomize=True, database=None)
rngs = st.integers(0, 2**32).map(np.random.default_rng)
sizes = st.lists(st.integers(2, 5), min_size=2, max_size=4)


def random_network(sizes, rng):
    return Network(0.7 * rng.normal(size=sum((a + 1) * b for a, b in pairwise(sizes))), sizes)


def relu(x):
    return x * (x > 0)


def outputs(flat, sizes, x):
    for i, (a, b) in enumerate(pairwise(sizes)):
        x = anp.dot(relu(x) if i else x, flat[: a * b].reshape(a, b)) + flat[a * b : a * b + b]
        flat = flat[a * b + b :]
    return x


def log_probabilities(z):
    return z - anp.log(anp.sum(anp.exp(z), axis=-1, keepdims=True))


def cross_entropy(z, labels):
    return -anp.mean(log_probabilities(z)[np.arange(len(labels)), labels])


def squared_error(z, targets):
    return anp.sum((z - targets) ** 2) / len(targets)


def close(actual, expected, tolerance=1e-10):
    scale = max(1.0, np.abs(expected).max(initial=0))
    np.testing.assert_allclose(
        actual, expected, rtol=0, atol=tolerance * scale, equal_nan=False, strict=True
    )


def check_gradient(gradient, function, point, rng):
    """Against `autograd`, and against a central difference along a random direction."""
    close(gradient, autograd.grad(function)(point))
    direction = rng.normal(size=point.shape)
    step = 1e-6 * direction / np.linalg.norm(direction)
    slope = (function(point + step) - function(point - step)) / 2e-6
    assert abs(np.sum(gradient * step) / 1e-6 - slope) < 1e-6 * max(1, np.abs(gradient).max())


def blobs(rng, classes, count=40, n_inputs=6):
    """A task in which class c lies around 3 times the c-th unit vector."""
    labels = np.resize(classes, count)
    return 3 * np.eye(n_inputs)[labels] + 0.3 * rng.normal(size=(count, n_inputs)), labels


def dimmed(inputs, labels):
    """A task of blobs, as pixels from 0 to 1."""
    return np.clip(inputs / 3, 0, 1), labels


def accuracy(learner, inputs, labels, task=None):
    return np.mean(learner.logits(inputs, task).argmax(axis=1) == labels)
