"""Saving and loading, for every learner and stream. docs/formats.md describes the file."""

import copy
import json
import os
import zipfile
from contextlib import nullcontext
from dataclasses import KW_ONLY, InitVar, dataclass, fields
from typing import IO, Any, ClassVar, Self

import numpy as np

from reference.backend import Array
from reference.runtime import checks, device, npz

VERSION = 1
MAX_HEADER_BYTES = 2**26
DAMAGE = (
    zipfile.BadZipFile, NotImplementedError, RecursionError,
    ValueError, TypeError, LookupError, OverflowError,
)  # fmt: skip

File = str | os.PathLike[str] | IO[bytes]


class CheckpointError(ValueError):
    """A file is damaged, holds something else, or comes from a later release."""


@dataclass(eq=False)
class Resumable:
    """One run (`rng`) or several (`seeds`), described whole by settings, arrays and counters.

    A subclass's dataclass fields are its settings. `check` cleans them, and `start` builds the
    state that `arrays` and `counters` list. Inside, every array has a first axis of runs.
    """

    _: KW_ONLY
    rng: InitVar[Any] = None
    seeds: InitVar[Any] = None

    counters: ClassVar[tuple[str, ...]] = ("steps",)
    """Attributes that JSON can hold."""
    starting_settings: ClassVar[tuple[str, ...]] = ()
    """Settings that are built into the arrays, so that `load` cannot replace them."""
    adjustable: ClassVar[tuple[str, ...]] = ()
    """Settings that may be assigned at any time."""
    refused: ClassVar[dict[str, str]] = {}
    """Other names that a user might assign in vain, and what to do instead."""

    def __post_init__(self, rng: Any, seeds: Any) -> None:
        self.check()
        self.rngs = checks.generators(rng, seeds)
        self.runs = () if seeds is None else (len(self.rngs),)
        self.steps = 0
        self.start()
        self._built = True

    def __setattr__(self, name: str, value: Any) -> None:
        """A setting takes effect from the next step and is saved, or else is refused by name."""
        if name in self.refused:
            raise AttributeError(f"{name} cannot be assigned: {self.refused[name]}")
        if name == "steps":
            value = checks.integer(name, value, least=0)
        if name not in self.__dataclass_fields__ or not vars(self).get("_built"):
            object.__setattr__(self, name, value)
            return
        changed = self._checked(vars(self) | {name: value})
        if name in self.starting_settings:
            raise AttributeError(f"{name} cannot change: it is a starting value. See set_weights")
        if name in ("rng", "seeds") or (
            name not in self.adjustable and getattr(changed, name) != getattr(self, name)
        ):
            raise AttributeError(
                f"{name} cannot change once {type(self).__name__} is built: pass it to a new one. "
                f"These can: {', '.join(self.adjustable)}"
            )
        changed.adjust()
        vars(self).update(vars(changed) | {"_built": True})

    def adjust(self) -> None:
        """Bring whatever was built from the `adjustable` settings up to date."""

    def check(self) -> None:
        """Replace each setting with its clean value, or raise."""

    def check_counters(self) -> None:
        """Raise if counters from a file cannot be right."""
        checks.integer("steps", self.steps, least=0)

    def start(self) -> None:
        """Build the state before the first step."""

    def arrays(self) -> dict[str, Array]:
        """Every array of the state, by name; not copies."""
        return {}

    def shapes_to_check(self, n_runs: int) -> dict[str, tuple[int, ...]]:
        """From the settings alone, the shapes of some arrays that bound the size of all the rest.

        `load` finds these in the file before it allocates anything that the header asks for.
        """
        return {}

    def settings(self) -> dict[str, Any]:
        """The arguments that build this again."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def stored_settings(self) -> dict[str, Any]:
        """The settings in a form that JSON can hold. Where to compute is the reader's choice."""
        return {name: value for name, value in self.settings().items() if name != "backend"}

    def save(self, file: File) -> None:
        """Write everything to a .npz file. An earlier file is replaced whole or not at all."""
        header: dict[str, Any] = {"version": VERSION, "class": type(self).__name__}
        header |= {"settings": self.stored_settings(), **self._progress()}
        write(file, header, device.gather(self.arrays()))

    @classmethod
    def load(cls, file: File, **settings: Any) -> Self:
        """What `save` wrote, ready to go on bit for bit. `settings` replace the saved ones."""
        try:
            with zipfile.ZipFile(file) as archive:
                header = read_header(archive, cls.__name__, VERSION)
                for name in settings.keys() & set(cls.starting_settings):
                    if settings[name] != header["settings"].get(name, getattr(cls, name)):
                        raise ValueError(f"{name} is part of the saved state, and cannot change")
                if unknown := settings.keys() - cls.__dataclass_fields__.keys():
                    raise ValueError(f"{cls.__name__} has no setting {', '.join(sorted(unknown))}")
                # Adam's moments go with the saved betas, so new ones are assigned afterwards.
                later = {name: settings[name] for name in settings.keys() & {"betas"}}
                merged = header["settings"] | {x: settings[x] for x in settings.keys() - later}
                n_runs = len(header["generators"])
                for name, shape in cls._checked(merged).shapes_to_check(n_runs).items():
                    _read(archive, name, shape)
                loaded = cls.__new__(cls)
                loaded._restore(merged, header)
                likes = device.gather(loaded.arrays()).items()
                stored = {name: _read(archive, name, x.shape, x.dtype.name) for name, x in likes}
                device.scatter(loaded.arrays(), stored)
                for name, value in later.items():
                    setattr(loaded, name, value)
        except (*DAMAGE, AttributeError) as error:
            changes = f" with other {', '.join(settings)}" * bool(settings)
            raise CheckpointError(f"cannot load {file}{changes}: {error}") from error
        return loaded

    @classmethod
    def _checked(cls, attributes: dict[str, Any]) -> Self:
        """An object with these attributes and clean settings, for which nothing is allocated."""
        shell = object.__new__(cls)
        vars(shell).update(attributes | {"_built": False})
        shell.check()
        return shell

    def _progress(self) -> dict[str, Any]:
        return {
            "batched": bool(self.runs),
            "generators": [rng.bit_generator.state for rng in self.rngs],
            "counters": {name: getattr(self, name) for name in self.counters},
        }

    def _restore(self, settings: dict[str, Any], progress: dict[str, Any]) -> None:
        seeds = range(len(progress["generators"])) if progress["batched"] else None
        type(self).__init__(self, **settings, seeds=seeds)
        for rng, state in zip(self.rngs, progress["generators"], strict=True):
            rng.bit_generator.state = state
        for name in self.counters:
            setattr(self, name, copy.deepcopy(progress["counters"][name]))
        self.check_counters()

    # Plain copying or pickling would cut the layers loose from the vector that they are views of.
    def __getstate__(self) -> tuple[Any, ...]:
        return self.settings(), self._progress(), device.gather(self.arrays())

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        settings, progress, arrays = state
        self._restore(settings, progress)
        device.scatter(self.arrays(), arrays)


