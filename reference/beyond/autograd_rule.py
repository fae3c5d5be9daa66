"""A `vjp` for a head rule that has none, from a `step` that is written with `autograd.numpy`."""

import importlib
from functools import partial
from typing import Any, cast

from reference.backend import Array
from reference.beyond import head_rule
from reference.beyond.head_rule import HeadRule, Sample, Step, has
from reference.model import Arrays

NO_VJP = "rule has no vjp, so its step must be written with autograd.numpy"


def with_vjp(rule: Any) -> HeadRule:
    """The rule itself, if it has one."""
    return rule if has(rule, "vjp") else cast(HeadRule, Differentiated(rule))


class Differentiated:
    """The rule, but a step's notes are its arguments: `vjp` takes that step again, on a tape."""

    def __init__(self, rule: Any) -> None:
        try:
            self.grad = importlib.import_module("autograd").grad
        except ImportError as error:
            raise ImportError(f"{NO_VJP}: run pip install autograd, or write a vjp") from error
        self.rule, self.start, self.shifts = rule, rule.start, partial(head_rule.shifts, rule)

    def step(self, parameters: Arrays, memory: Arrays, sample: Sample) -> Step:
        step = self.rule.step(parameters, memory, sample)
        return Step(step.prediction, step.memory, (parameters, memory, sample))

    def vjp(
        self, notes: tuple[Arrays, Arrays, Sample], grad_prediction: Array, grad_memory: Arrays
    ) -> tuple[Arrays, Arrays, Array]:
        """The gradient of the results' inner product with the gradients given."""
        parameters, memory, sample = notes

        def product(taped: Any) -> Array:
            theta, before = (dict(taped[i].items()) for i in (0, 1))
            step = self.rule.step(theta, before, sample._replace(features=taped[2]))
            of_memory = sum((step.memory[name] * x).sum() for name, x in grad_memory.items())
            return (step.prediction * grad_prediction).sum() + of_memory

        try:
            return self.grad(product)((parameters, memory, sample.features))
        except (TypeError, ValueError, AttributeError, NotImplementedError) as error:
            raise TypeError(f"{NO_VJP}, on a CPU. autograd cannot follow it: {error}") from error

    def jvp(self, notes: tuple[Arrays, Arrays, Sample], *tangents: Any) -> tuple[Array, Arrays]:
        return self.rule.jvp(self.rule.step(*notes).notes, *tangents)
