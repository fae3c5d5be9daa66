"""NumPy or CuPy: every function computes with the library that its arrays came from."""

import sys
from collections.abc import Callable
from functools import cache
from itertools import islice
from types import ModuleType
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
"""A NumPy or CuPy array. In a shape, `...` stands for leading axes of independent runs."""
F = TypeVar("F", bound=Callable[..., Any])


def namespace(array: object) -> ModuleType:
    """The module whose functions apply to `array`, or to its stand-in while CuPy fuses."""
    if type(array) is np.ndarray or (cupy := sys.modules.get("cupy")) is None:
        return np
    is_cupys = isinstance(array, cupy.ndarray) or type(array).__module__.startswith("cupy.")
    return cupy if is_cupys else np


def to_host(array: Any) -> Array:
    """`array` as a NumPy array. From a GPU this copies, and waits for the device."""
    xp = namespace(array)
    return np.asarray(array) if xp is np else xp.asnumpy(array)


def stack(steps: list[Array], like: Array) -> Array:
    """Any number of arrays, each with the shape and dtype of `like`, on a new first axis."""
    xp = namespace(like)
    if xp is np or not steps:  # NumPy's own `stack` is several times slower.
        return xp.asarray(steps, like.dtype).reshape(len(steps), *like.shape)
    return xp.stack(steps)


def dot(a: Array, b: Array) -> Array:
    """Σᵢ aᵢ bᵢ over the last axis, which is kept: (..., d), (..., d) -> (..., 1)."""
    vecdot = np.vecdot if (xp := namespace(a)) is np else fused(_vecdot, xp)  # CuPy has none.
    return vecdot(a, b)[..., None]


def outer_sum(a: Array, b: Array, out: Array) -> None:
    """out = Σₜ aₜ bₜᵀ: (..., k, i), (..., k, j) -> (..., i, j)."""
    xp = namespace(a)
    if xp is np and a.shape[-2] == 1:  # NumPy's matmul skips BLAS here and is 4 times slower.
        np.einsum("...ti,...tj->...ij", a, b, out=out)
    else:
        xp.matmul(a.swapaxes(-1, -2), b, out=out)


def fused(function: F, xp: ModuleType) -> F:
    """An elementwise function, for the arrays of `xp`. On a GPU it becomes a single kernel."""
    if xp is np:
        return function

    def call(*arguments: Any) -> Any:  # A kernel takes no tuples, so they are passed item by item.
        form: Any = tuple((type(x), len(x) if isinstance(x, tuple) else 0) for x in arguments)
        items = [item for x in arguments for item in (x if isinstance(x, tuple) else [x])]
        number = items[0].dtype.type  # In a kernel, a Python float can widen float32.
        return _kernel(xp, function, form)(*(number(x) if type(x) is float else x for x in items))

    return cast(F, call)


@cache
def _kernel(xp: ModuleType, function: Callable[..., Any], form: tuple[tuple[Any, int], ...]) -> Any:
    def regrouped(*items: Any) -> Any:
        rest = iter(items)
        groups = (tuple.__new__(kind, islice(rest, n)) if n else next(rest) for kind, n in form)
        return function(*groups)

    return xp.fuse(kernel_name=function.__name__)(regrouped)


def _vecdot(a: Array, b: Array) -> Array:
    return namespace(a).sum(a * b, axis=-1)
