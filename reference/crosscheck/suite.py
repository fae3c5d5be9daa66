"""Turning an operation's recipes into seeded cases."""

import zlib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from reference import mlp
from reference.crosscheck.answer_key import measure, visibility
from reference.crosscheck.arrays import MAX_STEPS, with_values
from reference.crosscheck.operation import SETTINGS, SMALL, Case, Operation, Recipe
from reference.crosscheck.precision import FORMATS, rank, rounded
from reference.runtime import checks

MAX_COARSE_STEPS = 64
"""The most steps in a case of a user's own shape that is to suit TF32 or half precision."""
MAX_NUMBERS = 2**22
"""The most parameters, and the most activations, in a case of a user's own shape."""
VISIBLE = 1.2
"""The share of the tolerance that fails a case, whichever way a program's own rounding goes."""


def cases(
    operation: Operation, seed: int, precision: str | None, shape: Mapping[str, Any]
) -> list[Case]:
    """The cases, smallest first. With a `precision`, those that suit it, rounded to it."""
    seed = checks.integer("seed", seed, least=0)
    finest = rank(precision or "float64")
    recipes = _reshaped(operation, shape, precision) if shape else operation.recipes
    drawn = [draw(operation, r, seed, precision) for r in recipes if rank(r.coarsest) >= finest]
    suited = [case for case in drawn if case and rank(case.coarsest) >= finest]
    roomy = [case for case in suited if rank(case.coarsest) > rank("float32") >= finest]
    if uncut := [case for case in roomy if not case.name.endswith("_cut")]:
        suited.append(twin(operation, max(uncut, key=lambda c: (rank(c.coarsest), c.size))))
    return sorted(suited, key=lambda case: case.size)


def twin(operation: Operation, case: Case) -> Case:
    """The case, moved by an eighth of its margin: that changes rounding errors, but no others.

    The move is a function of the value, so equal values stay equal.
    """
    size, kept = FORMATS[case.coarsest].margin / 8, SETTINGS | {"discounts", *operation.fixed}
    moving = {name: x for name, x in case.inputs.items() if x.ndim and name not in kept}
    inputs = {n: rounded(x + size * x * np.sin(1e4 * x), "float32") for n, x in moving.items()}
    finer = {"bfloat16": "float16", "float16": "float32"}.get(case.coarsest, "float64")
    purpose = f"nearly {case.name} again, to tell rounding from error"
    return Case(f"{case.name}_moved", purpose, case.inputs | inputs, finer)


@np.errstate(all="ignore")
def draw(
    operation: Operation, recipe: Recipe, seed: int, precision: str | None = None
) -> Case | None:
    """The first draw that has the recipe's margin and shows its inputs, or the best of several.

    None if that is too near a kink for every format.
    """
    rng = np.random.default_rng([seed, zlib.crc32(recipe.name.removesuffix("_cut").encode())])
    cheap = _numbers(operation, recipe) < SMALL // 2 and _steps(operation, recipe) <= 16
    best, best_merit = None, (FORMATS["float64"].margin, 0.0)
    for _ in range(recipe.tries if cheap else 2):
        inputs, margin = operation.draw(recipe, rng)
        if not (kept := [name for name in FORMATS if margin >= FORMATS[name].margin]):
            continue
        inputs = {
            name: rounded(array, "float32" if name in SETTINGS else precision or "float32")
            for name, array in with_values(inputs, recipe.values).items()
        }
        coarsest = min(kept[-1], recipe.coarsest, key=rank)
        case = Case(recipe.name, recipe.purpose, with_values(inputs, operation.fixed), coarsest)
        if not (shown := _shown(operation, recipe, case)):
            continue
        if coarsest == recipe.coarsest and shown >= VISIBLE:
            return case
        if (merit := (min(margin, FORMATS[recipe.coarsest].margin), shown)) > best_merit:
            best, best_merit = case, merit
    return best


def _shown(operation: Operation, recipe: Recipe, case: Case) -> float:
    """How well the case shows what it is meant to. 0 if, at a user's sizes, its values blow up."""
    if not recipe.shows:
        return VISIBLE
    with suppress(ValueError):
        key = measure(operation, case)
        if max(key.scales.values()) < 1e3:
            return min(visibility(operation, key, x, case.coarsest) for x in recipe.shows)
    return 0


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
        if recipe.shows and recipe != original:  # No search can make up for other sizes.
            recipe = replace(recipe, tries=3)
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
