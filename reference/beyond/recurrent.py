"""The state-update function of Javed 2020, Section A.2, as one recurrent layer:

    S′ₜ = U_φ(S′ₜ₋₁, Oₜ, Aₜ₋₁) = tanh([ν S′ₜ₋₁, uₜ] A + b),        uₜ = [Oₜ, Aₜ₋₁]

ν, the feedback, is 1; at 0 the layer has no memory. Time is the first axis of every sequence.
"""

from typing import NamedTuple

from reference.backend import Array, namespace, outer_sum
from reference.mlp import Layer
from reference.window import runs_first


class Path(NamedTuple):
    """Everything that k steps computed."""

    agent_states: Array  # S′: (k + 1, ..., d), from the one that was given.
    joined: Array  # [ν S′ₜ₋₁, uₜ]: (k, ..., d + n)
    feedback: float


def forward(layer: Layer, agent_state: Array, inputs: Array, feedback: float = 1.0) -> Path:
    """agent_state: (..., d).  inputs: (k, ..., n)."""
    xp = namespace(inputs)
    agent_states = xp.repeat(agent_state[None], len(inputs) + 1, axis=0)
    joined, d = xp.concatenate([agent_states[1:], inputs], axis=-1), agent_state.shape[-1]
    for t in range(len(inputs)):
        joined[t, ..., :d] = feedback * agent_states[t]
        agent_states[t + 1] = xp.tanh(_times(joined[t], layer.weight) + layer.bias)
    return Path(agent_states, joined, feedback)


def jvp(layer: Layer, path: Path, tangent: Layer) -> Array:
    """dS′ₜ = (1 − S′ₜ²) ⊙ (ν dS′ₜ₋₁ A[:d] + [ν S′ₜ₋₁, uₜ] dA + db), from 0: (k + 1, ..., d)."""
    d_states = namespace(path.joined).zeros_like(path.agent_states)
    loop = path.feedback * layer.weight[..., : d_states.shape[-1], :]
    for t, joined in enumerate(path.joined):
        d_sum = _times(d_states[t], loop) + _times(joined, tangent.weight) + tangent.bias
        d_states[t + 1] = (1 - path.agent_states[t + 1] ** 2) * d_sum
    return d_states


def vjp(layer: Layer, path: Path, grad_states: Array, out: Layer) -> None:
    """Write the layer's gradient into `out`, given the direct ones of S′, (k + 1, ..., d).

    Backward in time,  z̄ₜ = (1 − S′ₜ²) ⊙ (S̄′ₜ + ν z̄ₜ₊₁ A[:d]ᵀ).  It stops at the given state.
    """
    slopes = 1 - path.agent_states[1:] ** 2
    back = path.feedback * layer.weight[..., : slopes.shape[-1], :].swapaxes(-1, -2)
    grad_sums = slopes * grad_states[1:]
    for t in reversed(range(len(slopes) - 1)):
        grad_sums[t] += slopes[t] * _times(grad_sums[t + 1], back)
    grad_sums = runs_first(grad_sums)
    outer_sum(runs_first(path.joined), grad_sums, out=out.weight)
    grad_sums.sum(axis=-2, out=out.bias)


def _times(vector: Array, matrix: Array) -> Array:
    return (vector[..., None, :] @ matrix)[..., 0, :]
