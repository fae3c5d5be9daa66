"""The operations `mlp`, `pln_step`, `window`, `window_clipped` and `adam`."""

from dataclasses import replace
from functools import partial

import numpy as np

from reference import adam, mlp, pln, reverse_mode, window
from reference.backend import namespace
from reference.crosscheck import margins, wrong_kernels
from reference.crosscheck.arrays import LAYERS, indices, layers_of, named, network_of
from reference.crosscheck.operation import MATTERS, Arrays, Operation, Recipe
from reference.runtime import checks

THESIS = Recipe("thesis", "the thesis's size", 51, (400,) * 5, 25, 50, coarsest="float16")
DEAD = Recipe("dead_units", "units that are off at every step", trait="dead")
ZEROS = Recipe("exact_zeros", "ReLU′(0) = 0 and sign(0) = 0, at exact zeros", trait="zeros")
SHAPES = (
    Recipe("k1", "one step and one layer: no update reaches the loss", 2, (3,), 1),
    Recipe("k2", "two steps: the first second-order term", 2, (3,), 2),
    Recipe("k3", "three steps: an update that passes through another", 3, (5, 4), 3),
    Recipe("square", "equal sizes, where a transpose keeps its shape", 4, (4, 4, 4), 4),
    Recipe("narrow", "one input, and a layer of one unit", 1, (3, 1, 4, 2), 3),
    Recipe("k25", "five unequal layers", 5, (9, 7, 8, 6, 10), 25, coarsest="float16"),
    Recipe("k100", "a long window", 4, (12, 9), 100, coarsest="float32"),
    Recipe("off_powers", "sizes beside powers of two", 15, (33, 127, 65), 17, coarsest="float16"),
    THESIS,
)  # fmt: skip
RULE = {"head": "d", "step_size": "d", "l1": "d"}
ADAM_SETTINGS = {"beta1": "", "beta2": "", "epsilon": ""}
ADAM_MATTERS = (
    replace(MATTERS, widths=(2,)).showing("epsilon", beta2=0.875, epsilon=64),
    MATTERS.showing("beta1", beta1=0.125, beta2=0.125, epsilon=2**-7),
    MATTERS.showing("beta2", beta1=0.625, beta2=0.125, epsilon=2**-7),
)
"""One step that is in proportion to 1/ε; and two, with memories so short that a tenth shows."""


def compute_mlp(inputs: Arrays) -> Arrays:
    layers = layers_of(inputs)
    activations, grads = mlp.forward(layers, inputs["states"]), network_of(inputs).layers
    mlp.vjp(layers, activations, inputs["grad_features"], grads)
    return {"features": activations[-1]} | named(grads, "grad_")


def draw_mlp(recipe: Recipe, rng: np.random.Generator) -> tuple[Arrays, float]:
    states = rng.normal(size=(recipe.k, recipe.n_inputs))
    layers, margin = margins.network(recipe, states, rng)
    grad_features = margins.near_one(rng, recipe.k, recipe.widths[-1])
    return {"states": states, "grad_features": grad_features} | named(layers), margin


MLP = Operation(
    "mlp", {"states": "k n", **LAYERS, "grad_features": "k d"}, compute_mlp, draw_mlp,
    (*SHAPES, DEAD, ZEROS), ("n_inputs", "widths", "k"),
    wrong_kernels.network, wrong_kernels.MLP_SLIPS, stepwise=("features",),
)  # fmt: skip


def compute_pln_step(inputs: Arrays) -> Arrays:
    head, features = inputs["head"], inputs["features"]
    prediction, rule = pln.predict(head, features), pln.Rule(inputs["step_size"], inputs["l1"])
    next_head = pln.update(head, features, prediction - inputs["target"], rule)
    return {"prediction": prediction[..., 0], "next_head": next_head}


def draw_pln_step(recipe: Recipe, rng: np.random.Generator) -> tuple[Arrays, float]:
    features = abs(margins.near_one(rng, 1, recipe.widths[-1]))
    if recipe.trait == "dead":
        features[:, 1::2] = 0
    rule = margins.rule(features, 1, 0.5, rng)
    head, targets, margin = margins.head_and_targets(recipe, features, rule, rng)
    arrays = {"features": features[0], "target": targets[0], "head": head}
    return arrays | {"step_size": rule.step_size, "l1": rule.l1}, margin


