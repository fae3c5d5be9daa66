"""What an operation consists of: a contract, a specification, cases and wrong variants."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np

from reference.backend import Array, namespace, to_host
from reference.crosscheck.arrays import count_layers
from reference.crosscheck.recipe import Drawn, Recipe
from reference.runtime import checks

Arrays: TypeAlias = dict[str, Array]
Candidate: TypeAlias = Callable[[Arrays], Mapping[str, Any]]
Slips: TypeAlias = frozenset[str]
"""Deliberate errors, each "mistake" or "mistake/form"."""

SMALL = 10_000
"""Up to this many numbers, a case costs little more than the calls that it takes."""
MAX_STEPS = 2_000
OWN = "own_inputs"
"""How the name of a case that holds a user's arrays begins."""
GRADIENTS = ("grad", "fisher")
"""How the names of outputs that come from a backward pass begin."""


@dataclass(frozen=True)
class Input:
    """An entry of a contract. There, a string of axes alone stands for `Input(axes)`."""

    axes: str = ""
    own: bool = True  # Each run has its own.
    exact: bool = False  # Programs keep it outside their arrays, so no coarse format rounds it.
    whole: bool = False
    fixable: bool = False  # Though it is an array, a library may have one value for all of it.
    interval: str = ""

    def within(self, interval: str) -> "Input":
        return replace(self, interval=interval)

    @property
    def streamed(self) -> bool:
        """Whether its first axis grows with the length of a whole learner's stream."""
        return self.axes.partition(" ")[0] in ("T", "cycles", "windows")


Contract: TypeAlias = dict[str, str | Input]
LIMIT = Input(own=False)
SETTING = Input(own=False, exact=True)
DECAY = SETTING.within("[0, 1)")
"""A decay β, whose errors are measured as shares of 1 − β."""
COUNT = replace(SETTING, whole=True, interval=f"[1, {MAX_STEPS}]")
LAYERS: Contract = {"weight_{i}": "fan_in fan_out", "bias_{i}": "fan_out"}
"""`{i}` repeats an entry for each layer. The layers lead from the axis `n` to the axis `d`."""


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

    @property
    def is_own(self) -> bool:
        """Whether it holds a user's arrays, which were not drawn to keep away from kinks."""
        return self.name.startswith(OWN)


