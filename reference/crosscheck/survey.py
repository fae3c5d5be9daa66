"""The operations of the continual-learning methods: EWC, GEM and V-trace."""

from dataclasses import replace
from functools import partial

import numpy as np

from reference import mlp
from reference.continual import ewc, gem, vtrace
from reference.crosscheck import margins, wrong_survey
from reference.crosscheck.arrays import LAYERS, named, network_of
from reference.crosscheck.kernels import DEAD
from reference.crosscheck.operation import MATTERS, Arrays, Operation, Recipe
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
        Recipe("nine_samples", "more samples than a tiny batch", 2, (2,), 9),
        Recipe("many_samples", "more samples than a small batch", 2, (3,), 40, coarsest="float16"),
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
    (*_TASKS, Recipe("free", "parameters whose Fisher is zero", trait="dead"),
     MATTERS.showing("strength")),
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
    if "ridge" in recipe.shows:  # The correction falls on one entry, and outweighs all the rest.
        gradient, memories = -memories[0], memories / 8
        gradient[0], memories[0, 0] = 0, size**0.5 / 8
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
        MATTERS.showing("margin", margin=8, ridge=1e-3),
        replace(MATTERS, widths=(4096,), tries=3).showing("ridge", ridge=2048),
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
        MATTERS.showing("max_rho", max_rho=1.25, ratios=4),
        replace(MATTERS, k=2).showing("max_c", max_rho=4, max_c=3, ratios=8),
    ),
    ("k",), wrong_survey.vtrace, wrong_survey.VTRACE_SLIPS, stepwise=("targets", "advantages"),
)  # fmt: skip


def draw_episodes(recipe: Recipe, rng: np.random.Generator) -> tuple[Arrays, float]:
    inputs, _ = draw_vtrace(recipe, rng)
    values, ends = inputs["values"], np.zeros((2, recipe.k))
    ends[0], ends[1, 1::4] = inputs.pop("discounts") == 0, 1
    ahead = np.where(ends.any(axis=0), rng.normal(size=recipe.k), values[1:])
    if recipe.trait == "time_limit":
        ends[1] = np.arange(recipe.k) == 1
        ahead = np.where(np.arange(recipe.k) < 2, 1.0, 100.0)
        values = np.append(ahead, 100)
    inputs |= {"values": values[:-1], "next_values": ahead, "discount": np.array(0.99)}
    return inputs | {"terminated": ends[0], "truncated": ends[1]}, np.inf


_LIMIT = Recipe("time_limit", "two episodes; the first hits a time limit", k=4, trait="time_limit")
VTRACE_EPISODES = replace(
    VTRACE,
    name="vtrace_episodes",
    contract=dict.fromkeys(("values", "next_values", "rewards", "ratios"), "k")
    | {"terminated": "k", "truncated": "k", "discount": "", "max_rho": "", "max_c": ""},
    compute=lambda inputs: compute_vtrace(wrong_survey.joined(inputs)),
    draw=draw_episodes,
    recipes=(
        *VTRACE.recipes,
        replace(_LIMIT, values={"rewards": 0.0, "ratios": 1.0, "discount": 1.0}),
        MATTERS.showing("discount", discount=0.75),
    ),
    wrong=wrong_survey.vtrace_episodes,
    slips=(*VTRACE.slips, *wrong_survey.RESET_SLIPS, "time_limit_as_termination"),
)
