"""Turning an operation's recipes into seeded cases."""

import zlib
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from reference import mlp
from reference.crosscheck.operation import MAX_STEPS, SETTINGS, Case, Operation, Recipe
from reference.crosscheck.precision import FORMATS, rank, rounded
from reference.runtime import checks

MAX_COARSE_STEPS = 64
"""The most steps in a case of a user's own shape that is to suit TF32 or half precision."""
MAX_NUMBERS = 2**22
"""The most parameters, and the most activations, in a case of a user's own shape."""
SMALL = 10_000
"""Up to this many numbers, a case costs little more than the calls that it takes."""


def cases(
    operation: Operation, seed: int, precision: str | None, shape: Mapping[str, Any]
) -> list[Case]:
    """The cases, smallest first. With a `precision`, those that suit it, rounded to it."""
    seed = checks.integer("seed", seed, least=0)
    finest = rank(precision or "float64")
    recipes = _reshaped(operation, shape, precision) if shape else operation.recipes
    drawn = [draw(operation, r, seed, precision) for r in recipes if rank(r.coarsest) >= finest]
    suited = [case for case in drawn if case and rank(case.coarsest) >= finest]
    return sorted(suited, key=lambda case: case.size)


def draw(
    operation: Operation, recipe: Recipe, seed: int, precision: str | None = None
) -> Case | None:
    """The first draw with the margin that the recipe asks for, or else the best of several.

    None if that is too near a kink for every format.
    """
    rng = np.random.default_rng([seed, zlib.crc32(recipe.name.removesuffix("_cut").encode())])
    inputs, margin = operation.draw(recipe, rng)
    cheap = _numbers(operation, recipe) < SMALL // 2 and _steps(operation, recipe) <= 16
    for _ in range(12 if cheap else 1):
        if margin >= FORMATS[recipe.coarsest].margin:
            break
        inputs, margin = max((inputs, margin), operation.draw(recipe, rng), key=lambda d: d[1])
    if not (kept := [name for name in FORMATS if margin >= FORMATS[name].margin]):
        return None
    inputs = {
        name: rounded(array, "float32" if name in SETTINGS else precision or "float32")
        for name, array in inputs.items()
    }
    return Case(recipe.name, recipe.purpose, inputs, min(kept[-1], recipe.coarsest, key=rank))


def _reshaped(
    operation: Operation, shape: Mapping[str, Any], precision: str | None
) -> list[Recipe]:
    """The recipes with the user's sizes, less those that then repeat another or are too large."""
    fixed: dict[str, Any] = {}
    for name, value in shape.items():
        if name not in operation.adjustable:
            sizes = ", ".join(operation.adjustable)
            raise ValueError(f"{operation.name} has no size called {name}; it has {sizes}")
        if name == "widths":
            fixed[name] = tuple(checks.integer(name, w) for w in checks.sequence(name, value))
        else:
            fixed[name] = checks.integer(name, value)
    if max(fixed.get("k", 1), fixed.get("m", 1)) > MAX_STEPS:
        raise ValueError(f"k and m may be at most {MAX_STEPS:,}")
    recipes: dict[tuple[Any, ...], Recipe] = {}
    for original in operation.recipes:
        recipe = replace(original, **fixed)
        if not recipe.trait and recipe != original:
            coarsest = max(recipe.coarsest, precision or "float64", key=rank)
            name = f"own_shape_{len(recipes)}"
            recipe = replace(recipe, name=name, purpose="the sizes asked for", coarsest=coarsest)
        if _steps(operation, recipe) > MAX_COARSE_STEPS:
            recipe = replace(recipe, coarsest="float32")
        key = (recipe.trait, *(getattr(recipe, size) for size in operation.adjustable))
        recipes.setdefault(key, recipe)
    numbers = {recipe: _numbers(operation, recipe) for recipe in recipes.values()}
    if min(numbers.values()) > MAX_NUMBERS:
        raise ValueError(
            f"a case of these sizes would hold {min(numbers.values()):,} parameters or "
            f"activations; the limit is {MAX_NUMBERS:,}"
        )
    return [recipe for recipe, count in numbers.items() if count <= MAX_NUMBERS]


def _steps(operation: Operation, recipe: Recipe) -> int:
    return sum(getattr(recipe, size) for size in ("k", "m") if size in operation.adjustable)


def _numbers(operation: Operation, recipe: Recipe) -> int:
    """The larger of a case's counts of parameters and of activations."""
    steps = _steps(operation, recipe)
    if "n_inputs" not in operation.adjustable:
        return max(steps, 1) * recipe.widths[-1]
    return max(mlp.count_parameters(recipe.sizes), steps * sum(recipe.sizes))
