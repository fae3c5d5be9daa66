"""The figures. Each is a module figure_* in its group's package, with a `STUDY` and a `report`."""

import difflib
import importlib
import pkgutil
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from types import ModuleType

GROUPS = ("thesis", "continual", "beyond")
WITH_ANY_STREAM = "figure_4_3"


@dataclass(frozen=True)
class Figure:
    """One of the catalog's, or what `--stream` and `--sweep` derive from it."""

    base: str
    stream: str = ""
    sweep: Sequence[str] = ()

    @property
    def name(self) -> str:
        swept = f"sweep_{self.sweep[0]}" if self.sweep else ""
        return "_".join(filter(None, (self.base, self.stream, swept)))

    @property
    def group(self) -> str:
        return groups()[self.base]

    @property
    def module(self) -> ModuleType:
        return importlib.import_module(
            f"reference.experiments.{self.group}.{'guest_stream' if self.stream else self.base}"
        )


def groups() -> dict[str, str]:
    """Each figure's group, by the figure's name."""
    packages = {x: importlib.import_module(f"reference.experiments.{x}") for x in GROUPS}
    return {
        module.name: group
        for group, package in packages.items()
        for module in pkgutil.iter_modules(package.__path__)
        if module.name.startswith("figure_")
    }


def expand(names: Iterable[str]) -> list[str]:
    """The figures that these names of figures and groups stand for."""
    known, chosen = groups(), []
    for name in names:
        if name not in (choices := [*GROUPS, "all", *known]):
            close = difflib.get_close_matches(name, choices, n=3, cutoff=0.5) or choices
            raise ValueError(f"there is no figure or group {name!r}; try {', '.join(close)}")
        chosen += [figure for figure, group in known.items() if name in (figure, group, "all")]
    return list(dict.fromkeys(chosen))