def write(file: File, header: dict[str, Any], arrays: dict[str, Array]) -> None:
    """A .npz file of these arrays, and of the JSON that `read_header` reads."""
    members: dict[str, Any] = {**arrays}
    members["header"] = np.frombuffer(json.dumps(header).encode(), np.uint8)
    with npz.replacing(file) if isinstance(file, str | os.PathLike) else nullcontext(file) as out:
        np.savez(out, **members)


def read_header(archive: zipfile.ZipFile, class_name: str, version: int) -> dict[str, Any]:
    """The JSON in a file's array `header`, if it is of this class and format."""

    def accept(shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
        if dtype != np.uint8 or len(shape) != 1 or not 0 < shape[0] <= MAX_HEADER_BYTES:
            raise ValueError(f"its header is {shape} of {dtype}, not a short text")

    header = json.loads(npz.read_member(archive, "header", accept).tobytes())
    if header["version"] != version:
        raise ValueError(f"it has format {header['version']}; this release reads format {version}")
    if header["class"] != class_name:
        raise ValueError(f"it was saved by {header['class']}, not by {class_name}")
    return header


def _read(archive: zipfile.ZipFile, name: str, shape: tuple[int, ...], dtype: str = "") -> Array:
    def accept(found_shape: tuple[int, ...], found_dtype: np.dtype[Any]) -> None:
        if found_shape != shape or found_dtype.name != (dtype or found_dtype.name):
            wanted = f"{shape} of {dtype}" if dtype else shape
            raise ValueError(f"{name} is {found_shape} of {found_dtype}, not {wanted}")

    return npz.read_member(archive, name, accept)
