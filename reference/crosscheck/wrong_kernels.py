"""The kernels as people get them wrong. With no slips, each function here is right."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from reference import mlp
from reference.backend import Array
from reference.crosscheck.arrays import layers_of, named
from reference.crosscheck.autodiff import Node
from reference.crosscheck.operation import Arrays, Slips

MLP_SLIPS = ("relu_slope_at_zero/one", "relu_slope_at_zero/half")
STEP_SLIPS = (
    "decay_before_error", "decay_before_error/update_only", "loss_after_update", "half_loss/inner",
    "l1_not_scaled", "l2_for_l1", "l2_for_l1/doubled", "sign_of_zero/plus", "sign_of_zero/minus",
)  # fmt: skip
WINDOW_SLIPS = (
    "first_order/step", "first_order/loss_gradient", "first_order/head",
    "truncated", "truncated/carry", "truncated/last",
    "batched_head_step/sum", "batched_head_step/mean", "batched_head_step/every_l1",
    "stale_prediction/first", "stale_prediction/previous",
    "loss_after_update/loss_only", "half_loss/outer", "half_loss/both", "mean_loss",
    *STEP_SLIPS, *MLP_SLIPS,
)  # fmt: skip
CLIP_SLIPS = ("detached_clip/straight_through", "detached_clip/constant")
DECAY_SLIPS = ("weight_decay/coupled", "weight_decay/decoupled")
ADAM_SLIPS = ("adam_epsilon", "adam_epsilon_in_root", "adam_no_bias_correction", *DECAY_SLIPS)


def backward(
    layers: Sequence[mlp.Layer], activations: list[Array], grad: Array, slips: Slips
) -> Arrays:
    """The layers' gradients, given the features'."""
    at_zero = ("relu_slope_at_zero/one" in slips) + 0.5 * ("relu_slope_at_zero/half" in slips)
    grads: list[mlp.Layer] = []
    for (weight, bias), below in zip(layers[::-1], activations[-2::-1], strict=True):
        grad = grad * np.heaviside(below @ weight + bias, at_zero)
        grads.insert(0, mlp.Layer(below.T @ grad, grad.sum(axis=0)))
        grad = grad @ weight.T
    return named(grads, "grad_")


def network(inputs: Arrays, slips: Slips) -> Arrays:
    """The operation `mlp`."""
    layers = layers_of(inputs)
    activations = mlp.forward(layers, inputs["states"])
    grads = backward(layers, activations, inputs["grad_features"], slips)
    return {"features": activations[-1]} | grads


class Rule(NamedTuple):
    """The head's update, in `autodiff` nodes."""

    step_size: Node
    l1: Node
    clip: float | None
    slips: Slips

    def decay(self, head: Node) -> Node:
        """What the l1 term takes off the head."""
        slips = self.slips
        pull = Node(np.sign(head.value))
        if slips & {"sign_of_zero/plus", "sign_of_zero/minus"}:
            pull = Node(pull.value + (head.value == 0) * (-1) ** ("sign_of_zero/minus" in slips))
        if slips & {"l2_for_l1", "l2_for_l1/doubled"}:
            pull = head.times(1 + ("l2_for_l1/doubled" in slips))
        pull = self.l1 * pull
        if "first_order/step" in slips:
            pull = pull.detached()
        return pull if "l1_not_scaled" in slips else self.step_size * pull

    def descent(self, head: Node, features: Node, target: Node) -> Node:
        """What the loss takes off the head."""
        slips = self.slips
        halved = slips & {"half_loss/inner", "half_loss/both"}
        gradient = (features @ head - target).times(1 if halved else 2) * features
        if self.clip is not None:
            slope = "detached_clip/straight_through" in slips or abs(gradient.value) < self.clip
            gradient = gradient.mapped(np.clip(gradient.value, -self.clip, self.clip), slope)
        if slips & {"first_order/step", "first_order/loss_gradient", "detached_clip/constant"}:
            gradient = gradient.detached()
        return self.step_size * gradient

    def step(self, head: Node, features: Node, target: Node) -> tuple[Node, Node]:
        """The head that predicts, and the next head."""
        slips = self.slips
        start = head.detached() if "truncated" in slips else head
        shrunk = (start.detached() if "truncated/carry" in slips else start) - self.decay(start)
        early = slips & {"decay_before_error", "decay_before_error/update_only"}
        after = shrunk - self.descent(shrunk if early else start, features, target)
        if "first_order/head" in slips:
            after = after.detached()
        if "loss_after_update" in slips:
            return after, after
        return shrunk if "decay_before_error" in slips else head, after

    def unroll(
        self, head: Node, steps: list[tuple[Node, Node]]
    ) -> tuple[list[Node], list[Node], Node]:
        """The heads that predict, the heads that the loss uses, and the last head."""
        slips, k, heads, predicting = self.slips, len(steps), [head], []
        if any(slip.startswith("batched_head_step") for slip in slips):
            after = head - self.decay(head).times(k if "batched_head_step/every_l1" in slips else 1)
            for step in steps:
                share = 1 / k if "batched_head_step/mean" in slips else 1
                after = after - self.descent(head, *step).times(share)
            return [head] * k, [head] * k, after
        for t, step in enumerate(steps):
            used, after = self.step(heads[-1], *step)
            predicting.append(used)
            heads.append(after.detached() if "truncated/last" in slips and t < k - 2 else after)
        if "stale_prediction/first" in slips:
            predicting = [head] * k
        if "stale_prediction/previous" in slips:
            predicting = [head, *heads[:-2]]
        scored = heads[1:] if "loss_after_update/loss_only" in slips else predicting
        return predicting, scored, heads[-1]


