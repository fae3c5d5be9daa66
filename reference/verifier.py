"""The verifier of Learning with Backtracking: Javed 2020, Section 6.1.2.

The pre-update and the post-update network see the same steps, so the one with the lower loss has
the lower regret. All that is kept of the steps is those two sums. Nothing here changes its inputs.
"""

from reference import pln, window
from reference.backend import Array, namespace
from reference.model import Model, Optimizer


def verify(model: Model, loss: Array, states: Array, targets: Array) -> tuple[window.Trace, Array]:
    """Run a model over some more steps, and add what it lost to `loss`, (...).

    states: (..., steps, n).  targets: (..., steps).
    """
    trace = model.unroll(states, targets)
    return trace, loss + window.loss(trace)


def verify_at_rest(
    model: Model, loss: Array, states: Array, targets: Array
) -> tuple[window.Trace, Array]:
    """`verify` with a head that does not learn meanwhile, which departs from the thesis."""
    trace = window.forward(model.network.layers, model.head, at_rest(model), states, targets)
    return trace, loss + window.loss(trace)


def at_rest(model: Model) -> pln.Rule:
    """The model's rule with γ = 0."""
    rule = model.rule()
    return rule._replace(step_size=0 * rule.step_size)


def is_ahead(losses: Array) -> Array:
    """Whether the post-update loss is strictly the lower, and both are finite: (2, ...) -> (...)"""
    before, after = losses
    return (after < before) & namespace(losses).isfinite(before)


def is_finite(model: Model, optimizer: Optimizer) -> Array:
    """Whether all of a learner is finite, (...). A bias of −inf would not show in the loss."""
    xp, rule, moments = namespace(model.head), model.rule(), optimizer.moments["network"]
    parts = model.network.flat, model.head, rule.step_size, rule.l1, moments.second
    return xp.stack([xp.isfinite(part).all(axis=-1) for part in parts]).all(axis=0)


def accepts(proposal: Model, its_optimizer: Optimizer, losses: Array) -> Array:
    """The verdict after m steps, (...), given the pre-update and the post-update loss, (2, ...)."""
    return is_ahead(losses) & is_finite(proposal, its_optimizer)
