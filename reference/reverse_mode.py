"""The meta-gradient ∇_φ L of Javed 2020, Eq. 4.1, by back-propagation through time (Figure 4.1).

Only two quantities pass from step to step, so only they need a loop: λₜ = ∂L/∂Wₜ₊₁ and
δₜ = ∂L/∂eₜ. Given them, all k steps go backward at once, and through the network in one pass.
"""

from collections.abc import Sequence

from reference import mlp, pln
from reference.backend import Array, dot, namespace, stack
from reference.window import Trace, runs_first


def adjoints(trace: Trace) -> tuple[Array, Array]:
    """λ (k, ..., d) and δ (k, ..., 1), from the last step, where λ = 0, to the first.

    δₜ = 2 eₜ + λₜ · ∂Wₜ₊₁/∂eₜ        λₜ₋₁ = λₜ + δₜ rₜ
    """
    features, direct = trace.features, 2 * trace.errors
    slopes = pln.error_slope(features, trace.errors, trace.rule)
    grad_head, grad_next_heads, grad_errors = namespace(features).zeros_like(features[0]), [], []
    for t in reversed(range(len(features))):
        grad_next_heads.append(grad_head)
        grad_errors.append(direct[t] + dot(grad_head, slopes[t]))
        grad_head = grad_head + grad_errors[-1] * features[t]
    return stack(grad_next_heads[::-1], like=features[0]), stack(grad_errors[::-1], like=direct[0])


def through_head(trace: Trace) -> tuple[Array, pln.Rule]:
    """The gradients of the features, (..., k, d), and of γ and ω.

    The features act twice: in the prediction, and in the update that later predictions inherit.
    """
    heads, features, errors = trace.heads[:-1], trace.features, trace.errors
    grad_next_heads, grad_errors = adjoints(trace)
    _, by_prediction = pln.predict_vjp(heads, features, grad_errors)
    by_update, by_step = pln.update_vjp(heads, features, errors, trace.rule, grad_next_heads)
    of_step_size = by_step.step_size if trace.damping is None else trace.damping * by_step.step_size
    grad_rule = pln.Rule(_sum_over_time(of_step_size), _sum_over_time(by_step.l1))
    return runs_first(by_prediction + by_update), grad_rule


def gradient(layers: Sequence[mlp.Layer], trace: Trace, out: Sequence[mlp.Layer]) -> pln.Rule:
    """Write the layers' gradient into `out`, and return the gradients of γ and ω."""
    grad_features, grad_rule = through_head(trace)
    mlp.vjp(layers, trace.activations, grad_features, out)
    return grad_rule


def _sum_over_time(steps: Array) -> Array:
    """(k, ..., d) -> (..., d), adding in an order that does not depend on the number of runs."""
    return steps.sum(axis=0) if steps.shape[-1] > 1 else runs_first(steps).sum(axis=-2)
