"""Reading arrays that another program wrote. Nothing is allocated until a header is accepted."""

import zipfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from reference.backend import Array
from reference.crosscheck import results
from reference.crosscheck.answer_key import AnswerKey
from reference.crosscheck.operation import Arrays
from reference.crosscheck.results import Fault, Result
from reference.runtime import npz

MAX_NUMBERS = 2**27
"""The most numbers in a user's inputs, or in those of all of a folder's cases: 1 GB."""


def result(root: Path, key: AnswerKey) -> Result:
    """A case's outputs, from `root/case/name.npy` or from `root/case.npz`."""
    folder, expected = root / key.case.name, key.expected
    archive, loose = folder.with_suffix(".npz"), [path.stem for path in folder.glob("*.npy")]
    if archive.is_file() and loose:
        raise Fault(f"both {archive} and {folder} hold results; remove one of them")
    if archive.is_file():
        return results.gather(_read_archive(archive, expected), expected)
    if not loose:
        raise Fault(f"no results: there is no {archive}, and no .npy file in {folder}")
    results.require_names(loose, expected)
    arrays = {name: read_file(folder, name, array.shape) for name, array in expected.items()}
    return results.gather(arrays, expected)


def read_file(folder: Path, name: str, wanted: tuple[int, ...]) -> Array:
    """The array in `folder/name.npy`, which must have the wanted shape; or a Fault."""
    path = folder / f"{name}.npy"
    if not path.is_file():
        raise Fault(f"{path} is missing, or is not a file", name)
    try:
        with path.open("rb") as file:
            return npz.read_array(file, partial(_accept, name, wanted)).reshape(wanted)
    except (OSError, ValueError) as error:
        raise Fault(f"{path} cannot be read as a .npy file: {error}", name) from None


def inputs(path: Path) -> Arrays:
    """A user's arrays, from a .npz file; or a ValueError."""
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > 8 * MAX_NUMBERS:
                raise ValueError(f"it holds more than the limit of {8 * MAX_NUMBERS:,} bytes")
            names = [member.removesuffix(".npy") for member in archive.namelist()]
            return {name: npz.read_member(archive, name, lambda *_: None) for name in names}
    except (ValueError, OverflowError, NotImplementedError, zipfile.BadZipFile) as error:
        raise ValueError(f"{path} cannot be read as a .npz file: {error}") from None


def _read_archive(path: Path, expected: Arrays) -> Arrays:
    arrays, name = {}, None
    try:
        with zipfile.ZipFile(path) as archive:
            results.require_names([m.removesuffix(".npy") for m in archive.namelist()], expected)
            for name, array in expected.items():
                arrays[name] = npz.read_member(archive, name, partial(_accept, name, array.shape))
    except (OSError, ValueError, NotImplementedError, zipfile.BadZipFile) as error:
        what = f"{name} in {path} cannot be read" if name else f"{path} is not a whole .npz file"
        raise Fault(f"{what}: {error}", name) from None
    return arrays


def _accept(
    name: str, wanted: tuple[int, ...], shape: tuple[int, ...], dtype: np.dtype[Any]
) -> None:
    if dtype.kind not in "biuf":
        hint = "; save bfloat16 as float32 and state the precision" * (dtype.str[1:] == "V2")
        raise ValueError(f"its dtype is {dtype}, where real numbers are expected{hint}")
    results.require_shape(name, shape, wanted)
