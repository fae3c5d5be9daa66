"""Treating the runs of a batch differently, with no more array operations than for one run."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from reference import adam
from reference.backend import Array, fused, namespace
from reference.model import Arrays, Optimizer


def index(array: Array, runs: Array) -> slice | Array:
    """What selects these entries of the first axis. All of them are a view, which is faster."""
    return slice(None) if len(runs) == len(array) else namespace(array).asarray(runs)


def take(array: Array, runs: Array) -> Array:
    """These entries of the first axis: a view if they are all, or else a copy."""
    return array[index(array, runs)]


def put(arrays: Arrays, runs: Array, values: Arrays) -> None:
    """Write `values`, with a first axis of these runs, into each array of the same name."""
    for name, array in arrays.items():
        array[index(array, runs)] = values[name]


def at_rates(optimizer: Optimizer, rates: Sequence[float]) -> Optimizer:
    """The optimiser, with its own moments, and a rate for each run."""
    if len(rates) == 1:  # Only `adam.step` keeps a large network in the CPU's cache.
        return replace(optimizer, rate=rates[0])
    return _EachRunApart(**vars(optimizer), rates=rates)


@dataclass(frozen=True)
class _EachRunApart(Optimizer):
    """Bit for bit an `Optimizer` for each run, with its own rate and count of steps."""

    rates: Sequence[float] = ()

    def step(self, values: Arrays, gradients: Arrays) -> None:
        for name, gradient in gradients.items():
            shared = name == "rule" and self.rule_rate is not None
            rates = [self.rule_rate or 0.0] * len(self.rates) if shared else self.rates
            if self.method == "adam":
                self._adam(values[name], gradient, self.moments[name], rates)
            else:
                values[name] -= _column(rates, gradient) * gradient

    def _adam(
        self, theta: Array, gradient: Array, moments: adam.Moments, rates: Sequence[float]
    ) -> None:
        moments.steps[...] += 1
        counts = moments.steps.reshape(len(rates), -1)[:, 0]
        pairs = zip(counts.tolist(), rates, strict=True)
        each = [adam.corrections(t, rate, self.betas, self.epsilon) for t, rate in pairs]
        size, offset = (_column(numbers, theta) for numbers in zip(*each, strict=True))
        move = fused(adam.move, namespace(theta))
        move(theta, gradient, moments.first, moments.second, self.betas, size, offset)
        if len(due := np.flatnonzero(counts % adam.FLUSH_EVERY == 0)):
            for moment in moments.first, moments.second:
                adam.flush(part := take(moment, due))
                put({"moment": moment}, due, {"moment": part})


def _column(numbers: Sequence[float], like: Array) -> Array:
    """A number for each run, ready to multiply `like`."""
    column = np.array(numbers).astype(like.dtype).reshape(-1, *[1] * (like.ndim - 1))
    return namespace(like).asarray(column)
