"""OML's window (Javed 2020, Eq. 4.3) for m heads that follow `normalized_rule` and share a network.

    rₜ = (1, sₜ, U(sₜ))        L = Σₜ Σⱼ wₜⱼ ℓ(ŷₜⱼ, yₜ)

So a head has an intercept, and a direct path from the state s beside the network's features. ℓ is
‖e‖²/2, or after a softmax the cross-entropy; for both, its gradient in z = W r is the error e.
The weights w are constants. These functions take one run, in NumPy.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from reference import mlp
from reference.backend import Array
from reference.estimators import normalized_rule as rule


class Trace(NamedTuple):
    """Everything that a window computed."""

    softmax: bool
    step_size: Array  # γ: (k, m, d)
    activations: list[Array]  # From `mlp.forward`.
    features: Array  # r: (k, 1, d), the same for every head.
    directions: Array  # u: (k, m, d)
    heads: Array  # W: (k + 1, m, c, d), before each step, then after the last.
    predictions: Array  # ŷ: (k, m, c)
    errors: Array  # e: (k, m, c)


def features(activations: list[Array]) -> Array:
    """r = (1, s, U(s)), of shape (k, 1, d)."""
    states, learned = activations[0], activations[-1]
    return np.concatenate([np.ones((len(states), 1)), states, learned], axis=1)[:, None]


def forward(
    layers: Sequence[mlp.Layer],
    head: Array,
    step_size: Array,
    states: Array,
    targets: Array,
    softmax: bool,
) -> Trace:
    """Predict, then learn, at each of k steps.

    head: (m, c, d).  step_size: (k, m, d).  states: (k, n).  targets: (k, c).
    """
    activations = mlp.forward(layers, states)
    r = features(activations)
    directions = rule.direction(r, step_size)
    heads = np.empty((len(r) + 1, *head.shape))
    predictions = np.empty((len(r), *head.shape[:-1]))
    heads[0] = head
    for t, target in enumerate(targets):
        predictions[t] = rule.output(rule.times(heads[t], r[t]), softmax)
        heads[t + 1] = rule.update(heads[t], predictions[t] - target, directions[t])
    errors = predictions - targets[:, None]
    return Trace(softmax, step_size, activations, r, directions, heads, predictions, errors)


def gradient(
    layers: Sequence[mlp.Layer], trace: Trace, weights: Array, out: Sequence[mlp.Layer]
) -> Array:
    """Reverse mode: write the layers' gradient into `out`, and return γ's.  weights: (k, m)."""
    softmax, step_size, activations, r, directions, heads, predictions, errors = trace
    grad_head, grad_directions = np.zeros_like(heads[0]), np.empty_like(directions)
    grad_scores = weights[..., None] * errors
    for t in reversed(range(len(r))):
        grad_error, grad_directions[t] = rule.update_vjp(errors[t], directions[t], grad_head)
        grad_scores[t] += rule.through_output(predictions[t], grad_error, softmax)
        grad_head += rule.outer(grad_scores[t], r[t])
    grad_r, grad_step_size = rule.direction_vjp(r, step_size, directions, grad_directions)
    learned = slice(-activations[-1].shape[1], None)  # The network's part of r.
    by_scores = rule.times(heads[:-1, ..., learned].swapaxes(-1, -2), grad_scores)
    mlp.vjp(layers, activations, (grad_r[..., learned] + by_scores).sum(axis=1), out)
    return grad_step_size
