"""Building inputs that keep away from kinks, where a right program could land on either side.

A margin is the least distance from a kink, as a share of the size of the values concerned. Exact
zeros do not count: every format computes them exactly. At the thesis's size a whole draw almost
never has a margin, so each bias, head entry, state or error is drawn again on its own.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from numpy.random import Generator

from reference import mlp, pln
from reference.backend import Array
from reference.crosscheck.precision import FORMATS
from reference.crosscheck.recipe import Recipe

TRIES = 40


def safest(
    draw: Callable[[], Array], margins: Callable[[Array], Array], recipe: Recipe
) -> tuple[Array, float]:
    """Draw each row again until its margin suits the recipe. Returns them, and the least margin."""
    enough = FORMATS[recipe.coarsest].margin
    best = draw()
    best_margins = margins(best)
    for _ in range(TRIES):
        if best_margins.min() >= enough:
            break
        other = draw()
        other_margins = margins(other)
        better = (best_margins < enough) & (other_margins > best_margins)
        best[better], best_margins[better] = other[better], other_margins[better]
    return best, float(best_margins.min())


def from_zero(values: Array) -> Array:
    """|values|, but infinite for exact zeros."""
    return np.where(values == 0, np.inf, abs(values))


def near_one(rng: Generator, *shape: int) -> Array:
    """Sizes from 0.5 to 1.5, with either sign."""
    values = rng.uniform(-1, 1, shape)
    return values + np.copysign(0.5, values)


def network(recipe: Recipe, states: Array, rng: Generator) -> tuple[list[mlp.Layer], float]:
    """Layers whose biases keep every ReLU away from its kink on these states; and the margin."""
    unbiased = "no_bias" in recipe.values or recipe.shows  # A bias from zero shows each step taken.
    layers, margin, hidden = [], np.inf, states
    for width in recipe.widths:
        layer, least = (_unbiased_layer if unbiased else _layer)(recipe, hidden, width, rng)
        layers.append(layer)
        margin, hidden = min(margin, least), mlp.forward([layer], hidden)[-1]
    return layers, margin


def _layer(recipe: Recipe, below: Array, width: int, rng: Generator) -> tuple[mlp.Layer, float]:
    weight = rng.normal(size=(below.shape[-1], width))
    weight /= _size_of_sums(below, weight)  # Even narrow networks stay in float16's range.
    sums, draw = below @ weight, lambda: rng.normal(0.1, 0.5, width)
    bias, margin = safest(draw, lambda bias: abs(sums + bias).min(axis=0), recipe)
    bias[0] = 0.25 - sums[:, 0].min()  # One unit is always on: no gradient is all zero.
    if recipe.trait == "dead":
        bias[1::2] = -1 - sums[:, 1::2].max(axis=0)
    if recipe.trait == "zeros":
        weight[:, 1::4] = bias[1::4] = 0
    return mlp.Layer(weight, bias), margin


def _unbiased_layer(
    recipe: Recipe, below: Array, width: int, rng: Generator
) -> tuple[mlp.Layer, float]:
    """Here it is each unit's weights that are drawn again."""

    def draw() -> Array:
        units = rng.normal(size=(width, below.shape[-1]))
        units[0] *= np.sign(below[0] @ units[0])  # One is on at first: no gradient is all zero.
        units[1::2] = -abs(units[1::2]) if recipe.trait == "dead" else units[1::2]
        units[1::4] *= recipe.trait != "zeros"
        return units / _size_of_sums(below, units.T)

    units, margin = safest(draw, lambda units: from_zero(units @ below.T).min(axis=1), recipe)
    return mlp.Layer(units.T.copy(), np.zeros(width)), margin


def margins_of_states(layers: Sequence[mlp.Layer], states: Array) -> Array:
    """For each of the states, (k, n), how near any ReLU is to its kink: (k,)."""
    margins = [
        from_zero(hidden @ weight + bias).min(axis=-1) / _size_of_sums(hidden, weight)
        for (weight, bias), hidden in zip(layers, mlp.forward(layers, states), strict=False)
    ]
    return np.min([np.full(len(states), np.inf), *margins], axis=0)


def rule(recipe: Recipe, features: Array, steps: int, gain: float, rng: Generator) -> pln.Rule:
    """γ with Σγᵢrᵢ² up to about `gain`, and ω that shrinks the head by up to half in `steps`."""
    d = features.shape[-1]
    step_size = gain / (features**2).sum(axis=-1).max()
    l1 = 0.5 * head_size(d) / (step_size * max(steps, 3))
    step_sizes, strengths = step_size * abs(near_one(rng, d)), l1 * abs(near_one(rng, d))
    if "shared_l1" in recipe.values:
        strengths[:] = strengths[0]
    return pln.Rule(step_sizes, strengths)


def head_size(d: int) -> float:
    """The size of a head's entries that makes predictions about as large as features."""
    return d**-0.5


def first_head(recipe: Recipe, rng: Generator) -> Array:
    head = head_size(recipe.widths[-1]) * near_one(rng, recipe.widths[-1])
    if recipe.trait == "zeros":
        head[0] = 0  # Only one: once it moves, it is near the kink.
    return head


def margins_of_heads(heads: Array, steps: int) -> Array:
    """Each entry's margin. Rounding errors pile up in the head, so more steps need more room."""
    return from_zero(heads) / (head_size(heads.shape[-1]) * (1 + steps / 8))


def head_and_targets(
    recipe: Recipe, features: Array, rule: pln.Rule, rng: Generator
) -> tuple[Array, Array, float]:
    """A head (d,) and targets (k,) that keep the sign and the clip from their kinks; the margin.

    The errors are chosen first, and the targets follow. Given the errors, each entry of the head
    moves on its own, and so can be drawn again on its own.
    """
    k, rule = len(features), pln.Rule._make(map(recipe.values.get, rule._fields, rule))

    def from_clip(errors: Array) -> Array:
        if rule.clip is None:
            return np.full(k, np.inf)
        return abs(abs(2 * errors * features) - rule.clip).min(axis=-1) / (2 * rule.clip)

    errors, clip_margin = safest(partial(near_one, rng, k, 1), from_clip, recipe)

    def path(head: Array) -> Array:
        heads = [head]
        for feature, error in zip(features[:-1], errors[:-1], strict=True):
            heads.append(pln.update(heads[-1], feature, error, rule))
        return np.array(heads)

    draw = partial(first_head, recipe, rng)
    head, margin = safest(draw, lambda w: margins_of_heads(path(w), k).min(axis=0), recipe)
    return head, (pln.predict(path(head), features) - errors)[:, 0], min(margin, clip_margin)


def _size_of_sums(hidden: Array, weight: Array) -> float:
    """The typical size of h A, were there no cancelling."""
    norms = float(np.linalg.norm(hidden) * np.linalg.norm(weight))
    return norms / (hidden.size * weight.shape[1]) ** 0.5 or 1.0
