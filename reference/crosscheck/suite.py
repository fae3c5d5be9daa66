"""Turning an operation's recipes into seeded cases."""

import zlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from reference import mlp
from reference.crosscheck.answer_key import largest, measure, visibility
from reference.crosscheck.arrays import with_values
from reference.crosscheck.operation import MAX_STEPS, SMALL, Case, Operation
from reference.crosscheck.precision import FORMATS, rank, rounded
from reference.crosscheck.recipe import Recipe
from reference.runtime import checks

Sizes = Mapping[str, Any]
MAX_COARSE_STEPS = 64
"""The most steps in a case of a user's own shape that is to suit TF32 or half precision."""
MAX_NUMBERS, MAX_IN_ALL_RUNS = 2**22, 2**26
"""The most parameters, and the most activations, in one run of a case and in all of its runs."""
VISIBLE = 1.2
"""The share of the tolerance that fails a case, whichever way a program's own rounding goes."""


def cases(operation: Operation, seed: int, precision: str | None, shape: Sizes) -> list[Case]:
    """The cases, smallest first. With a `precision`, those that suit it, rounded to it."""
    seed, count = checks.integer("seed", seed, least=0), operation.runs or 1
    recipes = _reshaped(operation, shape, precision) if shape else operation.recipes
    limit, numbers = min(MAX_NUMBERS, MAX_IN_ALL_RUNS // count), partial(_numbers, operation)
    if (least := min(map(numbers, recipes))) > limit:
        raise ValueError(f"an array of a run would hold {least:,} numbers; the limit is {limit:,}")
    drawn = {x: _runs(operation, x, seed, precision) for x in recipes if numbers(x) <= limit}
    suited = {x: _joined(operation, drawn[x][:count]) for x in drawn if len(drawn[x]) >= count}
    varied = []
    if uncut := [x for x in suited if x.trait != "cut"]:  # Vary one that is roomy, short and large.
        best = max(uncut, key=lambda x: (rank(suited[x].coarsest), x.k < 100, suited[x].size))
        if rank(suited[best].coarsest) > rank("float32") >= rank(precision or "float64"):
            varied.append(twin(operation, suited[best]))
        if len(drawn[best]) > count > 1:
            varied += _companions(operation, *drawn[best])
    return sorted([*suited.values(), *varied], key=lambda case: case.size)


def _runs(operation: Operation, recipe: Recipe, seed: int, precision: str | None) -> list[Case]:
    """Draws that suit the precision, with the settings of the first. Several have one to spare."""
    finest = rank(precision or "float64")
    first = draw(operation, recipe, seed, precision) if rank(recipe.coarsest) >= finest else None
    if not first or rank(first.coarsest) < finest:
        return []
    shared = {name: x for name, x in first.inputs.items() if not operation.kind(name).own}
    recipe, count = replace(recipe, values={**recipe.values, **shared}), operation.runs or 0
    others = (draw(operation, replace(recipe, run=i), seed, precision) for i in range(1, 4 * count))
    least = min(rank(first.coarsest), rank(precision or "float32"))
    return [first, *islice((x for x in others if x and rank(x.coarsest) >= least), count)]


def _joined(operation: Operation, runs: list[Case]) -> Case:
    coarsest = min((run.coarsest for run in runs), key=rank)
    return replace(runs[0], inputs=operation.join([run.inputs for run in runs]), coarsest=coarsest)


def _companions(operation: Operation, first: Case, *others: Case) -> Iterator[Case]:
    """Cases that share runs with another, so that files too can show whether runs are mixed."""
    *rest, spare = others
    orders = [first, *rest], [spare, *rest], [first, *rest[1:], spare]
    for suffix, runs in zip(("again", "new_first", "new_rest"), orders, strict=True):
        name, purpose = f"{first.name}_{suffix}", f"runs of {first.name} again, to see if they mix"
        yield replace(_joined(operation, runs), name=name, purpose=purpose)


def twin(operation: Operation, case: Case) -> Case:
    """The case, moved by an eighth of its margin: that changes rounding errors, but no others.

    The move is a function of the value, so equal values stay equal.
    """
    size, kept = FORMATS[case.coarsest].margin / 8, {*operation.scalars, *operation.fixed}
    kept |= {x for x in case.inputs if operation.kind(x).exact or not operation.kind(x).own}
    moving = {name: x for name, x in case.inputs.items() if name not in kept}
    inputs = {n: rounded(x + size * x * np.sin(1e4 * x), "float32") for n, x in moving.items()}
    finer = {"bfloat16": "float16", "float16": "float32"}.get(case.coarsest, "float64")
    purpose = f"nearly {case.name} again, to tell rounding from error"
    return Case(f"{case.name}_moved", purpose, case.inputs | inputs, finer)


@np.errstate(all="ignore")
def draw(operation: Operation, recipe: Recipe, seed: int, precision: str | None) -> Case | None:
    """The first draw that has the recipe's margin and shows its inputs, or the best of several.

    None if that is too near a kink for every format.
    """
    label = zlib.crc32(recipe.name.removesuffix("_cut").encode())
    rng = np.random.default_rng([seed, label, recipe.run])
    cheap = _numbers(operation, recipe) < SMALL // 2 and _steps(operation, recipe) <= 16
    best, best_merit = None, (FORMATS["float64"].margin, 0.0)
    for _ in range(recipe.tries if cheap else 2):
        inputs, margin = operation.draw(recipe, rng)
        if not (kept := [name for name in FORMATS if margin >= FORMATS[name].margin]):
            continue
        inputs = {
            name: rounded(x, "float32" if operation.kind(name).exact else precision or "float32")
            for name, x in with_values(inputs, recipe.values).items()
        }
        coarsest = min(kept[-1], recipe.coarsest, key=rank)
        case = Case(recipe.name, recipe.purpose, with_values(inputs, operation.fixed), coarsest)
        if not (shown := _shown(operation, recipe, case)):
            continue
        if coarsest == recipe.coarsest and (shown >= VISIBLE or recipe.run):
            return case
        merit = min(margin, FORMATS[recipe.coarsest].margin), shown
        if merit > best_merit:
            best, best_merit = case, merit
    return best


def _shown(operation: Operation, recipe: Recipe, case: Case) -> float:
    """How well the case shows what it is meant to. 0 if, at a user's sizes, its values blow up."""
    if not recipe.shows:
        return VISIBLE
    with suppress(ValueError):
        key = measure(operation, case)
        if max(map(largest, key.scales.values())) < 1e3:
            return min(visibility(operation, key, x, case.coarsest) for x in recipe.shows)
    return 0


def _reshaped(operation: Operation, shape: Sizes, precision: str | None) -> list[Recipe]:
    """The recipes with the user's sizes, less those that then repeat another."""
    fixed: dict[str, Any] = {}
    for name, value in shape.items():
        if name not in operation.adjustable:
            sizes = ", ".join(operation.adjustable)
            raise ValueError(f"{operation.name} has no size called {name}; it has {sizes}")
        if name == "widths":
            fixed[name] = tuple(checks.integer(name, w) for w in checks.sequence(name, value))
        else:
            fixed[name] = checks.integer(name, value)
    require_steps(fixed)
    recipes: dict[tuple[Any, ...], Recipe] = {}
    for original in operation.recipes:
        recipe = replace(original, **fixed)
        if recipe.shows and recipe != original:  # No search can make up for other sizes.
            recipe = replace(recipe, tries=3)
        if not recipe.trait and recipe != original:
            coarsest = max(recipe.coarsest, precision or "float64", key=rank)
            name = f"own_shape_{len(recipes)}"
            recipe = replace(recipe, name=name, purpose="the sizes asked for", coarsest=coarsest)
        as_designed = recipe.shows and recipe.k == original.k > MAX_COARSE_STEPS
        if _steps(operation, recipe) > MAX_COARSE_STEPS and not as_designed:
            recipe = replace(recipe, coarsest="float32")
        key = (recipe.trait, *(getattr(recipe, size) for size in operation.adjustable))
        recipes.setdefault(key, recipe)
    return list(recipes.values())


def require_steps(lengths: Sizes) -> None:
    """Refuse a case that would take too long. A whole learner's T holds several windows."""
    for name, limit in ("k", MAX_STEPS), ("m", MAX_STEPS), ("T", 10 * MAX_STEPS):
        if lengths.get(name, 1) > limit:
            raise ValueError(f"{name} may be at most {limit:,} steps, not {lengths[name]:,}")


def _steps(operation: Operation, recipe: Recipe) -> int:
    return sum(getattr(recipe, size) for size in ("k", "m") if size in operation.adjustable)


def _numbers(operation: Operation, recipe: Recipe) -> int:
    """The larger of a case's counts of parameters and of activations."""
    steps = _steps(operation, recipe)
    if "n_inputs" not in operation.adjustable:
        return max(steps, 1) * recipe.widths[-1]
    return max(mlp.count_parameters(recipe.sizes), steps * sum(recipe.sizes))
