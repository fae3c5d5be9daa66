"""A figure as the bytes of an image file, the same each time."""

import io
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

MARKS = {
    # It names no software, and has 110 dots an inch (0x10eb a metre).
    "png": rb"\x89PNG.{33}pHYs\0\0\x10\xeb",
    # It names us, and nothing such as a reader's notes was added after its end.
    "pdf": rb"%PDF-.*/Creator \(oml-reference\)(?:(?!%%EOF).)*%%EOF\s*\Z",
    # It names us, and no editor has rewritten its first lines.
    "svg": rb"<\?xml[^>]*>\s*<!DOCTYPE svg.{0,1000}<dc:title>oml-reference</dc:title>",
}
"""For each format, how a file of ours is told from a user's."""
METADATA: dict[str, dict[str, str | None]] = {
    "png": {"Software": None},
    "pdf": {"Creator": "oml-reference", "Producer": None, "CreationDate": None},
    "svg": {"Creator": "oml-reference", "Date": None},
}
STYLE: dict[Any, Any] = {"pdf.fonttype": 42, "svg.fonttype": "none", "svg.hashsalt": "oml"}
"""TrueType fonts, text as text, and names that are not random."""
PRINT_DPI = 300
STRETCHES = 400


def content(figure: Figure, format: str) -> bytes:
    """The file. In a PDF or SVG, everything but a map of pixels is lines and text."""
    if format != "png":
        for axes in figure.axes:
            for line in axes.lines:
                _thin(line)
    file = io.BytesIO()
    with rc_context(STYLE):
        dpi = figure.dpi if format == "png" else PRINT_DPI
        figure.savefig(file, format=format, metadata=METADATA[format], dpi=dpi)
    return file.getvalue()


def _thin(line: Line2D) -> None:
    """Of a long curve, keep the ends and each short stretch's extremes, which look the same."""
    x, y = np.asarray(line.get_xydata()).T
    if len(x) > 2 * STRETCHES and (np.diff(x) > 0).all():
        stretches = np.array_split(np.arange(len(x)), STRETCHES)
        extremes = [part[pick(y[part])] for part in stretches for pick in (np.argmin, np.argmax)]
        kept = np.unique([0, *extremes, len(x) - 1])
        line.set_data(x[kept], y[kept])
