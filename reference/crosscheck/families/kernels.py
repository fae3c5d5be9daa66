"""The operations `mlp`, `pln_step`, `window` and `window_clipped`."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from reference import mlp, pln, reverse_mode, window
from reference.backend import Array
from reference.crosscheck import margins
from reference.crosscheck.arrays import layers_of, named, network_of
from reference.crosscheck.autodiff import Node
from reference.crosscheck.operation import LAYERS, LIMIT, Arrays, Contract, Input, Operation, Slips
from reference.crosscheck.recipe import DEAD, MATTERS, THESIS, ZEROS, Drawn, Recipe

ADVICE = {
    "first_order": "the gradient does not pass through the inner updates. "
    "Are the adapted weights detached, or is create_graph=True missing?",
    "truncated": "the gradient passes through only the latest inner update. "
    "Do not detach the adapted weights between steps.",
    "batched_head_step": "one step on all the samples replaces k steps in order. "
    "The network can be batched; the head cannot.",
    "stale_prediction": "predictions use weights from before the latest updates, or never adapted. "
    "Predict with those that the previous step returned.",
    "detached_clip": "the clip is outside the differentiated graph. "
    "Use clamp on the tensor itself, not on its .data or under no_grad.",
    "decay_before_error": "the l1 term shrinks the head before the error is taken. "
    "Take both terms from the same head.",
    "loss_after_update": "a step is scored after the head has learned from it. "
    "Predict first, then update.",
    "half_loss": "the loss is ½e², in the inner update, the outer loss or both. Use e².",
    "mean_loss": "the loss is a mean where a sum belongs: over a window's steps, "
    "or over a sample's outputs, as with mse_loss. Use the sum.",
    "l1_not_scaled": "the l1 term is not multiplied by the step size. "
    "Use W − γ ⊙ (2 e r + ω ⊙ sign W).",
    "l2_for_l1": "the penalty's gradient is proportional to W. Use ω ⊙ sign W.",
    "sign_of_zero": "sign(0) is ±1, as with copysign or the gradient of JAX's abs. Use 0.",
    "relu_slope_at_zero": "the ReLU's slope at 0 is 1 or ½, as with >= or jnp.maximum. Use 0.",
}
OUTPUTS = "predictions", "next_head", "loss", "grad_step_size", "grad_l1"  # Of a window.
MLP_SLIPS = ("relu_slope_at_zero/one", "relu_slope_at_zero/half")
STEP_SLIPS = (
    "decay_before_error", "decay_before_error/update_only", "loss_after_update", "half_loss/inner",
    "l1_not_scaled", "l2_for_l1", "l2_for_l1/doubled", "sign_of_zero/plus", "sign_of_zero/minus",
)  # fmt: skip
SLIPS = (
    "first_order/step", "first_order/loss_gradient", "first_order/head",
    "truncated", "truncated/carry", "truncated/last",
    "batched_head_step/sum", "batched_head_step/mean", "batched_head_step/every_l1",
    "stale_prediction/first", "stale_prediction/previous",
    "loss_after_update/loss_only", "half_loss/outer", "half_loss/both", "mean_loss",
    *STEP_SLIPS, *MLP_SLIPS,
)  # fmt: skip


def compute_mlp(inputs: Arrays) -> Arrays:
    layers = layers_of(inputs)
    activations, grads = mlp.forward(layers, inputs["states"]), network_of(inputs).layers
    mlp.vjp(layers, activations, inputs["grad_features"], grads)
    return {"features": activations[-1]} | named(grads, "grad_")


def draw_mlp(recipe: Recipe, rng: np.random.Generator) -> Drawn:
    states = rng.normal(size=(recipe.k, recipe.n_inputs))
    layers, margin = margins.network(recipe, states, rng)
    grad_features = margins.near_one(rng, recipe.k, recipe.widths[-1])
    return {"states": states, "grad_features": grad_features} | named(layers), margin


def wrong_mlp(inputs: Arrays, slips: Slips) -> Arrays:
    at_zero = ("relu_slope_at_zero/one" in slips) + 0.5 * ("relu_slope_at_zero/half" in slips)
    layers, grad, grads = layers_of(inputs), inputs["grad_features"], []
    *below, features = mlp.forward(layers, inputs["states"])
    for (weight, bias), hidden in zip(layers[::-1], below[::-1], strict=True):
        grad = grad * np.heaviside(hidden @ weight + bias, at_zero)
        grads.append(mlp.Layer(hidden.T @ grad, grad.sum(axis=0)))
        grad = grad @ weight.T
    return {"features": features} | named(grads[::-1], "grad_")


def compute_step(inputs: Arrays) -> Arrays:
    head, features = inputs["head"], inputs["features"]
    prediction, rule = pln.predict(head, features), pln.Rule(inputs["step_size"], inputs["l1"])
    next_head = pln.update(head, features, prediction - inputs["target"], rule)
    return {"prediction": prediction[..., 0], "next_head": next_head}


def draw_step(recipe: Recipe, rng: np.random.Generator) -> Drawn:
    features = abs(margins.near_one(rng, 1, recipe.widths[-1]))
    if recipe.trait == "dead":
        features[:, 1::2] = 0
    rule = margins.rule(recipe, features, 1, 0.5, rng)
    head, targets, margin = margins.head_and_targets(recipe, features, rule, rng)
    arrays = {"features": features[0], "target": targets[0], "head": head}
    return arrays | {"step_size": rule.step_size, "l1": rule.l1}, margin


def wrong_step(inputs: Arrays, slips: Slips) -> Arrays:
    head, features, target = (Node(inputs[name]) for name in ("head", "features", "target"))
    rule = Rule(Node(inputs["step_size"]), Node(inputs["l1"]), slips)
    used, after = rule.step(head, features, target)
    return {"prediction": (features @ used).value, "next_head": after.value}


class Rule(NamedTuple):
    """The head's update, in `autodiff` nodes."""

    step_size: Node
    l1: Node
    slips: Slips
    clip: Array | None = None

    def decay(self, head: Node) -> Node:
        """What the l1 term takes off the head."""
        slips, pull = self.slips, Node(np.sign(head.value))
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

    def unroll(self, head: Node, steps: list[tuple[Node, Node]]) -> tuple[list[Node], ...]:
        """The heads that predict, the heads that the loss uses, and all the heads."""
        slips, k, heads, predicting = self.slips, len(steps), [head], []
        if any(slip.startswith("batched_head_step") for slip in slips):
            after = head - self.decay(head).times(k if "batched_head_step/every_l1" in slips else 1)
            for step in steps:
                share = 1 / k if "batched_head_step/mean" in slips else 1
                after = after - self.descent(head, *step).times(share)
            return [head] * k, [head] * k, [head, after]
        for t, step in enumerate(steps):
            used, after = self.step(heads[-1], *step)
            predicting.append(used)
            heads.append(after.detached() if "truncated/last" in slips and t < k - 2 else after)
        if "stale_prediction/first" in slips:
            predicting = [head] * k
        if "stale_prediction/previous" in slips:
            predicting = [head, *heads[:-2]]
        scored = heads[1:] if "loss_after_update/loss_only" in slips else predicting
        return predicting, scored, heads


