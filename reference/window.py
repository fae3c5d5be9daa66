"""The loss of k steps of online learning: Javed 2020, Eq. 4.3 and Algorithm 1, lines 4 to 12.

    eₜ = rₜ · Wₜ − yₜ        L = Σₜ eₜ²        Wₜ₊₁ = update(Wₜ, rₜ, eₜ)

φ does not change inside a window, so one pass through the network gives all k features.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from reference import mlp, pln
from reference.backend import Array, dot, fused, namespace, stack


class Trace(NamedTuple):
    """Everything that a window computed. What the head's loop touches has time as first axis."""

    activations: list[Array]  # From `mlp.forward`.
    rule: pln.Rule
    features: Array  # (k, ..., d)
    heads: Array  # (k + 1, ..., d): before each step, then after the last.
    errors: Array  # (k, ..., 1)
    predictions: Array  # (..., k)
    damping: Array | None = None  # (k, ..., 1): a constant in each step's γ. The thesis has none.


def split(states: Array, targets: Array, k: int) -> Iterator[tuple[Array, Array]]:
    """One run's stream, (T, n) and (T,), as windows (k, n) and (k,). T is a multiple of k."""
    return zip(states.reshape(-1, k, states.shape[-1]), targets.reshape(-1, k), strict=True)


def time_first(steps: Array) -> Array:
    """(..., k, d) -> (k, ..., d), with each step in one piece of memory."""
    last = steps.ndim - 1
    return steps.transpose(last - 1, *range(last - 1), last).copy()


def runs_first(steps: Array) -> Array:
    """(k, ..., d) -> (..., k, d)."""
    last = steps.ndim - 1
    return steps.transpose(*range(1, last), 0, last).copy()


def forward(
    layers: Sequence[mlp.Layer],
    head: Array,
    rule: pln.Rule,
    states: Array,
    targets: Array,
    rules: Sequence[pln.Rule] = (),
) -> Trace:
    """Predict, then learn, at each of k steps.

    head: (..., d).  states: (..., k, n).  targets: (..., k).  `rules` can give each step its own.
    """
    activations = mlp.forward(layers, states)
    features, targets = time_first(activations[-1]), time_first(targets[..., None])
    heads, predictions, update = [head], [], fused(pln.update, namespace(head))
    steps = zip(features, targets, rules or [rule] * len(features), strict=True)
    for feature, target, its_rule in steps:  # Line 5.
        predictions.append(pln.predict(heads[-1], feature))  # Line 6.
        heads.append(update(heads[-1], feature, predictions[-1] - target, its_rule))  # Line 10.
    predicted = stack(predictions, like=head[..., :1])
    errors, by_run = predicted - targets, runs_first(predicted)[..., 0]
    return Trace(activations, rule, features, stack(heads, like=head), errors, by_run)


def loss(trace: Trace) -> Array:
    """L = Σₜ eₜ², of shape (...): lines 4 and 9."""
    errors = runs_first(trace.errors)[..., 0]
    return dot(errors, errors)[..., 0]


def select(trace: Trace, index: int) -> Trace:
    """The part of a trace at one index of its first axis of runs."""
    activations, rule, features, heads, errors, predictions, _ = trace
    return Trace(
        [activation[index] for activation in activations],
        pln.Rule(rule.step_size[index], rule.l1[index], rule.clip),
        features[:, index],
        heads[:, index],
        errors[:, index],
        predictions[index],
    )
