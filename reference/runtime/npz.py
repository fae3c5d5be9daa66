"""Writing files whole or not at all, and reading arrays from files that may be damaged."""

import errno
import json
import lzma
import math
import os
import shutil
import uuid
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any

import numpy as np

from reference.backend import Array

Accept = Callable[[tuple[int, ...], np.dtype[Any]], None]
File = str | os.PathLike[str] | IO[bytes]

MAX_HEADER_BYTES = 2**26
DAMAGE: tuple[type[Exception], ...] = (zipfile.BadZipFile, NotImplementedError, RecursionError)
DAMAGE += (ValueError, TypeError, LookupError, OverflowError, AttributeError)
"""What reading a damaged file can raise."""


class CheckpointError(ValueError):
    """A file is damaged, holds something else, comes from a later release, or is better kept."""


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` once the block has ended well, and never before."""
    target = Path(os.path.realpath(path))  # A symbolic link stays one.
    partial = target.with_name(f".{target.name}.{uuid.uuid4().hex}.partial")
    try:
        if target.exists() and not target.is_file() and not target.is_dir():
            raise OSError(errno.EINVAL, "it is a device or a pipe, not a file")
        with partial.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if target.is_file():
            shutil.copymode(target, partial)
        partial.replace(target)
    except OSError as error:
        raise type(error)(error.errno, error.strerror or str(error), str(path)) from error
    finally:
        partial.unlink(missing_ok=True)


def read_array(file: IO[bytes], accept: Accept) -> Array:
    """One .npy array, or a ValueError. `accept(shape, dtype)` can refuse it before any is read."""
    headers = {
        (1, 0): np.lib.format.read_array_header_1_0,
        (2, 0): np.lib.format.read_array_header_2_0,
    }
    version = np.lib.format.read_magic(file)
    if version not in headers:
        raise ValueError(f"it has .npy format {version}, where 1.0 or 2.0 is expected")
    try:
        shape, fortran_order, dtype = headers[version](file)
    except (SyntaxError, TokenError, TypeError) as error:
        raise ValueError(f"its header cannot be parsed: {error}") from None
    if dtype.hasobject:
        raise ValueError("it holds pickled objects, which are never loaded")
    accept(shape, dtype)
    n_bytes = math.prod(shape) * dtype.itemsize
    data = file.read(n_bytes + 1)
    if len(data) != n_bytes:
        trouble = "is truncated" if len(data) < n_bytes else "has data past its end"
        raise ValueError(f"it {trouble}: shape {shape} of {dtype} takes {n_bytes} bytes")
    return np.frombuffer(data, dtype).reshape(shape, order="F" if fortran_order else "C")


def read_member(archive: zipfile.ZipFile, name: str, accept: Accept) -> Array:
    """One array of a .npz file, or a ValueError, however the archive is damaged."""
    try:
        with archive.open(f"{name}.npy") as member:
            return read_array(member, accept)
    except KeyError:
        raise ValueError(f"it has no array {name}") from None
    except (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError, RuntimeError) as why:
        raise ValueError(f"its array {name} cannot be read: {why}") from None


def write(file: File, class_name: str, version: int, state: dict[str, Any]) -> None:
    """A .npz file with the arrays of `state`, and the rest as JSON in the array `header`."""
    members: dict[str, Any] = {k: v for k, v in state.items() if isinstance(v, np.ndarray)}
    header = {"version": version, "class": class_name}
    header |= {name: value for name, value in state.items() if name not in members}
    members["header"] = np.frombuffer(json.dumps(header).encode(), np.uint8)
    with replacing(file) if isinstance(file, str | os.PathLike) else nullcontext(file) as out:
        np.savez(out, **members)


class Saved:
    """What `write` wrote. An array is read only once it proves to be what was asked for."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self.archive = archive
        self.header = json.loads(self.read("header", (None,), "uint8", MAX_HEADER_BYTES).tobytes())

    def read(
        self, name: str, shape: tuple[int | None, ...], dtype: str = "", most: float = math.inf
    ) -> Array:
        """A writable copy of an array of at most `most` numbers. None stands for any length."""

        def accept(found: tuple[int, ...], kind: np.dtype[Any]) -> None:
            fits = all(wanted in (None, n) for wanted, n in zip(shape, found, strict=False))
            if not fits or len(found) != len(shape) or dtype not in ("", kind.name):
                raise ValueError(f"{name} is {found} of {kind}, not {shape} of {dtype or kind}")
            if math.prod(found) > most:
                raise ValueError(f"{name} is {found}, and the limit is {most:,}")

        array = read_member(self.archive, name, accept)
        return array.astype(array.dtype.name, order="C")


@contextmanager
def reading(file: File, class_name: str, version: int, note: str = "") -> Iterator[Saved]:
    """Open the file. Any sign of damage, also inside the block, becomes a CheckpointError."""
    try:
        with zipfile.ZipFile(file) as archive:
            saved = Saved(archive)
            if (found := saved.header["version"]) != version:
                raise ValueError(f"it has format {found}; this release reads format {version}")
            if saved.header["class"] != class_name:
                raise ValueError(f"it was saved by {saved.header['class']}, not by {class_name}")
            yield saved
    except DAMAGE as error:
        cause = f"its header lacks {error}" if isinstance(error, KeyError) else error
        raise CheckpointError(f"cannot load {file}{note}: {cause}") from error
