"""The representation learning network (RLN), r = U_φ(s): Javed 2020, Eq. 3.3 and Section 4.3.2.

Every layer, the last one too, is  h′ = max(0, h A + b).  The ReLU's slope at 0 is 0.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from reference.backend import Array, namespace, outer_sum


class Layer(NamedTuple):
    """A layer's parameters, or a tangent or gradient of them."""

    weight: Array  # A: (..., fan_in, fan_out)
    bias: Array  # b: (..., fan_out)


class Network:
    """All layers in one vector, `flat` (..., P), for the optimiser; `layers` are views of it."""

    def __init__(self, flat: Array, sizes: Sequence[int]) -> None:
        self.flat, self.sizes = flat, tuple(sizes)
        self.layers: list[Layer] = []
        start = 0
        for fan_in, fan_out in pairwise(sizes):
            middle = start + fan_in * fan_out
            weight = flat[..., start:middle].reshape(*flat.shape[:-1], fan_in, fan_out)
            start = middle + fan_out
            self.layers.append(Layer(weight, flat[..., middle:start]))

    def __getstate__(self) -> dict[str, Any]:
        return {"flat": self.flat, "sizes": self.sizes}

    def __setstate__(self, state: dict[str, Any]) -> None:  # Copied views would be views no more.
        Network.__init__(self, state["flat"], state["sizes"])

    def arrays(self) -> dict[str, Array]:
        """The memory that the layers are views of, by name."""
        return {"network": self.flat}

    def map(self, function: Callable[[Array], Array]) -> "Network":
        """A network of `function(flat)`: a copy, say, or a view of one run."""
        return Network(function(self.flat), self.sizes)

    def zeros_like(self) -> "Network":
        """A network of the same shape, to hold a gradient."""
        return self.map(lambda array: namespace(array).zeros_like(array))


def count_parameters(sizes: Sequence[int]) -> int:
    """P, for sizes = (inputs, first width, ..., last width)."""
    return sum((fan_in + 1) * fan_out for fan_in, fan_out in pairwise(sizes))


def he_normal(fan_in: int, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
    """Weights from N(0, 2 / fan_in) (He et al. 2015)."""
    return rng.normal(0.0, np.sqrt(2 / fan_in), shape)


def initialize(sizes: Sequence[int], rng: np.random.Generator) -> Network:
    """He-initialised weights and zero biases, for one run."""
    network = Network(np.zeros(count_parameters(sizes)), sizes)
    for weight, _ in network.layers:
        weight[...] = he_normal(len(weight), weight.shape, rng)
    return network


def forward(layers: Sequence[Layer], states: Array) -> list[Array]:
    """h′ = max(0, h A + b), layer by layer.

    states: (..., k, n).  Returns [states, h₁, ..., h_L]; the last is the features, (..., k, d).
    """
    xp = namespace(states)
    activations = [states]
    for weight, bias in layers:
        hidden = activations[-1] @ weight
        hidden += bias[..., None, :]
        activations.append(xp.maximum(hidden, 0, out=hidden))
    return activations


def jvp(layers: Sequence[Layer], activations: list[Array], tangents: Sequence[Layer]) -> Array:
    """How the features move as the layers move along `tangents`: (..., k, d).

    dh′ = [h′ > 0] ⊙ (dh A + h dA + db),  with ds = 0.
    """
    d_hidden = namespace(activations[0]).zeros_like(activations[0])
    for layer, tangent, (below, above) in zip(layers, tangents, pairwise(activations), strict=True):
        d_sum = d_hidden @ layer.weight + below @ tangent.weight + tangent.bias[..., None, :]
        d_hidden = (above > 0) * d_sum
    return d_hidden


def vjp(
    layers: Sequence[Layer], activations: list[Array], grad_features: Array, out: Sequence[Layer]
) -> None:
    """Write the layers' gradient into `out`, given the features' gradient (..., k, d).

    With z̄ = [h′ > 0] ⊙ h̄′:   Ā = hᵀ z̄,   b̄ = Σₜ z̄ₜ,   h̄ = z̄ Aᵀ.
    """
    grad_hidden = grad_features
    for i in reversed(range(len(layers))):
        grad_sum = grad_hidden * (activations[i + 1] > 0)
        outer_sum(activations[i], grad_sum, out=out[i].weight)
        grad_sum.sum(axis=-2, out=out[i].bias)
        if i > 0:
            grad_hidden = grad_sum @ layers[i].weight.swapaxes(-1, -2)
