"""The operations `adam` and `adam_resumed`."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from reference import adam, mlp
from reference.backend import Array, namespace
from reference.crosscheck import margins, tensor_counts
from reference.crosscheck.arrays import with_values
from reference.crosscheck.operation import COUNT, DECAY, SETTING, Arrays, Contract, Operation, Slips
from reference.crosscheck.recipe import MATTERS, THESIS, Drawn, Recipe

ADVICE = {
    "adam_epsilon": "ε is added before the bias correction, not after. "
    "TensorFlow's Adam does so on purpose; Kingma and Ba's Algorithm 1 does not.",
    "adam_epsilon_in_root": "ε is inside the square root. Divide by sqrt(v) + ε.",
    "adam_no_bias_correction": "Adam's moments are not corrected. "
    "Divide them by 1 − β₁ᵗ and 1 − β₂ᵗ, with t from 1.",
    "adam_step_count": "the count t in the bias correction is stuck, starts at 2, or advances "
    "for each tensor. Add 1 to it once in each step, before the correction, so that the first step "
    "has t = 1.",
    "adam_short_betas": "the betas keep only 16 bits, so 0.999 acts as 0.996. Use float32.",
    "weight_decay": "Adam also shrinks the parameters, as AdamW does by default. "
    "Set weight_decay=0.",
    "state_lost_at_boundary": "something starts afresh at a new call or window. Carry over Adam's "
    "moments and step count, and a learner's head and unfinished window.",
}
SLIPS = (
    *("adam_epsilon", "adam_epsilon_in_root", "adam_no_bias_correction"),
    *("adam_step_count/one", "adam_step_count/ahead"),
    *("weight_decay/coupled", "weight_decay/decoupled"),
)


def compute(inputs: Arrays) -> Arrays:
    parameters, path = inputs["parameters"].copy(), []
    rate, beta1, beta2, epsilon = (float(inputs[x]) for x in ("learning_rate", *SETTINGS))
    moments = adam.start(parameters)
    if "step" in inputs:  # The specification keeps sums, where Kingma and Ba keep means.
        moments.steps[...] = int(inputs["step"])
        moments.first[...] = inputs["first_moment"] / (1 - beta1)
        moments.second[...] = inputs["second_moment"] / (1 - beta2)
    for gradient in inputs["gradients"]:
        adam.step(parameters, gradient, moments, rate, (beta1, beta2), epsilon)
        path.append(parameters.copy())
    return _outputs(inputs, path, (1 - beta1) * moments.first, (1 - beta2) * moments.second)


def draw(recipe: Recipe, rng: np.random.Generator) -> Drawn:
    size = recipe.widths[-1]
    gradients = margins.near_one(rng, recipe.k, size)
    settings = {"learning_rate": 0.01, "beta1": 0.9, "beta2": 0.999, "epsilon": 1e-8}
    if recipe.trait == "tiny":
        gradients *= 1e-8
    if recipe.trait == "zeros":
        gradients[0, ::2] = gradients[:, 1::4] = 0
    arrays = {"parameters": margins.near_one(rng, size), "gradients": gradients}
    if recipe.shows:  # From zero, the parameters are nothing but the steps.
        arrays["parameters"][:] = gradients[1:, ::2] = 0
        settings["learning_rate"] = 0.5
    return arrays | {name: np.array(value) for name, value in settings.items()}, np.inf


def draw_resumed(recipe: Recipe, rng: np.random.Generator) -> Drawn:
    inputs, margin = draw(recipe, rng)
    # Where a setting is to matter, the gradients so far were small, and the correction is over.
    size = inputs["gradients"][0] / (256 if recipe.shows else 1)
    first, second = margins.near_one(rng, 2, len(size))
    state = {"first_moment": size * first / 2, "second_moment": size**2 * abs(second)}
    step = 100_000 if recipe.shows else rng.integers(1, 4 if recipe.trait else 1000)
    return inputs | state | {"step": np.array(float(step))}, margin


class Moments(NamedTuple):
    """Adam's state for one array."""

    first: Array = np.zeros(())
    second: Array = np.zeros(())
    t: int = 0


def direction(
    name: str, value: Array, gradient: Array, moments: Moments, inputs: Arrays, slips: Slips
) -> tuple[Array, Moments]:
    """What Adam takes off the array of this name, per unit of learning rate; and its next state."""
    beta1, beta2, epsilon = (float(inputs[name]) for name in SETTINGS)
    if "adam_short_betas" in slips:
        bits = np.array([beta1, beta2], np.float32).view(np.uint32) & 0xFFFF0000
        beta1, beta2 = bits.view(np.float32).tolist()
    decay = inputs.get("decay", 0.01) * value  # A diagnosis looks for the strength that fits.
    if "weight_decay/coupled" in slips:
        gradient = gradient + decay
    first = beta1 * moments.first + (1 - beta1) * gradient
    second = beta2 * moments.second + (1 - beta2) * gradient**2
    t = _count(name, moments.t, inputs, slips)
    bias1, bias2 = (1, 1) if "adam_no_bias_correction" in slips else (1 - beta1**t, 1 - beta2**t)
    bias2 += float(inputs.get("drift", 0))  # See `answer_key.measure`.
    below = np.sqrt(second / bias2) + epsilon
    if "adam_epsilon" in slips:
        below = (np.sqrt(second) + epsilon) / np.sqrt(bias2)
    if "adam_epsilon_in_root" in slips:
        below = np.sqrt(second / bias2 + epsilon)
    extra = decay if "weight_decay/decoupled" in slips else 0
    return first / bias1 / below + extra, Moments(first, second, moments.t + 1)