def compute_window(inputs: Arrays) -> Arrays:
    clip = float(inputs["clip"]) if "clip" in inputs else None
    layers, rule = layers_of(inputs), pln.Rule(inputs["step_size"], inputs["l1"], clip)
    trace = window.forward(layers, inputs["head"], rule, inputs["states"], inputs["targets"])
    grads = network_of(inputs).layers
    grad_rule = reverse_mode.gradient(layers, trace, grads)
    outputs = trace.predictions, trace.heads[-1], window.loss(trace), *grad_rule[:2]
    return dict(zip(OUTPUTS, outputs, strict=True)) | named(grads, "grad_")


def draw_window(recipe: Recipe, rng: np.random.Generator, clipped: bool = False) -> Drawn:
    states = rng.normal(size=(recipe.k, recipe.n_inputs))
    if recipe.trait == "alike":
        states = states[0] + 0.25 * states
    layers, relu_margin = margins.network(recipe, states, rng)
    features = mlp.forward(layers, states)[-1]
    rule = margins.rule(recipe, features, recipe.k, 0.65 if recipe.trait == "alike" else 0.4, rng)
    rule = rule._replace(l1=rule.l1 * {"no_l1": recipe.run > 0, "signs": 8}.get(recipe.trait, 1))
    if clipped:
        typical = 2 * float(np.median(features[features > 0]))
        rule = rule._replace(clip=8 * features.max() if recipe.trait == "idle" else typical)
    head, targets, margin = margins.head_and_targets(recipe, features, rule, rng)
    arrays = {"states": states, "targets": targets, "head": head} | named(layers)
    arrays |= {name: np.asarray(x) for name, x in rule._asdict().items() if x is not None}
    return arrays, min(relu_margin, margin)