def pln_step(inputs: Arrays, slips: Slips) -> Arrays:
    """The operation `pln_step`."""
    head, features, target = (Node(inputs[name]) for name in ("head", "features", "target"))
    rule = Rule(Node(inputs["step_size"]), Node(inputs["l1"]), None, slips)
    used, after = rule.step(head, features, target)
    return {"prediction": (features @ used).value, "next_head": after.value}


def window(inputs: Arrays, slips: Slips) -> Arrays:
    """The operations `window` and `window_clipped`, and `grad_head`, which neither has."""
    layers = layers_of(inputs)
    activations = mlp.forward(layers, inputs["states"])
    steps = [(Node(r), Node(y)) for r, y in zip(activations[-1], inputs["targets"], strict=True)]
    clip = float(inputs["clip"]) if "clip" in inputs else None
    head, rule = (
        Node(inputs["head"]),
        Rule(Node(inputs["step_size"]), Node(inputs["l1"]), clip, slips),
    )
    predicting, scored, last = rule.unroll(head, steps)
    errors = [r @ used - y for (r, y), used in zip(steps, scored, strict=True)]
    loss = sum((error * error for error in errors), Node(0.0))
    if slips & {"half_loss/outer", "half_loss/both"}:
        loss = loss.times(0.5)
    if "mean_loss" in slips:
        loss = loss.times(1 / len(steps))
    loss.backward()
    return {
        "predictions": np.vecdot(activations[-1], [used.value for used in predicting]),
        "next_head": last.value,
        "loss": loss.value,
        "grad_head": head.grad,
        "grad_step_size": rule.step_size.grad,
        "grad_l1": rule.l1.grad,
    } | backward(layers, activations, np.array([r.grad for r, _ in steps]), slips)


class Moments(NamedTuple):
    """Adam's state for one array."""

    first: Array | float = 0.0
    second: Array | float = 0.0
    t: int = 0


def adam_direction(
    value: Array, gradient: Array, moments: Moments, inputs: Arrays, slips: Slips
) -> tuple[Array, Moments]:
    """What Adam takes off the parameters, per unit of learning rate; and its next state."""
    beta1, beta2, epsilon = (float(inputs[name]) for name in ("beta1", "beta2", "epsilon"))
    decay = inputs.get("decay", 0.01) * value  # A diagnosis looks for the strength that fits.
    if "weight_decay/coupled" in slips:
        gradient = gradient + decay
    first = beta1 * moments.first + (1 - beta1) * gradient
    second = beta2 * moments.second + (1 - beta2) * gradient**2
    t = moments.t + 1
    bias1, bias2 = (1, 1) if "adam_no_bias_correction" in slips else (1 - beta1**t, 1 - beta2**t)
    bias2 += float(inputs.get("drift", 0))  # See `answer_key.measure`.
    below = np.sqrt(second / bias2) + epsilon
    if "adam_epsilon" in slips:
        below = (np.sqrt(second) + epsilon) / np.sqrt(bias2)
    if "adam_epsilon_in_root" in slips:
        below = np.sqrt(second / bias2 + epsilon)
    extra = decay if "weight_decay/decoupled" in slips else 0
    return first / bias1 / below + extra, Moments(first, second, t)


def adam(inputs: Arrays, slips: Slips) -> Arrays:
    """The operations `adam` and `adam_resumed`."""
    moments, path = Moments(), [inputs["parameters"]]
    if "step" in inputs and "state_lost_at_boundary/all" not in slips:
        t = 0 if "state_lost_at_boundary/count" in slips else int(inputs["step"])
        kept = "state_lost_at_boundary/moments" not in slips
        moments = Moments(kept * inputs["first_moment"], kept * inputs["second_moment"], t)
    for gradient in inputs["gradients"]:
        direction, moments = adam_direction(path[-1], gradient, moments, inputs, slips)
        path.append(path[-1] - inputs["learning_rate"] * direction)
    state = {
        f"next_{x}_moment": getattr(moments, x) for x in ("first", "second") if "step" in inputs
    }
    return {"next_parameters": np.array(path[1:])} | state
