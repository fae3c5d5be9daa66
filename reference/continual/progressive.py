"""Progressive networks (Rusu et al. 2016, Eq. 1): a new column for each task, and the old frozen.

    hᵢ₊₁ᵏ = max(0, hᵢᵏ Aᵢᵏ + bᵢᵏ + Σ_{j<k} hᵢʲ Uᵢᵏʲ)

Each layer above the first also reads the layer below it in every earlier column. The lateral
weights U are linear: the paper's adapters are left out.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from reference import mlp
from reference.backend import Array, outer_sum
from reference.continual import predictor
from reference.continual.classifier import Classifier, Examples
from reference.runtime import checks
from reference.runtime.npz import Saved


def lateral_shapes(sizes: tuple[int, ...], n_earlier: int) -> list[tuple[int, int]]:
    """Of each layer's Uᵢ, stacked over j. The first layer's is empty."""
    return [(n_earlier * below * (i > 0), n) for i, (below, n) in enumerate(pairwise(sizes))]


def column_size(sizes: tuple[int, ...], n_earlier: int) -> int:
    """How many parameters a column has."""
    return mlp.count_parameters(sizes) + sum(m * n for m, n in lateral_shapes(sizes, n_earlier))


class Column:
    """One vector, `flat`. `own` views its A and b, and `laterals[i]` its Uᵢ, stacked over j."""

    def __init__(self, flat: Array, sizes: tuple[int, ...], n_earlier: int) -> None:
        shapes = lateral_shapes(sizes, n_earlier)
        ends = np.cumsum([mlp.count_parameters(sizes), *(rows * n for rows, n in shapes)])
        own, *rest = np.split(flat, ends[:-1])
        self.flat, self.own = flat, mlp.Network(own, sizes)
        self.laterals = [part.reshape(shape) for part, shape in zip(rest, shapes, strict=True)]

    def __setstate__(self, state: dict[str, Any]) -> None:  # Copied views would be views no more.
        sizes = state["own"].sizes
        Column.__init__(self, state["flat"], sizes, len(state["laterals"][-1]) // sizes[-2])


def forward(column: Column, inputs: Array, beside: list[Array]) -> list[Array]:
    """[x, h₁, ..., z].  beside[i] holds the earlier columns' hᵢ, side by side."""
    activations = [inputs]
    for layer, lateral, others in zip(column.own.layers, column.laterals, beside, strict=True):
        total = predictor.affine(layer, activations[-1]) + others @ lateral
        activations.append(total if len(activations) == len(beside) else np.maximum(total, 0))
    return activations


def side_by_side(columns: list[Column], inputs: Array, depth: int) -> list[Array]:
    """What these columns offer each layer of the next: nothing, then their h₁, their h₂, ..."""
    beside = [inputs[:, :0]] * depth
    for column in columns:
        hidden = forward(column, inputs, beside)[1:-1]
        beside[1:] = map(np.hstack, zip(beside[1:], hidden, strict=True))
    return beside


def backward(
    column: Column, activations: list[Array], beside: list[Array], grad_outputs: Array, out: Column
) -> None:
    """Write the column's gradient into `out`. It is a plain network's, and  Ūᵢ = (hᵢʲ)ᵀ δᵢ."""
    deltas = predictor.deltas(column.own, activations, grad_outputs)
    out.own.flat[...] = predictor.collect(column.own.sizes, activations, deltas)
    for others, delta, lateral in zip(beside, deltas, out.laterals, strict=True):
        outer_sum(others, delta, out=lateral)


@dataclass(eq=False)
class Progressive(Classifier):
    """Cannot forget, but needs each input's task, and its size is quadratic in their number."""

    def start(self) -> None:
        self.columns: list[Column] = []

    def train(self, task: Examples) -> None:
        layout = self.sizes, len(self.columns)
        checks.size("the new column", size := column_size(*layout))
        column, gradient = (Column(np.zeros(size, self.dtype), *layout) for _ in range(2))
        column.own.flat[...] = predictor.initialize(self.sizes, self.generator).flat
        for lateral in column.laterals:
            lateral[...] = predictor.glorot_uniform(len(lateral), lateral.shape[1], self.generator)
        frozen = side_by_side(self.columns, task.inputs, len(self.sizes) - 1)

        def gradient_on(rows: Array) -> Array:
            batch, beside = task.take(rows), [others[rows] for others in frozen]
            activations = forward(column, batch.inputs, beside)
            grad_logits = self.logit_gradient(activations[-1], batch)
            backward(column, activations, beside, grad_logits, gradient)
            return gradient.flat

        self.fit(column.flat, gradient_on, len(task.labels))
        self.columns.append(column)

    def outputs(self, inputs: Array, task: int | None) -> Array:
        *earlier, column = self.columns[: self.learned(task) + 1]
        return forward(column, inputs, side_by_side(earlier, inputs, len(self.sizes) - 1))[-1]

    def count_parameters(self) -> int:
        return sum(column.flat.size for column in self.columns)

    def state(self) -> dict[str, Any]:
        return {f"column_{k}": column.flat for k, column in enumerate(self.columns)}

    def restore(self, saved: Saved) -> None:
        self.columns = []
        for k in range(len(self.classes)):
            flat = saved.read(f"column_{k}", (column_size(self.sizes, k),), self.dtype)
            self.columns.append(Column(flat, self.sizes, k))