def wrong_window(inputs: Arrays, slips: Slips) -> Arrays:
    """It gives more outputs than the operation has, for the whole learners need `grad_head`."""
    features = mlp.forward(layers_of(inputs), inputs["states"])[-1]
    steps = [(Node(r), Node(y)) for r, y in zip(features, inputs["targets"], strict=True)]
    head, step_size, l1 = (Node(inputs[name]) for name in ("head", "step_size", "l1"))
    rule = Rule(step_size, l1, slips, inputs.get("clip"))
    predicting, scored, (*_, last) = rule.unroll(head, steps)
    errors = [r @ used - y for (r, y), used in zip(steps, scored, strict=True)]
    loss = sum((error * error for error in errors), Node(0.0))
    loss = loss.times(0.5 if slips & {"half_loss/outer", "half_loss/both"} else 1)
    loss = loss.times(1 / len(steps) if "mean_loss" in slips else 1)
    loss.backward()
    predictions = np.vecdot(features, [used.value for used in predicting])
    outputs = predictions, last.value, loss.value, step_size.grad, l1.grad
    grads = wrong_mlp(inputs | {"grad_features": np.array([r.grad for r, _ in steps])}, slips)
    return dict(zip(OUTPUTS, outputs, strict=True)) | grads | {"grad_head": head.grad}


def without_gradients(operation: Operation, inputs: Arrays) -> Arrays:
    """The outputs of a program that has only the forward pass."""
    outputs = operation.answers(inputs)
    return outputs | {name: 0 * x for name, x in outputs.items() if name.startswith("grad_")}


_WITH_GRADIENTS = partial(Operation, idle=without_gradients)
SHAPES = (
    Recipe("k1", "one step and one layer: no update reaches the loss", 2, (3,), 1),
    Recipe("k2", "two steps: the first second-order term", 2, (3,), 2),
    Recipe("k3", "three steps: an update that passes through another", 3, (5, 4), 3),
    Recipe("square", "equal sizes, where a transpose keeps its shape", 4, (4, 4, 4), 4),
    Recipe("narrow", "one input, and a layer of one unit", 1, (3, 1, 4, 2), 3),
    Recipe("k25", "five unequal layers", 5, (9, 7, 8, 6, 10), 25, coarsest="float16"),
    Recipe("k100", "a long window", 4, (12, 9), 100, coarsest="float32"),
    Recipe("off_powers", "sizes beside powers of two", 15, (33, 127, 65), 17, coarsest="float16"),
    *(THESIS, DEAD, ZEROS),
)
_MLP: Contract = {"states": "k n", **LAYERS, "grad_features": "k d"}
MLP = _WITH_GRADIENTS(
    "mlp", _MLP, compute_mlp, draw_mlp, wrong_mlp, SHAPES, MLP_SLIPS, ("features",)
)

_HEADS = (
    Recipe("one_feature", "a head of one entry", widths=(1,)),
    Recipe("small", "a step large enough to show every term"),
    Recipe("below_power", "a size just below a power of two", widths=(31,)),
    Recipe("above_power", "a size just above a power of two", widths=(257,)),
    *(THESIS, DEAD, replace(ZEROS, purpose="sign(0) = 0"), MATTERS.showing("target")),
)
_RULE: Contract = {"head": "d", **dict.fromkeys(("step_size", "l1"), Input("d", fixable=True))}
_STEP: Contract = {"features": "d", "target": "", **_RULE}
PLN_STEP = Operation("pln_step", _STEP, compute_step, draw_step, wrong_step, _HEADS, STEP_SLIPS)

_WINDOWS = (
    *SHAPES,
    Recipe("large_steps", "large steps on alike states: second order dominates", trait="alike"),
    Recipe("sign_changes", "a head that crosses zero", k=8, trait="signs", coarsest="float32"),
    Recipe("no_l1", "ω = 0, which still has a gradient", trait="no_l1"),
)
_WINDOW: Contract = {"states": "k n", "targets": "k", **LAYERS, **_RULE}
WINDOW = _WITH_GRADIENTS(
    "window", _WINDOW, compute_window, draw_window, wrong_window, _WINDOWS, SLIPS, ("predictions",)
)
_IDLE = Recipe("idle_clip", "a clip that is never reached", trait="idle")
WINDOW_CLIPPED = replace(
    WINDOW,
    name="window_clipped",
    contract=_WINDOW | {"clip": LIMIT.within("(0, inf)")},
    draw=partial(draw_window, clipped=True),
    recipes=(*_WINDOWS, _IDLE, MATTERS.showing("clip", step_size=8, l1=2**-7)),
    slips=("detached_clip/straight_through", "detached_clip/constant", *SLIPS),
)
