"""What a learner is made of (Javed 2020, Section 3.2): a model, and an optimiser that moves it.

The model is φ = (network, γ, ω) and the head W. Both change only by writing into their arrays.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self, TypeAlias

from reference import adam, mlp, pln, window
from reference.backend import Array, namespace

Arrays: TypeAlias = dict[str, Array]
"""Arrays by name. A gradient has the names that `Model.arrays` gives to what it is of."""


@dataclass(frozen=True)
class Model:
    """The weights. All arrays have the same leading axes."""

    network: mlp.Network
    head: Array  # W: (..., d)
    rule_values: Array  # (..., 2, d): γ and ω, as the optimiser sees them.
    logarithmic: bool = True  # Whether it sees their logarithms, which keeps them positive.
    clip: float | None = None
    shared_l1: bool = False  # Whether ω is one scalar, which all its d entries hold.

    def rule(self) -> pln.Rule:
        """γ and ω."""
        values = self.rule_values
        if self.logarithmic:
            values = namespace(values).exp(values)
        return pln.Rule(values[..., 0, :].copy(), values[..., 1, :].copy(), self.clip)

    def rule_gradient(self, grad_rule: pln.Rule) -> Arrays:
        """The gradient of `rule_values`, given those of γ and ω:  ∂L/∂(log γ) = γ ⊙ ∂L/∂γ.

        The gradient of a shared ω is the sum of its entries' gradients.
        """
        xp = namespace(self.head)
        gradient = xp.empty_like(self.rule_values)
        grad_l1 = grad_rule.l1.sum(axis=-1, keepdims=True) if self.shared_l1 else grad_rule.l1
        gradient[..., 0, :], gradient[..., 1, :] = grad_rule.step_size, grad_l1
        return {"rule": gradient * xp.exp(self.rule_values) if self.logarithmic else gradient}

    def unroll(self, states: Array, targets: Array) -> window.Trace:
        """Run a window from here, changing nothing.  states: (..., k, n).  targets: (..., k)."""
        return window.forward(self.network.layers, self.head, self.rule(), states, targets)

    def arrays(self) -> Arrays:
        """Every array, by name; not copies."""
        return self.network.arrays() | {"head": self.head, "rule": self.rule_values}

    def map(self, function: Callable[[Array], Array]) -> Self:
        """A model of `function(array)` for every array: a copy, say, or a view of one run."""
        network, head = self.network.map(function), function(self.head)
        return replace(self, network=network, head=head, rule_values=function(self.rule_values))


@dataclass(frozen=True)
class Optimizer:
    """Adam (Table 4.1) or plain descent (Eq. 4.1), with the moments of each array that it moves."""

    moments: dict[str, adam.Moments]
    rate: float = 1e-4  # α
    rule_rate: float | None = None  # Of γ and ω. In the thesis it is α.
    betas: tuple[float, float] = (0.9, 0.999)
    epsilon: float = 1e-8
    method: str = "adam"  # Or "sgd".

    def step(self, values: Arrays, gradients: Arrays) -> None:
        """Move each of `values` that has a gradient."""
        for name, gradient in gradients.items():
            rate = self.rule_rate if name == "rule" and self.rule_rate is not None else self.rate
            if self.method == "adam":
                moments = self.moments[name]
                adam.step(values[name], gradient, moments, rate, self.betas, self.epsilon)
            else:
                values[name] -= rate * gradient

    def arrays(self) -> Arrays:
        """Every array, by name; not copies."""
        return {
            f"{name}_{field}": array
            for name, moments in self.moments.items()
            for field, array in moments._asdict().items()
        }

    def map(self, function: Callable[[Array], Array]) -> Self:
        """An optimiser of `function(array)` for every array."""
        moments = {name: adam.Moments(*map(function, old)) for name, old in self.moments.items()}
        return replace(self, moments=moments)


def start_moments(model: Model) -> dict[str, adam.Moments]:
    """For a new optimiser of φ."""
    return {name: adam.start(array) for name, array in model.arrays().items() if name != "head"}
