"""The operations `maml_gradient`, `oml_2019` and `oml_2019_classes`."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from reference import mlp
from reference.continual import losses, maml, predictor
from reference.crosscheck import inner_loop, margins
from reference.crosscheck.arrays import LAYERS, learned, named, network_of, whole
from reference.crosscheck.kernels import DEAD, ZEROS
from reference.crosscheck.operation import MATTERS, Arrays, Operation, Recipe


def compute_maml(inputs: Arrays) -> Arrays:
    if "no_bias" in inputs:
        return inner_loop.outputs(inputs)
    network, rate, steps = network_of(inputs), float(inputs["learning_rate"]), whole("k", inputs)
    train = inputs["train_inputs"], inputs["train_targets"]
    validation = inputs["validation_inputs"], inputs["validation_targets"]
    outputs = predictor.outputs(maml.adapt(network, train, rate, steps)[-1], validation[0])
    grad = mlp.Network(maml.gradient(network, train, validation, rate, steps), network.sizes)
    return {"loss": losses.squared_error(outputs, validation[1])} | named(grad.layers, "grad_")


def draw_maml(recipe: Recipe, rng: np.random.Generator) -> tuple[Arrays, float]:
    draw_inputs = partial(margins.normal, rng, recipe.m, recipe.n_inputs)
    layers, _ = margins.network(recipe, seen := draw_inputs(), rng)
    network = network_of(named(layers))
    *below, outputs = predictor.forward(network, seen)
    rate = 0.25 / sum(1 + np.mean(np.sum(hidden**2, axis=-1)) for hidden in below)
    rate = recipe.values.get("learning_rate", rate * (8 / recipe.k if recipe.shows else 1))
    train = seen, outputs + margins.near_one(rng, *outputs.shape)
    rates: Any = rate * learned(network, recipe.values).flat  # One for each parameter.
    *before, adapted = maml.adapt(network, train, rates, recipe.k)
    of_inputs = partial(margins.margins_of_states, adapted.layers[:-1])
    unseen, margin = margins.safest(draw_inputs, of_inputs, recipe)
    margin = min(margin, *(margins.margins_of_states(n.layers[:-1], seen).min() for n in before))
    targets = predictor.outputs(adapted, unseen) + margins.near_one(rng, *outputs.shape)
    arrays = {"train_inputs": seen, "train_targets": train[1]} | named(layers)
    arrays |= {"validation_inputs": unseen, "validation_targets": targets}
    return arrays | {"learning_rate": np.array(rate), "k": np.array(float(recipe.k))}, margin


MAML_GRADIENT = Operation(
    "maml_gradient",
    {
        "train_inputs": "m n", "train_targets": "m d", **LAYERS, "learning_rate": "", "k": "",
        "validation_inputs": "v n", "validation_targets": "v d",
    },
    compute_maml, draw_maml,
    (
        Recipe("linear", "one step on a quadratic", 2, (1,), 1),
        Recipe("k1", "one step, through a hidden layer", 2, (4, 1), 1),
        Recipe("k2", "two steps, whose Hessians differ; square layers", 3, (3, 3), 2),
        Recipe("sinusoid", "the paper's sizes", 1, (40, 40, 1), 1, 10, "", "float32"),
        Recipe("k5", "five steps", 3, (9, 7, 2), 5, 5, coarsest="float32"),
        Recipe("dead_units", DEAD.purpose, k=2, trait="dead"),
        MATTERS.showing("learning_rate"),
    ),
    ("n_inputs", "widths", "k", "m"), inner_loop.outputs, inner_loop.MAML_SLIPS,
)  # fmt: skip


def draw_2019(
    recipe: Recipe, rng: np.random.Generator, classes: bool = False
) -> tuple[Arrays, float]:
    """The encoder does not adapt, so its biases can be chosen for all the samples at once."""
    k, b, d = recipe.k, recipe.m, recipe.widths[-1]
    samples = rng.normal(size=((k + 1) * b + 1, recipe.n_inputs))
    layers, margin = margins.network(recipe, samples, rng)
    if classes:
        layers[-1] = mlp.Layer(layers[-1].weight / 4, layers[-1].bias / 8)  # None is near certain.
    *_, features, outputs = predictor.forward(network_of(named(layers)), samples)
    rate = (2 if classes else 0.5) / (1 + np.mean(np.sum(features**2, axis=-1))) / max(1, k / 8)
    kind, answers = "targets", outputs + margins.near_one(rng, *outputs.shape)
    if classes:
        kind, answers = "labels", rng.integers(d, size=len(samples)).astype(float)
    arrays = named(layers) | {
        "learning_rate": np.array(rate * (8 / recipe.k if recipe.shows else 1))
    }
    for name, array in ("inputs", samples), (kind, answers):
        arrays[f"trajectory_{name}"] = array[: k * b].reshape(k, b, *array.shape[1:])
        arrays[f"held_out_{name}"] = array[k * b :]
    return arrays, margin


_2019 = {"trajectory_inputs": "k b n", "held_out_inputs": "v n", **LAYERS, "learning_rate": ""}
OML_2019 = replace(
    MAML_GRADIENT,
    name="oml_2019",
    contract=_2019 | {"trajectory_targets": "k b d", "held_out_targets": "v d"},
    compute=inner_loop.outputs,
    draw=draw_2019,
    recipes=(
        Recipe("k1", "one step on one sample", 2, (3, 2), 1, 1),
        Recipe("k2", "two steps: an update that passes through another", 2, (4, 2), 2, 2),
        Recipe("square", "equal sizes, where a transpose keeps its shape", 3, (3, 3, 3), 3, 1),
        Recipe("k40", "a long trajectory", 11, (33, 31, 5), 40, 8, coarsest="float32"),
        *(replace(recipe, widths=(6, 5, 3), k=2, m=2) for recipe in (DEAD, ZEROS)),
        replace(MATTERS, widths=(3, 2)).showing("learning_rate"),
    ),
    slips=(*inner_loop.HEAD_SLIPS, *inner_loop.SQUARED_SLIPS),
)

OML_2019_CLASSES = replace(
    OML_2019,
    name="oml_2019_classes",
    contract=_2019 | {"trajectory_labels": "k b", "held_out_labels": "v"},
    draw=partial(draw_2019, classes=True),
    slips=inner_loop.HEAD_SLIPS,
)
