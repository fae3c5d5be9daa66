"""Deep generative replay (Shin et al. 2017), with a VAE as in van de Ven and Tolias 2019.

No old data is kept. The VAE as it was before a task makes up inputs, and the classifier as it was
labels them. On task t, both learn from real data with weight 1/t, and from those with the rest.
"""

from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np

from reference import adam, mlp
from reference.backend import Array
from reference.continual import losses, predictor, vae
from reference.continual.baselines import FineTuning
from reference.continual.classifier import Examples, join
from reference.runtime import checks
from reference.runtime.npz import Saved
from reference.runtime.settings import fixed


@dataclass(eq=False, kw_only=True)
class GenerativeReplay(FineTuning):
    """The VAE has the classifier's widths and optimiser, and codes of `latent` numbers."""

    latent: int = fixed(100, checks.integer)

    def start(self) -> None:
        sizes = vae.sizes(self.n_inputs, self.widths, self.latent)
        checks.size("the VAE", sum(map(mlp.count_parameters, sizes)))
        super().start()
        self.vae = vae.VAE(*(predictor.initialize(s, self.generator, self.dtype) for s in sizes))

    def train(self, task: Examples) -> None:
        if task.inputs.min() < 0 or task.inputs.max() > 1:
            raise ValueError("inputs must be from 0 to 1, as the VAE's outputs are: scale them")
        teacher, old_vae, t = deepcopy(self.network), self.vae, len(self.classes)
        self.vae = deepcopy(old_vae)
        moments = [adam.start(network.flat) for network in self.vae]
        for rows in self.batches(len(task.labels)):
            parts = [task.take(rows)]
            if t > 1:
                parts.append(self.make_up(teacher, old_vae, len(rows)))
            shares = np.array([1 / t, 1 - 1 / t][: len(parts)], self.dtype)
            batch, weights = join(parts), shares.repeat(len(rows))[:, None] / len(rows)

            self.descend(self.network.flat, self.gradient(batch, weights), self.moments)
            gradients = vae.gradient(self.vae, batch.inputs, self.noise(len(weights)), weights)
            for network, gradient, its_moments in zip(self.vae, gradients, moments, strict=True):
                self.descend(network.flat, gradient, its_moments)

    def make_up(self, teacher: mlp.Network, old_vae: vae.VAE, count: int) -> Examples:
        """With separate heads, each example is given to an earlier task at random."""
        inputs, old = vae.generate(old_vae, self.noise(count)), self.classes[:-1]
        tasks = self.generator.integers(len(old), size=count)
        choice = old[tasks] if self.separate_heads else np.any(old, axis=0)
        labels = losses.restrict(predictor.outputs(teacher, inputs), choice).argmax(axis=1)
        return Examples(inputs, labels, tasks)

    def gradient(self, batch: Examples, weights: Array) -> Array:
        """Of the cross-entropies' weighted sum.  weights: (k, 1)."""
        activations = predictor.forward(self.network, batch.inputs)
        grad_logits = len(weights) * weights * self.logit_gradient(activations[-1], batch)
        return predictor.backward(self.network, activations, grad_logits)

    def noise(self, count: int) -> Array:
        """(count, latent), from N(0, 1)."""
        return self.generator.normal(size=(count, self.latent)).astype(self.dtype)

    def state(self) -> dict[str, Any]:
        return super().state() | {name: part.flat for name, part in self.vae._asdict().items()}

    def restore(self, saved: Saved) -> None:
        super().restore(saved)
        sizes = vae.sizes(self.n_inputs, self.widths, self.latent)
        parts = zip(vae.VAE._fields, sizes, strict=True)
        self.vae = vae.VAE(*(self.read_network(saved, *part) for part in parts))
