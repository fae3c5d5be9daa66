"""What an operation consists of: a contract, a specification, cases and wrong variants."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np

from reference.backend import Array, to_host
from reference.crosscheck.arrays import count_layers
from reference.runtime import checks

Arrays: TypeAlias = dict[str, Array]
Candidate: TypeAlias = Callable[[Arrays], Mapping[str, Any]]
Slips: TypeAlias = frozenset[str]
"""Deliberate errors, each "mistake" or "mistake/form"."""

SMALL = 10_000
"""Up to this many numbers, a case costs little more than the calls that it takes."""
LABELS = {"labels", "trajectory_labels", "held_out_labels"}
WHOLE = {"k", "m", "step", "cuts", "replay_indices", "terminated", "truncated", *LABELS}
SETTINGS = WHOLE | {"learning_rate", "learning_rates", "beta1", "beta2", "epsilon", "ridge"}
"""Inputs that programs keep outside their arrays, so that no coarse format rounds them."""
OWN = "own_inputs"
"""The name of the case that holds a user's arrays."""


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
    values: Mapping[str, float] = field(default_factory=dict, hash=False)  # Inputs set in advance.
    shows: tuple[str, ...] = ()  # Inputs in which a tenth's change should fail the case.
    tries: int = 13  # The most draws that go to finding a small case that is as asked.

    @property
    def sizes(self) -> tuple[int, ...]:
        return (self.n_inputs, *self.widths)

    def showing(self, *names: str, **values: float) -> "Recipe":
        """A recipe of these sizes, with `values` that give the named inputs a large effect."""
        name, purpose = f"{names[0]}_{self.name}", f"{' and '.join(names)} {self.purpose}"
        return replace(self, name=name, purpose=purpose, trait=name, values=values, shows=names)


MATTERS = Recipe("matters", "made to matter", 2, (3,), 1, 1, tries=80)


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
    conventions: tuple[str, ...] = ()  # Those in force. See `options.adapted`.
    fixed: Mapping[str, float] = field(default_factory=dict)

    @property
    def scalars(self) -> list[str]:
        """The inputs that are rates, limits and the like."""
        names = [name for name, axes in self.contract.items() if not axes or name in SETTINGS]
        return [name for name in names if name not in WHOLE]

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
                hint = "; a weight is (fan_in, fan_out), not (out, in)" * name.startswith("weight")
                raise ValueError(f"{name} must have shape {wanted}, not {shape}{hint}")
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
