"""Checks on what users pass in. Each returns the clean value, or raises an error that names it."""

import math
import numbers
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np

from reference.backend import Array, namespace

MAX_NUMBERS = 2**30
"""The most numbers in any one array that a setting can call for: 4 GB in float32."""


def integer(name: str, value: Any, least: int = 1) -> int:
    """A whole number of at least `least`."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{name} must be an integer, not {value!r}")
    if int(value) < least:
        raise ValueError(f"{name} must be at least {least}, not {value}")
    return int(value)


def number(name: str, value: Any, interval: str = "[0, inf)") -> float:
    """A number in an interval written as "[0, 1)"."""
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a number, not {value!r}")
    low, high = map(float, interval[1:-1].split(","))
    x = float(value)
    on_closed_end = (x == low and interval[0] == "[") or (x == high and interval[-1] == "]")
    if not (low < x < high or on_closed_end):
        raise ValueError(f"{name} must be in {interval}, not {value}")
    return x


def sequence(name: str, values: Any, length: int | None = None) -> list[Any]:
    """A list of one or more items, or of exactly `length`."""
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise TypeError(f"{name} must be a sequence, not {values!r}")
    items = list(values)
    if not items or length not in (None, len(items)):
        raise ValueError(f"{name} must have {length or 'one or more'} entries, not {len(items)}")
    return items


def rates(name: str, value: Any) -> tuple[float, ...]:
    """One or more numbers of at least 0."""
    values = [value] if isinstance(value, numbers.Real) else sequence(name, value)
    return tuple(number(name, rate) for rate in values)


def choice(name: str, value: Any, options: Collection[str]) -> str:
    """One of the named options."""
    if not isinstance(value, str) or value not in options:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}, not {value!r}")
    return value


def flag(name: str, value: Any) -> bool:
    """True or False."""
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def float_dtype(value: Any) -> str:
    """The name of a supported dtype, from any of NumPy's spellings."""
    try:
        value = np.dtype(value).name
    except TypeError:
        value = str(value)
    return choice("dtype", value, ("float64", "float32"))


def size(name: str, *factors: int) -> None:
    """Refuse settings that call for an array past the limit."""
    if (total := math.prod(factors)) > MAX_NUMBERS:
        raise ValueError(f"{name} would need {total:,} numbers; the limit is {MAX_NUMBERS:,}")


def generators(rng: Any, seeds: Any) -> list[np.random.Generator]:
    """A generator for each run. They are private: nobody else's draws can disturb them."""
    if rng is not None and seeds is not None:
        raise ValueError("give rng (one run) or seeds (several runs), not both")
    name, sources = ("rng", [rng]) if seeds is None else ("seeds", sequence("seeds", seeds))
    try:
        parents = [np.random.default_rng(source) for source in sources]
    except (TypeError, ValueError) as error:
        raise type(error)(
            f"{name} must hold non-negative integers or generators: {error}"
        ) from None
    return [np.random.default_rng(parent.integers(2**63, size=4)) for parent in parents]


def finite_array(name: str, value: Any, dtype: str = "float64") -> Array:
    """Real, finite numbers as an array of `dtype`, on the device where they are."""
    xp = namespace(value)
    if np.ma.is_masked(value):
        raise ValueError(f"{name} has masked entries; fill or drop them")
    try:
        array = xp.asarray(value)
    except (TypeError, ValueError, RuntimeError) as error:
        raise ValueError(f"{name} is not a rectangular array of numbers: {error}") from None
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{name} must hold real numbers, not {array.dtype}")
    with np.errstate(over="ignore"):
        array = array.astype(dtype, copy=False)
    finite = xp.isfinite(array)
    if not finite.all():
        index = [int(i) for i in np.unravel_index(int(finite.argmin()), array.shape)]
        raise ValueError(f"{name}{index} is NaN, infinite or too large for {dtype}")
    return array


def states(value: Any, runs: tuple[int, ...], n_inputs: int, dtype: str) -> Array:
    """States of shape (*runs, T, n_inputs). Without its last axis, it must be empty or n = 1."""
    array = finite_array("states", value, dtype)
    if array.shape in ((0,), (*runs, 0)):
        return array.reshape(*runs, 0, n_inputs)
    shaped = array[..., None] if n_inputs == 1 and array.ndim == len(runs) + 1 else array
    if shaped.ndim != len(runs) + 2 or (*shaped.shape[:-2], shaped.shape[-1]) != (*runs, n_inputs):
        expected = ", ".join(map(str, (*runs, "T", n_inputs)))
        raise ValueError(f"states must have shape ({expected}), not {array.shape}")
    return shaped


def targets(value: Any, shape: tuple[int, ...], dtype: str) -> Array:
    """Targets of the given shape, or a column of them."""
    array = finite_array("targets", value, dtype)
    if array.shape not in (shape, (*shape, 1)) and not (array.size == 0 and 0 in shape):
        raise ValueError(f"targets must have shape {shape}, one for each state, not {array.shape}")
    return array.reshape(shape)
