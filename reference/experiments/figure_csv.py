"""The numbers that a figure draws, as one table with a row for each point (docs/experiments.md)."""

import csv
import io
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

COLUMNS = "figure", "panel", "method", "x_name", "x", "y_name", "y", "low", "high"
MARK = rb"\xef\xbb\xbf" + ",".join(COLUMNS).encode()
"""How our files begin. The first three bytes tell a spreadsheet that the text is UTF-8."""


def note(
    axes: Axes,
    method: ArrayLike,
    x: ArrayLike,
    y: ArrayLike,
    ends: tuple[ArrayLike, ArrayLike] | None = None,
    **columns: ArrayLike,
) -> None:
    """Keep points that were drawn on these axes, and the `ends` of y's interval.

    All arguments broadcast. `columns` add columns, or replace the names that the axes give.
    """
    low, high = ends or ("", "")
    points = {"method": method, "x": x, "y": y, "low": low, "high": high} | columns
    vars(axes).setdefault("noted", []).append(points)


def content(name: str, figure: Figure) -> bytes:
    """The file for all that was noted on the figure."""
    rows = [{"figure": name} | row for axes in figure.axes for row in _rows(axes)]
    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys([*COLUMNS, *(k for r in rows for k in r)])))
    writer.writeheader()
    writer.writerows({key: _cell(value) for key, value in row.items()} for row in rows)
    return text.getvalue().encode("utf-8-sig", "backslashreplace")


def _rows(axes: Axes) -> Iterator[dict[str, Any]]:
    """Axes that share a scale may also share a label."""
    x_names = [one.get_xlabel() for one in (axes, *axes.get_shared_x_axes().get_siblings(axes))]
    y_names = [one.get_ylabel() for one in (axes, *axes.get_shared_y_axes().get_siblings(axes))]
    x_name, y_name = (next(filter(None, names), "") for names in (x_names, y_names))
    panel = axes.get_title().partition("\n")[0] or y_name
    names = {"panel": panel, "x_name": x_name, "y_name": y_name}
    for points in vars(axes).get("noted", ()):
        columns = [column.ravel().tolist() for column in np.broadcast_arrays(*points.values())]
        for row in zip(*columns, strict=True):
            yield names | dict(zip(points, row, strict=True))


def _cell(value: str | float) -> str:
    if not isinstance(value, str):
        return "" if math.isnan(value) else f"{value:.9g}"
    text = " ".join(value.split())
    return f"'{text}" if text.startswith(("=", "+", "-", "@")) else text  # Or it is a formula.
