"""A linear head with c outputs, and a rule for it that cannot overshoot.

    ŷ = W r  or  softmax(W r)        e = ŷ − y        W ← W − e uᵀ        u = γ ⊙ r / (1 + g)

where g = Σᵢ γᵢ rᵢ². This is the gradient step of Javed 2020, Eq. 4.5, without the l1 term and
divided by 1 + g, as in normalised least mean squares. It moves W r by −e g / (1 + g), which is
less than the error whatever the step sizes γ and the features r are.

W is (..., c, d); r, γ and u are (..., d); ŷ, y and e are (..., c).
"""

from reference.backend import Array, dot, namespace


def times(matrix: Array, vector: Array) -> Array:
    """M v: (..., i, j), (..., j) -> (..., i)."""
    return (matrix @ vector[..., None])[..., 0]


def outer(column: Array, row: Array) -> Array:
    """a bᵀ: (..., i), (..., j) -> (..., i, j)."""
    return column[..., None] * row[..., None, :]


def output(scores: Array, softmax: bool) -> Array:
    """ŷ = z  or  exp z / Σ exp z,  for the scores z = W r."""
    if not softmax:
        return scores
    odds = namespace(scores).exp(scores - scores.max(axis=-1, keepdims=True))
    return odds / odds.sum(axis=-1, keepdims=True)


def through_output(prediction: Array, vector: Array, softmax: bool) -> Array:
    """(∂ŷ/∂z) v = v  or  ŷ ⊙ (v − ŷ · v).  The matrix is symmetric."""
    return prediction * (vector - dot(prediction, vector)) if softmax else vector


def direction(features: Array, step_size: Array) -> Array:
    """u = γ ⊙ r / (1 + g)."""
    step = step_size * features
    step /= 1 + dot(step, features)
    return step


def direction_vjp(
    features: Array, step_size: Array, direction: Array, grad_direction: Array
) -> tuple[Array, Array]:
    """The gradients of r and γ, given u and its gradient. With a = ū / (1 + g) and b = (a · u) r:

    r̄ = γ ⊙ (a − 2 b),   γ̄ = r ⊙ (a − b).
    """
    by_step = grad_direction / (1 + dot(step_size, features**2))
    by_gain = dot(by_step, direction) * features
    by_step -= by_gain  # a − b
    return step_size * (by_step - by_gain), features * by_step


def update(head: Array, error: Array, direction: Array) -> Array:
    """W ← W − e uᵀ."""
    return head - outer(error, direction)


def update_vjp(error: Array, direction: Array, grad_next_head: Array) -> tuple[Array, Array]:
    """The gradients (−Λ u, −Λᵀ e) of e and u, given the next head's, Λ. The head's is Λ itself."""
    return -times(grad_next_head, direction), -times(grad_next_head.swapaxes(-1, -2), error)
