"""A figure as the bytes of an image file, the same each time."""

import io
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure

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


def content(figure: Figure, format: str) -> bytes:
    """The file. In a PDF or SVG, everything but a map of pixels is lines and text."""
    file = io.BytesIO()
    with rc_context(STYLE):
        dpi = figure.dpi if format == "png" else PRINT_DPI
        figure.savefig(file, format=format, metadata=METADATA[format], dpi=dpi)
    return file.getvalue()
