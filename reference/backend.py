"""NumPy or CuPy: every function computes with the library that its arrays came from."""

import importlib
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
"""A NumPy or CuPy array. In a shape, `...` stands for leading axes of independent runs."""
F = TypeVar("F", bound=Callable[..., Any])

BACKENDS = ("numpy", "cupy")


def namespace(array: Any) -> ModuleType:
    """The module whose functions apply to `array`."""
    if type(array) is not np.ndarray:
        cupy = sys.modules.get("cupy")
        if cupy is not None and isinstance(array, cupy.ndarray):
            return cupy
    return np


def load(backend: str) -> ModuleType:
    """The module named `backend`, or a RuntimeError that says what is missing."""
    if backend == "numpy":
        return np
    try:
        cupy = importlib.import_module("cupy")
    except ImportError as error:
        raise RuntimeError(
            'backend "cupy" needs CuPy: run pip install cupy-cuda12x (cupy-cuda13x for CUDA 13)'
        ) from error
    if not cupy.is_available():
        raise RuntimeError(
            'backend "cupy" found no GPU: install the NVIDIA driver and check it with nvidia-smi'
        )
    return cupy


def to_host(array: Any) -> Array:
    """`array` as a NumPy array. From a GPU this copies, and waits for the device."""
    xp = namespace(array)
    return np.asarray(array) if xp is np else xp.asnumpy(array)


def fused(function: F, like: Array) -> F:
    """An elementwise function, for arrays like this one."""
    return function


def dot(a: Array, b: Array) -> Array:
    """Σᵢ aᵢ bᵢ over the last axis, which is kept: (..., d), (..., d) -> (..., 1)."""
    if namespace(a) is np:
        return np.vecdot(a, b)[..., None]
    return (a * b).sum(axis=-1, keepdims=True)  # CuPy has no vecdot.


def outer_sum(a: Array, b: Array, out: Array) -> None:
    """out = Σₜ aₜ bₜᵀ: (..., k, i), (..., k, j) -> (..., i, j)."""
    xp = namespace(a)
    if xp is np and a.shape[-2] == 1:  # NumPy's matmul skips BLAS here and is 4 times slower.
        np.einsum("...ti,...tj->...ij", a, b, out=out)
    else:
        xp.matmul(a.swapaxes(-1, -2), b, out=out)
