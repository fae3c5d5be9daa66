"""Crossprop (Veeriah, Zhang and Sutton 2017), OML's nearest relative (Javed 2020, Section 4.1).

One hidden layer φ = tanh(x U) feeds a head W. Backprop moves U for what it does to the prediction.
Crossprop moves it for what it did to the head's earlier updates, which a trace H keeps.
"""

from typing import NamedTuple

import numpy as np

from reference.backend import Array


class Shallow(NamedTuple):
    """The steps below change these arrays in place."""

    incoming: Array  # U: (n, d)
    head: Array  # W: (d,)
    trace: Array  # H: (n, d), which stands for ∂Wⱼ/∂Uᵢⱼ. Backprop leaves it alone.


def initialize(n_inputs: int, width: int, rng: np.random.Generator) -> Shallow:
    """As in the authors' code, U and W are drawn from N(0, 1). d is `width` and one for a bias."""
    incoming = rng.normal(size=(n_inputs, width + 1))
    return Shallow(incoming, rng.normal(size=width + 1), np.zeros_like(incoming))


def forward(network: Shallow, x: Array, target: float) -> tuple[Array, float]:
    """φ, (d,), whose last entry is held at 1, and the error  δ = y − W · φ."""
    features = np.tanh(x @ network.incoming)
    features[-1] = 1
    return features, target - network.head @ features


def backprop(network: Shallow, x: Array, target: float, rate: float) -> float:
    """Descend ½ δ², and return δ:   Uᵢⱼ += α δ Wⱼ xᵢ (1 − φⱼ²),   W += α δ φ."""
    (incoming, head, _), (features, error) = network, forward(network, x, target)
    incoming += np.outer(x, rate * error * head * (1 - features**2))
    head += rate * error * features
    return error


def crossprop(network: Shallow, x: Array, target: float, rate: float) -> float:
    """Uᵢⱼ += α δ φⱼ Hᵢⱼ,   Hᵢⱼ ← Hᵢⱼ (1 − α φⱼ²) + α δ xᵢ (1 − φⱼ²),   W += α δ φ.  Returns δ."""
    (incoming, head, trace), (features, error) = network, forward(network, x, target)
    incoming += rate * error * features * trace
    trace *= 1 - rate * features**2
    trace += np.outer(x, rate * error * (1 - features**2))
    head += rate * error * features
    return error
