"""The operations of the continual-learning methods: EWC, GEM, V-trace and MAML."""

from functools import partial

import numpy as np

from reference import mlp
from reference.continual import ewc, gem, losses, maml, predictor, vtrace
from reference.crosscheck import margins, wrong_survey
from reference.crosscheck.kernels import DEAD
from reference.crosscheck.operation import (
    LAYERS,
    Arrays,
    Operation,
    Recipe,
    named,
    network_of,
    whole,
)  # fmt: skip
from reference.runtime import checks


def compute_fisher(inputs: Arrays) -> Arrays:
    network = network_of(inputs)
    fisher = mlp.Network(ewc.fisher(network, inputs["inputs"]), network.sizes)
    return named(fisher.layers, "fisher_")


def draw_fisher(recipe: Recipe, rng: np.random.Generator) -> tuple[Arrays, float]:
    inputs = rng.normal(size=(recipe.k, recipe.n_inputs))
    layers, margin = margins.network(recipe, inputs, rng)
    layers[-1] = mlp.Layer(layers[-1].weight / 4, layers[-1].bias / 8)  # No class is near certain.
    labels = rng.integers(recipe.widths[-1], size=recipe.k).astype(float)
    return {"inputs": inputs, "labels": labels} | named(layers), margin


EWC_FISHER = Operation(
    "ewc_fisher", {"inputs": "k n", "labels": "k", **LAYERS}, compute_fisher, draw_fisher,
    (
        Recipe("one_sample", "softmax regression on one sample", 2, (3,), 1),
        Recipe("two_samples", "the smallest batch whose gradients can cancel", 2, (3, 2), 2),
        Recipe("square", "equal sizes, where a transpose keeps its shape", 4, (4, 4, 4), 4),
        Recipe("ten_classes", "sizes near powers of two", 15, (33, 31, 10), 9, coarsest="float16"),
        DEAD,
    ),
    ("n_inputs", "widths", "k"), wrong_survey.fisher, wrong_survey.FISHER_SLIPS,
)  # fmt: skip


def compute_penalty(inputs: Arrays) -> Arrays:
    springs = inputs["parameters"], inputs["anchors"], inputs["fishers"], float(inputs["strength"])
    return {"penalty": ewc.penalty(*springs), "gradient": ewc.penalty_gradient(*springs)}


def draw_penalty(recipe: Recipe, rng: np.random.Generator) -> tuple[Arrays, float]:
    shape = recipe.k, recipe.widths[-1]
    parameters, fishers = rng.normal(size=shape[1]), abs(margins.near_one(rng, *shape))
    if recipe.trait == "dead":
        fishers[:, 1::2] = 0
    arrays = {"parameters": parameters, "anchors": parameters + margins.near_one(rng, *shape)}
    return arrays | {"fishers": fishers, "strength": rng.uniform(2.5, 3.5, ())}, np.inf


_TASKS = (
    Recipe("one_task", "one earlier task", k=1),
    Recipe("three_tasks", "several earlier tasks", widths=(17,)),
    Recipe("many_tasks", "19 earlier tasks", widths=(1025,), k=19, coarsest="float32"),
)

EWC_PENALTY = Operation(
    "ewc_penalty", {"parameters": "P", "anchors": "k P", "fishers": "k P", "strength": ""},
    compute_penalty, draw_penalty,
    (*_TASKS, Recipe("free", "parameters whose Fisher is zero", trait="dead")),
    ("widths", "k"), wrong_survey.penalty, wrong_survey.PENALTY_SLIPS,
)  # fmt: skip


def compute_projection(inputs: Arrays) -> Arrays:
    margin, ridge = (checks.number(name, float(inputs[name])) for name in ("margin", "ridge"))
    return {"projected": gem.project(inputs["gradient"], inputs["memory_gradients"], margin, ridge)}


