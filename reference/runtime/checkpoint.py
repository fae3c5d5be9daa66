"""Saving, loading and copying, for every learner and stream. docs/formats.md has the file."""

import copy
from dataclasses import KW_ONLY, InitVar, dataclass, fields
from typing import Any, ClassVar, Self

from reference.backend import namespace, to_host
from reference.model import Arrays
from reference.runtime import checks, npz, settings
from reference.runtime.npz import DAMAGE, CheckpointError, File

__all__ = ["DAMAGE", "CheckpointError", "File", "Resumable"]
VERSION = 1


@dataclass(eq=False)
class Resumable:
    """One run (`rng`) or several (`seeds`), described whole by settings, arrays and counters.

    A subclass's dataclass fields are its settings, and `start` builds the state that `arrays` and
    `counters` list. Inside, every array has a first axis of runs.
    """

    _: KW_ONLY
    rng: InitVar[Any] = None
    seeds: InitVar[Any] = None

    counters: ClassVar[tuple[str, ...]] = ("steps",)
    """Attributes that JSON can hold."""
    rebuilt: ClassVar[set[str]] = {"rngs", "runs", "_built"}
    """The other attributes that are ours, if they are not among `arrays` as they stand."""
    refused: ClassVar[dict[str, str]] = dict.fromkeys(("rng", "seeds"), "pass it to a new one")
    """Names that a user might assign in vain, and what to do instead."""
    _built = False

    def __post_init__(self, rng: Any, seeds: Any) -> None:
        self.check()
        if seeds is not None:  # Making a generator takes time, so the sizes are checked first.
            seeds = checks.sequence("seeds", seeds)
            for shape in self.shapes_to_check(len(seeds)).values():
                checks.size(f"{len(seeds):,} seeds with these settings", *shape)
        self.rngs = checks.generators(rng, seeds)
        self.runs = () if seeds is None else (len(self.rngs),)
        self.steps = 0
        self.start()
        self._built = True

    def __setattr__(self, name: str, value: Any) -> None:
        if self._built and name in self.refused:
            raise AttributeError(f"{name} cannot be assigned: {self.refused[name]}")
        if name == "steps":
            value = checks.count(name, value)
        settings.assign(self, name, value, self._built)

    def check(self) -> None:
        """Raise if settings that each pass their own check do not fit together."""

    def start(self) -> None:
        """Build the state before the first step."""

    def adjust(self, name: str, old: Any) -> None:
        """Bring the state up to date with a setting's new value, or raise and change nothing."""

    def arrays(self) -> Arrays:
        """Every array of the state, by name; not copies."""
        return {}

    def host_arrays(self) -> Arrays:
        """`arrays`, as NumPy's. From a GPU they are copies."""
        return {name: to_host(array) for name, array in self.arrays().items()}

    def shapes_to_check(self, n_runs: int) -> dict[str, tuple[int, ...]]:
        """From the settings alone, the shapes of some arrays that bound the size of all the rest.

        `load` finds these in the file before it allocates anything that the header asks for.
        """
        return {}

    def settings(self) -> dict[str, Any]:
        """The arguments that build this again."""
        return {field.name: getattr(self, field.name) for field in fields(self) if field.init}

    def stored_settings(self) -> dict[str, Any]:
        """The settings in a form that JSON can hold. Where to compute is the reader's choice."""
        return {name: value for name, value in self.settings().items() if name != "backend"}

    @classmethod
    def read_settings(cls, stored: dict[str, Any]) -> dict[str, Any]:
        """The arguments that build again what was stored with these settings."""
        return settings.from_file(cls, stored)

    def own_attributes(self) -> dict[str, Any]:
        """What a user or a subclass has added. A copy or a pickle holds it, and a file does not."""
        ours, arrays = {*self.settings(), *self.counters, *self.rebuilt}, self.arrays()
        return {
            name: value
            for name, value in vars(self).items()
            if name not in ours and not (name in arrays and value is arrays[name])
        }

    def progress(self) -> dict[str, Any]:
        """The state that is not in arrays."""
        return {
            "batched": bool(self.runs),
            "generators": [rng.bit_generator.state for rng in self.rngs],
            "counters": {name: getattr(self, name) for name in self.counters},
        }

    def resume(self, progress: dict[str, Any], arrays: Arrays) -> None:
        """Take a stored state in place of the one before the first step, if it can be right."""
        for rng, state in zip(self.rngs, progress["generators"], strict=True):
            rng.bit_generator.state = state
        for name, array in self.arrays().items():
            array[...] = namespace(array).asarray(arrays[name])
        for name in self.counters:
            setattr(self, name, copy.deepcopy(progress["counters"][name]))

    def save(self, file: File) -> None:
        """Write everything to a .npz file. An earlier file is replaced whole or not at all."""
        header = {"settings": self.stored_settings(), **self.progress()}
        npz.write(file, type(self).__name__, VERSION, header | self.host_arrays())

    @classmethod
    def load(cls, file: File, **changes: Any) -> Self:
        """What `save` wrote, ready to go on bit for bit. `changes` replace saved settings."""
        other = f" with other {', '.join(changes)}" if changes else ""
        with npz.reading(file, cls.__name__, VERSION, other) as saved:
            header, old = saved.header, cls.read_settings(saved.header["settings"])
            plan = cls._planned(old, changes)
            for name, shape in plan.shapes_to_check(len(header["generators"])).items():
                saved.read(name, shape)
            loaded = cls(**old | changes, seeds=_seeds(header))
            likes = loaded.arrays().items()
            arrays = {name: saved.read(name, x.shape, x.dtype.name) for name, x in likes}
            loaded.resume(header, arrays)
            for name in changes.keys() & old.keys() & set(settings.of_kind(cls, "adjustable")):
                if _listed(getattr(loaded, name)) != old[name]:
                    loaded.adjust(name, old[name])
        return loaded

    @classmethod
    def _planned(cls, old: dict[str, Any], changes: dict[str, Any]) -> Self:
        """An object with checked settings, for which nothing is allocated."""
        if unknown := (old | changes).keys() - {field.name for field in fields(cls)}:
            raise ValueError(f"{cls.__name__} has no setting {', '.join(sorted(unknown))}")
        plan = cls.__new__(cls)
        for name, value in (old | changes).items():
            setattr(plan, name, value)
        for name in changes.keys() & set(settings.of_kind(cls, "fixed", "starting")):
            was = old.get(name, getattr(cls, name, 0))
            if _listed(getattr(plan, name)) != _listed(was):
                raise ValueError(f"{name} is {was} in the saved state, and cannot change")
        plan.check()
        return plan

    def __copy__(self) -> Self:
        """Even a shallow copy must learn, and keep its logs, apart from its original."""
        return copy.deepcopy(self)

    def __getstate__(self) -> tuple[Any, ...]:
        progress = self.progress() | {"attributes": self.own_attributes()}
        return self.settings(), progress, self.host_arrays()

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        stored, progress, arrays = state
        if "attributes" in progress:  # A subclass's `__init__` may take anything, and is skipped.
            vars(self).update(self.read_settings(stored) | progress["attributes"])
            Resumable.__post_init__(self, None, _seeds(progress))
            vars(self).update(progress["attributes"])
        else:
            type(self).__init__(self, **self.read_settings(stored), seeds=_seeds(progress))
        self.resume(progress, arrays)


def _seeds(progress: dict[str, Any]) -> range | None:
    """As many as there were runs. Their generators get the stored states."""
    return range(len(progress["generators"])) if progress["batched"] else None


def _listed(value: Any) -> Any:
    """As JSON gives it back."""
    return list(value) if isinstance(value, tuple) else value
