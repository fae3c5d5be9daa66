"""Folders of cases, and the arrays that another program wrote. docs/crosscheck.md has the format.

Nothing is allocated until a header is accepted.
"""

import json
import math
import os
import re
import shutil
import zipfile
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from reference.backend import Array
from reference.crosscheck import options, results
from reference.crosscheck.operation import Arrays, Case, Operation
from reference.crosscheck.precision import FORMATS, parse
from reference.crosscheck.results import Fault, Result, Shape
from reference.runtime import checks, npz

Folder: TypeAlias = str | os.PathLike[str]

FORMAT = "oml-reference-crosscheck"
OPTIONS = {1: (), 2: ("conventions", "fixed"), 3: ("conventions", "fixed", "runs")}
"""The options that each version records. A folder has the lowest version that can hold it."""
MAX_MANIFEST, MAX_INPUTS, MAX_NUMBERS = 2**20, 2**30, 2**28
"""The bytes of a manifest and of a user's inputs; and the numbers in all of a folder's cases."""
UNREADABLE = OSError, ValueError, OverflowError, NotImplementedError, zipfile.BadZipFile


def write(folder: Folder, operation: Operation, cases: list[Case], precision: str | None) -> None:
    """Fill a new or empty folder, or else leave it as it was. The manifest comes last."""
    root = Path(folder)
    existed = root.exists()
    if existed and (not root.is_dir() or any(root.iterdir())):
        raise ValueError(f"{root} is not an empty folder; remove it, or choose another")
    _require_numbers(sum(case.size for case in cases))
    plain = not (operation.conventions or operation.fixed or any(case.is_own for case in cases))
    version = 3 if operation.runs else 1 if plain else 2
    header = {"format": FORMAT, "version": version, "operation": operation.name}
    header |= {name: getattr(operation, name) for name in OPTIONS[version]}
    try:
        entries = [_write_case(root, operation, case) for case in cases]
        text = json.dumps(header | {"precision": precision, "cases": entries}, indent=1)
        with npz.replacing(root / "manifest.json") as file:
            file.write(text.encode())
    except BaseException:
        for path in (root / "cases", root / "results") if existed else [root]:
            shutil.rmtree(path, ignore_errors=True)
        raise


def _write_case(root: Path, operation: Operation, case: Case) -> dict[str, Any]:
    """Write its arrays, and return its entry in the manifest."""
    entry: dict[str, Any] = {"name": case.name, "purpose": case.purpose, "coarsest": case.coarsest}
    expected = operation.all_answers(case.inputs)
    for part, arrays in ("inputs", case.inputs), ("expected", expected):
        place = root / "cases" / case.name / part
        place.mkdir(parents=True)
        for name, array in arrays.items():
            path = place / f"{name}.npy"
            try:
                np.save(path, np.array(array, "<f8", order="C"))
            except OSError as error:  # NumPy's own names no file.
                raise OSError(error.errno, error.strerror or str(error), str(path)) from error
        entry[part] = {name: array.shape for name, array in arrays.items()}
    (root / "results" / case.name).mkdir(parents=True)
    return entry


def _require_numbers(count: int) -> None:
    if count > MAX_NUMBERS:
        raise ValueError(f"the cases hold more than the limit of {MAX_NUMBERS:,} numbers")


def read(folder: Folder) -> tuple[Operation, list[Case], str | None]:
    """The operation, its cases from the smallest up, and the stated precision; or a ValueError."""
    path = Path(folder) / "manifest.json"
    if not path.is_file():
        raise ValueError(f"{path} is missing: give a folder that export or save wrote")
    if path.stat().st_size > MAX_MANIFEST:
        raise ValueError(f"{path} is larger than the limit of {MAX_MANIFEST:,} bytes")
    try:
        return _parse(json.loads(path.read_bytes()), Path(folder) / "cases")
    except (json.JSONDecodeError, UnicodeError, RecursionError) as error:
        raise ValueError(f"{path} is not valid JSON: {error}") from None
    except (ValueError, TypeError, OverflowError, Fault) as error:
        raise ValueError(f"{path}: {error}") from None