PLN_STEP = Operation(
    "pln_step", {"features": "d", "target": "", **RULE}, compute_pln_step, draw_pln_step,
    (
        Recipe("one_feature", "a head of one entry", widths=(1,)),
        Recipe("small", "a step large enough to show every term"),
        Recipe("below_power", "a size just below a power of two", widths=(31,)),
        Recipe("above_power", "a size just above a power of two", widths=(257,)),
        THESIS, DEAD, replace(ZEROS, purpose="sign(0) = 0"), MATTERS.showing("target"),
    ),
    ("widths",), wrong_kernels.pln_step, wrong_kernels.STEP_SLIPS,
)  # fmt: skip


def compute_window(inputs: Arrays) -> Arrays:
    clip = checks.number("clip", float(inputs["clip"]), "(0, inf)") if "clip" in inputs else None
    layers, rule = layers_of(inputs), pln.Rule(inputs["step_size"], inputs["l1"], clip)
    trace = window.forward(layers, inputs["head"], rule, inputs["states"], inputs["targets"])
    grad_rule = reverse_mode.gradient(layers, trace, grads := network_of(inputs).layers)
    return {
        "predictions": trace.predictions,
        "next_head": trace.heads[-1],
        "loss": window.loss(trace),
        "grad_step_size": grad_rule.step_size,
        "grad_l1": grad_rule.l1,
    } | named(grads, "grad_")


def draw_window(
    recipe: Recipe, rng: np.random.Generator, clipped: bool = False
) -> tuple[Arrays, float]:
    states = rng.normal(size=(recipe.k, recipe.n_inputs))
    if recipe.trait == "alike":
        states = states[0] + 0.25 * states
    layers, relu_margin = margins.network(recipe, states, rng)
    features = mlp.forward(layers, states)[-1]
    rule = margins.rule(features, recipe.k, 0.65 if recipe.trait == "alike" else 0.4, rng)
    rule = rule._replace(l1=rule.l1 * {"no_l1": 0, "signs": 8}.get(recipe.trait, 1))
    if clipped:
        typical = 2 * float(np.median(features[features > 0]))
        rule = rule._replace(clip=8 * features.max() if recipe.trait == "idle" else typical)
    head, targets, margin = margins.head_and_targets(recipe, features, rule, rng)
    arrays = {"states": states, "targets": targets, "head": head} | named(layers)
    arrays |= {name: np.asarray(x) for name, x in rule._asdict().items() if x is not None}
    return arrays, min(relu_margin, margin)


WINDOW = Operation(
    "window", {"states": "k n", "targets": "k", **LAYERS, **RULE}, compute_window, draw_window,
    (
        *SHAPES, DEAD, ZEROS,
        Recipe("large_steps", "large steps on alike states: second order dominates", trait="alike"),
        Recipe("sign_changes", "a head that crosses zero", k=8, trait="signs", coarsest="float32"),
        Recipe("no_l1", "ω = 0, which still has a gradient", trait="no_l1"),
    ),
    MLP.adjustable, wrong_kernels.window, wrong_kernels.WINDOW_SLIPS, stepwise=("predictions",),
)  # fmt: skip

WINDOW_CLIPPED = replace(
    WINDOW,
    name="window_clipped",
    contract={**WINDOW.contract, "clip": ""},
    draw=partial(draw_window, clipped=True),
    recipes=(
        *WINDOW.recipes,
        Recipe("idle_clip", "a clip that is never reached", trait="idle"),
        MATTERS.showing("clip", step_size=8, l1=2**-7),
    ),
    slips=(*wrong_kernels.CLIP_SLIPS, *WINDOW.slips),
)


def compute_adam(inputs: Arrays) -> Arrays:
    parameters, path = inputs["parameters"].copy(), []
    beta1, beta2 = (checks.number(b, float(inputs[b]), "[0, 1)") for b in ("beta1", "beta2"))
    rate, epsilon = float(inputs["learning_rate"]), float(inputs["epsilon"])
    moments = adam.start(parameters)
    if "step" in inputs:  # The specification keeps sums, where Kingma and Ba keep means.
        moments.steps[...] = indices("step", inputs, 2**53)
        moments.first[...] = inputs["first_moment"] / (1 - beta1)
        moments.second[...] = inputs["second_moment"] / (1 - beta2)
    for gradient in inputs["gradients"]:
        adam.step(parameters, gradient, moments, rate, (beta1, beta2), epsilon)
        path.append(parameters.copy())
    outputs = {"next_parameters": namespace(parameters).stack(path)}
    if "step" in inputs:
        outputs["next_first_moment"] = (1 - beta1) * moments.first
        outputs["next_second_moment"] = (1 - beta2) * moments.second
    return outputs


