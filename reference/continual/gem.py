"""Gradient episodic memory (Lopez-Paz and Ranzato 2017).

A step must not, to first order, raise the loss on the examples kept from any earlier task.
g is the gradient on the current batch, and row k of G the gradient on all of task k's memory.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import nnls

from reference.backend import Array
from reference.continual.baselines import FineTuning
from reference.continual.classifier import Examples, join
from reference.runtime import checks
from reference.runtime.npz import Saved
from reference.runtime.settings import adjustable


def minimize(matrix: Array, linear: Array, bound: float) -> Array:
    """argmin ½ vᵀQv + cᵀv over v ≥ bound.  Q: (m, m), positive semi-definite; c in its range.

    With Q = AᵀA, this is non-negative least squares in v − bound.
    """
    scale = np.sqrt(matrix.diagonal())  # So that a short gradient is not taken for rounding.
    scale[scale == 0] = 1
    values, vectors = np.linalg.eigh(matrix / np.outer(scale, scale))
    kept = values > 10 * len(values) * np.finfo(float).eps
    roots, slopes = np.sqrt(values * kept), (linear + bound * matrix.sum(axis=1)) / scale
    goal = np.divide(-slopes @ vectors, roots, out=np.zeros_like(roots), where=kept)
    return bound + nnls((vectors * roots).T, goal, maxiter=100 * len(goal))[0] / scale


def multipliers(gradient: Array, memory_gradients: Array, margin: float, ridge: float) -> Array:
    """The dual programme:  v = argmin ½ vᵀ(GGᵀ + εI) v + (Gg)ᵀv  over v ≥ γ.

    g: (P,).  G: (tasks, P).  v: (tasks,).  γ is the margin and ε the ridge.
    """
    gram = (memory_gradients @ memory_gradients.T).astype(float)
    overlaps = (memory_gradients @ gradient).astype(float)
    if not np.isfinite([*gram, overlaps]).all():  # The run has diverged.
        return np.full(len(gram), np.nan, gradient.dtype)
    v = minimize(gram + ridge * np.eye(len(gram)), overlaps, margin)
    return v.astype(gradient.dtype)


def project(
    gradient: Array, memory_gradients: Array, margin: float = 0.0, ridge: float = 0.0
) -> Array:
    """g̃ = g if Gg ≥ 0, and otherwise g + Gᵀv: (P,).

    At γ = ε = 0 this is the nearest vector to g with G g̃ ≥ 0. With ε > 0, only G g̃ ≥ −εv holds.
    """
    if not (memory_gradients @ gradient < 0).any():
        return gradient
    return gradient + multipliers(gradient, memory_gradients, margin, ridge) @ memory_gradients


@dataclass(eq=False, kw_only=True)
class GEM(FineTuning):
    """Fine-tuning along the projected gradient. The defaults are those of the authors' code.

    Their ring buffer ends up with the last examples of a shuffled task: a uniform sample, as here.
    """

    memories: int = adjustable(256, checks.integer)
    margin: float = adjustable(0.5, checks.number)
    ridge: float = adjustable(1e-3, checks.number)

    def start(self) -> None:
        super().start()
        self.memory: list[Examples] = []

    def direction(self, batch: Examples) -> Array:
        gradient = super().direction(batch)
        if not self.memory:
            return gradient
        rows = np.stack([self.loss_gradient(self.network, kept) for kept in self.memory])
        return project(gradient, rows, self.margin, self.ridge)

    def train(self, task: Examples) -> None:
        super().train(task)
        self.memory.append(self.sample(task, self.memories))

    def state(self) -> dict[str, Any]:
        return super().state() | (join(self.memory)._asdict() if self.memory else {})

    def restore(self, saved: Saved) -> None:
        super().restore(saved)
        self.memory = []
        if len(self.classes):
            kept = self.read_examples(saved)
            self.memory = [kept.take(kept.tasks == k) for k in range(len(self.classes))]
