"""The learners that users hold for Javed 2020, Section 4.3.1. See `reference.baselines`."""

from dataclasses import dataclass
from functools import partial
from math import floor
from typing import Any

import numpy as np

from reference import adam, baselines, mlp
from reference.backend import Array
from reference.model import Arrays
from reference.runtime import checks, preview
from reference.runtime.learner import Learner
from reference.runtime.online_head import OnlineHeadLearner
from reference.runtime.settings import adjustable, fixed
from reference.window import Trace


@dataclass(eq=False, kw_only=True)
class OnlineSGD(Learner):
    """Adam moves the network and the head down  e² + ω ‖W‖₁  at every step.

    With k > 1 it waits for k steps and takes their mean, which the thesis does not do.
    """

    k: int = 1
    l1: float = adjustable(1e-3, checks.number)

    rebuilt = Learner.rebuilt | {"model", "grad_network"}
    refused = Learner.refused | dict.fromkeys(
        ("step_size", "shared_l1", "rule_learning_rate", "rule_scale", "clip", "max_gain"),
        "OnlineSGD has no such setting",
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

    def first_preview_step(self) -> preview.PreviewStep:
        return partial(preview.head_step, self.layers(), self.model.head, None, None)

    def start_weights(self) -> dict[str, adam.Moments]:
        self.model = baselines.Regressor(self.draw_network(), self.draw_head())
        self.grad_network = self.model.network.zeros_like()
        return {name: adam.start(array) for name, array in self.model.arrays().items()}

    def arrays(self) -> Arrays:
        return super().arrays() | self.model.arrays() | self.descent.arrays()


class RandomRLN(OnlineHeadLearner):
    """The network stays as it was drawn. γ and ω follow the meta-gradient, as in OML."""

    def learn(self, trace: Trace) -> None:
        baselines.random_rln(self.model, self.descent, trace)

    def idle_settings(self) -> dict[str, str]:
        return super().idle_settings() | idle_without_a_network(self)


def idle_without_a_network(learner: Learner) -> dict[str, str]:
    """Where only γ and ω learn, a rate of their own leaves nothing for `learning_rate` to move."""
    return {} if learner.rule_rate() is None else {"learning_rate": "rule_learning_rate is given"}


@dataclass(eq=False, kw_only=True)
class ERRLN(OnlineHeadLearner):
    """Random-RLN, whose network also learns from the latest `buffer_size` samples.

    After each window come `update_ratio` updates for each of its steps. Each is regression on a
    batch drawn with replacement, through the current head, and moves only the network.
    """

    buffer_size: int = fixed(1000, checks.integer)
    batch_size: int = adjustable(16, checks.integer)
    update_ratio: float = adjustable(1.0, checks.number)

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
        ratio = self.update_ratio
        due = floor(ratio * self.steps) - floor(ratio * (self.steps - self.k))
        stored = min(self.steps, self.buffer_size)
        draws = [rng.integers(stored, size=(due, self.batch_size)) for rng in self.rngs]
        runs, slots = self.xp.arange(len(draws))[:, None], self.xp.asarray(np.stack(draws, axis=1))
        return self.buffer_states[runs, slots], self.buffer_targets[runs, slots]

    def adjust(self, name: str, old: Any) -> None:
        self._check_sizes()
        super().adjust(name, old)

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
