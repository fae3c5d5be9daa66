"""OML (Javed 2020, Algorithm 1) with any differentiable rule in place of Eq. 4.5."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from reference import adam, mlp
from reference.backend import Array, to_host
from reference.beyond import head_rule, rule_check
from reference.beyond.gradient_rules import IDBD, Descent
from reference.beyond.head_rule import HeadRule, Sample, Trace, prefixed
from reference.beyond.keyed_rule import KeyedKalman
from reference.model import Arrays
from reference.runtime import checks, guard, interrupts
from reference.runtime.learner import Learner
from reference.runtime.preview import Previewed, PreviewStep
from reference.runtime.settings import adjustable, reloadable

RULES = {rule.__name__: rule for rule in (Descent, IDBD, KeyedKalman)}
AS_IN_OML = {"memory.head": "head", "rule.log_step_size": "step_size", "rule.log_l1": "l1"}
"""What `get_weights` calls these arrays, unless the rule has `weight_names` of its own for them."""


def _as_rule(_: str, rule: Any) -> HeadRule:
    """A rule as it is, or the one of `RULES` that {"name": ..., **settings} describes."""
    if isinstance(rule, Mapping):
        settings = dict(rule)
        name = settings.pop("name", None)
        if name == "custom":
            raise ValueError("rule was your own, which files do not hold: pass it to load")
        return RULES[checks.choice("rule's name", name, RULES)](**settings)
    return rule_check.require_rule(rule)


@dataclass(eq=False, kw_only=True)
class RuleOML(Learner):
    """With its defaults, this is `OML`. docs/optimality.md explains the settings."""

    rule: Any = reloadable(Descent(), _as_rule)
    exact_gradient: bool = reloadable(True, checks.flag, former=False)
    rule_learning_rate: float | None = adjustable(None, checks.optional(checks.number))
    huber: float | None = adjustable(None, checks.optional(checks.positive))
    anneal_steps: int | None = adjustable(None, checks.optional(checks.integer))

    rebuilt = Learner.rebuilt | {"network", "grad_network", "parameters", "memory"}
    refused = Learner.refused | dict.fromkeys(
        ("step_size", "l1", "shared_l1", "rule_scale", "clip", "max_gain"),
        "RuleOML leaves that to its rule",
    )

    def __post_init__(self, rng: Any, seeds: Any) -> None:
        """Check a rule that is not ours. A copy or a pickle does not come this way."""
        super().__post_init__(rng, seeds)
        if type(self.rule) in RULES.values():
            return
        sizes = self.n_inputs, self.widths[-1], len(self.rngs)
        modes = ["vjp"] if self.exact_gradient else []
        if not (report := rule_check.examine(self.rule, *sizes, self.xp, modes)):
            message = f"rule: {report}"
            if all(name.startswith("vjp") for name in report.failed):
                message += "\n\nIf an inexact gradient is meant, pass exact_gradient=False."
            raise ValueError(message)

    def unroll(self, states: Array, targets: Array) -> Trace:
        start = self.layers(), self.rule, self.parameters, self.memory
        with interrupts.allowed():
            return head_rule.forward(*start, states, targets, self.mean_square**0.5)

    def learn(self, trace: Trace) -> None:
        """Line 13. The memory carries over to the next window; its dependence on φ does not."""
        with interrupts.allowed():
            grad = head_rule.gradient(self.layers(), trace, self.grad_network.layers, self.huber)
        grad = {name: self.xp.ascontiguousarray(grad[name]) for name in self.parameters}
        if self.shares_l1():
            grad["log_l1"][...] = grad["log_l1"].sum(axis=-1, keepdims=True)
        share, rate = self.annealing(), self.descent.rate
        rule_rate = rate if self.rule_learning_rate is None else self.rule_learning_rate
        of_network, of_rule = (replace(self.descent, rate=share * r) for r in (rate, rule_rate))
        of_network.step(self.network.arrays(), self.grad_network.arrays())
        of_rule.step(prefixed("moments", self.parameters), prefixed("moments", grad))
        for name, shift in trace.shifts.items():
            self.parameters[name] += self.xp.log(guard.lasting(self.xp.exp(shift[-1])))
        self.memory = {name: x.astype(self.dtype) for name, x in trace.steps[-1].memory.items()}
        latest = (self.window_states**2).mean(axis=1)  # The ones at the start count as a window.
        self.mean_square += (latest - self.mean_square) / (1 + self.steps // self.k)

    def shares_l1(self) -> bool:
        return isinstance(self.rule, Descent) and self.rule.shared_l1

    def annealing(self) -> float:
        """The rates' factor: 1 for the first half of `anneal_steps`, then a straight line to 0."""
        if self.anneal_steps is None:
            return 1.0
        return min(1.0, max(0.0, 2 * (1 - self.steps / self.anneal_steps)))

    def adjust(self, name: str, old: Any) -> None:
        if name.endswith("learning_rate") and not self.annealing():
            raise AttributeError(
                f"{name} cannot take effect: past anneal_steps ({self.anneal_steps:,}) every rate "
                "is 0. First raise anneal_steps, or make it None"
            )
        super().adjust(name, old)

    def idle_settings(self) -> dict[str, str]:
        idle = () if self.annealing() else ("optimizer", "betas", "epsilon", "huber")
        return super().idle_settings() | dict.fromkeys(idle, "the learner is past anneal_steps")

    def predict_checked(self, states: Array) -> Array:
        (parameters, memory), features = self._now(), self.features_checked(states)
        predictions = self.xp.zeros(states.shape[:2], self.dtype)
        for t in range(states.shape[1]):
            state, unknown = states[:, t] / self.mean_square**0.5, predictions[:, t, None]
            sample = Sample(state, features[:, t], unknown)
            step = self.rule.step(parameters, memory, sample)
            predictions[:, t] = step.prediction[:, 0]
        return predictions

    def first_preview_step(self) -> PreviewStep:
        scale = self.mean_square**0.5

        def step(parameters: Arrays, memory: Arrays, state: Array) -> Previewed:
            features = mlp.forward(self.layers(), state[:, None])[-1][:, 0]
            shifts = head_rule.shifts(self.rule, parameters, features[None])
            parameters = head_rule.shifted(parameters, shifts, 0)

            def learn(target: Array) -> head_rule.Step:
                sample = Sample(state / scale, features, target)
                return self.rule.step(parameters, memory, sample)

            prediction = learn(0 * state[:, :1]).prediction
            return prediction, lambda y: partial(step, parameters, learn(y).memory)

        return partial(step, self.parameters, self.memory)

    def gains(self, trace: Trace) -> Array | None:
        return next((self.xp.exp(-shift) for shift in trace.shifts.values()), None)

    def bare_rule(self) -> str | None:
        is_guarded = getattr(self.rule, "max_gain", None) is not None
        return f"rule={type(self.rule).__name__}(max_gain=None)" if is_guarded else None

    def likely_causes(self, step: int) -> list[str]:
        own = "step_size" if hasattr(self.rule, "step_size") else "step"
        return [f"the {own} of its rule ({type(self.rule).__name__})", *super().likely_causes(step)]

    def layers(self) -> list[mlp.Layer]:
        return self.network.layers

    def head_weights(self) -> Arrays:
        weights = self._weights(*self._now())
        return {name: self.xp.exp(x) if is_log else x for name, x, is_log in weights}

    def set_head_weights(self, new: Arrays) -> None:
        for name, array, is_log in self._weights(self.parameters, self.memory):
            array[...] = self.xp.log(new[name]) if is_log else new[name]

    def start_weights(self) -> dict[str, adam.Moments]:
        self.network = self.draw_network()
        self.grad_network = self.network.zeros_like()
        heads = to_host(self.draw_head()).astype(float)
        starts = [
            self.rule.start(self.n_inputs, head, rng)
            for head, rng in zip(heads, self.rngs, strict=True)
        ]
        self.parameters, self.memory = map(self._stack, zip(*starts, strict=True))
        self.mean_square: Array = self.xp.ones((len(heads), self.n_inputs), self.dtype)
        checks.size("rule, k and seeds", self.k, sum(x.size for x in self.memory.values()))
        moved = self.network.arrays() | prefixed("moments", self.parameters)
        return {name: adam.start(array) for name, array in moved.items()}

    def arrays(self) -> Arrays:
        shared, own = super().arrays(), self._rule_arrays(self.parameters, self.memory)
        return shared | self.network.arrays() | own | self.descent.arrays()

    def shapes_to_check(self, n_runs: int) -> dict[str, tuple[int, ...]]:
        shapes, declare = super().shapes_to_check(n_runs), getattr(self.rule, "array_shapes", None)
        own = declare(self.n_inputs, self.widths[-1]) if declare else {}
        return shapes | {name: (n_runs, *shape) for name, shape in own.items()}

    def stored_settings(self) -> dict[str, Any]:
        rule = {"name": "custom"}
        if type(self.rule) in RULES.values():
            own = {name: np.asarray(value).item() for name, value in vars(self.rule).items()}
            rule = {"name": type(self.rule).__name__, **own}
        return super().stored_settings() | {"rule": rule}

    @classmethod
    def read_settings(cls, stored: dict[str, Any]) -> dict[str, Any]:
        if isinstance(rule := stored.get("rule"), Mapping) and rule.get("name") == "Descent":
            stored = stored | {"rule": {"max_gain": None, **rule}}  # Without it, it had no guard.
        return super().read_settings(stored)

    def resume(self, progress: dict[str, Any], arrays: Arrays) -> None:
        """`load` may have been given another rule than the one that the arrays came from."""
        if self.shares_l1() and np.ptp(np.exp(to_host(arrays["rule.log_l1"])), axis=-1).any():
            raise ValueError("the rule has shared_l1=True, but the saved ω has unequal entries")
        super().resume(progress, arrays)

    def _rule_arrays(self, parameters: Arrays, memory: Arrays) -> Arrays:
        return head_rule.named(parameters, memory) | {"mean_square": self.mean_square}

    def _weights(self, parameters: Arrays, memory: Arrays) -> Iterator[tuple[str, Array, bool]]:
        """Each array's name for users, and whether it is the logarithm of what they are given."""
        names = AS_IN_OML | getattr(self.rule, "weight_names", {})
        for name, array in self._rule_arrays(parameters, memory).items():
            if shown := names.get(name, name):
                yield shown, array, shown != name and name.startswith("rule.log_")

    def _now(self) -> tuple[Arrays, Arrays]:
        """θ and M, also in the middle of a window."""
        if not self.filled:
            return self.parameters, self.memory
        trace, t = self.unroll_open_window(), self.filled - 1
        return head_rule.shifted(self.parameters, trace.shifts, t), trace.steps[t].memory

    def _stack(self, runs: tuple[Arrays, ...]) -> Arrays:
        return {
            name: self.xp.asarray(np.stack([run[name] for run in runs]).astype(self.dtype))
            for name in runs[0]
        }
