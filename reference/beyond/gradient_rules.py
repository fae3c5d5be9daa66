"""Two rules that move a linear head down its gradient, each a `head_rule.HeadRule`."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from reference import pln
from reference.backend import Array, dot, namespace
from reference.beyond.head_rule import Sample, Step
from reference.model import Arrays
from reference.runtime import checks, guard

DescentNotes = tuple[Array, Array, Array, pln.Rule]
"""The arguments of `pln.update`."""
IGNORES_STATE = {"mean_square": None}
"""The states' scale is no weight of a rule that reads only the features."""


def _rule(parameters: Arrays) -> pln.Rule:
    xp = namespace(parameters["log_l1"])
    return pln.Rule(xp.exp(parameters["log_step_size"]), xp.exp(parameters["log_l1"]))


@dataclass(frozen=True)
class Descent:
    """Javed 2020, Eq. 4.5, which `pln` specifies. θ is (log γ, log ω), and M is W.

    The derivatives are of each entry of ω. With `shared_l1`, `RuleOML` sums them.
    """

    step_size: float = 3e-3
    l1: float = 1.0
    max_gain: float | None = 1.0
    shared_l1: bool = False
    weight_names = IGNORES_STATE

    def __post_init__(self) -> None:
        checks.number("step_size", self.step_size, "(0, inf)")
        checks.number("l1", self.l1)
        checks.optional(checks.positive)("max_gain", self.max_gain)
        checks.flag("shared_l1", self.shared_l1)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({"max_gain": None} | state)  # A pickle that lacks it had no guard.

    def shifts(self, parameters: Arrays, features: Array) -> Arrays:
        """The guard: the logarithm of each step's damping, (k, ..., 1), is added to log γ."""
        damping = guard.damping(features, _rule(parameters), self.max_gain)
        return {} if damping is None else {"log_step_size": namespace(damping).log(damping)}

    def start(self, n_inputs: int, head: Array, rng: np.random.Generator) -> tuple[Arrays, Arrays]:
        with np.errstate(divide="ignore"):  # log 0 = −inf: an l1 strength of 0 stays 0.
            logs = np.log(np.outer([self.step_size, self.l1], np.ones_like(head)))
        return {"log_step_size": logs[0], "log_l1": logs[1]}, {"head": head}

    def step(self, parameters: Arrays, memory: Arrays, sample: Sample) -> Step:
        head, rule = memory["head"], _rule(parameters)
        prediction = pln.predict(head, sample.features)
        notes = head, sample.features, prediction - sample.target, rule
        return Step(prediction, {"head": pln.update(*notes)}, notes)

    def vjp(
        self, notes: DescentNotes, grad_prediction: Array, grad_memory: Arrays
    ) -> tuple[Arrays, Arrays, Array]:
        (head, features, error, rule), grad_next = notes, grad_memory["head"]
        grad_error = grad_prediction + dot(grad_next, pln.error_slope(features, error, rule))
        grad_head, by_prediction = pln.predict_vjp(head, features, grad_error)
        by_update, grad_rule = pln.update_vjp(head, features, error, rule, grad_next)
        grad_logs = {
            "log_step_size": grad_rule.step_size * rule.step_size,
            "log_l1": grad_rule.l1 * rule.l1,
        }
        return grad_logs, {"head": grad_next + grad_head}, by_prediction + by_update

    def jvp(
        self, notes: DescentNotes, d_parameters: Arrays, d_memory: Arrays, d_features: Array
    ) -> tuple[Array, Arrays]:
        (head, features, error, rule), d_head = notes, d_memory["head"]
        d_rule = pln.Rule(
            rule.step_size * d_parameters["log_step_size"], rule.l1 * d_parameters["log_l1"]
        )
        d_error = pln.predict_jvp(head, features, d_head, d_features)
        d_next = pln.update_jvp(head, features, error, rule, d_head, d_features, d_error, d_rule)
        return d_error, {"head": d_next}


@dataclass(frozen=True)
class IDBD:
    """Incremental Delta-Bar-Delta (Sutton 1992). With g = e r, the gradient of e²/2:

        β ← β − μ ⊙ g ⊙ h        α = exp β        W ← W − α ⊙ g
        h ← h ⊙ max(0, 1 − α ⊙ r²) − α ⊙ g

    h estimates ∂Wᵢ/∂βᵢ, so each step size descends the loss on its own. M is (W, β, h). θ is
    log μ, the meta step size, one for each feature.
    """

    step_size: float = 3e-3
    meta_step_size: float = 1e-3
    weight_names = IGNORES_STATE

    def __post_init__(self) -> None:
        checks.number("step_size", self.step_size, "(0, inf)")
        checks.number("meta_step_size", self.meta_step_size, "(0, inf)")

    def start(self, n_inputs: int, head: Array, rng: np.random.Generator) -> tuple[Arrays, Arrays]:
        beta, log_mu = np.log(np.outer([self.step_size, self.meta_step_size], np.ones_like(head)))
        return {"log_mu": log_mu}, {"head": head, "beta": beta, "h": np.zeros_like(head)}

    def step(self, parameters: Arrays, memory: Arrays, sample: Sample) -> Step:
        xp, head, h, r = namespace(sample.features), memory["head"], memory["h"], sample.features
        prediction = pln.predict(head, r)
        e, mu = prediction - sample.target, xp.exp(parameters["log_mu"])
        g = e * r
        beta = memory["beta"] - mu * g * h
        alpha = xp.exp(beta)
        move, decay = alpha * g, xp.maximum(1 - alpha * r * r, 0)
        after = {"head": head - move, "beta": beta, "h": h * decay - move}
        return Step(prediction, after, (head, h, r, e, mu, g, alpha, decay))

    def vjp(
        self, notes: tuple[Array, ...], grad_prediction: Array, grad_memory: Arrays
    ) -> tuple[Arrays, Arrays, Array]:
        head, h, r, e, mu, g, alpha, decay = notes
        grad_move = -grad_memory["head"] - grad_memory["h"]
        by_decay = -grad_memory["h"] * h * (decay > 0) * alpha * r
        grad_beta = grad_memory["beta"] + grad_move * alpha * g + by_decay * r
        grad_product = -grad_beta * mu  # Of g ⊙ h.
        grad_g = grad_move * alpha + grad_product * h
        grad_head, by_prediction = pln.predict_vjp(head, r, grad_prediction + dot(grad_g, r))
        grad_h = grad_memory["h"] * decay + grad_product * g
        before = {"head": grad_memory["head"] + grad_head, "beta": grad_beta, "h": grad_h}
        return {"log_mu": grad_product * g * h}, before, by_prediction + grad_g * e + 2 * by_decay

    def jvp(
        self, notes: tuple[Array, ...], d_parameters: Arrays, d_memory: Arrays, d_features: Array
    ) -> tuple[Array, Arrays]:
        head, h, r, e, mu, g, alpha, decay = notes
        d_head, d_h = d_memory["head"], d_memory["h"]
        d_e = pln.predict_jvp(head, r, d_head, d_features)
        d_g = d_e * r + e * d_features
        d_beta = d_memory["beta"] - mu * (d_parameters["log_mu"] * g * h + d_g * h + g * d_h)
        d_move = alpha * (d_beta * g + d_g)
        d_decay = -alpha * r * (d_beta * r + 2 * d_features) * (decay > 0)
        d_h = d_h * decay + h * d_decay - d_move
        return d_e, {"head": d_head - d_move, "beta": d_beta, "h": d_h}