def _count(name: str, steps_taken: int, inputs: Arrays, slips: Slips) -> Array | int:
    """The t of the bias correction, for the array of this name."""
    if "adam_step_count/one" in slips:
        return 1
    if "adam_step_count/ahead" in slips:
        return steps_taken + 2
    if f"count_of_next_{name}" in inputs:  # See `tensor_counts`.
        tensors, place = inputs[f"count_of_next_{name}"]
        resumed_at = int(inputs.get("step", 0))
        return resumed_at + tensors * (steps_taken - resumed_at) + place
    return steps_taken + 1


def wrong(inputs: Arrays, slips: Slips) -> Arrays:
    moments, path = Moments(), [inputs["parameters"]]
    if "step" in inputs and "state_lost_at_boundary/all" not in slips:
        t = 0 if "state_lost_at_boundary/count" in slips else int(inputs["step"])
        kept = "state_lost_at_boundary/moments" not in slips
        moments = Moments(kept * inputs["first_moment"], kept * inputs["second_moment"], t)
    for gradient in inputs["gradients"]:
        way, moments = direction("parameters", path[-1], gradient, moments, inputs, slips)
        path.append(path[-1] - inputs["learning_rate"] * way)
    return _outputs(inputs, path[1:], moments.first, moments.second)


def _outputs(inputs: Arrays, path: list[Array], first: Array, second: Array) -> Arrays:
    state = {"next_first_moment": first, "next_second_moment": second} if "step" in inputs else {}
    return {"next_parameters": namespace(path[0]).stack(path)} | state


def at_rest(operation: Operation, inputs: Arrays) -> Arrays:
    """The outputs of a program whose optimiser never moves anything."""
    return operation.answers(with_values(inputs, {"learning_rate": 0.0, "learning_rates": 0.0}))


SETTINGS: Contract = {"beta1": DECAY, "beta2": DECAY, "epsilon": SETTING}
ADAM_MATTERS = (
    replace(MATTERS, widths=(2,)).showing("epsilon", beta2=0.875, epsilon=64),
    MATTERS.showing("beta1", beta1=0.125, beta2=0.125, epsilon=2**-7),
    MATTERS.showing("beta2", beta1=0.625, beta2=0.125, epsilon=2**-7),
)
"""One step that is in proportion to 1/ε; and two, with memories so short that a tenth shows."""
_NEAR_ONE = replace(MATTERS, name="near_one", purpose="made to matter, close to 1")
NEAR_ONE = _NEAR_ONE.showing("beta2", "beta1", beta1=0.9, beta2=0.999)
COMPOUNDED = Recipe("compounded", "over 400 steps", widths=(1,), k=400, tries=1).showing(
    "beta2", "beta1", beta1=61 / 64, beta2=7 / 8 - 2**-20, epsilon=2**-60, learning_rate=2**-13
)
"""One gradient and then none, so each step is β₁/√β₂ times the last. bfloat16 holds this β₁, and
cutting this β₂ to 16 bits costs it 0.45%, which compounds until the result has doubled."""
_REST = {"gradients": 0, "first_moment": 0, "learning_rate": 1024, "epsilon": 0.5}
_OTHER = {"learning_rate": 0.5, "beta1": 0.75, "beta2": 0.875, "epsilon": 0.5}
_EARLY = {"parameters": 0, "learning_rate": 0.5, "epsilon": 16, "step": 1}
_RECIPES = (
    Recipe("k1", "one step: the bias correction is largest at first", k=1),
    Recipe("k2", "the first use of the moments", k=2),
    Recipe("k25", "a size just above a power of two", widths=(257,), k=25, coarsest="float16"),
    Recipe("k100", "many steps", widths=(31,), k=100, coarsest="float32"),
    replace(THESIS, widths=(mlp.count_parameters(THESIS.sizes),), k=2),
    Recipe("near_epsilon", "gradients about as small as ε", trait="tiny", coarsest="float32"),
    Recipe("exact_zeros", "gradients that are exactly zero", trait="zeros"),
    Recipe("other_settings", "large steps, and no default setting", trait="other", values=_OTHER),
    Recipe("at_rest", "a huge rate, but no gradient to follow", trait="rest", values=_REST),
    *(ADAM_MATTERS[0], *(replace(recipe, k=2) for recipe in ADAM_MATTERS[1:])),
    *(replace(NEAR_ONE, k=40, coarsest="float32"), COMPOUNDED),
)
_ADAM: Contract = {"parameters": "d", "gradients": "k d", "learning_rate": SETTING, **SETTINGS}
OVERFLOWS = "In Adam, a zero gradient gives 0/0 if ε underflows, as 1e-8 does in float16."
_MASKED = "The bias correction masks a decay that is close to 1. Check adam_resumed too."
WITH_ADAM = partial(
    Operation,
    stepwise=("next_parameters",),
    idle=at_rest,
    overflows=OVERFLOWS,
    symptoms=tensor_counts.recognise,
)
_SLIPS = (*SLIPS, "adam_short_betas")
ADAM = WITH_ADAM("adam", _ADAM, compute, draw, wrong, _RECIPES, _SLIPS, coarse_pass=_MASKED)

_STATE: Contract = {"first_moment": "d", "second_moment": "d", "step": COUNT.within("[0, 9e15]")}
_SECOND = Recipe("second_step", "the bias correction still counts", k=1, trait="t=2", values=_EARLY)
_RESUMED = (*(recipe for recipe in _RECIPES if "beta" not in recipe.name), NEAR_ONE, _SECOND)
_LOST = (*_SLIPS, *(f"state_lost_at_boundary/{part}" for part in ("moments", "count", "all")))
RESUMED = WITH_ADAM("adam_resumed", _ADAM | _STATE, compute, draw_resumed, wrong, _RESUMED, _LOST)
