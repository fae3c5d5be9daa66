"""Elastic weight consolidation (Kirkpatrick et al. 2017).

Each finished task leaves an anchor θ*, and a spring on each parameter as stiff as its Fisher.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from reference.backend import Array
from reference.continual import losses, predictor
from reference.continual.baselines import FineTuning
from reference.continual.classifier import Examples
from reference.mlp import Network
from reference.runtime import checks
from reference.runtime.npz import Saved
from reference.runtime.settings import adjustable


def fisher(network: Network, inputs: Array, active: Array | bool = True) -> Array:
    """The true Fisher's diagonal, (P,):  Fᵢ = mean_x Σ_c p(c|x) (∂ log p(c|x) / ∂θᵢ)².

    inputs: (N, n).  active: (classes,), those in the softmax. No label is used. One sample's
    gradient is an outer product h δᵀ, so its square is h² (δ²)ᵀ, and none has to be stored.
    """
    activations = predictor.forward(network, inputs)
    p = losses.softmax(losses.restrict(activations[-1], active))
    squares = [np.zeros_like(above) for above in activations[1:]]
    for c in np.flatnonzero(p.any(axis=0)):
        score = (np.arange(p.shape[1]) == c) - p  # ∂ log p(c|x) / ∂z
        for total, delta in zip(
            squares, predictor.deltas(network, activations, score), strict=True
        ):
            total += p[:, c, None] * delta**2
    return predictor.collect(network.sizes, [h**2 for h in activations], squares) / len(inputs)


def penalty(parameters: Array, anchors: Array, fishers: Array, strength: float) -> Array:
    """(λ/2) Σₖ Σᵢ Fₖᵢ (θᵢ − θ*ₖᵢ)².  parameters: (P,).  anchors, fishers: (tasks, P)."""
    return strength / 2 * (fishers * (parameters - anchors) ** 2).sum()


def penalty_gradient(parameters: Array, anchors: Array, fishers: Array, strength: float) -> Array:
    """λ Σₖ Fₖ ⊙ (θ − θ*ₖ): (P,)."""
    return strength * np.einsum("kp,kp->p", fishers, parameters - anchors)


@dataclass(eq=False, kw_only=True)
class EWC(FineTuning):
    """Fine-tuning plus the penalty. Plain descent on it diverges once rate · λ · Σₖ Fₖᵢ > 2."""

    strength: float = adjustable(100.0, checks.number)
    fisher_samples: int = adjustable(1000, checks.integer)

    def start(self) -> None:
        super().start()
        self.anchors = self.fishers = np.zeros((0, self.network.flat.size), self.dtype)

    def direction(self, batch: Examples) -> Array:
        pull = penalty_gradient(self.network.flat, self.anchors, self.fishers, self.strength)
        return super().direction(batch) + pull

    def train(self, task: Examples) -> None:
        super().train(task)
        inputs = self.sample(task, self.fisher_samples).inputs
        stiffness = fisher(self.network, inputs, self.active(task.tasks[0]))
        self.fishers = np.vstack([self.fishers, stiffness])
        self.anchors = np.vstack([self.anchors, self.network.flat])

    def state(self) -> dict[str, Any]:
        return super().state() | {"anchors": self.anchors, "fishers": self.fishers}

    def restore(self, saved: Saved) -> None:
        super().restore(saved)
        shape = len(self.classes), self.network.flat.size
        self.anchors = saved.read("anchors", shape, self.dtype)
        self.fishers = saved.read("fishers", shape, self.dtype)
