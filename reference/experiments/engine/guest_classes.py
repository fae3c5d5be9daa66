"""Importing a guest, a class of the user's, and reading what it says about itself.

Only worker processes import it, so that a second command in one Python sees an edited file.
"""

import importlib
import inspect
import json
import os
import re
import sys
import traceback
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from reference.experiments.engine import job_names
from reference.runtime.learner import Learner

NOT_SETTINGS = {"n_inputs", "rng", "seeds"}
RATE = re.compile(r".*rate|lr|step_size")
"""The names of the arguments that are tuned, if a class gives no `grid`."""


class GuestError(Exception):
    """A guest failed. If it raised an exception, the text holds the traceback."""

    def __init__(self, spec: str, text: str) -> None:
        super().__init__(spec, text)
        self.spec, self.text = spec, text

    def __str__(self) -> str:
        return f"{self.spec} {self.text}"


@dataclass(frozen=True)
class GuestClass:
    """One `--learner` or `--stream`. The first four fields are part of a job's name."""

    folder: str
    spec: str  # MODULE:CLASS
    code: str = ""  # A digest of the files that define it.
    parent: Any = None  # The nearest learner of ours that it derives from.
    name: str = field(default="", compare=False)  # In figures and tables.
    typed: str = field(default="", compare=False)  # The spec, after its folder's name if elsewhere.
    accepts: frozenset[str] = field(default=frozenset(), compare=False)  # The settings it takes.
    inherits: frozenset[str] = field(default=frozenset(), compare=False)  # Those left to our study.
    grid: Mapping[str, Sequence[Any]] = field(default_factory=dict, compare=False)
    has: frozenset[str] = field(default=frozenset(), compare=False)  # Of `predict` and `features`.
    samples: str = field(default="", compare=False)  # A digest of what a stream gives.
    ignores_rng: bool = field(default=False, compare=False)  # Whether all its seeds give that.


@contextmanager
def running(spec: str, when: str) -> Iterator[None]:
    """Turn whatever a guest's code raises, even `sys.exit`, into a `GuestError`."""
    try:
        yield
    except (Exception, SystemExit):
        raise GuestError(spec, f"failed {when}.\n{traceback.format_exc().rstrip()}") from None


def load(guest: GuestClass) -> Any:
    """The class, imported as a script in its folder would import it."""
    module_name, _, class_name = guest.spec.partition(":")
    if guest.folder not in sys.path[:1]:
        sys.path.insert(0, guest.folder)
    os.environ["OMP_NUM_THREADS"] = "1"  # For PyTorch, which loads after workers set their limit.
    sys.dont_write_bytecode = True  # Python would miss an edit that keeps a file's size and second.
    with running(guest.spec, "on import"):
        module = _imported(module_name)
    if module is None:
        raise ValueError(f"{guest.spec}: there is no module {module_name} in {guest.folder}")
    wanted, found = Path(guest.folder, f"{module_name}.py"), getattr(module, "__file__", None)
    if wanted.is_file() and not (found and wanted.samefile(found)):
        raise ValueError(f"{wanted} needs another name: Python has a module {module_name} already")
    if not callable(getattr(module, class_name, None)):
        raise ValueError(f"{guest.spec}: there is no class {class_name} in {found or module_name}")
    return getattr(module, class_name)


def examined(guest: GuestClass, with_grid: bool = False) -> GuestClass:
    """The guest, with all that its class says about itself."""
    cls = load(guest)
    named, passed_on = _parameters(cls)
    return replace(
        guest,
        code=_file_digest(guest, cls),
        parent=_parent(cls),
        accepts=frozenset((named.keys() | passed_on) - NOT_SETTINGS),
        inherits=frozenset(passed_on - declared(cls).keys() - NOT_SETTINGS),
        grid=_grid(guest, cls) if with_grid else {},
        has=frozenset(x for x in ("predict", "features") if callable(getattr(cls, x, None))),
    )


def declared(cls: Any) -> dict[str, Any]:
    """The parent's settings that the body of a subclass gives values to, as in `k = 5`."""
    if not (parent := _parent(cls)):
        return {}
    bodies = [vars(each) for each in cls.__mro__ if each not in parent.__mro__]
    _, passed_on = _parameters(cls)
    given = [name for name in sorted(passed_on) if any(name in body for body in bodies)]
    return {name: getattr(cls, name) for name in given}


def _imported(name: str) -> Any:
    """The module, or None if there is none of this name."""
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if f"{name}.".startswith(f"{error.name}."):
            return None
        raise  # The module is there, and imports something that is not.


def _file_digest(guest: GuestClass, cls: Any) -> str:
    """A digest of the module that was named, and of those that define the class and its bases."""
    modules = [
        guest.spec.partition(":")[0],
        *(x.__module__ for x in getattr(cls, "__mro__", [cls])),
    ]
    theirs = [sys.modules.get(name) for name in modules if not name.startswith("reference.")]
    files = [Path(file) for x in theirs if (file := getattr(x, "__file__", None))]
    return job_names.digest(" ".join(file.read_bytes().hex() for file in files))


def _parent(cls: Any) -> Any:
    for ancestor in getattr(cls, "__mro__", ()):
        if issubclass(ancestor, Learner) and ancestor.__module__.startswith("reference."):
            return ancestor
    return None


def _parameters(cls: Any) -> tuple[dict[str, Any], set[str]]:
    """The arguments that `__init__` names, with their defaults, and the parent's that it takes."""
    every = inspect.signature(cls).parameters.values()
    by_keyword = inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY
    named = {each.name: each.default for each in every if each.kind in by_keyword}
    parent = _parent(cls)
    of_parent = {each.name for each in fields(parent)} if parent else set()
    if of_parent <= named.keys():  # As the `__init__` of a dataclass does.
        return named, of_parent
    if any(each.kind == each.VAR_KEYWORD for each in every):
        return named, of_parent - named.keys()
    return named, set()


def _grid(guest: GuestClass, cls: Any) -> dict[str, list[Any]]:
    """What to tune it by. An attribute `grid` that is no dict is the class's own affair."""
    grid = getattr(cls, "grid", None)
    if not isinstance(grid, Mapping):
        defaults = {} if _parent(cls) else _parameters(cls)[0]
        rates = {k: x for k, x in defaults.items() if RATE.fullmatch(k) and isinstance(x, float)}
        return {name: [rate / 100, rate / 10, rate, 10 * rate] for name, rate in rates.items()}
    try:
        plain = json.loads(json.dumps(dict(grid), default=lambda x: np.asarray(x).tolist()))
    except (TypeError, ValueError, RecursionError):
        plain = None
    if plain is None or not all(isinstance(x, list) and x for x in plain.values()):
        raise ValueError(
            f"{guest.spec}: its grid must give each name a list of plain values, as in "
            '{"rate": [0.1, 0.5]}'
        )
    return plain
