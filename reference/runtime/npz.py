"""Writing files whole or not at all, and reading arrays from files that may be damaged."""

import errno
import lzma
import math
import os
import shutil
import uuid
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any

import numpy as np

from reference.backend import Array

Accept = Callable[[tuple[int, ...], np.dtype[Any]], None]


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
    except (
        zipfile.BadZipFile,
        zlib.error,
        lzma.LZMAError,
        EOFError,
        OSError,
        RuntimeError,
    ) as error:
        raise ValueError(f"its array {name} cannot be read: {error}") from None
