"""The learners that users hold for Javed 2020, Section 4.3.1. See `reference.baselines`."""

from dataclasses import dataclass
from functools import partial
from math import floor

import numpy as np

from reference import adam, baselines, mlp
from reference.backend import Array
from reference.model import Arrays
from reference.runtime import checks, preview
from reference.runtime.learner import WindowLearner
from reference.runtime.oml import Algorithm1
from reference.runtime.preview import PreviewStep
from reference.window import Trace


@dataclass(eq=False, kw_only=True)
class OnlineSGD(WindowLearner[baselines.Fit]):
    """Adam moves the network and the head down  e² + ω ‖W‖₁  at every step.

    With k > 1 it waits for k steps and takes their mean, which the thesis does not do.
    """

    k: int = 1
    l1: float = 1e-3

    adjustable = (*WindowLearner.adjustable, "l1")
    refused = WindowLearner.refused | dict.fromkeys(
        ("step_size", "rule_learning_rate", "rule_scale", "clip"), "OnlineSGD has no such setting"
    )

    def unroll(self, states: Array, targets: Array) -> baselines.Fit:
        return baselines.regression(self.layers(), self.model.head, states, targets)

    def learn(self, trace: baselines.Fit) -> None:
        baselines.online_sgd(self.model, self.descent, trace, self.l1, self.grad_network)

    def layers(self) -> list[mlp.Layer]:
        return self.model.network.layers

    def head_weights(self) -> Arrays:
        return {"head": self.model.head}

    def set_head_weights(self, new: Arrays) -> None:
        self.model.head[...] = new["head"]

    def first_preview_step(self) -> PreviewStep:
        return partial(preview.head_step, self.layers(), self.model.head, None)

    def check(self) -> None:
        super().check()
        self.l1 = checks.number("l1", self.l1)

    def start_weights(self) -> dict[str, adam.Moments]:
        self.model = baselines.Regressor(self.draw_network(self.sizes()), self.draw_head())
        self.grad_network = self.model.network.zeros_like()
        return {name: adam.start(array) for name, array in self.model.arrays().items()}

    def weight_arrays(self) -> Arrays:
        return self.model.arrays() | self.descent.arrays()


class RandomRLN(Algorithm1):
    """The network stays as it was drawn. γ and ω follow the meta-gradient, as in OML."""

    def learn(self, trace: Trace) -> None:
        baselines.random_rln(self.model, self.descent, trace)

    def rates_in_use(self) -> dict[str, bool]:
        used = super().rates_in_use()
        return used | {"learning_rate": used["learning_rate"] and self.rule_learning_rate is None}


@dataclass(eq=False, kw_only=True)
class ERRLN(Algorithm1):
    """Random-RLN, whose network also learns from the latest `buffer_size` samples.

    After each window come `update_ratio` updates for each of its steps. Each is regression on a
    batch drawn with replacement, through the current head, and moves only the network.
    """

    buffer_size: int = 1000
    batch_size: int = 16
    update_ratio: float = 1.0

    adjustable = (*Algorithm1.adjustable, "batch_size", "update_ratio")

    def learn(self, trace: Trace) -> None:
        self.remember(self.k)
        batches = zip(*self.recall(), strict=True)
        baselines.er_rln(self.model, self.descent, trace, batches, self.grad_network)

    def abandon_window(self) -> None:
        self.remember(self.filled)
        super().abandon_window()

    def remember(self, count: int) -> None:
        """Put step t in slot t mod buffer_size, for the `count` steps of the window."""
        kept = min(count, self.buffer_size)
        slots = self.xp.arange(self.steps - kept, self.steps) % self.buffer_size
        self.buffer_states[:, slots] = self.window_states[:, count - kept : count]
        self.buffer_targets[:, slots] = self.window_targets[:, count - kept : count]

    def recall(self) -> tuple[Array, Array]:
        """The batches that are now due: states (updates, R, B, n) and targets (updates, R, B)."""
        due = floor(self.update_ratio * self.steps) - floor(
            self.update_ratio * (self.steps - self.k)
        )
        stored = min(self.steps, self.buffer_size)
        draws = [rng.integers(stored, size=(due, self.batch_size)) for rng in self.rngs]
        runs, slots = self.xp.arange(len(draws))[:, None], self.xp.asarray(np.stack(draws, axis=1))
        return self.buffer_states[runs, slots], self.buffer_targets[runs, slots]

    def check(self) -> None:
        super().check()
        self.buffer_size = checks.integer("buffer_size", self.buffer_size)
        self.batch_size = checks.integer("batch_size", self.batch_size)
        self.update_ratio = checks.number("update_ratio", self.update_ratio)

    def adjust(self) -> None:
        self._check_sizes()
        super().adjust()

    def start(self) -> None:
        self._check_sizes()
        super().start()
        n_runs = len(self.rngs)
        self.buffer_states = self.xp.zeros((n_runs, self.buffer_size, self.n_inputs), self.dtype)
        self.buffer_targets = self.xp.zeros((n_runs, self.buffer_size), self.dtype)

    def shapes_to_check(self, n_runs: int) -> dict[str, tuple[int, ...]]:
        buffer = n_runs, self.buffer_size, self.n_inputs
        return super().shapes_to_check(n_runs) | {"buffer_states": buffer}

    def arrays(self) -> Arrays:
        buffer = {"buffer_states": self.buffer_states, "buffer_targets": self.buffer_targets}
        return super().arrays() | buffer

    def _check_sizes(self) -> None:
        n_runs, updates = len(self.rngs), floor(self.update_ratio * self.k) + 1
        checks.size("buffer_size", n_runs, self.buffer_size, self.n_inputs)
        per_sample = updates * self.n_inputs + sum(self.widths)
        checks.size("batch_size and update_ratio", n_runs, self.batch_size, per_sample)