def _parse(content: Any, root: Path) -> tuple[Operation, list[Case], str | None]:
    checks.choice("format", _field(content, "format", str), (FORMAT,))
    if (version := _field(content, "version", int)) not in OPTIONS:
        raise ValueError(f"it has version {version}, and this release reads up to {max(OPTIONS)}")
    if missing := [name for name in OPTIONS[version] if name not in content]:
        raise ValueError(f"it has version {version}, but lacks the field {missing[0]!r}")
    chosen = {name: content[name] for name in OPTIONS[version]}
    operation = options.adapted(_field(content, "operation", str), **chosen)
    cases: dict[str, Case] = {}
    numbers = 0
    for entry in _field(content, "cases", list):
        if (name := _plain_name(_field(entry, "name", str))) in cases:
            raise ValueError(f"two cases are called {name}")
        listed = _field(entry, "inputs", dict)
        shapes = {_plain_name(x): tuple(map(int, _field(listed, x, list))) for x in listed}
        numbers += sum(abs(math.prod(shape)) for shape in shapes.values())
        _require_numbers(numbers)
        inputs = {k: _array(root / name / "inputs", k, v).reshape(v) for k, v in shapes.items()}
        coarsest = checks.choice("coarsest", _field(entry, "coarsest", str), FORMATS)
        cases[name] = Case(name, _field(entry, "purpose", str), operation.clean(inputs), coarsest)
    return operation, sorted(cases.values(), key=lambda x: x.size), parse(content.get("precision"))


def _field(record: Any, key: str, kind: type) -> Any:
    if not isinstance(record, dict) or key not in record:
        raise ValueError(f"the field {key!r} is missing")
    if not isinstance(record[key], kind):
        raise ValueError(f"the field {key!r} must be of type {kind.__name__}, not {record[key]!r}")
    return record[key]


def _plain_name(name: str) -> str:
    """Names become paths, so they must not lead out of the folder."""
    if not re.fullmatch(r"[A-Za-z0-9_]{1,100}", name):
        raise ValueError(f"the name {name!r} may hold only letters, digits and underscores")
    return name


def result(root: Path, case: Case, expected: Arrays) -> Result:
    """A case's outputs, from `root/case/name.npy` or from `root/case.npz`."""
    folder, archive = root / case.name, root / f"{case.name}.npz"
    if archive.is_file() and _sizes(folder):
        raise Fault(f"both {archive} and {folder} hold results; remove one of them")
    source = archive if archive.is_file() else folder
    names = _sizes(source)
    if not names:
        raise Fault(f"no results: there is no array in {archive}, and no .npy file in {folder}")
    arrays = {name: _array(source, name, x.shape) for name, x in expected.items() if name in names}
    return results.gather(dict.fromkeys(names) | arrays, case, expected)


def inputs(path: Path) -> Arrays:
    """A user's arrays, from a .npz file; or a Fault."""
    sizes = _sizes(path)
    if sum(sizes.values()) > MAX_INPUTS:
        raise Fault(f"{path} holds more than the limit of {MAX_INPUTS:,} bytes")
    return {name: _array(path, name, None) for name in sizes}


def _array(source: Path, name: str, shape: Shape | None) -> Array:
    """One array of a .npz file or of a folder of .npy files, in this shape if any; or a Fault."""
    accept = partial(_accept, name, shape)
    try:
        if source.is_file():
            with zipfile.ZipFile(source) as archive:
                return npz.read_member(archive, name, accept)
        if not (path := source / f"{name}.npy").is_file():
            raise ValueError("it is missing, or is not a file")
        with path.open("rb") as file:
            return npz.read_array(file, accept)
    except UNREADABLE as error:
        raise Fault(f"{name} in {source} cannot be read: {error}", name) from None


def _sizes(source: Path) -> dict[str, int]:
    """The bytes of each array that is there."""
    try:
        if source.suffix != ".npz" and not source.is_file():
            return {path.stem: path.stat().st_size for path in source.glob("*.npy")}
        with zipfile.ZipFile(source) as archive:
            return {x.filename.removesuffix(".npy"): x.file_size for x in archive.infolist()}
    except UNREADABLE as error:
        raise Fault(f"{source} is not a whole .npz file: {error}") from None


def _accept(name: str, wanted: Shape | None, shape: Shape, dtype: np.dtype[Any]) -> None:
    if dtype.kind not in "biuf":
        message = f"its dtype is {dtype}, where real numbers are expected"
        if dtype.str[1:] == "V2":
            message += "; save bfloat16 as float32 and state the precision"
        raise ValueError(message)
    precision = dtype.name if dtype.name in FORMATS else None
    results.require_shape(name, shape, shape if wanted is None else wanted, precision)
