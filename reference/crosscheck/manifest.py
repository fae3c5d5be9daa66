"""A folder of cases: .npy files and a JSON manifest. docs/crosscheck.md describes the format."""

import json
import math
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from reference.crosscheck import options, reading
from reference.crosscheck.answer_key import answers
from reference.crosscheck.operation import OWN, Case, Operation
from reference.crosscheck.precision import FORMATS
from reference.crosscheck.reading import MAX_NUMBERS
from reference.crosscheck.results import Fault
from reference.runtime import checks, npz

Folder: TypeAlias = str | os.PathLike[str]

FORMAT, VERSION = "oml-reference-crosscheck", 2
"""Version 2 adds `conventions` and `fixed`. A folder that needs nothing new is still version 1."""
MAX_BYTES = 2**20


def write(
    folder: Folder, operation: Operation, cases: Sequence[Case], precision: str | None
) -> None:
    """Fill a new or empty folder. The manifest comes last, so a folder that has one is whole."""
    root = Path(folder)
    if root.exists() and (not root.is_dir() or any(root.iterdir())):
        raise ValueError(f"{root} is not an empty folder; remove it, or choose another")
    entries = []
    for case in cases:
        entry: dict[str, Any] = {
            "name": case.name,
            "purpose": case.purpose,
            "coarsest": case.coarsest,
        }
        for part, arrays in ("inputs", case.inputs), ("expected", answers(operation, case.inputs)):
            (place := root / "cases" / case.name / part).mkdir(parents=True)
            for name, array in arrays.items():
                np.save(place / f"{name}.npy", np.array(array, "<f8", order="C"))
            entry[part] = {name: array.shape for name, array in arrays.items()}
        (root / "results" / case.name).mkdir(parents=True)
        entries.append(entry)
    header: dict[str, Any] = {"format": FORMAT, "version": 1, "operation": operation.name}
    if operation.conventions or operation.fixed or any(case.name == OWN for case in cases):
        header |= {
            "version": VERSION,
            "conventions": operation.conventions,
            "fixed": operation.fixed,
        }
    with npz.replacing(root / "manifest.json") as file:
        file.write(
            json.dumps(header | {"precision": precision, "cases": entries}, indent=1).encode()
        )


def read(folder: Folder) -> tuple[Operation, list[Case], str | None]:
    """The operation, its cases from the smallest up, and the stated precision; or a ValueError."""
    path = Path(folder) / "manifest.json"
    if not path.is_file():
        raise ValueError(f"{path} is missing: give a folder that export or save wrote")
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"{path} is larger than the limit of {MAX_BYTES:,} bytes")
    try:
        content = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is not valid JSON: {error}") from None
    try:
        return _parse(content, Path(folder) / "cases")
    except (ValueError, TypeError, Fault) as error:
        raise ValueError(f"{path}: {error}") from None


def _parse(content: Any, root: Path) -> tuple[Operation, list[Case], str | None]:
    checks.choice("format", _field(content, "format", str), (FORMAT,))
    if (version := _field(content, "version", int)) not in (1, VERSION):
        raise ValueError(f"it has version {version}, and this release reads up to {VERSION}")
    if version == VERSION and not {"conventions", "fixed"} <= content.keys():
        raise ValueError("it has version 2, but lacks the field 'conventions' or 'fixed'")
    chosen = content.get("conventions", ()), content.get("fixed")
    operation = options.adapted(_field(content, "operation", str), *chosen)
    precision = content.get("precision")
    if precision is not None:
        checks.choice("precision", precision, FORMATS)
    cases: dict[str, Case] = {}
    numbers = 0
    for entry in _field(content, "cases", list):
        if (name := _plain_name(_field(entry, "name", str))) in cases:
            raise ValueError(f"two cases are called {name}")
        shapes = {_plain_name(k): _shape(k, v) for k, v in _field(entry, "inputs", dict).items()}
        if (numbers := numbers + sum(map(math.prod, shapes.values()))) > MAX_NUMBERS:
            raise ValueError(f"its cases hold more than the limit of {MAX_NUMBERS:,} numbers")
        inputs = {k: reading.read_file(root / name / "inputs", k, v) for k, v in shapes.items()}
        coarsest = checks.choice("coarsest", _field(entry, "coarsest", str), FORMATS)
        cases[name] = Case(name, _field(entry, "purpose", str), operation.clean(inputs), coarsest)
    return operation, sorted(cases.values(), key=lambda case: case.size), precision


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


def _shape(name: str, lengths: Any) -> tuple[int, ...]:
    if not isinstance(lengths, list):
        raise ValueError(f"the shape of {name} must be a list, not {lengths!r}")
    return tuple(checks.integer(f"the shape of {name}", length, least=0) for length in lengths)
