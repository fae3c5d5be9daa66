"""The meta-gradient of Javed 2020, Eq. 4.1 in forward mode, derived apart from reverse mode.

A tangent dWₜ travels along with the head, so no step is revisited:

    deₜ = drₜ · Wₜ + rₜ · dWₜ        dL = Σₜ 2 eₜ deₜ        dWₜ₊₁ = update_jvp(...)
"""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

from reference import mlp, pln
from reference.backend import Array, namespace

MAX_SENSITIVITY = 2**24
"""The most numbers in ∂W/∂φ (128 MB in float64). The thesis's network would need 2 GB."""


class Carry(NamedTuple):
    """All that one step hands to the next."""

    head: Array  # W: (..., d)
    d_head: Array  # dW: (..., d), or with one more leading axis for many directions.
    d_loss: Array  # dL so far: like d_head, with a last axis of 1.


def step(
    carry: Carry,
    features: Array,
    d_features: Array,
    target: Array,
    rule: pln.Rule,
    d_rule: pln.Rule,
) -> Carry:
    """One step of the head and of its tangent.  features: (..., d).  target: (..., 1)."""
    head, d_head, d_loss = carry
    error = pln.predict(head, features) - target
    d_error = pln.predict_jvp(head, features, d_head, d_features)
    return Carry(
        pln.update(head, features, error, rule),
        pln.update_jvp(head, features, error, rule, d_head, d_features, d_error, d_rule),
        d_loss + 2 * error * d_error,
    )


def directional_derivative(
    layers: Sequence[mlp.Layer],
    head: Array,
    rule: pln.Rule,
    states: Array,
    targets: Array,
    d_layers: Sequence[mlp.Layer],
    d_rule: pln.Rule,
) -> Array:
    """dL, of shape (...), as φ moves along (d_layers, d_rule). Other shapes as `window.forward`."""
    xp = namespace(head)
    activations = mlp.forward(layers, states)
    features, d_features = activations[-1], mlp.jvp(layers, activations, d_layers)
    carry = Carry(head, xp.zeros_like(head), xp.zeros_like(head[..., :1]))
    for t in range(targets.shape[-1]):
        target = targets[..., t, None]
        carry = step(carry, features[..., t, :], d_features[..., t, :], target, rule, d_rule)
    return carry.d_loss[..., 0]


def feature_jacobian(layers: Sequence[mlp.Layer], state: Array) -> tuple[Array, Array]:
    """r (..., d) and ∂r/∂(layers) (..., P, d) at one state (..., n), rows as in `Network.flat`.

    Each layer passes on the rows from below, and adds its own:  ∂zⱼ/∂Aᵢⱼ = hᵢ,  ∂zⱼ/∂bⱼ = 1.
    """
    xp = namespace(state)
    activations = mlp.forward(layers, state[..., None, :])
    runs = state.shape[:-1]
    jacobian = xp.zeros((*runs, 0, state.shape[-1]), state.dtype)
    for layer, (below, above) in zip(layers, pairwise(activations), strict=True):
        width = above.shape[-1]
        inputs = xp.concatenate([below[..., 0, :], xp.ones((*runs, 1), state.dtype)], axis=-1)
        own = (inputs[..., None, None] * xp.eye(width, dtype=state.dtype)).reshape(*runs, -1, width)
        jacobian = xp.concatenate([jacobian @ layer.weight, own], axis=-2) * (above > 0)
    return activations[-1][..., 0, :], jacobian


def gradient(
    layers: Sequence[mlp.Layer],
    head: Array,
    rule: pln.Rule,
    steps: Iterable[tuple[Array, Array]],
    sensitivity: Array | None = None,
) -> Carry:
    """The whole gradient, by following every coordinate of φ = (layers, γ, ω) at once.

    `steps` yields a state (..., n) and a target (...) at a time; memory does not grow with their
    number. In the result, `d_loss` (P + 2d, ..., 1) is the gradient and `d_head` (P + 2d, ..., d)
    is ∂W/∂φ. That starts at zero, as in the thesis, or at a `sensitivity` from earlier windows.
    """
    xp, d = namespace(head), head.shape[-1]
    n_network = mlp.count_parameters([layer.weight.shape[-2] for layer in layers] + [d])
    n_all = n_network + 2 * d
    if n_all * head.size > MAX_SENSITIVITY:
        raise ValueError(
            f"layers: forward mode would carry {n_all * head.size:,} numbers, and its limit is "
            f"{MAX_SENSITIVITY:,}; use reverse mode or a directional derivative"
        )
    shape = (n_all, *(1,) * (head.ndim - 1), d)
    d_rule = pln.Rule(
        xp.eye(n_all, d, -n_network, dtype=head.dtype).reshape(shape),
        xp.eye(n_all, d, -n_network - d, dtype=head.dtype).reshape(shape),
    )
    d_features = xp.zeros((n_all, *head.shape), head.dtype)
    d_head = xp.zeros_like(d_features) if sensitivity is None else sensitivity
    carry = Carry(head, d_head, xp.zeros_like(d_features[..., :1]))
    for state, target in steps:
        features, jacobian = feature_jacobian(layers, state)
        d_features[:n_network] = xp.moveaxis(jacobian, -2, 0)
        carry = step(carry, features, d_features, target[..., None], rule, d_rule)
    return carry
