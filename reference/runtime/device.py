"""A GPU: loading CuPy, and keeping a batch of networks in the form that its products need."""

import importlib
import re
from collections.abc import Callable, Sequence
from itertools import pairwise
from types import ModuleType

import numpy as np

from reference import mlp
from reference.backend import Array, namespace, to_host
from reference.model import Arrays

BACKENDS = ("numpy", "cupy")


def load(backend: str) -> ModuleType:
    """The module named `backend`, or a RuntimeError that says what is missing."""
    if backend == "numpy":
        return np
    install = 'pip install "cupy-cuda13x[ctk]", or "cupy-cuda12x[ctk]" if nvidia-smi shows CUDA 12'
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


class SplitNetwork(mlp.Network):
    """A network whose every weight and bias has its own piece of memory, (..., size).

    In a batch, a layer's view of one vector has gaps, and CuPy would copy it for every product.
    """

    def __init__(self, pieces: Sequence[Array], sizes: Sequence[int]) -> None:
        self.pieces, self.sizes = pieces, tuple(sizes)
        self.layers = [
            mlp.Layer(weight.reshape(*weight.shape[:-1], *shape), bias)
            for weight, bias, shape in zip(pieces[::2], pieces[1::2], pairwise(sizes), strict=True)
        ]

    @property
    def flat(self) -> Array:
        """Here a copy. `network.flat += step` works, but a write into a part of it is lost."""
        return namespace(self.pieces[0]).concatenate(self.pieces, axis=-1)

    @flat.setter
    def flat(self, values: Array) -> None:
        scatter(self.arrays(), {"network": values})

    def arrays(self) -> Arrays:
        return {f"network#{i}": piece for i, piece in enumerate(self.pieces)}

    def map(self, function: Callable[[Array], Array]) -> "SplitNetwork":
        return SplitNetwork([function(piece) for piece in self.pieces], self.sizes)


def place(network: mlp.Network, xp: ModuleType) -> mlp.Network:
    """A network that was made on the host, where `xp` computes."""
    if xp is np:
        return network
    arrays = [array for layer in network.layers for array in layer]
    pieces = [np.ascontiguousarray(x).reshape(*network.flat.shape[:-1], -1) for x in arrays]
    return SplitNetwork([xp.asarray(piece) for piece in pieces], network.sizes)


def gather(arrays: Arrays) -> Arrays:
    """The arrays on the host, with the pieces of a `SplitNetwork`, and of its moments, joined."""
    joined = {}
    for name, pieces in _by_whole(arrays).items():
        pieces = [to_host(piece) for piece in (pieces[:1] if _is_count(name) else pieces)]
        joined[name] = pieces[0] if len(pieces) == 1 else np.concatenate(pieces, axis=-1)
    return joined


def scatter(arrays: Arrays, values: Arrays) -> None:
    """Write what `gather` gave back into the arrays."""
    for name, pieces in _by_whole(arrays).items():
        start = 0
        for piece in pieces:
            end = start + piece.shape[-1] if len(pieces) > 1 else None
            piece[...] = namespace(piece).asarray(values[name][..., start:end])
            start = 0 if _is_count(name) else end or 0


def _by_whole(arrays: Arrays) -> dict[str, list[Array]]:
    wholes: dict[str, list[Array]] = {}
    for name, array in arrays.items():
        wholes.setdefault(re.sub(r"network#\d+", "network", name), []).append(array)
    return wholes


def _is_count(name: str) -> bool:
    """Adam's count of steps is the same for every piece, and is stored once."""
    return name.endswith("network_steps")
