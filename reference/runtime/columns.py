"""A data frame's columns go by name, in the order of the first frame that was learned from."""

from typing import Any

from reference.runtime import checks

Names = list[str] | None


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
    if known in (None, given):
        return value, given
    if sorted(given) == sorted(set(known or ())):
        order = {column: i for i, column in enumerate(given)}
        return checks.finite_array(name, value, dtype)[..., [order[x] for x in known or ()]], known
    numbers = list(map(str, range(n_inputs)))  # What a frame has if nobody named its columns.
    if numbers in (given, known):
        return value, given if known == numbers else known
    raise ValueError(f"{name} has the columns {given}, but those learned from are {known}")


def stored(names: Any, n_inputs: int) -> Names:
    """The names in a file."""
    return names and [str(x) for x in checks.sequence("columns", names, length=n_inputs)]


def _names(value: Any) -> Names:
    for attribute in "column_names", "columns", "index":  # Arrow's; a frame's; a row's.
        if hasattr(type(value), attribute):
            return None if callable(labels := getattr(value, attribute)) else list(map(str, labels))
    return None