@dataclass(frozen=True)
class Operation:
    """Something to check. Its three functions are of one run."""

    name: str
    contract: Contract
    compute: Callable[[Arrays], Arrays]  # Outputs come in the order in which they are computed.
    draw: Callable[[Recipe, np.random.Generator], Drawn]
    wrong: Callable[[Arrays, Slips], Arrays]
    recipes: Sequence[Recipe]
    slips: Sequence[str]
    stepwise: tuple[str, ...] = ()  # Outputs whose first axis is time.
    backward: bool = False  # Whether those are computed from the last step to the first.
    idle: Callable[["Operation", Arrays], Arrays] | None = None  # The outputs if no gradient acted.
    overflows: str = ""  # The usual causes of NaN.
    coarse_pass: str = ""  # What to say of a pass in a format coarser than float32.
    symptoms: Callable[[Any], list[Any]] = lambda trial: []  # Guesses that no variant imitates.
    cancelled: Callable[["Operation", Arrays], Iterable[Arrays]] = lambda operation, inputs: ()
    conventions: tuple[str, ...] = ()  # The options in force. See `options.adapted`.
    fixed: Mapping[str, float] = field(default_factory=dict)
    runs: int | None = None

    def kind(self, name: str) -> Input:
        """Of an input. Layers and outputs are plain arrays of a run's own."""
        entry = self.contract.get(name, "")
        return Input(entry) if isinstance(entry, str) else entry

    def is_own_stream(self, case: Case) -> bool:
        """Whether a case holds a user's stream for a whole learner. It may have any length."""
        return case.is_own and self.kind("states").streamed

    @property
    def scalars(self) -> list[str]:
        """The inputs that are rates, limits and the like."""
        kinds = {name: self.kind(name) for name in self.contract}
        return [name for name, x in kinds.items() if (x.exact or not x.axes) and not x.whole]

    @property
    def adjustable(self) -> list[str]:
        """The fields of a recipe that a user may fix."""
        used = {x for name, axes in self._axes({}).items() for x in (name, *axes)}
        axes = {"n_inputs": "n", "widths": "d", "k": "k", "m": "m"}
        return [size for size, axis in axes.items() if axis in used]

    @np.errstate(all="ignore")
    def answers(self, inputs: Arrays) -> Arrays:
        """The specification's outputs for one run, as float64 arrays; or a ValueError."""
        for name in self.contract.keys() & inputs.keys():
            kind, x = self.kind(name), inputs[name]
            if kind.whole and (x % 1).any():
                raise ValueError(f"{name} must hold whole numbers")
            for end in (x.min(), x.max()) if kind.interval else ():
                checks.number(name, end, kind.interval)
        return {name: np.asarray(x, np.float64) for name, x in self.compute(inputs).items()}

    def all_answers(self, inputs: Arrays) -> Arrays:
        """`answers`, for all of a case's runs."""
        return self.join([self.answers(run) for run in self.split(inputs)])

    def split(self, arrays: Arrays) -> list[Arrays]:
        """Each run's inputs or outputs."""
        if self.runs is None:
            return [arrays]
        own = [name for name in arrays if self.kind(name).own]
        return [arrays | {name: arrays[name][i, ...] for name in own} for i in range(self.runs)]

    def join(self, runs: Sequence[Arrays]) -> Arrays:
        """The reverse of `split`."""
        own = [name for name in runs[0] if self.runs and self.kind(name).own]
        return runs[0] | {x: namespace(runs[0][x]).stack([run[x] for run in runs]) for x in own}

    def clean(self, inputs: Any) -> Arrays:
        """A user's inputs as float64 arrays, or an error that says how they break the contract."""
        if not isinstance(inputs, Mapping):
            raise TypeError(f"inputs must be a dict of arrays, not {type(inputs).__name__}")
        contract = self._axes(inputs)
        if set(inputs) != set(contract):
            missing = [name for name in contract if name not in inputs]
            unknown = [name for name in inputs if name not in contract]
            raise ValueError(f"inputs of {self.name}: missing {missing}, unknown {unknown}")
        arrays = {name: to_host(checks.finite_array(name, inputs[name])) for name in contract}
        lengths = self.sizes(arrays)
        for name, axes in contract.items():
            shape, wanted = arrays[name].shape, tuple(lengths.get(x, x) for x in axes)
            if shape != wanted:
                message = f"{name} must have shape {wanted}, not {shape}"
                if name.startswith("weight"):
                    message += "; a weight is (fan_in, fan_out), not (out, in)"
                raise ValueError(message)
            if 0 in shape and not self.kind(name).exact:
                raise ValueError(f"{name} is empty")
        return arrays

    def sizes(self, inputs: Arrays) -> dict[str, Any]:
        """Each axis's length, in the first input that has it; each count; and the network's."""
        lengths: dict[str, Any] = {"runs": self.runs} if self.runs else {}
        for name, axes in self._axes(inputs).items():
            lengths = dict(zip(axes, inputs[name].shape, strict=False)) | lengths
            if self.kind(name) == COUNT and not inputs[name].ndim:
                lengths[name] = int(inputs[name])
        widths = [x for axis, x in lengths.items() if "width" in axis] + [lengths.get("d")]
        of_layers = {"widths": widths, "the last width": widths[-1], "the depth": len(widths)}
        return lengths | of_layers | {"n_inputs": lengths.get("n")}

    def _axes(self, inputs: Mapping[str, Any]) -> dict[str, list[str]]:
        """The contract, spelled out for as many layers as these inputs have."""
        n_layers, contract = max(1, count_layers(inputs)), {}
        sizes = ["n", *(f"width_{i}" for i in range(n_layers - 1)), "d"]
        for name in self.contract:
            axes = self.kind(name).axes
            if self.runs and self.kind(name).own:
                axes = f"runs {axes}"
            for i in range(n_layers if "{i}" in name else 1):
                spelled = axes.replace("fan_in", sizes[i]).replace("fan_out", sizes[i + 1])
                contract[name.format(i=i)] = spelled.split()
        return contract
