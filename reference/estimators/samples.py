"""Checks on river's samples. Each returns the clean value, or raises an error that names it."""

import math
import reprlib
from collections.abc import Hashable, Mapping
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

LARGEST = 1e100
"""The bound on a value's size, which keeps its square finite."""
NUMBERS = (float, int, np.bool_, Decimal, Real)


def is_missing(value: Any) -> bool:
    """None, NaN, or pandas's NA or NaT."""
    if isinstance(value, Decimal):
        return value.is_nan()  # A signalling NaN refuses to be compared.
    if isinstance(value, NUMBERS):
        return bool(value != value)
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def number(value: Any) -> float:
    """A float, NaN if the value is missing. An error's message lacks only its subject."""
    if type(value) in (float, int) and not abs(value) > LARGEST:  # Most are, and this is faster.
        return float(value)
    if is_missing(value):
        return math.nan
    if not isinstance(value, NUMBERS) or isinstance(value, np.timedelta64):
        raise TypeError(f"must be a number, not the {type(value).__name__} {reprlib.repr(value)}")
    try:
        result = float(value)
    except OverflowError:
        result = math.inf
    if abs(result) > LARGEST:
        raise ValueError(f"must be finite and within ±{LARGEST:g}, not {result:g}")
    return result


def features(x: Any) -> dict[Hashable, float]:
    """The features that are not missing."""
    if not isinstance(x, Mapping):
        raise TypeError(f"x must be a dict from feature names to numbers, not {type(x).__name__}")
    clean = {}
    for name, value in x.items():
        try:
            if not math.isnan(result := number(value)):
                clean[name] = result
        except TypeError as error:
            raise TypeError(
                f"feature {name!r} {error}. Convert it (stream.iter_csv has converters=), encode "
                "it (preprocessing.OneHotEncoder) or drop it (compose.Discard)."
            ) from None
        except ValueError as error:
            raise ValueError(f"feature {name!r} {error}") from None
    return clean


def target(y: Any) -> float:
    """A regressor's target."""
    return _present_number("target", y)


def weight(w: Any) -> float:
    """A sample's weight. One too small to divide by is 0."""
    if (result := _present_number("weight w", w)) < 0:
        raise ValueError(f"the weight w must be 0 or more, not {result:g}")
    return result if result > 1 / LARGEST else 0.0


def label(y: Any) -> Hashable:
    """A classifier's target."""
    _require_present("label", y)
    try:
        hash(y)
    except TypeError:
        raise TypeError(f"the label must be hashable, not {reprlib.repr(y)}") from None
    return y


def _present_number(name: str, value: Any) -> float:
    _require_present(name, value)
    try:
        return number(value)
    except (TypeError, ValueError) as error:
        raise type(error)(f"the {name} {error}") from None


def _require_present(name: str, y: Any) -> None:
    if is_missing(y):
        raise ValueError(f"the {name} is missing ({y!r}); skip learn_one for such a sample")
