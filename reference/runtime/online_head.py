"""The architecture of Javed 2020, Section 3.2: a head that learns at every step, by Eq. 4.5.

OML, ER-RLN, Random-RLN and LwB share it. They differ in `learn`, how φ changes between windows.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from reference import adam, mlp, pln, window
from reference.backend import Array
from reference.model import Arrays, start_moments
from reference.runtime import guard, preview
from reference.runtime.checks import flag, number, one_of, optional, positive
from reference.runtime.guard import GuardedModel
from reference.runtime.learner import Learner
from reference.runtime.settings import adjustable, fixed, reloadable, starting


@dataclass(eq=False, kw_only=True)
class OnlineHeadLearner(Learner):
    """A learner whose weights are a `Model`. docs/api.md explains the settings."""

    step_size: float = starting(3e-3, positive)
    l1: float = starting(1.0, number)
    shared_l1: bool = fixed(False, flag)
    rule_learning_rate: float | None = adjustable(None, optional(number))
    rule_scale: str = starting("log", one_of("log", "raw"))
    clip: float | None = reloadable(None, optional(positive))
    max_gain: float | None = reloadable(1.0, optional(positive), former=None)

    rebuilt = Learner.rebuilt | {"model", "grad_network"}

    def unroll(self, states: Array, targets: Array) -> Any:
        return self.model.unroll(states, targets)

    def end_window(self, trace: Any) -> None:
        self.learn(trace)  # First, since its gradient is of γ as the window found it.
        if (damping := self.head_trace(trace).damping) is not None:
            guard.keep(self.model, damping[-1])

    def head_trace(self, trace: Any) -> window.Trace:
        """What the predicting head did, out of all that a window computed."""
        return trace

    def predictor(self) -> GuardedModel:
        """The weights that make the predictions."""
        return self.model

    def rule_in_force(self) -> pln.Rule:
        """What the predicting head follows at the start of the open window."""
        return self.predictor().rule()

    def layers(self) -> list[mlp.Layer]:
        return self.predictor().network.layers

    def head_weights(self) -> Arrays:
        model = self.predictor()
        head, rule = model.head, model.rule()
        if self.filled:
            trace = self.head_trace(self.unroll_open_window())
            head = trace.heads[self.filled]
            rule = rule if trace.damping is None else guard.rule_at(trace, self.filled - 1)
        return {"head": head, "step_size": rule.step_size, "l1": rule.l1}

    def shares_l1(self) -> bool:
        return self.shared_l1

    def set_head_weights(self, new: Arrays) -> None:
        model, values = self.predictor(), self.xp.stack([new["step_size"], new["l1"]], axis=1)
        model.head[...] = new["head"]
        model.rule_values[...] = self.xp.log(values) if model.logarithmic else values

    def first_preview_step(self) -> preview.PreviewStep:
        start = self.layers(), self.predictor().head, self.rule_in_force(), self.max_gain
        return partial(preview.head_step, *start)

    def gains(self, trace: Any) -> Array | None:
        of_head = self.head_trace(trace)
        if self.max_gain is None:
            return pln.gain(of_head.features, of_head.rule)
        return None if of_head.damping is None else 1 / of_head.damping

    def bare_rule(self) -> str | None:
        return None if self.max_gain is None else "max_gain=None"

    def likely_causes(self, step: int) -> list[str]:
        if self.max_gain is not None and self.max_gain > 1:
            return ["max_gain", *super().likely_causes(step)]
        return super().likely_causes(step)

    def start_weights(self) -> dict[str, adam.Moments]:
        network = self.draw_network()
        self.grad_network = network.zeros_like()
        self.model = self.new_model(network)
        return start_moments(self.model)

    def new_model(self, network: mlp.Network) -> GuardedModel:
        """The model before the first step."""
        head, logarithmic = self.draw_head(), self.rule_scale == "log"
        values = np.array([[self.step_size], [self.l1]]) * np.ones(head.shape[-1])
        with np.errstate(divide="ignore"):  # log 0 = −inf: an l1 strength of 0 stays 0.
            rule_values = self.draw(lambda _: np.log(values) if logarithmic else values)
        return GuardedModel(
            network, head, rule_values, logarithmic, self.clip, self.shared_l1, self.max_gain
        )

    def weight_arrays(self) -> Arrays:
        """The weights' and the optimiser's part of `arrays`."""
        return self.model.arrays() | self.descent.arrays()

    def arrays(self) -> Arrays:
        return super().arrays() | self.weight_arrays()
