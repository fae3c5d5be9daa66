"""The look that the figures share."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter
from numpy.typing import ArrayLike

from reference.backend import Array
from reference.experiments.claims import FEWEST_RUNS, interval, mean

# Okabe and Ito's palette, which the common kinds of colour blindness keep apart.
BLUE, ORANGE, GREEN, PINK = "#0072B2", "#E69F00", "#009E73", "#CC79A7"
SKY, RED, YELLOW, BLACK, GREY = "#56B4E9", "#D55E00", "#F0E442", "#000000", "#7F7F7F"

CYCLE = BLUE, ORANGE, GREEN, PINK, SKY, RED, BLACK
"""For the methods that name no colour, in their order."""
GUESTS = "#7B3294", SKY, "#8C510A", RED, PINK
"""For users' classes."""


def band(
    axes: Axes, x: Array, runs: Array, label: str, colour: str, log: bool = False, **style: Any
) -> None:
    """The mean of `runs`, (R, len(x)), and its 95% t interval; with `log`, the geometric mean."""
    curve(axes, x, mean(runs, log), label, interval_of(runs, log), color=colour, **style)


def interval_of(runs: Array, log: bool = False) -> tuple[Array, Array] | None:
    """The `interval`, if there are enough runs for one."""
    return interval(runs, log) if len(runs) >= FEWEST_RUNS else None


def curve(
    axes: Axes,
    x: Array,
    y: Array,
    label: str,
    ends: tuple[Array, Array] | None = None,
    **style: Any,
) -> None:
    """A line or points, with any interval around them, in the figure and in its CSV file."""
    axes.plot(x, y, label=label, **style)
    if ends:
        axes.fill_between(x, *ends, color=style["color"], alpha=0.22, linewidth=0)
    note(axes, label.partition("\n")[0], np.ravel(x), np.ravel(y), ends)


def level(axes: Axes, y: float, label: str, **style: Any) -> None:
    """A dotted line across the axes, in the figure and in its CSV file."""
    axes.axhline(y, label=label, **{"color": BLACK, "linestyle": ":", **style})
    note(axes, label, "", y)


def note(
    axes: Axes,
    method: ArrayLike,
    x: ArrayLike,
    y: ArrayLike,
    ends: tuple[ArrayLike, ArrayLike] | None = None,
    **columns: ArrayLike,
) -> None:
    """Put points that were drawn on these axes in the CSV file, with the `ends` of y's interval.

    All arguments broadcast. `columns` add columns, or replace the names that the axes give.
    """
    low, high = ends or ("", "")
    points = {"method": method, "x": x, "y": y, "low": low, "high": high} | columns
    vars(axes).setdefault("noted", []).append(points)


def steps_axis(axes: Axes) -> None:
    """Label the x axis with steps, as 200k and 1M."""
    axes.set_xlabel("Step")
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))


def count(number: float) -> str:
    """600000 as 600k."""
    return EngFormatter(sep="")(number)


def network(widths: Sequence[int]) -> str:
    """(64, 64, 64) as 3×64."""
    return f"{len(widths)}×{widths[0]}"
