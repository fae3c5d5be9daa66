"""MbPA++ (de Masson d'Autume et al. 2019): an episodic memory, replayed rarely and read at test.

Each prediction starts from the trained weights W, adapts a copy on the input's nearest neighbours
in the memory, answers with the copy, and throws it away.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from reference import mlp
from reference.backend import Array
from reference.continual import predictor
from reference.continual.baselines import FineTuning
from reference.continual.classifier import Examples, join
from reference.mlp import Network
from reference.runtime import checks
from reference.runtime.npz import Saved
from reference.runtime.settings import adjustable

CHUNK = 2**19
"""About how many adapted parameters exist at once. Each query has its own copy of W."""


def nearest(keys: Array, queries: Array, count: int) -> Array:
    """The rows of `keys` (N, d) nearest in Euclidean distance to each query (Q, d): (Q, count)."""
    distances = np.vecdot(keys, keys) - 2 * queries @ keys.T  # Less ‖query‖², which ranks nothing.
    return np.argsort(distances, axis=1, kind="stable")[:, :count]


@dataclass(eq=False, kw_only=True)
class MbPA(FineTuning):
    """The defaults are MbPA++. With `replay_size=0` or `local_steps=0`, that part is off.

    `keys` names the encoder: "frozen" is the network's hidden layers as they were initialised,
    "drifting" the live ones, and "random" draws neighbours with no regard to the input.
    """

    replay_every: int = adjustable(10_000, checks.integer)
    replay_size: int = adjustable(100, checks.count)
    neighbours: int = adjustable(32, checks.integer)
    local_steps: int = adjustable(30, checks.count)
    local_rate: float = adjustable(1e-3, checks.number)
    proximity: float = adjustable(1e-3, checks.number)
    keys: str = adjustable("frozen", checks.one_of("frozen", "drifting", "random"))

    def start(self) -> None:
        super().start()
        self.frozen = Network(self.network.flat.copy(), self.sizes)
        self.memory: list[Examples] = []
        self.memory_keys: list[Array] = []
        self.since_replay = 0

    def adjust(self, name: str, old: Any) -> None:
        super().adjust(name, old)
        if name == "keys" and "drifting" in (old, self.keys):
            self.memory_keys = [self.encode(part.inputs) for part in self.memory]

    def encode(self, inputs: Array) -> Array:
        """(N, n) -> keys (N, d)."""
        encoder = self.network if self.keys == "drifting" else self.frozen
        return mlp.forward(encoder.layers[:-1], inputs)[-1]

    def step(self, batch: Examples) -> None:
        super().step(batch)
        self.memory.append(batch)
        self.memory_keys.append(self.encode(batch.inputs))
        due, self.since_replay = divmod(self.since_replay + len(batch.labels), self.replay_every)
        for _ in range(due if self.replay_size else 0):
            self.memory = [join(self.memory)]
            super().step(self.sample(self.memory[0], self.replay_size))

    def adapt(self, neighbours: Examples) -> Network:
        """For each query, descend  λ ‖W′ − W‖² + the mean loss on its neighbours (Q, K): (Q, P)."""
        local = Network(np.tile(self.network.flat, (len(neighbours.labels), 1)), self.sizes)
        for _ in range(self.local_steps):
            pull = 2 * self.proximity * (local.flat - self.network.flat)
            local.flat -= self.local_rate * (self.loss_gradient(local, neighbours) + pull)
        return local

    def outputs(self, inputs: Array, task: int | None) -> Array:
        if not (self.memory and self.local_steps and len(inputs)):
            return super().outputs(inputs, task)
        memory, keys = join(self.memory), np.concatenate(self.memory_keys)
        at_once = max(1, CHUNK // self.network.flat.size)
        answers = []
        for queries in np.split(inputs, range(at_once, len(inputs), at_once)):
            if self.keys == "random":
                rows = self.generator.integers(len(keys), size=(len(queries), self.neighbours))
            else:
                rows = nearest(keys, self.encode(queries), self.neighbours)
            local = self.adapt(memory.take(rows))
            answers.append(predictor.outputs(local, queries[:, None])[:, 0])
        return np.concatenate(answers)

    def state(self) -> dict[str, Any]:
        state = super().state() | {"frozen": self.frozen.flat, "since_replay": self.since_replay}
        if self.memory:
            state |= join(self.memory)._asdict() | {"keys": np.concatenate(self.memory_keys)}
        return state

    def restore(self, saved: Saved) -> None:
        super().restore(saved)
        self.frozen = self.read_network(saved, "frozen", self.sizes)
        self.since_replay = checks.integer("since_replay", saved.header["since_replay"], least=0)
        self.memory = [self.read_examples(saved)] if len(self.classes) else []
        self.memory_keys = [
            saved.read("keys", (len(kept.labels), self.widths[-1]), self.dtype)
            for kept in self.memory
        ]
