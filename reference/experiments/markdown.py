"""Writing Markdown in which any text, such as the value of a user's setting, stays text."""

import re
from collections.abc import Iterable, Sequence

MARKUP = re.compile(r"[\\`*|~$]|(?<![^\W_])_|_(?![^\W_])|(?<=\])[(\[]|&(?=#?\w+;)|<(?! )")
"""The characters that can begin or end markup inside a line, where they stand so that they do."""
SAFE_AS_CODE = re.compile(r"[\w .,:=()'/-]+")


class Formatted(str):
    """Markdown of ours, which `text` leaves as it is."""


def text(value: object) -> str:
    """One line of Markdown that shows the value as it is written."""
    if isinstance(value, Formatted):
        return value
    line = " ".join(str(value).splitlines())
    return MARKUP.sub(lambda found: "&lt;" if found[0] == "<" else f"\\{found[0]}", line)


def code(value: str) -> Formatted:
    """The value in a fixed-width font, or as plain `text` if it could break out of that."""
    return Formatted(f"`{value}`" if SAFE_AS_CODE.fullmatch(value) else text(value))


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> Formatted:
    """A table whose cells are `text`."""
    lines = [header, ["---"] * len(header), *rows]
    return Formatted("\n".join(f"| {' | '.join(map(text, line))} |" for line in lines))
