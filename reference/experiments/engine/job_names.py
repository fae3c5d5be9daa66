"""A name for each job that changes with its settings and with any code that it can reach."""

import ast
import hashlib
import importlib.util
import json
from collections.abc import Iterable
from dataclasses import fields, is_dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from reference.experiments.engine.jobs import Job, Training


def describe(job: Job) -> str:
    """The job as JSON, with NumPy's version and a digest of the code."""
    plain, modules = _encoded(job)
    code = _digest_of_modules(modules)
    return json.dumps({"job": plain, "code": code, "numpy": np.__version__}, sort_keys=True)


@cache
def name(job: Job) -> str:
    """The name of the job's file, without a suffix."""
    if job.guest:
        start = guest_prefix(job.guest)
    else:
        start = (job.learner if isinstance(job, Training) else job.function).__name__
    return f"{start}-{digest(describe(job))}"


def guest_prefix(spec: str) -> str:
    """How the names of all the jobs of a user's class begin."""
    return f"guest-{digest(spec)}"


def code_digest(jobs: Iterable[Job]) -> str:
    """A digest of all the code that these jobs can reach."""
    return _digest_of_modules(frozenset(module for job in jobs for module in _encoded(job)[1]))


def digest(text: str) -> str:
    """Twenty characters that stand for the text."""
    return hashlib.sha256(text.encode()).hexdigest()[:20]


def _encoded(job: Job) -> tuple[Any, frozenset[str]]:
    """The job as JSON holds it, and the modules of the classes and functions that it names."""
    modules = {type(job).__module__}

    def encode(value: Any) -> Any:
        if is_dataclass(value) and not isinstance(value, type):
            return {each.name: getattr(value, each.name) for each in fields(value) if each.compare}
        if isinstance(value, np.generic):
            return value.item()
        if not callable(value) or "<" in getattr(value, "__qualname__", "<"):
            raise TypeError(f"a job cannot hold {value!r}: use JSON or a top-level function")
        modules.add(value.__module__)
        return f"{value.__module__}:{value.__qualname__}"

    return json.loads(json.dumps(job, default=encode)), frozenset(modules)


def _essence(source: bytes) -> ast.Module:
    """Python code, without its comments, docstrings and layout."""
    tree = ast.parse(source)
    for node in ast.walk(tree):
        if isinstance(body := getattr(node, "body", None), list):
            body[:] = [each for each in body if not _does_nothing(each)]
    return tree


def _does_nothing(statement: ast.stmt) -> bool:
    is_text = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
    return is_text or isinstance(statement, ast.Pass)


@cache
def _digest_of_modules(modules: frozenset[str]) -> str:
    """A digest of these modules, and of all of ours that they import at any depth."""
    codes: dict[str, str] = {}
    waiting = set(modules)
    while waiting:
        module = waiting.pop()
        codes[module], imported = _read(module)
        waiting |= imported - codes.keys()
    return digest(json.dumps(codes, sort_keys=True))


@cache
def _read(module: str) -> tuple[str, frozenset[str]]:
    """The `_essence` of a module, and which of ours it imports."""
    spec = importlib.util.find_spec(module)
    if spec is None or spec.origin is None:
        raise ImportError(f"cannot find the source of {module}")
    tree = _essence(Path(spec.origin).read_bytes())
    imported: set[str] = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            imported |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and node.module:
            imported |= {node.module, *(f"{node.module}.{alias.name}" for alias in node.names)}
    return ast.dump(tree), frozenset(filter(_is_ours, imported))


def _is_ours(module: str) -> bool:
    path = Path(__file__).parents[3].joinpath(*module.split("."))
    is_module = path.with_suffix(".py").is_file() or (path / "__init__.py").is_file()
    if module.partition(".")[0] != "reference" or not is_module:
        return False
    # Windows and macOS ignore case, and would take the class OML for the module oml.
    return path.name in {entry.stem for entry in path.parent.iterdir()}
