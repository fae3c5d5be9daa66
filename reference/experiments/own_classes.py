"""A user's own learner class: finding it, and what it says about itself.

Only worker processes call these functions, so nothing that the class does can harm the command.
"""

import hashlib
import importlib
import inspect
import os
import sys
import sysconfig
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from reference.runtime.learner import WindowLearner

STARTED = time.time()
PACKAGE = Path(__file__).parents[1]
PYTHONS_OWN = "<", sysconfig.get_path("stdlib") + os.sep
NOT_SETTINGS = {"n_inputs", "rng", "seeds"}


class OwnError(RuntimeError):
    """The user's code failed. The text is the cause."""


class NoPredictError(OwnError):
    """The class cannot run on the ring, which it need not."""


class NotFoundError(ValueError):
    """There is no such module or class."""


@dataclass(frozen=True)
class OwnLearner:
    """One `--learner`. `examined` fills in the fields after `name`."""

    folder: str
    spec: str  # MODULE:CLASS
    name: str = ""  # In figures and tables.
    code: tuple[tuple[str, str], ...] = ()  # Its `sources`, once it is imported.
    parents: tuple[type, ...] = ()  # The classes of ours that it derives from, the nearest first.
    accepts: frozenset[str] = frozenset()  # Its settings,
    inherits: frozenset[str] = frozenset()  # and those of them that it leaves to its parents.
    fault: str = ""  # Why importing it failed, if it did.


def load(folder: str, spec: str) -> Any:
    """The class, imported as a script in `folder` would import it."""
    module_name, _, class_name = spec.partition(":")
    if sys.path[0] != folder:
        sys.path.insert(0, folder)
    os.environ["OMP_NUM_THREADS"] = "1"  # For PyTorch, which loads after workers set their limit.
    sys.dont_write_bytecode = True  # Python would miss an edit that keeps a file's size and second.
    with blamed("on import"):
        try:
            module = importlib.import_module(module_name)
        except ModuleNotFoundError as error:
            if not f"{module_name}.".startswith(f"{error.name}."):
                raise
            module = None
    if module is None:
        raise NotFoundError(f"--learner {spec}: there is no module {module_name} in {folder}")
    if not callable(found := getattr(module, class_name, None)):
        place = getattr(module, "__file__", None) or module_name
        raise NotFoundError(f"--learner {spec}: there is no class {class_name} in {place}")
    return found


def examined(learner: OwnLearner) -> OwnLearner:
    """The learner, with all that its class says about it."""
    cls = load(learner.folder, learner.spec)
    named, passed_on = _parameters(cls)
    return replace(
        learner,
        code=tuple(sources(learner.spec).items()),
        parents=parents(cls),
        accepts=frozenset((named | passed_on) - NOT_SETTINGS),
        inherits=frozenset(passed_on - declared(cls).keys() - NOT_SETTINGS),
    )


def parents(cls: Any) -> tuple[type, ...]:
    """The learners of ours that it is or derives from, the nearest first."""
    return tuple(
        each
        for each in getattr(cls, "__mro__", ())
        if issubclass(each, WindowLearner) and each.__module__.startswith("reference.")
    )


def declared(cls: Any) -> dict[str, Any]:
    """The parent's settings that the body of the user's class gives values to, as in `k = 5`."""
    if not (ours := parents(cls)):
        return {}
    bodies = [vars(each) for each in cls.__mro__ if each not in ours[0].__mro__]
    names = sorted(_parameters(cls)[1])
    return {name: getattr(cls, name) for name in names if any(name in body for body in bodies)}


@contextmanager
def blamed(when: str) -> Iterator[None]:
    """Turn whatever the user's code raises, even by `sys.exit`, into a cause and its place."""
    try:
        yield
    except BaseException as error:
        frames = [
            frame
            for frame in traceback.extract_tb(error.__traceback__)
            if _is_local(frame.filename) and not Path(frame.filename).is_relative_to(PACKAGE)
        ]
        place = f" ({Path(frames[-1].filename).name}, line {frames[-1].lineno})" if frames else ""
        text = f"{type(error).__name__}: {error}".removesuffix(": ")
        raise OwnError(f"{when}, it raised {text}{place}") from None


def sources(spec: str) -> dict[str, str]:
    """A digest of each file that this process has imported, apart from other people's libraries.

    A file that was edited since the process began has none, since either version may have run.
    """
    packages, found = ("reference", spec.partition(":")[0].partition(".")[0]), {}
    for name, module in sorted(sys.modules.copy().items()):
        file = inspect.getattr_static(module, "__file__", None)
        # The job's name covers what matters in the command and the experiments.
        if not isinstance(file, str) or name.startswith(("__", "reference.experiments")):
            continue
        if (name.partition(".")[0] in packages or _is_local(file)) and Path(file).is_file():
            edited = STARTED < Path(file).stat().st_mtime <= time.time()
            found[file] = "edited" if edited else digest(file)
    return found


def digest(file: str) -> str:
    """Of a file's bytes, or nothing if it has gone."""
    return hashlib.sha256(Path(file).read_bytes()).hexdigest() if Path(file).is_file() else ""


def _parameters(cls: Any) -> tuple[set[str], set[str]]:
    """Those that `__init__` names, and the parent's that it takes as the parent would."""
    with blamed("in __init__"):
        parameters = inspect.signature(cls).parameters.values()
    named = {p.name for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)}
    theirs = {field.name for parent in parents(cls)[:1] for field in fields(parent)}
    if theirs <= named:  # As the `__init__` of a dataclass does.
        return named, theirs
    return named, theirs - named if any(p.kind == p.VAR_KEYWORD for p in parameters) else set()


def _is_local(file: str) -> bool:
    return not (file.startswith(PYTHONS_OWN) or "site-packages" in file or "dist-packages" in file)
