"""A user's own class: finding it, what it says about itself, and which files it depends on.

Only worker processes call these functions, so nothing that the class does can harm the command.
"""

import hashlib
import importlib.util
import inspect
import json
import os
import re
import sys
import sysconfig
import threading
import traceback
from ast import dump
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, fields, replace
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from reference.experiments.engine import job_names
from reference.runtime.learner import Learner

PACKAGE = Path(__file__).parents[2]
THE_SYSTEMS = "<", sysconfig.get_path("stdlib") + os.sep, "/proc/", "/sys/", "/dev/"
NOT_SETTINGS = {"n_inputs", "rng", "seeds"}
RATE = re.compile(r".*rate|lr|step_size")
"""The names of the arguments that are tuned, if a class gives no `grid`."""
BAD_GRID = 'its grid must give each name a list of plain values, as in {"rate": [0.1, 0.5]}'

_watch = threading.local()
_opened: dict[str, str] = {}
"""The digest that each file had when a user's code in this process first read it."""


class OwnError(RuntimeError):
    """The user's learner failed. The text is the cause."""


class NoPredictError(OwnError):
    """The class cannot run on the ring, which it need not."""


class NotFoundError(ValueError):
    """There is no such module or class."""


@dataclass(frozen=True)
class OwnClass:
    """One `--learner` or `--stream`. Only the first three fields are part of a job's name."""

    folder: str
    spec: str  # MODULE:CLASS
    code: str = ""  # A digest of its `sources`, once it is imported.
    name: str = field(default="", compare=False)  # In figures and tables.
    parents: tuple[type, ...] = field(default=(), compare=False)
    accepts: frozenset[str] = field(default=frozenset(), compare=False)  # Its settings,
    inherits: frozenset[str] = field(default=frozenset(), compare=False)  # and its parent's.
    grid: Mapping[str, Sequence[Any]] = field(default_factory=dict, compare=False)
    has_features: bool = field(default=False, compare=False)
    ignores_rng: bool = field(default=False, compare=False)  # Of a stream.
    fault: str = field(default="", compare=False)  # Why importing it failed, if it did.


def load(own: OwnClass) -> Any:
    """The class, imported as a script in its folder would import it."""
    module_name, _, class_name = own.spec.partition(":")
    if sys.path[0] != own.folder:
        sys.path.insert(0, own.folder)
    os.environ["OMP_NUM_THREADS"] = "1"  # For PyTorch, which loads after workers set their limit.
    sys.dont_write_bytecode = True  # Python would miss an edit that keeps a file's size and second.
    with watched("on import"):
        module = _imported(own.folder, module_name)
    if module is None:
        raise NotFoundError(f"{own.spec}: there is no module {module_name} in {own.folder}")
    if not callable(found := getattr(module, class_name, None)):
        place = getattr(module, "__file__", None) or module_name
        raise NotFoundError(f"{own.spec}: there is no class {class_name} in {place}")
    return found


def examined(own: OwnClass) -> OwnClass:
    """With all that its class says about itself."""
    cls = load(own)
    named, passed_on = _parameters(cls)
    inherits = passed_on - declared(cls).keys() - NOT_SETTINGS
    return replace(
        own,
        code=job_names.digest(json.dumps(sorted(sources(own).values()))),
        parents=parents(cls),
        accepts=frozenset((named.keys() | passed_on) - NOT_SETTINGS),
        inherits=frozenset(inherits),
        has_features=callable(getattr(cls, "features", None)),
    )


def examined_for_tuning(own: OwnClass) -> OwnClass:
    """With its `grid` too. An attribute of that name that is no dict is the class's own affair."""
    cls = load(own)
    if not isinstance(grid := getattr(cls, "grid", None), Mapping):
        grid = {
            name: [x / 100, x / 10, x, 10 * x]
            for name, x in _parameters(cls)[0].items()
            if RATE.fullmatch(name) and isinstance(x, float) and not parents(cls)
        }
    try:
        lists = {name: [] if isinstance(x, str) else list(x) for name, x in grid.items()}
        grid = json.loads(json.dumps(lists, default=lambda of_numpy: of_numpy.tolist()))
    except (TypeError, AttributeError):
        raise OwnError(BAD_GRID) from None
    if not all(grid.values()):
        raise OwnError(BAD_GRID)
    return replace(examined(own), grid=grid)


def parents(cls: Any) -> tuple[type, ...]:
    """The learners of ours that it is or derives from, the nearest first."""
    ancestors = getattr(cls, "__mro__", ())
    return tuple(
        x for x in ancestors if issubclass(x, Learner) and x.__module__.startswith("reference.")
    )


