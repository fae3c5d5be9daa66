"""Rehearsal: keep a bounded sample of the earlier tasks, and make half of each batch from it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from reference.continual.baselines import FineTuning
from reference.continual.classifier import Examples, join
from reference.runtime import checks
from reference.runtime.npz import Saved
from reference.runtime.settings import adjustable


@dataclass(eq=False, kw_only=True)
class Rehearsal(FineTuning):
    """Fine-tuning on each batch together with as many examples drawn from the memory."""

    memories: int = adjustable(1100, checks.count)

    def start(self) -> None:
        super().start()
        self.memory = Examples(np.zeros((0, self.n_inputs), self.dtype), *np.zeros((2, 0), int))
        self.seen = 0

    def step(self, batch: Examples) -> None:
        if kept := len(self.memory.labels):
            rows = self.generator.integers(kept, size=len(batch.labels))
            batch = join([batch, self.memory.take(rows)])
        super().step(batch)

    def train(self, task: Examples) -> None:
        if len(self.memory.labels) > self.memories:  # The setting was lowered.
            self.memory = self.sample(self.memory, self.memories)
        super().train(task)
        if self.memories:
            self.memory = self.reservoir(task)
        self.seen += len(task.labels)

    def reservoir(self, task: Examples) -> Examples:
        """A uniform sample of all examples so far. The new task's part of it is hypergeometric.

        If `memories` was raised, too few old examples may be left, and new ones fill the room.
        """
        size = min(self.memories, self.seen + len(task.labels))
        new = self.generator.hypergeometric(len(task.labels), self.seen, size)
        old = self.sample(self.memory, size - new)
        return join([old, self.sample(task, size - len(old.labels))])

    def state(self) -> dict[str, Any]:
        return super().state() | self.memory._asdict() | {"seen": self.seen}

    def restore(self, saved: Saved) -> None:
        super().restore(saved)
        self.memory = self.read_examples(saved, of_each_task=False)
        self.seen = checks.integer("seen", saved.header["seen"], least=len(self.memory.labels))
