"""Generate-and-test together with gradient descent (Javed 2020, Section 6.1.1).

The network has one hidden layer of ReLUs, and a first axis of runs. Descent moves all of it, and
now and then the least useful of its mature units gives way to a random one. Mahmood and Sutton 2013
judge a unit by its weight in the head, |W|. Continual backprop (Dohare et al. 2021) judges it by
what it adds to the prediction, |W| h.
"""

from dataclasses import dataclass

import numpy as np

from reference.backend import Array
from reference.continual import losses, predictor
from reference.mlp import Network

DECAY, MATURITY = 0.99, 100
"""Of the running mean that is a unit's utility; and the steps before a unit may be replaced."""


@dataclass(eq=False)
class Renewing:
    """At each step, a share `replacement_rate` of the units falls due. With 0 it is descent."""

    network: Network  # (R, P)
    rng: np.random.Generator
    learning_rate: float
    replacement_rate: float = 0.0
    by_contribution: bool = False
    hidden_learns: bool = True

    def __post_init__(self) -> None:
        self.utility, self.age = np.zeros((2, *self.network.layers[0].bias.shape))
        self.due = 0.0

    def step(self, inputs: Array, targets: Array) -> Array:
        """Learn from one sample, (R, 1, n) and (R, 1, 1). Returns its squared errors, (R,)."""
        activations = _, hidden, outputs = predictor.forward(self.network, inputs)
        grad_outputs = losses.squared_error_gradient(outputs, targets)
        deltas = predictor.deltas(self.network, activations, grad_outputs)
        deltas[0] *= self.hidden_learns
        gradient = predictor.collect(self.network.sizes, activations, deltas)
        self.network.flat -= self.learning_rate * gradient

        worth = abs(self.network.layers[1].weight[..., 0])
        if self.by_contribution:
            worth *= hidden[:, 0]
        self.utility += (1 - DECAY) * (worth - self.utility)
        self.age += 1
        self.due += self.replacement_rate * self.age.shape[1]
        while self.due >= 1:
            self.due -= 1
            self.replace()
        return (outputs - targets).ravel() ** 2

    def replace(self) -> None:
        """In each run, draw the weakest mature unit again, with no say in the prediction."""
        (incoming, bias), (head, _) = self.network.layers
        means = self.utility / (1 - DECAY ** np.maximum(self.age, 1))  # They started from 0.
        for run, mature in enumerate(self.age >= MATURITY):
            if mature.any():
                unit = np.where(mature, means[run], np.inf).argmin()
                fresh = predictor.glorot_uniform(incoming.shape[1], len(mature), self.rng)
                incoming[run, :, unit] = fresh[:, unit]
                for array in bias, head, self.utility, self.age:
                    array[run, unit] = 0
