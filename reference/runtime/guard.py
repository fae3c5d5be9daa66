"""The guard, which keeps a head that follows Eq. 4.5 from overshooting. The thesis has none.

A step's gain is Σ γ r², and above 1 its update makes its own error larger. Before a step whose gain
would pass `max_gain`, all of γ is multiplied by the factor that makes the gain half of `max_gain`.
A step's *damping* is the product of those factors so far in its window, and is a constant to the
meta-gradient. At the window's end, `lasting` says how much of it goes into γ for good.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from reference import mlp, pln, window
from reference.backend import Array, fused, namespace, stack
from reference.model import Model
from reference.window import Trace

DEEP, HALVING = 0.25, 0.5
"""Of a damping below `DEEP`, only a `HALVING` lasts."""
STEPS_IN_A_KERNEL = 16
"""Each is an argument and a result, and a GPU's kernel has room for only 4 kB of those."""


def ceilings(ceiling: Array, gains: tuple[Array, ...]) -> tuple[Array, ...]:
    """c, the most that a step's undamped gain g may be, after each step:  c ← 2g if g > c."""
    xp, after = namespace(ceiling), []
    for gain in gains:
        ceiling = xp.clip(2 * gain * xp.sign(gain - ceiling), ceiling, ceiling + 2 * gain)
        after.append(ceiling)
    return tuple(after)


def damping(features: Array, rule: pln.Rule, max_gain: float | None) -> Array | None:
    """Each step's damping, max_gain / c: (k, ..., d) -> (k, ..., 1). None stands for all 1."""
    if max_gain is None or not len(features):
        return None
    xp, gains = namespace(features), pln.gain(features, rule)
    if xp is np and not (gains > max_gain).any():
        return None
    found = [xp.zeros_like(gains[0]) + max_gain]
    for t in range(0, len(gains), STEPS_IN_A_KERNEL):
        found += fused(ceilings, xp)(found[-1], tuple(gains[t : t + STEPS_IN_A_KERNEL]))
    return max_gain / stack(found[1:], like=gains[0])


class Damped(NamedTuple):
    """The rules that a window's steps follow under the guard."""

    each: list[pln.Rule]
    together: pln.Rule  # If there is damping, its γ has a first axis of time.
    damping: Array | None


def damp(features: Array, rule: pln.Rule, max_gain: float | None) -> Damped:
    """γₜ = dampingₜ · γ, for features (k, ..., d)."""
    if (factors := damping(features, rule, max_gain)) is None:
        return Damped([rule] * len(features), rule, None)
    step_sizes = factors * rule.step_size
    each = [rule._replace(step_size=step_size) for step_size in step_sizes]
    return Damped(each, rule._replace(step_size=step_sizes), factors)


def rule_at(trace: Trace, t: int) -> pln.Rule:
    """The rule that step t of a window followed."""
    rule = trace.rule
    return rule if trace.damping is None else rule._replace(step_size=rule.step_size[t])


def select(trace: Trace, index: int) -> Trace:
    """`window.select`, for a trace that may be damped."""
    if trace.damping is None:
        return window.select(trace, index)
    by_run = trace.rule._replace(step_size=trace.rule.step_size.swapaxes(0, 1))
    part = window.select(trace._replace(rule=by_run), index)
    return part._replace(damping=trace.damping[:, index])


def lasting(damping: Array) -> Array:
    """The factor that γ keeps of a window's last damping, (..., 1).

    One wild state can call for any depth of cut, and γ would take too long to grow back. Where
    large states keep coming, a halving in each window soon adds up to the whole cut.
    """
    return namespace(damping).where(damping < DEEP, damping.dtype.type(HALVING), damping)


def keep(model: Model, damping: Array) -> None:
    """γ ← lasting(damping) · γ, given a window's last damping, (..., 1)."""
    step_size = model.rule_values[..., 0, :]
    factor = fused(lasting, namespace(damping))(damping)
    if model.logarithmic:
        step_size += namespace(factor).log(factor)
    else:
        step_size *= factor


@dataclass(frozen=True)
class GuardedModel(Model):
    """A model whose windows are damped. The caller of `unroll` is to `keep` the last damping."""

    max_gain: float | None = None

    def unroll(self, states: Array, targets: Array) -> Trace:
        if self.max_gain is None:
            return super().unroll(states, targets)
        activations = mlp.forward(self.network.layers, states)
        rules, rule, factors = damp(window.time_first(activations[-1]), self.rule(), self.max_gain)
        trace = window.forward([], self.head, rule, activations[-1], targets, rules)
        return trace._replace(activations=activations, damping=factors)
