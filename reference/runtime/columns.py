"""A data frame's columns go by name, in the order of the first frame that was learned from."""

from numbers import Integral
from typing import Any

from reference.runtime import checks

Names = list[str | int] | None


def by_name(name: str, value: Any, known: Names, n_inputs: int, dtype: str) -> tuple[Any, Names]:
    """The value with its columns in the known order, and the names that are known from now on.

    It may be a frame, one row of a frame, or a list of either. Anything else goes by position.
    """
    if isinstance(value, list | tuple) and value and _names(value[0]) is not None:
        items = []
        for i, item in enumerate(value):
            item, known = by_name(f"{name}[{i}]", item, known, n_inputs, dtype)
            items.append(item)
        return items, known
    given = _names(value)
    if given is None or n_inputs == 1 or len(given) != n_inputs:
        return value, known
    if known is None or known == given:
        return value, given
    if len(places := {x: i for i, x in enumerate(given)}) == n_inputs and set(known) == set(given):
        return checks.finite_array(name, value, dtype)[..., [places[x] for x in known]], known
    if isinstance(given[0], int) or isinstance(known[0], int):  # Unnamed, or the steps of a series.
        return value, given if isinstance(given[0], str) else known
    raise ValueError(
        f"{name} has the columns {given}, but those learned from are {known}. "
        "To go by position, pass its .to_numpy()"
    )


def stored(names: Any, n_inputs: int) -> Names:
    """The names in a file."""
    return None if names is None else _labels(checks.sequence("columns", names, length=n_inputs))


def _names(value: Any) -> Names:
    kind = type(value)
    if fields := getattr(kind, "_fields", ()):  # `itertuples` renames what is no identifier to _1.
        return None if any(field.startswith("_") for field in fields) else list(fields)
    for attribute in "column_names", "columns", "index":  # Arrow's; a frame's; a row's.
        if hasattr(kind, attribute):
            return None if callable(labels := getattr(value, attribute)) else _labels(list(labels))
    return None


def _labels(labels: list[Any]) -> Names:
    """Numbers, or text. Dates name no input."""
    if all(isinstance(label, Integral) for label in labels):
        return [int(label) for label in labels]
    return [str(x) for x in labels] if any(isinstance(x, str | tuple) for x in labels) else None
