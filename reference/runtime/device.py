"""Loading the library that a learner computes with: NumPy, or CuPy for a GPU."""

import importlib
from types import ModuleType

import numpy as np

BACKENDS = ("numpy", "cupy")


def load(backend: str) -> ModuleType:
    """The module named `backend`, or a RuntimeError that says what is missing."""
    if backend == "numpy":
        return np
    install = (
        'pip install "cupy-cuda13x[ctk]>=14.3", or "cupy-cuda12x[ctk]>=14.3" if nvidia-smi shows '
        "CUDA 12"
    )
    try:
        cupy = importlib.import_module("cupy")
    except ImportError as error:
        raise RuntimeError(f'backend "cupy" needs CuPy: run {install}') from error
    try:
        if found := cupy.is_available():
            square = cupy.ones((2, 2), "float32")
            cupy.asnumpy((square + square) @ square)  # This needs the compiler, and cuBLAS.
    except Exception as error:  # CuPy's errors for a missing library share no other base.
        cause = next(iter(str(error).strip().splitlines()), type(error).__name__)
        raise RuntimeError(
            f'backend "cupy" cannot run a kernel ({cause}). For the CUDA toolkit, run {install}'
        ) from error
    if not found:
        raise RuntimeError(
            'backend "cupy" found no GPU: install the NVIDIA driver and check it with nvidia-smi'
        )
    return cupy
