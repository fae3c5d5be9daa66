"""Online-aware Meta-learning: Javed 2020, Section 4.2 and Algorithm 1.

The head learns at every step. Every k steps, φ moves to lower the loss that the head incurred
while it was learning. The head carries over to the next window; its dependence on φ does not.
"""

from reference import mlp, reverse_mode, window
from reference.backend import Array, namespace
from reference.model import Arrays, Model, Optimizer

FLOOR = 1e-12
"""The least that a step size or l1 strength may be when the optimiser moves it directly."""


def run(model: Model, optimizer: Optimizer, states: Array, targets: Array, k: int) -> Array:
    """Algorithm 1. It changes `model` and `optimizer`, and returns the predictions, (T,).

    states: (T, n).  targets: (T,).  T is a multiple of k.
    """
    predictions = []
    for s, y in window.split(states, targets, k):  # Line 3.
        trace = window.forward(model.network.layers, model.head, model.rule(), s, y)  # Lines 4–12.
        learn(model, optimizer, trace)  # Line 13.
        predictions.append(trace.predictions)
    return namespace(targets).concatenate(predictions)


def learn(
    model: Model, optimizer: Optimizer, trace: window.Trace, out: mlp.Network | None = None
) -> None:
    """End a window: move φ down the gradient of its loss, and keep the head that it ended with."""
    descend(model, optimizer, meta_gradient(model, trace, out))
    model.head[...] = trace.heads[-1]  # Nothing resets the head.


def meta_gradient(model: Model, trace: window.Trace, out: mlp.Network | None = None) -> Arrays:
    """∇_φ L (Eq. 4.1). The network's part goes into `out`, if there is one to use again."""
    grad_network = out or model.network.zeros_like()
    grad_rule = reverse_mode.gradient(model.network.layers, trace, grad_network.layers)
    return grad_network.arrays() | model.rule_gradient(grad_rule)


def descend(model: Model, optimizer: Optimizer, gradient: Arrays) -> None:
    """Line 13:  φ ← φ − α ∇_φ L,  or Adam's step in its place. γ and ω stay positive."""
    optimizer.step(model.arrays(), gradient)
    if not model.logarithmic:
        namespace(model.head).maximum(model.rule_values, FLOOR, out=model.rule_values)
