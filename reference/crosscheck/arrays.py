"""Reading and writing the dicts of arrays that every operation takes and returns."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from reference import mlp
from reference.backend import Array, namespace
from reference.model import Arrays


def count_layers(inputs: Mapping[str, Any]) -> int:
    """L, for inputs that hold `weight_0` to `weight_{L-1}`."""
    return sum(str(name).startswith("weight_") for name in inputs)


def layers_of(inputs: Arrays) -> list[mlp.Layer]:
    """The layers among the inputs; not copies."""
    depths = range(count_layers(inputs))
    return [mlp.Layer(inputs[f"weight_{i}"], inputs[f"bias_{i}"]) for i in depths]


def network_of(inputs: Arrays) -> mlp.Network:
    """A copy of the layers among the inputs, in one vector."""
    layers = layers_of(inputs)
    flat = namespace(layers[0].bias).concatenate([x.reshape(-1) for layer in layers for x in layer])
    return mlp.Network(flat, [len(layers[0].weight), *(len(layer.bias) for layer in layers)])


def with_values(inputs: Arrays, values: Mapping[str, Any]) -> Arrays:
    """The inputs, with every entry of those that `values` names set to its value."""
    return {n: np.full(np.shape(x), values[n]) if n in values else x for n, x in inputs.items()}


def indices(name: str, inputs: Arrays, limit: int | Array) -> Array:
    """An input as integers, each from 0 up to but not including `limit`."""
    if ((array := inputs[name]) < 0).any() or (array >= limit).any():
        raise ValueError(f"{name} must hold whole numbers from 0, below {np.squeeze(limit)}")
    return array.astype(int)


def learned(network: mlp.Network, inputs: Mapping[str, Any]) -> mlp.Network:
    """1 for each parameter, but 0 for the biases under the convention `no_bias`."""
    mask = network.zeros_like()
    for weight, bias in mask.layers:
        weight[...], bias[...] = 1, "no_bias" not in inputs
    return mask


def named(layers: Sequence[mlp.Layer], prefix: str = "") -> Arrays:
    """Layers under a contract's names. The last comes first, as in a backward pass."""
    last_first = [*enumerate(layers)][::-1]
    return {f"{prefix}{n}_{i}": x for i, layer in last_first for n, x in layer._asdict().items()}
