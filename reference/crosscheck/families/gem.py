"""The operation `gem_projection`."""

from dataclasses import replace
from functools import partial

import numpy as np

from reference.continual import gem
from reference.crosscheck import margins
from reference.crosscheck.operation import LIMIT, SETTING, Arrays, Contract, Operation, Slips
from reference.crosscheck.recipe import MATTERS, TASKS, Drawn, Recipe

ADVICE = {
    "projects_without_conflict": "a gradient that conflicts with no memory is still changed. "
    "Return it as it is when G g ≥ 0.",
}


def compute(inputs: Arrays) -> Arrays:
    settings = float(inputs["margin"]), float(inputs["ridge"])
    return {"projected": gem.project(inputs["gradient"], inputs["memory_gradients"], *settings)}


def draw(recipe: Recipe, rng: np.random.Generator) -> Drawn:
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
    arrays = {"gradient": gradient, "memory_gradients": memories}
    distance = abs(memories @ gradient).min() / np.linalg.norm(gradient)
    if 2 * recipe.k > size:  # The memories are nearly dependent, and the programme ill-posed.
        distance = 0
    return arrays | {"margin": np.zeros(()), "ridge": np.zeros(())}, float(distance)


def wrong(inputs: Arrays, slips: Slips) -> Arrays:
    gradient, memories = inputs["gradient"], inputs["memory_gradients"]
    if "projects_without_conflict/programme" in slips:
        v = gem.multipliers(gradient, memories, float(inputs["margin"]), float(inputs["ridge"]))
        return {"projected": gradient + v @ memories}
    if "projects_without_conflict/mean_memory" in slips:
        memories = memories.mean(axis=0, keepdims=True)
    return {"projected": gradient - np.linalg.lstsq(memories.T, gradient)[0] @ memories}


_WIDE, _USUAL = partial(Recipe, widths=(24,)), {"margin": 0.5, "ridge": 1e-3}
_RECIPES = (
    *TASKS,
    _WIDE("margin", "the margin and ridge of the authors' code", trait="margin", values=_USUAL),
    _WIDE("no_conflict", "a gradient that must be left alone", trait="agreeing"),
    _WIDE("no_conflict_margin", "the same, with a margin", trait="agreeing too", values=_USUAL),
    MATTERS.showing("margin", margin=8, ridge=1e-3),
    replace(MATTERS, widths=(4096,), tries=3).showing("ridge", ridge=2048),
)
_MARGIN, _RIDGE = LIMIT.within("[0, inf)"), SETTING.within("[0, inf)")
_GEM: Contract = {"gradient": "d", "memory_gradients": "k d", "margin": _MARGIN, "ridge": _RIDGE}
_SLIPS = [f"projects_without_conflict/{x}" for x in ("programme", "every_memory", "mean_memory")]
_NAN = "The matrix GGᵀ can overflow in float16."
GEM = Operation("gem_projection", _GEM, compute, draw, wrong, _RECIPES, _SLIPS, overflows=_NAN)