def declared(cls: Any) -> dict[str, Any]:
    """The parent's settings that the body of the user's class gives values to, as in `k = 5`."""
    if not (ours := parents(cls)):
        return {}
    bodies = [vars(each) for each in cls.__mro__ if each not in ours[0].__mro__]
    names = sorted(_parameters(cls)[1])
    return {name: getattr(cls, name) for name in names if any(name in body for body in bodies)}


@contextmanager
def watched(when: str, failure: type[Exception] = OwnError) -> Iterator[None]:
    """Note the files that the user's code reads. Give all that it raises a cause and a place."""
    _listen()
    _watch.is_on = True
    try:
        yield
    except BaseException as error:  # Even `sys.exit`.
        _watch.is_on = False
        frames = [x for x in traceback.extract_tb(error.__traceback__) if x.line]  # Not compiled.
        frames = [x for x in frames if _is_users(x.filename)]
        place = f" ({Path(frames[-1].filename).name}, line {frames[-1].lineno})" if frames else ""
        text = f"{type(error).__name__}: {error}".removesuffix(": ")
        raise failure(f"{when}, it raised {text}{place}") from None
    finally:
        _watch.is_on = False


def sources(own: OwnClass) -> dict[str, str]:
    """A digest of each file that the class may depend on, apart from other people's libraries."""
    packages = "reference", own.spec.partition(":")[0].partition(".")[0]
    for name, module in sys.modules.copy().items():
        file = inspect.getattr_static(module, "__file__", None)
        # The job's name covers what matters in the experiments.
        is_ours = name.partition(".")[0] in packages and not name.startswith("reference.exp")
        if is_ours and isinstance(file, str) and file not in _opened:
            _opened[file] = digest(file)
    return dict(_opened)


def digest(file: str) -> str:
    """Of a file's bytes, or of the `essence` of its code; or nothing if it is not there."""
    with suppress(OSError):
        if file.endswith(".py"):
            with suppress(SyntaxError, ValueError):
                return job_names.digest(dump(job_names.essence(Path(file).read_bytes())))
        if Path(file).is_file():
            with Path(file).open("rb") as content:
                return hashlib.file_digest(content, "sha256").hexdigest()
    return ""


@cache
def _listen() -> None:
    sys.addaudithook(_note_reading)


def _note_reading(event: str, arguments: tuple[Any, ...]) -> None:
    if event != "open" or not getattr(_watch, "is_on", False):
        return
    path, _, flags = arguments
    if isinstance(path, int) or flags & (os.O_WRONLY | os.O_TRUNC | os.O_EXCL):
        return
    file = str(Path(os.fsdecode(path)).absolute())
    with suppress(ValueError):  # Python reads a module's compiled form, if there is one.
        file = importlib.util.source_from_cache(file) if file.endswith(".pyc") else file
    if _is_users(file) and file not in _opened:
        _opened[file] = ""  # Or reading it for its digest would come here again.
        _opened[file] = digest(file)


def _imported(folder: str, name: str) -> ModuleType | None:
    file = Path(folder, f"{name}.py")
    is_taken = name in sys.modules and getattr(sys.modules[name], "__file__", "") != str(file)
    # `import` cannot name model.v2.py, and would take another folder's mine.py that it has loaded.
    if file.is_file() and ("." in name or is_taken):
        alias = f"own_{job_names.digest(str(file))}"
        if alias not in sys.modules:
            spec: Any = importlib.util.spec_from_file_location(alias, file)
            sys.modules[alias] = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(sys.modules[alias])
        return sys.modules[alias]
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):
            raise
        return None


def _parameters(cls: Any) -> tuple[dict[str, Any], set[str]]:
    """Those that `__init__` names, with their defaults, and the parent's that it passes on."""
    with watched("in __init__"):
        every = inspect.signature(cls).parameters.values()
    named = {
        p.name: p.default for p in every if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)
    }
    theirs = {each.name for parent in parents(cls)[:1] for each in fields(parent)}
    if theirs <= named.keys():  # As the `__init__` of a dataclass does.
        return named, theirs
    return named, theirs - named.keys() if any(p.kind == p.VAR_KEYWORD for p in every) else set()


def _is_users(file: str) -> bool:
    is_installed = "site-packages" in file or "dist-packages" in file
    return not (is_installed or file.startswith(THE_SYSTEMS) or Path(file).is_relative_to(PACKAGE))
