"""Follow the meta-leader (Finn et al. 2019): MAML on the tasks seen so far, as their data arrive.

Its two rivals differ only in what they leave out:

    method   the outer step adapts   it draws from    adapts before predicting
    FTML     yes                     tasks 1 to t     yes
    FTL      no                      tasks before t   yes
    TOE      no                      tasks 1 to t     no
"""

from dataclasses import dataclass

import numpy as np

from reference import adam
from reference.continual import losses, maml, predictor
from reference.continual.maml import Batch
from reference.mlp import Network
from reference.runtime import checks


@dataclass(eq=False)
class Leader:
    """`data` holds what has arrived of each task. The last is the current one."""

    network: Network
    rng: np.random.Generator
    method: str = "FTML"
    learning_rate: float = 1e-3
    inner_rate: float = 0.1
    inner_steps: int = 5
    batch_size: int = 25
    loss: losses.Loss = losses.CROSS_ENTROPY

    def __post_init__(self) -> None:
        checks.choice("method", self.method, ("FTML", "FTL", "TOE"))
        self.moments = adam.start(self.network.flat)

    def step(self, data: list[Batch]) -> None:
        """One outer step, on two independent batches from a task drawn uniformly."""
        pool = data[:-1] if self.method == "FTL" else data
        if not pool:
            return
        inputs, targets = pool[self.rng.integers(len(pool))]
        rows = self.rng.integers(len(inputs), size=(2, self.batch_size))
        if self.method == "FTML":
            train, validation = ((inputs[half], targets[half]) for half in rows)
            inner = self.inner_rate, self.inner_steps, self.loss
            gradient = maml.gradient(self.network, train, validation, *inner)
        else:
            both = rows.ravel()
            gradient = predictor.gradient(self.network, inputs[both], targets[both], self.loss)
        adam.step(self.network.flat, gradient, self.moments, self.learning_rate)

    def adapted(self, task: Batch) -> Network:
        """The network to predict with, given all that has arrived of a task."""
        steps = 0 if self.method == "TOE" else self.inner_steps
        return maml.adapt(self.network, task, self.inner_rate, steps, self.loss)[-1]
