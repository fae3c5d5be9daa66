"""A classifier's file: a .npz of arrays and a JSON header. docs/continual.md describes it."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from reference.backend import Array
from reference.runtime import checkpoint, npz
from reference.runtime.checkpoint import DAMAGE, CheckpointError, File, read_header

VERSION = 1


def write(file: File, class_name: str, state: dict[str, Any]) -> None:
    """The arrays of `state` become members of the file, and the rest its header."""
    arrays = {k: v for k, v in state.items() if isinstance(v, np.ndarray)}
    rest = {name: value for name, value in state.items() if name not in arrays}
    checkpoint.write(file, {"version": VERSION, "class": class_name, **rest}, arrays)


class Saved:
    """An open file. An array is read only once its shape and dtype prove to be those asked for."""

    def __init__(self, archive: zipfile.ZipFile, class_name: str) -> None:
        self.archive = archive
        self.header = read_header(archive, class_name, VERSION)

    def read(self, name: str, shape: tuple[int | None, ...], dtype: str) -> Array:
        """A writable copy of one array. None in `shape` stands for any length."""

        def accept(found: tuple[int, ...], kind: np.dtype[Any]) -> None:
            fits = all(wanted in (None, n) for wanted, n in zip(shape, found, strict=False))
            if not fits or len(found) != len(shape) or kind.name != dtype:
                raise ValueError(f"{name} is {found} of {kind}, not {shape} of {dtype}")

        return npz.read_member(self.archive, name, accept).astype(dtype, order="C")


@contextmanager
def reading(file: File, class_name: str) -> Iterator[Saved]:
    """Open the file. Any sign of damage, also inside the block, becomes a CheckpointError."""
    try:
        with zipfile.ZipFile(file) as archive:
            yield Saved(archive, class_name)
    except DAMAGE as error:
        cause = f"its header lacks {error}" if isinstance(error, KeyError) else error
        raise CheckpointError(f"cannot load {file}: {cause}") from error
