"""The prediction learning network (PLN), a linear head, and its rule: Javed 2020, Eq. 3.3 and 4.5.

W is the head, r the features, e the prediction minus the target, γ the step sizes and ω the l1
strengths. Vectors are (..., d); an error is (..., 1). sign(0) = 0, and sign has no derivative.
"""

from typing import NamedTuple

from reference.backend import Array, dot, namespace


class Rule(NamedTuple):
    """What steers the head's update; also a tangent or gradient of that."""

    step_size: Array  # γ
    l1: Array  # ω
    clip: float | None = None  # c: bound on each entry of 2 e r. The thesis has none.


def predict(head: Array, features: Array) -> Array:
    """ŷ = r · W  (Eq. 3.3)."""
    return dot(features, head)


def predict_jvp(head: Array, features: Array, d_head: Array, d_features: Array) -> Array:
    """dŷ = dr · W + r · dW."""
    return dot(d_features, head) + dot(features, d_head)


def predict_vjp(head: Array, features: Array, grad_prediction: Array) -> tuple[Array, Array]:
    """The gradients (δ r, δ W) of the head and the features, given the prediction's, δ."""
    return grad_prediction * features, grad_prediction * head


def descent(head: Array, features: Array, error: Array, rule: Rule) -> Array:
    """The subgradient of e² + ‖ω ⊙ W‖₁ in W:  g = 2 e r + ω ⊙ sign W,  2 e r clipped to ±c."""
    xp = namespace(head)
    of_loss = 2 * error * features
    if rule.clip is not None:
        of_loss = xp.clip(of_loss, -rule.clip, rule.clip)
    return of_loss + rule.l1 * xp.sign(head)


def update(head: Array, features: Array, error: Array, rule: Rule) -> Array:
    """One step of the head (Eq. 4.5):  W ← W − γ ⊙ g."""
    return head - rule.step_size * descent(head, features, error, rule)


def unclipped(features: Array, error: Array, rule: Rule) -> Array | int:
    """The clip's slope, χ: 1 where |2 e r| < c, and 0 elsewhere."""
    return 1 if rule.clip is None else abs(2 * error * features) < rule.clip


def update_jvp(
    head: Array,
    features: Array,
    error: Array,
    rule: Rule,
    d_head: Array,
    d_features: Array,
    d_error: Array,
    d_rule: Rule,
) -> Array:
    """dW ← dW − dγ ⊙ g − γ ⊙ dg,  where  dg = 2 χ ⊙ (de r + e dr) + dω ⊙ sign W."""
    d_descent = 2 * (d_error * features + error * d_features) * unclipped(features, error, rule)
    d_descent = d_descent + d_rule.l1 * namespace(head).sign(head)
    step = d_rule.step_size * descent(head, features, error, rule) + rule.step_size * d_descent
    return d_head - step


def error_slope(features: Array, error: Array, rule: Rule) -> Array:
    """∂W_next/∂e = −2 χ ⊙ γ ⊙ r.  The error's gradient through the update is λ · this."""
    return -2 * rule.step_size * unclipped(features, error, rule) * features


def update_vjp(
    head: Array, features: Array, error: Array, rule: Rule, grad_next_head: Array
) -> tuple[Array, Rule]:
    """The gradients of the features and of the rule, given the next head's, λ.

    r̄ = −2 e χ ⊙ γ ⊙ λ,   γ̄ = −λ ⊙ g,   ω̄ = −λ ⊙ γ ⊙ sign W.
    The head's gradient is λ itself; for the error's, see `error_slope`.
    """
    grad_descent = -rule.step_size * grad_next_head
    grad_features = 2 * error * unclipped(features, error, rule) * grad_descent
    grad_step_size = -grad_next_head * descent(head, features, error, rule)
    return grad_features, Rule(grad_step_size, grad_descent * namespace(head).sign(head))


def gain(features: Array, rule: Rule) -> Array:
    """Σᵢ γᵢ rᵢ².  An update multiplies its own error by 1 − 2·gain: above 1, the error grows."""
    return dot(rule.step_size * features, features)
