"""The lower and upper baselines: learn each task with no thought for the others, or all at once."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from reference import adam
from reference.backend import Array
from reference.continual import predictor
from reference.continual.classifier import Classifier, Examples, join
from reference.runtime.npz import Saved


@dataclass(eq=False)
class FineTuning(Classifier):
    """One network and one optimiser for all tasks, descending the current task's loss."""

    def start(self) -> None:
        self.network = predictor.initialize(self.sizes, self.generator, self.dtype)
        self.moments = adam.start(self.network.flat)

    def train(self, task: Examples) -> None:
        for rows in self.batches(len(task.labels)):
            self.step(task.take(rows))

    def step(self, batch: Examples) -> None:
        """Learn from one batch."""
        self.descend(self.network.flat, self.direction(batch), self.moments)

    def direction(self, batch: Examples) -> Array:
        """What the optimiser is given as the gradient. EWC and GEM change this."""
        return self.loss_gradient(self.network, batch)

    def outputs(self, inputs: Array, task: int | None) -> Array:
        return predictor.outputs(self.network, inputs)

    def count_parameters(self) -> int:
        return self.network.flat.size

    def state(self) -> dict[str, Any]:
        return {"network": self.network.flat, **self.moments._asdict()}

    def restore(self, saved: Saved) -> None:
        self.network = self.read_network(saved, "network", self.sizes)
        shape = self.network.flat.shape
        first, second = (saved.read(name, shape, self.dtype) for name in ("first", "second"))
        self.moments = adam.Moments(first, second, saved.read("steps", (1,), "int64"))


@dataclass(eq=False)
class Joint(FineTuning):
    """Keeps all data, and at each new task trains from the start on all of it, shuffled."""

    def start(self) -> None:
        self.seen: list[Examples] = []
        self.first_draws = self.generator.bit_generator.state
        super().start()

    def train(self, task: Examples) -> None:
        self.seen = [join([*self.seen, task])]
        self.generator.bit_generator.state = self.first_draws
        super().start()
        super().train(self.seen[0])

    def state(self) -> dict[str, Any]:
        seen = self.seen[0]._asdict() if self.seen else {}
        return super().state() | seen | {"first_draws": self.first_draws}

    def restore(self, saved: Saved) -> None:
        super().restore(saved)
        self.seen = [self.read_examples(saved)] if len(self.classes) else []
        self.first_draws = np.random.PCG64().state = saved.header["first_draws"]  # Checks it.
