"""The architecture of Javed 2020, Section 3.2: a head that learns at every step, by Eq. 4.5.

OML, ER-RLN, Random-RLN and LwB share it. They differ in how φ changes between windows.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

import numpy as np

from reference import adam, mlp, pln, window
from reference.backend import Array
from reference.model import Arrays, Model, Optimizer, start_moments
from reference.runtime import checks, preview
from reference.runtime.learner import WindowLearner
from reference.runtime.preview import PreviewStep
from reference.runtime.windows import T


@dataclass(eq=False, kw_only=True)
class OnlineHeadLearner(WindowLearner[T]):
    """A learner whose weights are a `Model`. docs/api.md explains the settings."""

    step_size: float = 3e-3
    l1: float = 1.0
    rule_learning_rate: float | None = None
    rule_scale: str = "log"
    clip: float | None = None

    starting_settings: ClassVar[tuple[str, ...]] = ("biases", "step_size", "l1", "rule_scale")
    adjustable: ClassVar[tuple[str, ...]] = (*WindowLearner.adjustable, "rule_learning_rate")

    def head_trace(self, trace: T) -> window.Trace:
        """What the predicting head did, out of all that a window computed."""
        raise NotImplementedError

    def predictor(self) -> Model:
        """The weights that make the predictions."""
        return self.model

    def layers(self) -> list[mlp.Layer]:
        return self.predictor().network.layers

    def head_weights(self) -> Arrays:
        model = self.predictor()
        head, (step_size, l1, _) = model.head, model.rule()
        if self.filled:
            head = self.head_trace(self.unroll_open_window()).heads[self.filled]
        return {"head": head, "step_size": step_size, "l1": l1}

    def set_head_weights(self, new: Arrays) -> None:
        model, values = self.predictor(), self.xp.stack([new["step_size"], new["l1"]], axis=1)
        model.head[...] = new["head"]
        model.rule_values[...] = self.xp.log(values) if model.logarithmic else values

    def first_preview_step(self) -> PreviewStep:
        model = self.predictor()
        return partial(preview.head_step, model.network.layers, model.head, self.rule_in_force())

    def rule_in_force(self) -> pln.Rule:
        """What the predicting head follows in the open window."""
        return self.predictor().rule()

    def rates_in_use(self) -> dict[str, bool]:
        return super().rates_in_use() | {"rule_learning_rate": bool(self.rule_learning_rate)}

    def gains(self, trace: T) -> Array:
        of_head = self.head_trace(trace)
        return pln.gain(of_head.features, of_head.rule)[..., 0].T

    def may_overshoot(self) -> bool:
        return -1 in self.health.overshot_at.tolist()

    def new_optimizer(self, moments: dict[str, adam.Moments]) -> Optimizer:
        return replace(super().new_optimizer(moments), rule_rate=self.rule_learning_rate)

    def check(self) -> None:
        super().check()
        self.step_size = checks.number("step_size", self.step_size, "(0, inf)")
        self.l1 = checks.number("l1", self.l1)
        self.rule_scale = checks.choice("rule_scale", self.rule_scale, ("log", "raw"))
        if self.rule_learning_rate is not None:
            self.rule_learning_rate = checks.number("rule_learning_rate", self.rule_learning_rate)
        if self.clip is not None:
            self.clip = checks.number("clip", self.clip, "(0, inf)")

    def start_weights(self) -> dict[str, adam.Moments]:
        network = self.draw_network(self.sizes())
        self.grad_network = network.zeros_like()
        self.model = self.new_model(network)
        return start_moments(self.model)

    def new_model(self, network: mlp.Network) -> Model:
        """The model before the first step."""
        head, logarithmic = self.draw_head(), self.rule_scale == "log"
        values = np.array([[self.step_size], [self.l1]]) * np.ones(head.shape[-1])
        with np.errstate(divide="ignore"):  # log 0 = −inf: an l1 strength of 0 stays 0.
            rule_values = self.draw(lambda _: np.log(values) if logarithmic else values)
        return Model(network, head, rule_values, logarithmic, self.clip)

    def weight_arrays(self) -> Arrays:
        return self.model.arrays() | self.descent.arrays()
