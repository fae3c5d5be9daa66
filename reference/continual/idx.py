"""Reading an image set in MNIST's format: four IDX files, gzipped or not, or Keras's .npz."""

import gzip
import math
import os
import warnings
import zipfile
import zlib
from pathlib import Path
from typing import IO, Any, NamedTuple, cast

import numpy as np

from reference.backend import Array
from reference.continual import image_sets
from reference.continual.image_sets import ImageSet
from reference.runtime import npz

MAX_BYTES = 2**30
"""The most data in one array, unpacked: about twice EMNIST's largest."""
KERAS_NAMES = "x_train", "y_train", "x_test", "y_test"


class Images(NamedTuple):
    """Images (N, height, width) and labels (N,)."""

    train_images: Array
    train_labels: Array
    test_images: Array
    test_labels: Array


def read_folder(folder: str | os.PathLike[str]) -> Images:
    """The four arrays, as bytes. To choose among a folder's sets, name any file of one instead.

    Any error names the file that caused it.
    """
    chosen = choose(Path(folder))
    data, paths = Images(*(read_part(chosen, i) for i in range(4))), chosen.files
    for i in 0, 2:
        if len(data[i]) != len(data[i + 1]):
            raise ValueError(
                f"{paths[i]} has {len(data[i]):,} images, "
                f"but {paths[i + 1]} has {len(data[i + 1]):,} labels"
            )
    if (test := data.test_images.shape[1:]) != (train := data.train_images.shape[1:]):
        raise ValueError(f"{paths[2]} has images of shape {test}, but {paths[0]} has {train}")
    if chosen.prefix.startswith("emnist-letters-") and data[1].all() and data[3].all():
        return Images(data[0], data[1] - 1, data[2], data[3] - 1)  # Its files count from 1.
    return data


def choose(path: Path) -> ImageSet:
    """The set that `path` stands for. Copies with equal contents count as one."""
    sets = image_sets.find(path)
    usual = image_sets.usual(path, sets)
    sets = [found for found in sets if all(found.files)] or sets  # Stray files are no set.
    chosen = usual or sets[0]
    others = [found for found in sets if found != chosen and not _same(found, chosen)]
    if others:
        names = " or ".join(str(found.example()) for found in [chosen, *others])
        message = f"{path} has several data sets: choose one by naming {names}"
        if not usual:
            raise ValueError(message)
        warnings.warn(f"{message}. The first is used.", stacklevel=3)
    return chosen


def read_part(found: ImageSet, part: int) -> Array:
    """One of the four arrays, counted in the order of `Images`."""
    path, ndim = found.files[part], 1 if part % 2 else 3
    if path is None:
        name = image_sets.PARTS[part].replace("t10k", "test" if found.prefix else "t10k")
        raise FileNotFoundError(f"{found.place} has no {found.prefix}{name}, gzipped or not")
    if path.suffix == ".npz":
        return read_keras(path, KERAS_NAMES[part], ndim)
    if ndim == 1 and path.name.removesuffix(".gz").endswith("idx2-int"):
        return _as_bytes(read(path, 2, ">i4")[:, 0], path)  # QMNIST: the class, then its source.
    if ndim == 3 and found.prefix.startswith("emnist-"):
        return np.ascontiguousarray(read(path, 3).mT)  # Its files go column by column.
    return read(path, ndim)


def read_keras(path: Path, name: str, ndim: int) -> Array:
    """One array of a .npz file. Nothing is unpickled."""

    def accept(shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
        if len(shape) != ndim or dtype.kind not in "iu":
            raise ValueError(f"{name} is {shape} of {dtype}, not integers with {ndim} axes")
        _count_bytes(shape, dtype)

    try:
        with zipfile.ZipFile(path) as archive:
            array = npz.read_member(archive, name, accept)
    except npz.DAMAGE as error:
        raise ValueError(f"cannot read {path}: {error}") from None
    return _as_bytes(array, path)


def read(path: Path, ndim: int, dtype: str = "u1") -> Array:
    """One IDX file. Its first bytes, not its name, say whether it is gzipped."""
    with path.open("rb") as raw:
        file = gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(b"\x1f\x8b") else raw
        try:
            return _parse(cast(IO[bytes], file), ndim, np.dtype(dtype))
        except EOFError:
            raise ValueError(f"{path} is truncated: its gzip stream ends early") from None
        except (gzip.BadGzipFile, zlib.error) as error:
            raise ValueError(f"{path} is a damaged gzip file: {error}") from None
        except ValueError as error:
            raise ValueError(f"{path} {error}") from None


def _parse(file: IO[bytes], ndim: int, dtype: np.dtype[Any]) -> Array:
    header, magic = file.read(4 + 4 * ndim), bytes([0, 0, 8 if dtype == "u1" else 12, ndim])
    if len(header) >= 4 and header[:4] != magic:
        raise ValueError(f"has the magic number 0x{header[:4].hex()}, not 0x{magic.hex()}")
    if len(header) < 4 + 4 * ndim:
        raise ValueError("is truncated: its header is incomplete")
    shape = tuple(np.frombuffer(header[4:], ">u4").tolist())
    size = _count_bytes(shape, dtype)
    data = file.read(size + 1)
    if len(data) != size:
        trouble = "is truncated" if len(data) < size else "has data past its end"
        raise ValueError(f"{trouble}: the shape {shape} takes {size:,} bytes")
    return np.frombuffer(data, dtype).reshape(shape)


def _count_bytes(shape: tuple[int, ...], dtype: np.dtype[Any]) -> int:
    if not 0 < (size := math.prod(shape) * dtype.itemsize) <= MAX_BYTES:
        raise ValueError(f"claims the shape {shape}; it must hold 1 to {MAX_BYTES:,} bytes")
    return size


def _as_bytes(array: Array, path: Path) -> Array:
    if array.min() < 0 or array.max() > 255:
        raise ValueError(f"{path} has values from {array.min()} to {array.max()}, not 0 to 255")
    return array.astype(np.uint8, order="C")


def _same(one: ImageSet, other: ImageSet) -> bool:
    """Whether both can be read and are equal. The small arrays come first."""
    try:
        return all(np.array_equal(read_part(one, i), read_part(other, i)) for i in (3, 1, 2, 0))
    except (ValueError, OSError):
        return False
