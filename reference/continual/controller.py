"""A recurrent policy that makes a short sequence of choices, and its gradient for REINFORCE.

An LSTM (Hochreiter and Schmidhuber 1997) reads its last choice, one-hot, and scores the next:

    (i, f, o, g) = [a, h] A + b        c′ = σ(f) c + σ(i) tanh g        h′ = σ(o) tanh c′
"""

from typing import NamedTuple

import numpy as np

from reference import mlp
from reference.backend import Array
from reference.continual import losses, predictor


class Step(NamedTuple):
    """One choice, and what the backward pass needs of it."""

    read: Array  # [a, h]
    gates: Array  # σ(i), σ(f), σ(o), tanh g: (4, width)
    old_cell: Array  # c
    cell: Array  # c′
    hidden: Array  # h′
    policy: Array  # π
    choice: int


class Controller:
    """The LSTM and its readout, as one vector. The first policy is uniform."""

    def __init__(self, n_choices: int, width: int, rng: np.random.Generator) -> None:
        self.sizes = (n_choices + width, 4 * width), (width, n_choices)
        lstm = predictor.initialize(self.sizes[0], rng).flat
        self.flat = np.concatenate([lstm, np.zeros(mlp.count_parameters(self.sizes[1]))])

    def layers(self, flat: Array) -> list[mlp.Layer]:
        """The LSTM's part of a vector, and the readout's."""
        parts = zip(np.split(flat, [mlp.count_parameters(self.sizes[0])]), self.sizes, strict=True)
        return [mlp.Network(part, sizes).layers[0] for part, sizes in parts]

    def sample(self, length: int, rng: np.random.Generator) -> list[Step]:
        """Draw a sequence of choices, from a = h = c = 0."""
        (width, n_choices), (lstm, readout) = self.sizes[1], self.layers(self.flat)
        read, cell, steps = np.zeros(n_choices + width), np.zeros(width), []
        for _ in range(length):
            sums = (read @ lstm.weight + lstm.bias).reshape(4, width)
            i, f, o, g = gates = np.vstack([(1 + np.tanh(sums[:3] / 2)) / 2, np.tanh(sums[3])])
            old_cell, cell = cell, f * cell + i * g
            hidden = o * np.tanh(cell)
            policy = losses.softmax(hidden @ readout.weight + readout.bias)
            choice = int(rng.choice(n_choices, p=policy))
            steps.append(Step(read, gates, old_cell, cell, hidden, policy, choice))
            read = np.concatenate([np.arange(n_choices) == choice, hidden])
        return steps

    def score(self, steps: list[Step]) -> Array:
        """∇ Σₜ log π(aₜ), by back-propagation through time."""
        (width, n_choices), (lstm, readout) = self.sizes[1], self.layers(self.flat)
        grad_lstm, grad_readout = self.layers(gradient := np.zeros_like(self.flat))
        grad_hidden = grad_cell = np.zeros(width)
        for step in reversed(steps):
            grad_logits = (np.arange(n_choices) == step.choice) - step.policy
            grad_readout.weight[...] += np.outer(step.hidden, grad_logits)
            grad_readout.bias[...] += grad_logits
            grad_hidden = grad_hidden + readout.weight @ grad_logits
            (i, f, o, g), squashed = step.gates, np.tanh(step.cell)
            grad_cell = grad_cell + grad_hidden * o * (1 - squashed**2)
            grad_sums = np.concatenate(
                [
                    grad_cell * g * i * (1 - i),
                    grad_cell * step.old_cell * f * (1 - f),
                    grad_hidden * squashed * o * (1 - o),
                    grad_cell * i * (1 - g**2),
                ]
            )
            grad_lstm.weight[...] += np.outer(step.read, grad_sums)
            grad_lstm.bias[...] += grad_sums
            grad_hidden, grad_cell = lstm.weight[n_choices:] @ grad_sums, grad_cell * f
        return gradient
