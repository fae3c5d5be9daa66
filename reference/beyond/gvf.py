"""A window of TD learning of a general value function, through Javed 2020, Eq. A.5.

    ŷₜ = g_W(S′ₜ, Aₜ) = W · xₜ,    xₜ = Aₜ ⊗ S′ₜ        a head for each action, side by side in W
    yₜ₋₁ = Cₜ + βₜ ŷₜ                                   cumulant C, continuation β
    eₜ₋₁ = W · xₜ₋₁ − yₜ₋₁,    L = Σ e²,    W ← update(W, xₜ₋₁, eₜ₋₁)        Eq. 4.5

A target is known one step late, so step t predicts for t and then learns about t − 1.

The bootstrapped target is a constant, as if the world had given it: neither the head's update nor
the meta-gradient differentiates it. With that, the head's part is exactly that of Chapter 4.
"""

from typing import NamedTuple

from reference import forward_mode, pln, reverse_mode, window
from reference.backend import Array, namespace
from reference.beyond import recurrent
from reference.mlp import Layer
from reference.runtime import guard
from reference.window import runs_first, time_first


class Before(NamedTuple):
    """What step t needs of step t − 1. With a first axis of time, the same for many steps."""

    agent_state: Array  # S′ₜ₋₁: (..., d)
    action: Array  # Aₜ₋₁, one-hot: (..., actions)
    cumulant: Array  # Cₜ: (..., 1)


class Trace(NamedTuple):
    """Everything that a window computed."""

    path: recurrent.Path
    befores: Before  # Of k + 1 steps: the window's, and the next.
    targets: Array  # y: (k, ..., 1)
    head: window.Trace  # Its features are xₜ₋₁.
    predictions: Array  # ŷ: (..., k)


def split(states: Array, n_actions: int) -> tuple[Array, Array, Array]:
    """A row of `states` is Oₜ, then Aₜ one-hot, then βₜ."""
    return states[..., : -1 - n_actions], states[..., -1 - n_actions : -1], states[..., -1:]


def by_action(actions: Array, agent_states: Array) -> Array:
    """x = A ⊗ S′: (..., actions), (..., d) -> (..., actions · d)."""
    product = actions[..., None] * agent_states[..., None, :]
    return product.reshape(*actions.shape[:-1], actions.shape[-1] * agent_states.shape[-1])


def forward(
    layer: Layer,
    head: Array,
    rule: pln.Rule,
    before: Before,
    states: Array,
    cumulants: Array,
    feedback: float = 1.0,
    max_gain: float | None = None,
) -> Trace:
    """Run k steps.  states: (..., k, n), as in `split`.  cumulants: Cₜ₊₁ for each, (..., k)."""
    xp = namespace(head)
    observations, actions, continuations = split(time_first(states), before.action.shape[-1])
    actions = xp.concatenate([before.action[None], actions])
    cumulants = xp.concatenate([before.cumulant[None], time_first(cumulants[..., None])])
    inputs = xp.concatenate([observations, actions[:-1]], axis=-1)
    path = recurrent.forward(layer, before.agent_state, inputs, feedback)
    features = by_action(actions, path.agent_states)
    rules, rule, damping = guard.damp(features[:-1], rule, max_gain)

    heads = xp.empty_like(features)
    predictions, targets, errors = (xp.empty_like(continuations) for _ in range(3))
    heads[0] = head
    for t, continuation in enumerate(continuations):
        predictions[t] = pln.predict(head, features[t + 1])
        targets[t] = cumulants[t] + continuation * predictions[t]
        errors[t] = pln.predict(head, features[t]) - targets[t]
        heads[t + 1] = head = pln.update(head, features[t], errors[t], rules[t])
    predictions = runs_first(predictions)[..., 0]
    of_head = window.Trace([], rule, features[:-1], heads, errors, predictions, damping)
    return Trace(path, Before(path.agent_states, actions, cumulants), targets, of_head, predictions)


def gradient(layer: Layer, trace: Trace, out: Layer) -> pln.Rule:
    """Reverse mode, through the head's updates and then the recurrence. Returns γ̄ and ω̄."""
    grad_features, grad_rule = reverse_mode.through_head(trace.head)
    actions = trace.befores.action[:-1, ..., None]
    grad_by_action = time_first(grad_features).reshape(*actions.shape[:-1], -1)
    grad_states = namespace(actions).zeros_like(trace.path.agent_states)
    grad_states[:-1] = (actions * grad_by_action).sum(axis=-2)
    recurrent.vjp(layer, trace.path, grad_states, out)
    return grad_rule


def directional_derivative(layer: Layer, trace: Trace, d_layer: Layer, d_rule: pln.Rule) -> Array:
    """Forward mode: dL, of shape (...), as φ moves along (d_layer, d_rule)."""
    d_features = by_action(trace.befores.action, recurrent.jvp(layer, trace.path, d_layer))
    head = trace.head.heads[0]
    carry = forward_mode.Carry(head, 0 * head, 0 * head[..., :1])
    for t, step in enumerate(zip(trace.head.features, d_features[:-1], trace.targets, strict=True)):
        damping = 1 if trace.head.damping is None else trace.head.damping[t]
        d_damped = d_rule._replace(step_size=damping * d_rule.step_size)
        carry = forward_mode.step(carry, *step, guard.rule_at(trace.head, t), d_damped)
    return carry.d_loss[..., 0]
