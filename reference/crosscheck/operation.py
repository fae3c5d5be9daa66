"""What an operation consists of: a contract, a specification, cases and wrong variants."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from reference import mlp
from reference.backend import Array, to_host
from reference.runtime import checks

Arrays: TypeAlias = dict[str, Array]
Candidate: TypeAlias = Callable[[Arrays], Mapping[str, Any]]
Slips: TypeAlias = frozenset[str]
"""Deliberate errors, each "mistake" or "mistake/form"."""

MAX_STEPS = 2_000
SETTINGS = frozenset(
    ("k", "m", "cuts", "labels", "learning_rate", "learning_rates", "beta1", "beta2", "epsilon")
)
"""Inputs that programs keep outside their arrays, so that no coarse format rounds them."""


@dataclass(frozen=True)
class Recipe:
    """What a case is to be like. One without a `trait` is there for its shape alone."""

    name: str
    purpose: str
    n_inputs: int = 3
    widths: tuple[int, ...] = (6, 5)
    k: int = 3
    m: int = 3
    trait: str = ""
    coarsest: str = "bfloat16"  # The coarsest format whose margin the case should keep.

    @property
    def sizes(self) -> tuple[int, ...]:
        return (self.n_inputs, *self.widths)


@dataclass(frozen=True)
class Case:
    """Inputs for an operation, and what they are there to test."""

    name: str
    purpose: str
    inputs: Arrays
    coarsest: str  # In a coarser format than this, a right program might cross a kink.

    @property
    def size(self) -> int:
        return sum(array.size for array in self.inputs.values())


@dataclass(frozen=True)
class Operation:
    """Something to check.

    `contract` maps each input to the names of its axes. In a name, `{i}` repeats it for each layer,
    of shape (fan_in, fan_out); the layers lead from the axis `n` to the axis `d`.
    """

    name: str
    contract: Mapping[str, str]
    compute: Callable[[Arrays], Arrays]  # Outputs come in the order in which they are computed.
    draw: Callable[[Recipe, np.random.Generator], tuple[Arrays, float]]  # Inputs, and margin.
    recipes: Sequence[Recipe]
    adjustable: tuple[str, ...]  # The fields of a recipe that a user may fix.
    wrong: Callable[[Arrays, Slips], Arrays]
    slips: Sequence[str]
    stepwise: tuple[str, ...] = ()  # Outputs whose first axis is time.
    caveat: str = ""  # What a pass in a format coarser than float32 does not show.

    def clean(self, inputs: Any) -> Arrays:
        """A user's inputs as float64 arrays, or an error that says how they break the contract."""
        if not isinstance(inputs, Mapping):
            raise TypeError(f"inputs must be a dict of arrays, not {type(inputs).__name__}")
        contract = self._spelled_out(max(1, count_layers(inputs)))
        if set(inputs) != set(contract):
            missing = [name for name in contract if name not in inputs]
            unknown = [name for name in inputs if name not in contract]
            raise ValueError(f"inputs of {self.name}: missing {missing}, unknown {unknown}")
        arrays = {name: to_host(checks.finite_array(name, inputs[name])) for name in contract}
        lengths: dict[str, int] = {}
        for name, axes in contract.items():
            shape = arrays[name].shape
            lengths = dict(zip(axes, shape, strict=False)) | lengths
            if shape != (wanted := tuple(lengths.get(axis, axis) for axis in axes)):
                raise ValueError(f"{name} must have shape {wanted}, not {shape}")
            if 0 in shape and name not in SETTINGS:
                raise ValueError(f"{name} is empty")
        return arrays

    def _spelled_out(self, n_layers: int) -> dict[str, list[str]]:
        sizes = ["n", *(f"width_{i}" for i in range(n_layers - 1)), "d"]
        contract = {}
        for name, axes in self.contract.items():
            for i in range(n_layers if "{i}" in name else 1):
                spelled = axes.replace("fan_in", sizes[i]).replace("fan_out", sizes[i + 1])
                contract[name.format(i=i)] = spelled.split()
        return contract


LAYERS = {"weight_{i}": "fan_in fan_out", "bias_{i}": "fan_out"}


def count_layers(inputs: Mapping[str, Any]) -> int:
    """L, for inputs that hold `weight_0` to `weight_{L-1}`."""
    return sum(str(name).startswith("weight_") for name in inputs)


def layers_of(inputs: Arrays) -> list[mlp.Layer]:
    """The layers among the inputs; not copies."""
    indices = range(count_layers(inputs))
    return [mlp.Layer(inputs[f"weight_{i}"], inputs[f"bias_{i}"]) for i in indices]


def network_of(inputs: Arrays) -> mlp.Network:
    """A copy of the layers among the inputs, in one vector."""
    layers = layers_of(inputs)
    flat = np.concatenate([array.ravel() for layer in layers for array in layer])
    return mlp.Network(flat, [len(layers[0].weight), *(len(layer.bias) for layer in layers)])


def whole(name: str, inputs: Arrays) -> int:
    """The count, from 1 to MAX_STEPS, that a scalar input holds."""
    if (value := float(inputs[name])) > MAX_STEPS:
        raise ValueError(f"{name} may be at most {MAX_STEPS:,}")
    return checks.integer(name, int(value) if value.is_integer() else value)


def named(layers: Sequence[mlp.Layer], prefix: str = "") -> Arrays:
    """Layers under a contract's names. The last comes first, as in a backward pass."""
    return {
        f"{prefix}{part}_{i}": array
        for i in reversed(range(len(layers)))
        for part, array in layers[i]._asdict().items()
    }


def buffers_for(layers: Sequence[mlp.Layer]) -> list[mlp.Layer]:
    """Arrays to write a gradient into."""
    return [mlp.Layer(weight.copy(), bias.copy()) for weight, bias in layers]
