"""Checks on what users pass in. Each returns the clean value, or raises an error that names it."""

import math
import numbers
import reprlib
from collections.abc import Callable, Collection, Iterable, Sequence
from decimal import Decimal
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from reference.backend import Array, namespace

MAX_NUMBERS = 2**30
"""The most numbers in any one array that a setting can call for: 4 GB in float32."""
MAX_ITEMS = 500_000
"""The most items in a setting that is a sequence, such as `seeds`."""

Check = Callable[[str, Any], Any]
"""A function of a name and a value."""


class MissingValueError(ValueError, TypeError):
    """None, or pandas' NA, where a number should be: a wrong value, and also a wrong type."""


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
    items = list(islice(values, MAX_ITEMS + 1))
    if len(items) > MAX_ITEMS:
        raise ValueError(f"{name} has more entries than the limit, {MAX_ITEMS:,}")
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


def within(interval: str) -> Check:
    """The check of a number in this interval."""
    return partial(number, interval=interval)


def one_of(*options: str) -> Check:
    """The check of a choice among these."""
    return partial(choice, options=options)


def optional(check: Check) -> Check:
    """The same check, which also lets None pass."""
    return lambda name, value: None if value is None else check(name, value)


def tuple_of(check: Check, length: int | None = None) -> Check:
    """The check of a `sequence` whose items each pass this one."""
    return lambda name, values: tuple(check(name, x) for x in sequence(name, values, length))


positive, probability, count = within("(0, inf)"), within("[0, 1]"), partial(integer, least=0)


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
    if _has_masked(value):
        raise ValueError(f"{name} has masked entries; fill or drop them")
    try:
        array = xp.asarray(value)
    except (TypeError, ValueError, RuntimeError) as error:
        raise ValueError(f"{name} is not a rectangular array of numbers: {error}") from None
    if array.dtype.kind == "O":  # As a data frame is, if its columns differ in type.
        array = _from_objects(name, array)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{name} must hold real numbers, not {array.dtype}")
    if array.dtype != dtype:
        with np.errstate(over="ignore"):
            array = array.astype(dtype)
    finite = xp.isfinite(array)
    if not finite.all():
        index = [int(i) for i in np.unravel_index(int(finite.argmin()), array.shape)]
        raise ValueError(f"{name}{index or ''} is NaN, infinite or too large for {dtype}")
    return array


def states(value: Any, runs: tuple[int, ...], n_inputs: int, dtype: str) -> Array:
    """States of shape (*runs, T, n_inputs). Without its last axis, it must be empty or n = 1."""
    return _shaped_states(finite_array("states", value, dtype), runs, n_inputs)


def targets(value: Any, shape: tuple[int, ...], dtype: str) -> Array:
    """Targets of the given shape, or a column of them."""
    array = finite_array("targets", value, dtype)
    if array.shape not in (shape, (*shape, 1)) and not (array.size == 0 and 0 in shape):
        raise ValueError(f"targets must have shape {shape}, one for each state, not {array.shape}")
    return array.reshape(shape)


def states_of_runs(
    value: Any, runs: tuple[int, ...], n_inputs: int, dtype: str, one_stream: bool = False
) -> Array:
    """`states` for each run, or else (T, n_inputs) for all runs alike.

    With one input, two axes could be either. They are (R, T), unless `one_stream` says (T, 1).
    """
    array = finite_array("states", value, dtype)
    each_own = n_inputs == 1 and array.ndim == 2 and not one_stream
    fits_one_run = array.shape[1:] == (n_inputs,) or array.ndim == n_inputs == 1
    return _shaped_states(array, () if fits_one_run and not each_own else runs, n_inputs)


def one(name: str, value: Any, runs: tuple[int, ...], shape: tuple[int, ...], dtype: str) -> Array:
    """One step's state or target: (1, *shape) if it is for all runs alike, or else (R, *shape)."""
    array, n_runs = finite_array(name, value, dtype), math.prod(runs)
    if array.shape in (shape, (1, *shape), (*runs, *shape)):
        return array.reshape(-1, *shape)
    if math.prod(shape) == 1 and array.shape in ((), runs, (*runs, 1)):
        return array.reshape(-1, *shape)
    each = f", or {(n_runs, *shape)} with one for each run" if runs else ""
    raise ValueError(f"{name} must have shape {shape}{each}, not {array.shape}")


def _shaped_states(array: Array, runs: tuple[int, ...], n_inputs: int) -> Array:
    if array.shape in ((0,), (*runs, 0)):
        return array.reshape(*runs, 0, n_inputs)
    shaped = array[..., None] if n_inputs == 1 and array.ndim == len(runs) + 1 else array
    if shaped.ndim != len(runs) + 2 or (*shaped.shape[:-2], shaped.shape[-1]) != (*runs, n_inputs):
        expected = ", ".join(map(str, (*runs, "T", n_inputs)))
        raise ValueError(f"states must have shape ({expected}), not {array.shape}")
    return shaped


def _has_masked(value: Any, depth: int = 0) -> bool:
    """NumPy drops the masks of arrays that it finds inside a list."""
    if isinstance(value, Sequence) and not isinstance(value, str | bytes) and depth < 4:
        return any(_has_masked(x, depth + 1) for x in value if not isinstance(x, float | int))
    return isinstance(value, np.ma.MaskedArray) and bool(np.ma.is_masked(value))


def _from_objects(name: str, array: Array) -> Array:
    kinds = set(map(type, array.flat))
    if others := {x for x in kinds if not issubclass(x, numbers.Real | np.bool_ | Decimal)}:
        index, item = next((i, x) for i, x in np.ndenumerate(array) if type(x) in others)
        if (index and item is None) or type(item).__name__ == "NAType":
            raise MissingValueError(
                f"{name}{list(index) or ''} is missing ({item}); fill or drop it"
            )
        found = f"{name}{list(index) or ''} is a {type(item).__name__}, {reprlib.repr(item)}"
        raise TypeError(f"{name} must hold real numbers, but {found}")
    try:
        return array.astype(float)
    except OverflowError:
        raise ValueError(f"{name} holds a number that is too large for float64") from None