def draw_projection(recipe: Recipe, rng: np.random.Generator) -> tuple[Arrays, float]:
    size = recipe.widths[-1]
    memories, gradient = margins.near_one(rng, recipe.k, size), rng.normal(size=size)
    overlaps = margins.near_one(rng, recipe.k) * size / np.sqrt(recipe.k)
    overlaps[0] = -abs(overlaps[0])
    if recipe.trait.startswith("agreeing"):
        overlaps = abs(overlaps)
    gradient += np.linalg.lstsq(memories, overlaps - memories @ gradient)[0]
    margin, ridge = (0.5, 1e-3) if recipe.trait.endswith("margin") else (0.0, 0.0)
    arrays = {"gradient": gradient, "memory_gradients": memories}
    distance = abs(memories @ gradient).min() / np.linalg.norm(gradient)
    if 2 * recipe.k > size:  # The memories are nearly dependent, and the programme ill-posed.
        distance = 0
    return arrays | {"margin": np.array(margin), "ridge": np.array(ridge)}, float(distance)


_WIDE = partial(Recipe, widths=(24,))
GEM_PROJECTION = Operation(
    "gem_projection", {"gradient": "P", "memory_gradients": "k P", "margin": "", "ridge": ""},
    compute_projection, draw_projection,
    (
        *_TASKS,
        _WIDE("margin", "the margin and ridge of the authors' code", trait="margin"),
        _WIDE("no_conflict", "a gradient that must be left alone", trait="agreeing"),
        _WIDE("no_conflict_margin", "the same, with a margin", trait="agreeing with margin"),
    ),
    ("widths", "k"), wrong_survey.projection, wrong_survey.PROJECTION_SLIPS,
)  # fmt: skip


def compute_vtrace(inputs: Arrays) -> Arrays:
    if len(inputs["values"]) != len(inputs["rewards"]) + 1:
        raise ValueError("values must have one more entry than rewards")
    targets, advantages = vtrace.vtrace(
        inputs["values"], inputs["rewards"], inputs["discounts"], inputs["ratios"],
        float(inputs["max_rho"]), float(inputs["max_c"]),
    )  # fmt: skip
    return {"targets": targets, "advantages": advantages}


def draw_vtrace(recipe: Recipe, rng: np.random.Generator) -> tuple[Arrays, float]:
    k, ratios = recipe.k, rng.uniform(0.25, 1, recipe.k)
    ratios[::2] += 1.5
    discounts, limits = np.full(k, 0.99), (1.5, 0.75) if recipe.trait == "limits" else (1.0, 1.0)
    if recipe.trait == "terminal":
        discounts[1::3] = 0
    if recipe.trait == "on_policy":
        ratios[:] = 1
    arrays = {"values": rng.normal(size=k + 1), "rewards": rng.normal(size=k), "ratios": ratios}
    arrays |= {"discounts": discounts, "max_rho": np.array(limits[0]), "max_c": np.array(limits[1])}
    return arrays, np.inf


VTRACE = Operation(
    "vtrace",
    {"values": "k+1", "rewards": "k", "discounts": "k", "ratios": "k", "max_rho": "", "max_c": ""},
    compute_vtrace, draw_vtrace,
    (
        Recipe("k1", "one step", k=1),
        Recipe("k3", "ratios on both sides of the limits"),
        Recipe("k100", "a long trajectory", k=100, coarsest="float16"),
        Recipe("terminal", "episodes that end", k=6, trait="terminal"),
        Recipe("on_policy", "ratios of 1, which give the n-step return", trait="on_policy"),
        Recipe("unequal_limits", "a limit on ρ that is not the limit on c", k=4, trait="limits"),
    ),
    ("k",), wrong_survey.vtrace, wrong_survey.VTRACE_SLIPS, stepwise=("targets", "advantages"),
)  # fmt: skip


def compute_maml(inputs: Arrays) -> Arrays:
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
    train = seen, outputs + margins.near_one(rng, *outputs.shape)
    *before, adapted = maml.adapt(network, train, rate, recipe.k)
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
    ),
    ("n_inputs", "widths", "k", "m"), wrong_survey.maml, wrong_survey.MAML_SLIPS,
)  # fmt: skip
