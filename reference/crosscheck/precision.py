"""The number formats that a candidate may compute in. docs/tolerances.md derives the factors."""

from typing import NamedTuple

import numpy as np

from reference.backend import Array
from reference.runtime import checks


class Format(NamedTuple):
    """A floating-point format, and what the checker allows a program that uses it."""

    bits: int  # Of the significand, with the hidden one.
    floor: float  # Errors below this may come from underflow.
    safety: float  # The tolerance, in units of the error that rounding the inputs would cause.
    margin: float  # How far a case must stay from kinks, as a share of the values' size.

    @property
    def unit(self) -> float:
        """u, the largest relative error of one rounding."""
        return 2.0**-self.bits

    def tolerance(self, scale: Array | float) -> Array | float:
        """The largest error that passes in an array of this scale."""
        return self.safety * self.unit * scale + self.floor


FORMATS = {
    "float64": Format(53, 2.0**-1022, 64, 2.0**-18),
    "float32": Format(24, 2.0**-126, 64, 2.0**-14),
    "tf32": Format(11, 2.0**-126, 16, 2.0**-7),
    "float16": Format(11, 2.0**-20, 16, 2.0**-7),
    "bfloat16": Format(8, 2.0**-126, 8, 2.0**-4),
}
"""From the finest to the coarsest."""


def parse(name: str | None) -> str | None:
    """A format's name as a user typed it, if any."""
    return None if name is None else checks.choice("precision", str(name).lower(), FORMATS)


def rank(precision: str) -> int:
    """Higher for a coarser format."""
    return list(FORMATS).index(precision)


def rounded(array: Array, precision: str) -> Array:
    """The nearest values that both the format and float32 hold, as float64."""
    if precision in ("tf32", "bfloat16"):
        bits = FORMATS[precision].bits
        fraction, exponent = np.frexp(array)
        return np.asarray(np.ldexp(np.rint(fraction * 2.0**bits), exponent - bits))
    narrow = np.float16 if precision == "float16" else np.float32
    return np.asarray(array, narrow).astype(np.float64)
