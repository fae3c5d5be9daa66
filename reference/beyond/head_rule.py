"""OML's window for any differentiable rule of the head: Javed 2020, Eq. 3.4, 4.1 and 4.3.

    ŷₜ, Mₜ₊₁ = step(θ, Mₜ, sₜ, rₜ, yₜ)        eₜ = ŷₜ − yₜ        L = Σₜ ℓ(eₜ)

M, the memory, is the head and whatever else the rule carries from step to step. θ, the rule's
parameters, is part of φ. `window` and `reverse_mode` are this module for Eq. 4.5 alone.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np

from reference import mlp
from reference.backend import Array, namespace
from reference.beyond import autograd_rule
from reference.model import Arrays
from reference.window import runs_first, time_first


class Sample(NamedTuple):
    """What a rule is shown at one step."""

    state: Array  # s: (..., n)
    features: Array  # r: (..., d)
    target: Array  # y: (..., 1)


class Step(NamedTuple):
    """What a rule makes of it."""

    prediction: Array  # ŷ: (..., 1). It must not depend on the target.
    memory: Arrays
    notes: Any = None  # Whatever the rule's derivatives need.


class HeadRule(Protocol):
    """Q of Eq. 3.4. No method may change its arguments. All but `start` see axes of runs.

    Only `start` and `step` are needed. A rule may also declare, with its arrays as `named`:
    - `array_shapes(n_inputs, d)`, some shapes of one run that bound the size of all the rest.
      `load` finds these in the file before it allocates anything.
    - `weight_names`, other names for `get_weights` to use, or None for an array to leave out.
      A `rule.log_NAME` that has another name is given without its logarithm.
    """

    def start(self, n_inputs: int, head: Array, rng: np.random.Generator) -> tuple[Arrays, Arrays]:
        """θ and M for one run. `head`, (d,), is the He-initialised vector that OML starts with."""

    def step(self, parameters: Arrays, memory: Arrays, sample: Sample) -> Step:
        """Predict, then learn."""

    def vjp(
        self, notes: Any, grad_prediction: Array, grad_memory: Arrays
    ) -> tuple[Arrays, Arrays, Array]:
        """The gradients of θ, M and r, given those of ŷ and the next M."""

    def jvp(
        self, notes: Any, d_parameters: Arrays, d_memory: Arrays, d_features: Array
    ) -> tuple[Array, Arrays]:
        """The tangents of ŷ and the next M. Only `directional_derivative` calls this."""


Vjp = Callable[[Array, Arrays], tuple[Arrays, Arrays, Array]]
"""A rule's `vjp` at one step."""


class Trace(NamedTuple):
    """Everything that a window computed."""

    rule: HeadRule
    activations: list[Array]
    steps: list[Step]
    vjps: list[Vjp]
    errors: Array  # (k, ..., 1)
    predictions: Array  # (..., k)
    shifts: Arrays  # From `shifts`.


def has(rule: Any, method: str) -> bool:
    """Whether a rule has this method, other than as the stub that it inherits from `HeadRule`."""
    found, stub = getattr(rule, method, None), vars(HeadRule).get(method)
    return callable(found) and getattr(found, "__func__", found) is not stub


def take_step(rule: HeadRule, *arguments: Any) -> tuple[Step, Vjp]:
    """A step and its `vjp`: the rule's own, or else one that `autograd` derives."""
    step = rule.step(*arguments)
    if has(rule, "vjp"):
        return step, partial(rule.vjp, step.notes)
    return step, partial(autograd_rule.vjp, rule, arguments)


def named(parameters: Arrays, memory: Arrays) -> Arrays:
    """θ and M in one dict, as rule.NAME and memory.NAME."""
    return prefixed("rule", parameters) | prefixed("memory", memory)


def prefixed(prefix: str, arrays: Arrays) -> Arrays:
    return {f"{prefix}.{name}": array for name, array in arrays.items()}


def shifts(rule: Any, parameters: Arrays, features: Array) -> Arrays:
    """What a rule's guard, if it has one, adds to θ at each step: constants, each (k, ..., 1)."""
    return rule.shifts(parameters, features) if has(rule, "shifts") else {}


def shifted(parameters: Arrays, shifts: Arrays, t: int) -> Arrays:
    """θ at step t."""
    return parameters | {name: parameters[name] + shift[t] for name, shift in shifts.items()}


def forward(
    layers: Sequence[mlp.Layer],
    rule: HeadRule,
    parameters: Arrays,
    memory: Arrays,
    states: Array,
    targets: Array,
    state_scale: Array | float = 1.0,
) -> Trace:
    """Run k steps. The rule sees the states divided by `state_scale`; the network, as they are.

    states: (..., k, n).  targets: (..., k).  state_scale: (..., n).
    """
    activations = mlp.forward(layers, states)
    scaled, targets = time_first(states) / state_scale, time_first(targets[..., None])
    features, steps, vjps = time_first(activations[-1]), [], []
    added = shifts(rule, parameters, features)
    for t, sample in enumerate(map(Sample, scaled, features, targets)):
        step, vjp = take_step(rule, shifted(parameters, added, t), memory, sample)
        steps.append(step)
        vjps.append(vjp)
        memory = step.memory
    predictions = namespace(states).stack([step.prediction for step in steps])
    errors, by_run = predictions - targets, runs_first(predictions)[..., 0]
    return Trace(rule, activations, steps, vjps, errors, by_run, added)


def loss_slope(errors: Array, huber: float | None) -> Array:
    """ℓ′(e), where ℓ = e², or with `huber` = c, ℓ = 2c² (√(1 + e²/c²) − 1).

    The second is e² for small errors and 2c|e| for large ones, such as no learner could avoid.
    """
    return 2 * errors if huber is None else 2 * errors / (1 + (errors / huber) ** 2) ** 0.5


def gradient(
    layers: Sequence[mlp.Layer], trace: Trace, out: Sequence[mlp.Layer], huber: float | None = None
) -> Arrays:
    """Reverse mode: write the layers' gradient into `out`, and return that of θ."""
    xp, slopes = namespace(trace.errors), loss_slope(trace.errors, huber)
    grad_memory, grad_features = zeros_like(trace.steps[-1].memory), []
    total: Arrays = {}
    for vjp, slope in zip(trace.vjps[::-1], slopes[::-1], strict=True):
        grad_parameters, grad_memory, grad_feature = vjp(slope, grad_memory)
        total = {name: total.get(name, 0) + array for name, array in grad_parameters.items()}
        grad_features.append(grad_feature)
    mlp.vjp(layers, trace.activations, xp.stack(grad_features[::-1], axis=-2), out)
    return total


def directional_derivative(
    layers: Sequence[mlp.Layer],
    trace: Trace,
    d_layers: Sequence[mlp.Layer],
    d_parameters: Arrays,
    huber: float | None = None,
) -> Array:
    """Forward mode: dL, of shape (...), as φ moves along (d_layers, d_parameters)."""
    d_features = time_first(mlp.jvp(layers, trace.activations, d_layers))
    slopes = loss_slope(trace.errors, huber)
    d_memory, d_loss = zeros_like(trace.steps[0].memory), 0 * slopes[0]
    for step, d_feature, slope in zip(trace.steps, d_features, slopes, strict=True):
        d_prediction, d_memory = trace.rule.jvp(step.notes, d_parameters, d_memory, d_feature)
        d_loss = d_loss + slope * d_prediction
    return d_loss[..., 0]


def zeros_like(arrays: Arrays) -> Arrays:
    """A gradient or tangent of zero."""
    return {name: namespace(array).zeros_like(array) for name, array in arrays.items()}
