"""The operations `maml_gradient`, `oml_2019` and `oml_2019_classes`."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from reference import mlp
from reference.backend import Array
from reference.continual import losses, maml, oml_2019, predictor
from reference.crosscheck import margins
from reference.crosscheck.arrays import indices, layers_of, learned, named, network_of
from reference.crosscheck.families.kernels import MLP_SLIPS
from reference.crosscheck.operation import COUNT, LAYERS, SETTING, Arrays, Input, Operation, Slips
from reference.crosscheck.recipe import DEAD, MATTERS, ZEROS, Drawn, Recipe

ADVICE = {
    "detached_features": "the features are constants in the head's update, so the network does "
    "not learn how it shapes that update. Do not detach them, or compute them under no_grad.",
    "head_partly_adapted": "the inner loop leaves out the head's bias or its weight. Step both.",
    "encoder_adapted": "the inner loop moves every layer, as in MAML. Step only the last.",
    "one_target": "every output is compared with the first target, which mse_loss broadcasts. "
    "If your code is meant for one output, fix the widths, and make the last of them 1.",
}
_GRAPH = ("first_order", "truncated", "stale_prediction/first", "stale_prediction/previous")
_SQUARED = (*(f"half_loss/{x}" for x in ("inner", "outer", "both")), "mean_loss/outputs")
_HEAD = (
    *(*_GRAPH, *MLP_SLIPS),
    *("first_order/head", "truncated/carry", "truncated/last", "detached_features"),
    *("head_partly_adapted/bias", "head_partly_adapted/weight", "encoder_adapted"),
    *("batched_head_step/mean", "batched_head_step/sum"),
)
CLIP = 10.0  # On each entry of the inner gradient under `inner_clip`, as in the authors' code.


def problem(inputs: Arrays) -> tuple[losses.Loss, maml.Batch, maml.Batch]:
    """The loss; the batches of the inner steps, stacked; and the batch of the outer loss."""

    def part(name: str) -> maml.Batch:
        if f"{name}_labels" in inputs:
            labels = indices(f"{name}_labels", inputs, len(layers_of(inputs)[-1].bias))
            return inputs[f"{name}_inputs"], labels
        return inputs[f"{name}_inputs"], inputs[f"{name}_targets"]

    loss = losses.CROSS_ENTROPY if "held_out_labels" in inputs else losses.SQUARED_ERROR
    if "train_inputs" in inputs:
        x, y = (np.broadcast_to(a, (int(inputs["k"]), *a.shape)) for a in part("train"))
        return loss, (x, y), part("validation")
    return loss, part("trajectory"), part("held_out")


def compute_maml(inputs: Arrays) -> Arrays:
    if "no_bias" in inputs:
        return wrong(inputs, frozenset())
    network, rate, steps = network_of(inputs), float(inputs["learning_rate"]), int(inputs["k"])
    loss, (x, y), validation = problem(inputs)
    outputs = predictor.outputs(maml.adapt(network, (x[0], y[0]), rate, steps)[-1], validation[0])
    grad = mlp.Network(maml.gradient(network, (x[0], y[0]), validation, rate, steps), network.sizes)
    return {"loss": loss.value(outputs, validation[1])} | named(grad.layers, "grad_")


def draw_maml(recipe: Recipe, rng: np.random.Generator) -> Drawn:
    shape = recipe.m, recipe.n_inputs
    layers, _ = margins.network(recipe, seen := rng.normal(size=shape), rng)
    network = network_of(named(layers))
    *below, outputs = predictor.forward(network, seen)
    rate = 0.25 / sum(1 + np.mean(np.sum(hidden**2, axis=-1)) for hidden in below)
    rate = recipe.values.get("learning_rate", rate * (8 / recipe.k if recipe.shows else 1))
    train = seen, outputs + margins.near_one(rng, *outputs.shape)
    rates: Any = rate * learned(network, recipe.values).flat  # One for each parameter.
    *before, adapted = maml.adapt(network, train, rates, recipe.k)
    of_inputs = partial(margins.margins_of_states, adapted.layers[:-1])
    unseen, margin = margins.safest(lambda: rng.normal(size=shape), of_inputs, recipe)
    margin = min(margin, *(margins.margins_of_states(n.layers[:-1], seen).min() for n in before))
    targets = predictor.outputs(adapted, unseen) + margins.near_one(rng, *outputs.shape)
    arrays = {"train_inputs": seen, "train_targets": train[1]} | named(layers)
    arrays |= {"validation_inputs": unseen, "validation_targets": targets}
    return arrays | {"learning_rate": np.array(rate), "k": np.array(float(recipe.k))}, margin


def compute_2019(inputs: Arrays) -> Arrays:
    if "no_bias" in inputs:
        return wrong(inputs, frozenset())
    network, (loss, trajectory, held_out) = network_of(inputs), problem(inputs)
    settings = float(inputs["learning_rate"]), loss, CLIP if "inner_clip" in inputs else None
    r, unseen = (oml_2019.features(network, x)[0] for x, _ in (trajectory, held_out))
    last = oml_2019.follow(oml_2019.head(network), r, trajectory[1], *settings)[-1]
    grad = mlp.Network(oml_2019.gradient(network, trajectory, held_out, *settings), network.sizes)
    return {"loss": loss.value(unseen @ last, held_out[1])} | named(grad.layers, "grad_")


def draw_2019(recipe: Recipe, rng: np.random.Generator, classes: bool = False) -> Drawn:
    """The encoder does not adapt, so its biases can be chosen for all the samples at once."""
    k, m, d = recipe.k, recipe.m, recipe.widths[-1]
    samples = rng.normal(size=((k + 1) * m + 1, recipe.n_inputs))
    (*encoder, head), margin = margins.network(recipe, samples, rng)
    if classes:
        head = mlp.Layer(head.weight / 4, head.bias / 8)  # No class is near certain.
    if recipe.trait == "steep":  # The same outputs, from features large enough to reach the clip.
        gain = 3 * CLIP * m**0.5
        samples, head = gain * samples, mlp.Layer(head.weight / gain, head.bias)
        encoder = [mlp.Layer(weight, gain * bias) for weight, bias in encoder]
    arrays = named([*encoder, head])
    *_, features, outputs = predictor.forward(network_of(arrays), samples)
    rate = (2 if classes else 0.5) / (1 + np.mean(np.sum(features**2, axis=-1))) / max(1, k / 8)
    rate = recipe.values.get("learning_rate", rate * (8 / k if recipe.shows else 1))
    kind, answers = "targets", outputs + margins.near_one(rng, *outputs.shape)
    if classes:
        kind, answers = "labels", rng.integers(d, size=len(samples)).astype(float)
    for name, array in ("inputs", samples), (kind, answers):
        arrays[f"trajectory_{name}"] = array[: k * m].reshape(k, m, *array.shape[1:])
        arrays[f"held_out_{name}"] = array[k * m :]
    arrays["learning_rate"] = np.array(rate)
    if recipe.trait == "steep" or "inner_clip" in recipe.values:
        r = np.insert(features[: k * m], 0, "no_bias" not in recipe.values, 1).reshape(k, m, -1)
        loss, (_, y), _ = problem(arrays)
        heads = oml_2019.follow(np.vstack([head.bias, head.weight]), r, y, rate, loss, CLIP)
        sizes = abs(r.mT @ loss.gradient(r @ heads[:-1], y))
        margin = min(margin, abs(sizes - CLIP).min() / max(sizes.max(), CLIP))
        margin *= recipe.trait != "steep" or sizes.max() > 1.5 * CLIP
    return arrays, margin


def wrong(inputs: Arrays, slips: Slips) -> Arrays:
    """The wrong variants of all three. They differ in the batches, and in what adapts:

        θⱼ₊₁ = θⱼ − α M ⊙ ∇Lⱼ(θⱼ)        λⱼ = λⱼ₊₁ − α ∇²Lⱼ(θⱼ) (M ⊙ λⱼ₊₁)

    where M is 1 for a parameter that adapts, and λⱼ is the outer loss's gradient in θⱼ.
    """
    if slips & set(MLP_SLIPS):  # A sum that is just above zero has the slope 1.
        lifted = {name: x + 1e-100 * name.startswith("bias") for name, x in inputs.items()}
        on, off = (wrong(x, slips - set(MLP_SLIPS)) for x in (lifted, inputs))
        return {n: (x + off[n]) / 2 if MLP_SLIPS[1] in slips else x for n, x in on.items()}
    if "one_target" in slips:
        inputs = {n: 0 * x + x[..., :1] if "targets" in n else x for n, x in inputs.items()}
    path, (loss, (xs, ys), held_out) = [network_of(inputs)], problem(inputs)
    mask, clip = _adapting(path[0], inputs, slips), CLIP if "inner_clip" in inputs else np.inf
    inner = outer = 1 / path[0].sizes[-1] if slips & {"mean_loss/outputs", "one_target"} else 1.0
    inner /= 2 if slips & {"half_loss/inner", "half_loss/both"} else 1
    outer /= 2 if slips & {"half_loss/outer", "half_loss/both"} else 1
    if slips & {"batched_head_step/mean", "batched_head_step/sum"}:
        inner *= len(xs) if "batched_head_step/sum" in slips else 1
        xs, ys = np.concatenate(xs)[None], np.concatenate(ys)[None]
    steps = 0 if "stale_prediction/first" in slips else len(xs)
    rate, free = float(inputs["learning_rate"]), []
    for j in range(steps - ("stale_prediction/previous" in slips)):
        slope = inner * mask * predictor.gradient(path[-1], xs[j], ys[j], loss)
        free.append(mask * (abs(slope) <= clip))  # A clipped entry passes no gradient back.
        path.append(mlp.Network(path[-1].flat - rate * slope.clip(-clip, clip), path[-1].sizes))

    grad = outer * predictor.gradient(path[-1], *held_out, loss)
    depth = 0 if slips & {"first_order", "first_order/head"} else len(path) - 1
    for j in range(depth)[::-1][: 1 if slips & {"truncated", "truncated/last"} else None]:
        moved = rate * inner * predictor.hessian_vector(path[j], xs[j], ys[j], loss, free[j] * grad)
        grad = grad * (1 - mask) if "truncated/carry" in slips else grad
        grad = grad - (mask * moved if "detached_features" in slips else moved)
    if "first_order/head" in slips or ("truncated/last" in slips and depth > 1):
        grad = grad * (1 - mask)
    value = outer * loss.value(predictor.outputs(path[-1], held_out[0]), held_out[1])
    return {"loss": value} | named(mlp.Network(grad, path[0].sizes).layers, "grad_")


def _adapting(network: mlp.Network, inputs: Arrays, slips: Slips) -> Array:
    """M, as one vector."""
    mask = learned(network, inputs)
    for weight, bias in mask.layers[:-1]:
        if "train_inputs" not in inputs and "encoder_adapted" not in slips:
            weight[...] = bias[...] = 0
    for part, array in mask.layers[-1]._asdict().items():
        array *= f"head_partly_adapted/{part}" not in slips
    return mask.flat


def cancelled(operation: Operation, inputs: Arrays) -> Iterator[Arrays]:
    """Outputs of the size of terms that cancel in the 2019 objective, however the inputs move."""
    yield operation.wrong(inputs, frozenset(["first_order"]))  # The inner steps all but erase it.
    if "held_out_labels" in inputs:  # p − 1 is rounded as 1 is, however small it has become.
        labels = (inputs["held_out_labels"] + 1) % len(layers_of(inputs)[-1].bias)
        yield operation.answers(inputs | {"held_out_labels": labels})


_NETWORK = LAYERS | {"learning_rate": SETTING}
_TRAIN = {"train_inputs": "m n", "train_targets": "m d", **_NETWORK, "k": COUNT}
_MAML = _TRAIN | {"validation_inputs": "v n", "validation_targets": "v d"}
_TASKS = (
    Recipe("linear", "one step on a quadratic", 2, (1,), 1),
    Recipe("k1", "one step, through a hidden layer", 2, (4, 1), 1),
    Recipe("k2", "two steps, whose Hessians differ; square layers", 3, (3, 3), 2),
    Recipe("sinusoid", "the paper's sizes", 1, (40, 40, 1), 1, 10, "", "float32"),
    Recipe("k5", "five steps", 3, (9, 7, 2), 5, 5, coarsest="float32"),
    *(replace(DEAD, k=2), MATTERS.showing("learning_rate")),
)
MAML = Operation("maml_gradient", _MAML, compute_maml, draw_maml, wrong, _TASKS, _GRAPH + _SQUARED)

_2019 = {"trajectory_inputs": "k m n", "held_out_inputs": "v n", **_NETWORK}
_RECIPES = (
    Recipe("k1", "one step on one sample", 2, (3, 2), 1, 1),
    Recipe("k2", "two steps: an update that passes through another", 2, (4, 2), 2, 2),
    Recipe("square", "equal sizes, where a transpose keeps its shape", 3, (3, 3, 3), 3, 1),
    Recipe("k40", "a long trajectory", 11, (33, 31, 5), 40, 8, coarsest="float32"),
    *(replace(recipe, widths=(6, 5, 3), k=2, m=2) for recipe in (DEAD, ZEROS)),
    replace(MATTERS, widths=(3, 2)).showing("learning_rate"),
)
_STEEP = Recipe("steep", "inner gradients beyond ±10", 2, (3, 1), 2, 2, "steep", tries=80)
_ONE = Recipe("one_output", "one step, and one output", 2, (3, 1), 1, 2)
_TARGETS = _2019 | {"trajectory_targets": "k m d", "held_out_targets": "v d"}
_ALL = (*_RECIPES, _STEEP, _ONE), (*_HEAD, *_SQUARED, "one_target")
OML = Operation("oml_2019", _TARGETS, compute_2019, draw_2019, wrong, *_ALL, cancelled=cancelled)
_LABELS = partial(Input, exact=True, whole=True)
CLASSES = replace(
    OML,
    name="oml_2019_classes",
    contract=_2019 | {"trajectory_labels": _LABELS("k m"), "held_out_labels": _LABELS("v")},
    draw=partial(draw_2019, classes=True),
    recipes=(*_RECIPES, replace(_STEEP, widths=(3, 2))),
    slips=_HEAD,
    overflows="A softmax can overflow, or round to zero before a log: use log_softmax.",
)
