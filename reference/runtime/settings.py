"""A setting is a dataclass field, declared once: its default, its check, and when it may change."""

from collections.abc import Iterable
from dataclasses import MISSING, field
from difflib import SequenceMatcher
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from reference.runtime.checks import Check

OTHER_NAMES = {"lr": "learning_rate", "learn_rate": "learning_rate", "eps": "epsilon"}


class Setting(NamedTuple):
    check: Check
    kind: str
    former: Any  # Its value in a file from before it existed, if that is not the default.


def _declare(kind: str, default: Any, check: Check, former: Any = MISSING) -> Any:
    return field(default=default, metadata={Setting: Setting(check, kind, former)})


fixed = partial(_declare, "fixed")
"""It shapes the state, and never changes."""
starting = partial(_declare, "starting")
"""It only gives the state its first value, so to assign it later would do nothing."""
reloadable = partial(_declare, "reloadable")
"""`load` may replace it."""
adjustable = partial(_declare, "adjustable")
"""`load` may replace it, and it may be assigned at any time."""


@cache
def declared(kind: type) -> dict[str, Setting]:
    """A class's settings. One that a subclass only gives a new default keeps its declaration."""
    return {
        name: entry.metadata[Setting]
        for base in reversed(kind.__mro__)
        for name, entry in getattr(base, "__dataclass_fields__", {}).items()
        if Setting in entry.metadata
    }


def of_kind(owner: type, *kinds: str) -> list[str]:
    """The names of a class's settings of these kinds."""
    return [name for name, setting in declared(owner).items() if setting.kind in kinds]


def from_file(kind: type, stored: dict[str, Any]) -> dict[str, Any]:
    """Stored settings, with those that they predate."""
    return {
        name: s.former for name, s in declared(kind).items() if s.former is not MISSING
    } | stored


def assign(owner: Any, name: str, value: Any, built: bool) -> None:
    """A `__setattr__` by which a setting takes effect and is saved, or else is refused by name.

    `owner.adjust(name, old)` brings the state up to date, or raises before it changes anything.
    """
    setting = declared(owner.__class__).get(name)
    if setting is None and built and name not in vars(owner) and not hasattr(type(owner), name):
        _refuse_if_misspelt(type(owner), name, value)
    if setting is None or not built:
        object.__setattr__(owner, name, setting.check(name, value) if setting else value)
        return
    old, value = getattr(owner, name), setting.check(name, value)
    if setting.kind == "starting":
        raise AttributeError(f"{name} cannot change: it is a starting value. See set_weights")
    if np.array_equal(old, value):
        return
    if setting.kind != "adjustable":
        raise AttributeError(
            f"{name} cannot change once {type(owner).__name__} is built: pass it to a new one. "
            f"These can: {', '.join(of_kind(type(owner), 'adjustable'))}"
        )
    try:
        object.__setattr__(owner, name, value)
        owner.adjust(name, old)
    except BaseException:
        object.__setattr__(owner, name, old)
        raise


def _refuse_if_misspelt(kind: type, name: str, value: Any) -> None:
    """Logs and subclasses get the benefit of the doubt: short names, and values that don't fit."""
    settings, is_ours = declared(kind), kind.__module__.startswith("reference.")
    meant = _nearest(OTHER_NAMES.get(name, name) if is_ours else name, settings)
    if meant is None or (not is_ours and len(meant) < 8):
        return
    try:
        settings[meant].check(meant, value)
    except (TypeError, ValueError):
        if not is_ours or isinstance(value, list | dict):
            return
    raise AttributeError(
        f"{name} is no setting of {kind.__name__}: did you mean {meant}? For an attribute of "
        "your own, take a name less like it, or declare it in the body of a subclass"
    )


def _nearest(name: str, names: Iterable[str]) -> str | None:
    """The one of `names` that `name` is, but for its case, its order or a letter or two."""
    typed, near = name.lower(), {}
    for known in () if typed.startswith("_") else names:
        same = sum(run.size for run in SequenceMatcher(None, typed, known).get_matching_blocks())
        changed = 0 if sorted(typed) == sorted(known) else max(len(typed), len(known)) - same
        if changed <= (len(known) >= 4) + (len(known) >= 10):  # A short name has many neighbours.
            near[known] = changed
    return min(near, key=near.__getitem__, default=None)
