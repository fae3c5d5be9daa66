"""Proposal generators for Learning with Backtracking: Javed 2020, Sections 6.1.2 and 6.2.

A generator is any callable that takes a `Draft` and changes it in place.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np

from reference import mlp, oml, window
from reference.backend import Array, namespace, to_host
from reference.model import Arrays, Model, Optimizer

T = TypeVar("T")

EXPLORATION = 0.2
"""The share of its draws that `mixture` spreads evenly, whatever it has learned."""
RECENCY = 0.02
"""The weight of the latest verdict in `mixture`'s estimate of an acceptance rate."""


@dataclass(frozen=True)
class Draft:
    """A copy of one run's network and head, to be made into a proposal."""

    layers: list[mlp.Layer]
    head: Array  # (d,)
    momentum: list[mlp.Layer]  # Adam's first moments.
    descend: Callable[[float], None]  # Take OML's step for the last k samples, at a given rate.
    learning_rates: tuple[float, ...]
    rng: np.random.Generator  # The run's own. Draw from it, and the run can be repeated.
    last_accepted: bool  # The verdict on this run's previous proposal.
    memory: dict[str, Any]  # The generator's notes on this run; saved with the learner, as JSON.


@dataclass(frozen=True)
class Proposer:
    """A generator, with what it keeps during one run. This is the `propose` of `lwb.run`."""

    generator: Callable[[Draft], None]
    learning_rates: tuple[float, ...]
    rng: np.random.Generator
    memory: dict[str, Any] = field(default_factory=dict)

    def __call__(
        self, model: Model, optimizer: Optimizer, trace: window.Trace, last_accepted: bool
    ) -> None:
        """Change `model`, whose last k steps are in `trace`."""
        gradient = oml.meta_gradient(model, trace)
        self.generator(self.draft(model, optimizer, lambda: gradient, last_accepted))

    def draft(
        self, model: Model, optimizer: Optimizer, gradient: Callable[[], Arrays], accepted: bool
    ) -> Draft:
        """What the generator is shown. It chooses the learning rate: the optimiser's is unused."""

        def descend(rate: float) -> None:
            oml.descend(model, replace(optimizer, rate=rate), gradient())

        momentum = mlp.Network(optimizer.moments["network"].first, model.network.sizes)
        parts = model.network.layers, model.head, momentum.layers, descend
        return Draft(*parts, self.learning_rates, self.rng, accepted, self.memory)


def gradient(draft: Draft) -> None:
    """OML's update, at a learning rate drawn uniformly from the list (Section 6.1.3)."""
    draft.descend(pick(draft.learning_rates, draft.rng))


def random_search(draft: Draft) -> None:
    """Add Gaussian noise to one layer, with a scale drawn from the learning rates."""
    scale = pick(draft.learning_rates, draft.rng)
    for array in pick(draft.layers, draft.rng):
        array += namespace(array).asarray(draft.rng.normal(0, scale, array.shape), array.dtype)


def prune(draft: Draft) -> None:
    """Zero the smallest non-zero weights of one layer: a share drawn from the learning rates."""
    weight = pick(draft.layers, draft.rng).weight
    sizes = np.sort(abs(to_host(weight)), axis=None)
    sizes = sizes[sizes > 0]
    if len(sizes):
        share = min(pick(draft.learning_rates, draft.rng), 1.0)
        weight *= abs(weight) > float(sizes[int(share * (len(sizes) - 1))])


def architecture(draft: Draft) -> None:
    """Switch one unit off if it is on, or on, with new incoming weights, if it is off.

    A unit is off when all that enters it is zero. Then it gets no gradient, and stays off.
    """
    i = draft.rng.integers(len(draft.layers))
    (weight, bias), momentum = draft.layers[i], draft.momentum[i]
    unit = draft.rng.integers(len(bias))
    was_on = bool(weight[:, unit].any() or bias[unit])
    incoming = mlp.he_normal(len(weight), (len(weight),), draft.rng) * (not was_on)
    weight[:, unit] = namespace(weight).asarray(incoming, weight.dtype)
    bias[unit] = momentum.weight[:, unit] = momentum.bias[unit] = 0
    if i == len(draft.layers) - 1:
        draft.head[unit] = 0


def mixture(draft: Draft) -> None:
    """Draw one of the generators above, in proportion to how often it was accepted of late."""
    parts = (gradient, random_search, prune, architecture)
    rates = draft.memory.setdefault("acceptance_rates", [0.5] * len(parts))
    if (last := draft.memory.get("last_choice")) is not None:
        rates[last] += RECENCY * (draft.last_accepted - rates[last])
    weights = np.array(rates) + 1e-12
    chances = EXPLORATION / len(parts) + (1 - EXPLORATION) * weights / weights.sum()
    draft.memory["last_choice"] = choice = int(draft.rng.choice(len(parts), p=chances))
    parts[choice](draft)


GENERATORS = {f.__name__: f for f in (gradient, random_search, prune, architecture, mixture)}


def pick(options: Sequence[T], rng: np.random.Generator) -> T:
    """One of the options, each as likely as any other."""
    return options[int(rng.integers(len(options)))]
