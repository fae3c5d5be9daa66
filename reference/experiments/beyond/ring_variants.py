"""Learners and rings that each ask one question about Javed 2020, Chapters 5 and 6."""

from dataclasses import dataclass

import numpy as np

from reference import forward_mode, mlp, oml, pln
from reference.backend import Array, to_host
from reference.model import Model
from reference.runtime.lwb import AFTER, BEFORE, LwB
from reference.runtime.online_head import OnlineHeadLearner
from reference.runtime.streams import TenStateRing
from reference.window import Trace


@dataclass(eq=False, kw_only=True)
class Audited(LwB):
    """LwB, with a count of accepted proposals that raise, or double, the error on all states."""

    encoding: str = "standard"

    def accept(self, runs: Array) -> None:
        for run in runs.tolist():
            before, after = (self.error(self.side((side, run))[0]) for side in (BEFORE, AFTER))
            self.tally["harmful"][run] += after > before
            self.tally["ruinous"][run] += after > 2 * before
        super().accept(runs)

    def error(self, model: Model) -> float:
        features = mlp.forward(model.network.layers, self.all_states)[-1]
        return float(np.mean((to_host(features @ model.head) - self.all_targets) ** 2))

    def start(self) -> None:
        super().start()
        states, self.all_targets = TenStateRing(encoding=self.encoding).table()
        self.all_states = self.xp.asarray(states, self.dtype)
        self.tally |= {name: np.zeros(len(self.rngs), np.int64) for name in ("harmful", "ruinous")}


class Untruncated(OnlineHeadLearner):
    """OML whose gradient does not stop at the window's start: ∂W/∂φ is carried forward for ever.

    As in real-time recurrent learning, the older part of it was computed at an older φ.
    Its gradient is of the bare rule, so it needs `max_gain=None`.
    """

    def check(self) -> None:
        if self.max_gain is not None:
            raise ValueError("Untruncated differentiates the bare rule: pass max_gain=None")

    def learn(self, trace: Trace) -> None:
        model, d = self.model, self.widths[-1]
        steps = zip(self.window_states.swapaxes(0, 1), self.window_targets.T, strict=True)
        start = model.network.layers, model.head, model.rule()
        carry = forward_mode.gradient(*start, steps, self.sensitivity)
        gradient = carry.d_loss[..., 0].T.copy()
        grad_rule = model.rule_gradient(pln.Rule(gradient[:, -2 * d : -d], gradient[:, -d:]))
        grad_network = model.network.zeros_like()
        grad_network.flat += gradient[:, : -2 * d]
        oml.descend(model, self.descent, grad_network.arrays() | grad_rule)
        model.head[...], self.sensitivity[...] = trace.heads[-1], carry.d_head

    def start(self) -> None:
        super().start()
        n_all = mlp.count_parameters(self.sizes()) + 2 * self.widths[-1]
        self.sensitivity = self.xp.zeros((n_all, *self.model.head.shape), self.dtype)

    def arrays(self) -> dict[str, Array]:
        return super().arrays() | {"sensitivity": self.sensitivity}


class Shuffled(TenStateRing):
    """The ring's states, each drawn independently of the last."""

    def walk(self, run: int, steps: int) -> Array:
        return (self.rngs[run].random(steps) * len(self.states)).astype(np.int64)


@dataclass(eq=False, kw_only=True)
class Rings(TenStateRing):
    """Several rings in one batch: run i is on `variants[i % len(variants)]`, (states, targets)."""

    variants: tuple[tuple[tuple[float, ...], tuple[float, ...]], ...] = ()

    def table(self) -> tuple[Array, Array]:
        """As for one ring, with a first axis of runs."""
        rings = [
            TenStateRing(states=x, targets=y, encoding=self.encoding) for x, y in self.variants
        ]
        tables = [rings[run % len(rings)].table() for run in range(len(self.rngs))]
        states, targets = zip(*tables, strict=True)
        return np.stack(states), np.stack(targets)

    def advance(self, run: int, steps: int) -> tuple[Array, Array]:
        places = self.walk(run, steps)
        return self.all_states[run, places], self.all_targets[run, places]
