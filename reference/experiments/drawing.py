"""The look that the figures share."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from reference.backend import Array
from reference.experiments import figure_csv
from reference.experiments.claims import FEWEST_RUNS, Report, interval, mean

# Okabe and Ito's palette, which the common kinds of colour blindness keep apart.
BLUE, ORANGE, GREEN, PINK = "#0072B2", "#E69F00", "#009E73", "#CC79A7"
SKY, RED, YELLOW, BLACK, GREY = "#56B4E9", "#D55E00", "#F0E442", "#000000", "#7F7F7F"

COLOURS = {
    "OML": BLUE,
    "OML-k5": BLUE,
    "OML-k25": BLUE,
    "OML-Transformed": SKY,
    "Online-SGD": ORANGE,
    "ER-RLN": GREEN,
    "Random-RLN": GREY,
    "LwB": RED,
    "Unverified": PINK,
    "Bayes filter": BLACK,
}


def new_figure(
    title: str, caption: str, rows: int = 1, columns: int = 1,
    size: tuple[float, float] = (8, 4.8), **options: Any,
) -> tuple[Figure, Array]:  # fmt: skip
    """A figure and its axes, (rows, columns). The caption says how it was scaled down."""
    figure = Figure(figsize=size, dpi=110, layout="constrained")
    figure.suptitle(title, fontweight="bold")
    figure.supxlabel(textwrap.fill(caption, int(15 * size[0])), fontsize=8.5, color="#444444")
    axes = figure.subplots(rows, columns, squeeze=False, **options)
    for one in axes.flat:
        one.spines[["top", "right"]].set_visible(False)
    return figure, axes


def say_protocol(report: Report, scale: str) -> None:
    """End the title with which kind of experiment the figure shows."""
    if report.protocol.departures:
        kind = "adapted" + ", scaled down" * (scale != "thesis")
    else:
        partly = any(claim.protocol.departures for claim in report.claims)
        kind = "as written" + ", except where it says adapted" * partly
    report.figure.suptitle(f"{report.figure.get_suptitle()} ({kind})", fontweight="bold")


def band(
    axes: Axes, x: Array, runs: Array, label: str, colour: str = "", log: bool = False, **style: Any
) -> None:
    """The mean of `runs`, (R, len(x)), and its 95% t interval; with `log`, the geometric mean."""
    ends = interval(runs, log) if len(runs) >= FEWEST_RUNS else None
    curve(axes, x, mean(runs, log), label, ends, color=colour or COLOURS[label], **style)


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
    figure_csv.note(axes, label.partition("\n")[0], np.ravel(x), np.ravel(y), ends)


def level(axes: Axes, y: float, label: str, **style: Any) -> None:
    """A dotted line across the axes, in the figure and in its CSV file."""
    axes.axhline(y, label=label, **{"color": BLACK, "linestyle": ":", **style})
    figure_csv.note(axes, label, "", y)


def steps_axis(axes: Axes) -> None:
    """Label the x axis with steps, as 200k and 1M."""
    axes.set_xlabel("Step")
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))


def seeds(number: int) -> str:
    """1 as 1 seed, and 2 as 2 seeds."""
    return f"{number} seed{'s' * (number > 1)}"


def count(number: float) -> str:
    """600000 as 600k."""
    return EngFormatter(sep="")(number)


def network(widths: Sequence[int]) -> str:
    """(64, 64, 64) as 3×64."""
    return f"{len(widths)}×{widths[0]}"