def draw_adam(recipe: Recipe, rng: np.random.Generator) -> tuple[Arrays, float]:
    size = recipe.widths[-1]
    gradients = margins.near_one(rng, recipe.k, size)
    settings = {"learning_rate": 0.01, "beta1": 0.9, "beta2": 0.999, "epsilon": 1e-8}
    if recipe.trait == "tiny":
        gradients *= 1e-8
    if recipe.trait == "zeros":
        gradients[0, ::2] = gradients[:, 1::4] = 0
    if recipe.trait == "settings":
        settings = {"learning_rate": 0.5, "beta1": 0.75, "beta2": 0.875, "epsilon": 0.5}
    arrays = {"parameters": margins.near_one(rng, size), "gradients": gradients}
    if recipe.shows:  # From zero, the parameters are nothing but the steps.
        arrays["parameters"][:] = gradients[1:, ::2] = 0
        settings["learning_rate"] = 0.5
    return arrays | {name: np.array(value) for name, value in settings.items()}, np.inf


REST = {"gradients": 0, "first_moment": 0, "learning_rate": 1024, "epsilon": 0.5}
NEAR_ONE = replace(MATTERS, name="near_one", purpose="made to matter, close to 1").showing(
    "beta2", "beta1", beta1=0.9, beta2=0.999
)

ADAM = Operation(
    "adam", {"parameters": "P", "gradients": "k P", "learning_rate": "", **ADAM_SETTINGS},
    compute_adam, draw_adam,
    (
        Recipe("k1", "one step: the bias correction is largest at first", k=1),
        Recipe("k2", "the first use of the moments", k=2),
        Recipe("k25", "a size just above a power of two", widths=(257,), k=25, coarsest="float16"),
        Recipe("k100", "many steps", widths=(31,), k=100, coarsest="float32"),
        replace(THESIS, widths=(mlp.count_parameters(THESIS.sizes),), k=2),
        Recipe("near_epsilon", "gradients about as small as ε", trait="tiny", coarsest="float32"),
        Recipe("exact_zeros", "gradients that are exactly zero", trait="zeros"),
        Recipe("other_settings", "large steps, and no setting at its default", trait="settings"),
        Recipe("at_rest", "a huge rate, but no gradient to follow", trait="rest", values=REST),
        ADAM_MATTERS[0], *(replace(recipe, k=2) for recipe in ADAM_MATTERS[1:]),
        replace(NEAR_ONE, k=40, coarsest="float32"),
    ),
    ("widths", "k"), wrong_kernels.adam, wrong_kernels.ADAM_SLIPS, stepwise=("next_parameters",),
)  # fmt: skip


def draw_adam_resumed(recipe: Recipe, rng: np.random.Generator) -> tuple[Arrays, float]:
    inputs, margin = draw_adam(recipe, rng)
    # Where a setting is to matter, the gradients so far were small, and the correction is over.
    size = inputs["gradients"][0] / (256 if recipe.shows else 1)
    first, second = margins.near_one(rng, 2, len(size))
    state = {"first_moment": size * first / 2, "second_moment": size**2 * abs(second)}
    step = 100_000 if recipe.shows else rng.integers(1, 4 if recipe.trait else 1000)
    return inputs | state | {"step": np.array(float(step))}, margin


_EARLY = {"parameters": 0, "learning_rate": 0.5, "epsilon": 16, "step": 1}
EARLY = Recipe("second_step", "the bias correction still counts", k=1, trait="early", values=_EARLY)
ADAM_RESUMED = replace(
    ADAM,
    name="adam_resumed",
    contract={**ADAM.contract, "first_moment": "P", "second_moment": "P", "step": ""},
    draw=draw_adam_resumed,
    recipes=(*(x for x in ADAM.recipes if "beta" not in x.name), NEAR_ONE, EARLY),
    slips=(*ADAM.slips, *(f"state_lost_at_boundary/{x}" for x in ("moments", "count", "all"))),
)
