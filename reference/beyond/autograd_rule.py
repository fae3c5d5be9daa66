"""A `vjp` for a head rule that has none, from a `step` that is written with `autograd.numpy`."""

import importlib
from typing import Any

from reference.backend import Array
from reference.model import Arrays

NO_VJP = "rule has no vjp, so its step must be written with autograd.numpy"


def vjp(rule: Any, arguments: Any, grad_prediction: Array, grad_memory: Arrays) -> Any:
    """Take a step again, on a tape, and differentiate its inner product with these gradients."""
    try:
        grad = importlib.import_module("autograd").grad
    except ImportError as error:
        raise ImportError(f"{NO_VJP}: run pip install autograd, or write a vjp") from error
    parameters, memory, sample = arguments

    def product(taped: Any) -> Array:
        theta, before = (dict(taped[i].items()) for i in (0, 1))
        step = rule.step(theta, before, sample._replace(features=taped[2]))
        of_memory = sum((step.memory[name] * x).sum() for name, x in grad_memory.items())
        return (step.prediction * grad_prediction).sum() + of_memory

    try:
        return grad(product)((parameters, memory, sample.features))
    except (TypeError, ValueError, AttributeError, NotImplementedError) as error:
        raise TypeError(f"{NO_VJP}, on a CPU. autograd cannot follow it: {error}") from error
