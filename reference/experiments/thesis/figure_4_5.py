"""Javed 2020, Figure 4.5: what the learned features look like."""

from math import ceil, sqrt

import numpy as np
from matplotlib.colors import LinearSegmentedColormap, PowerNorm

from reference.backend import Array
from reference.experiments import drawing
from reference.experiments.study import Page, Probe, Results
from reference.experiments.thesis import sine, sine_runs

COLUMNS = (
    "Mean of 5,000 states",
    "One state, id 1",
    "One state, id 2",
    "Mean of 500, id 1",
    "Mean of 500, id 2",
)
FEW = 0.1
"""The share of the units below which features are called sparse, and dead units few."""

PROBES = {"features": Probe(sine_runs.feature_statistics)}
STUDY = sine.study_of_features(PROBES)


def report(results: Results, page: Page) -> None:
    found = results.probed("features")
    caption = (
        f"Features from {sine.sizes(results)} The first seed is shown. A cell is a unit: white "
        "is exactly 0, and darker is larger, on a square-root scale up to the panel's largest."
    )
    title, size = "Figure 4.5: the learned representations", (9, 1.75 * len(results) + 1.3)
    grid = page.panels(title, caption, len(results), len(COLUMNS), size=size, squeeze=False)
    for row, (name, result) in zip(grid, found.items(), strict=True):
        shades = LinearSegmentedColormap.from_list(name, ["#E4E4E4", results.colour(name), "k"])
        for axes, picture, panel in zip(row, result["pictures"][0], COLUMNS, strict=True):
            units = np.arange(len(picture))
            drawing.note(axes, name, units, picture, panel=panel, x_name="Unit", y_name="Value")
            axes.imshow(_square(picture), cmap=shades, norm=PowerNorm(0.5, 0, 1))
            axes.set(xticks=[], yticks=[])
            axes.spines[:].set_visible(True)
        row[0].set_ylabel(name)
    for axes, column in zip(grid[0], COLUMNS, strict=True):
        axes.set_title(column, fontsize=10)

    header = "features", "share of units active", "overlap between ids", "share of units dead"
    active, overlap, dead = map(found.each, ("active", "overlap", "dead"))
    page.table(header, [(name, active[name], overlap[name], dead[name]) for name in found])
    text = "OML's features are sparse (the share of units active for a state)"
    page.claim("features-oml-sparse", text, active.get("OML"), below=FEW)
    text = "OML's features for different ids overlap little (the cosine of their means)"
    page.claim("features-oml-disjoint", text, overlap.get("OML"), below=FEW)
    text = "OML leaves few units dead (their share)"
    page.claim("features-oml-alive", text, dead.get("OML"), below=FEW)
    text = "The transform destroys the sparsity (the share of units active for a state)"
    page.claim("features-transformed-dense", text, active.get("OML-Transformed"), above=0.5)
    text = "Online-SGD's features are sparse too (the share of units active for a state)"
    page.claim("features-online-sgd-sparse", text, active.get("Online-SGD"), below=FEW)
    text = "Online-SGD's features overlap more than OML's (the difference in cosine)"
    page.claim("features-online-sgd-overlaps", text, overlap.minus("Online-SGD", "OML"), above=0)
    text = "Online-SGD leaves more units dead than OML (the difference in their share)"
    page.claim("features-online-sgd-wastes", text, dead.minus("Online-SGD", "OML"), above=0)
    sine.withhold_unsettled(page)


def _square(units: Array) -> Array:
    """Units in a square, as shares of the largest. What is not above 0 is NaN, and left white."""
    side = ceil(sqrt(len(units)))
    cells, active = np.full(side * side, np.nan), np.isfinite(units) & (units > 0)
    cells[: len(units)][active] = units[active] / units[active].max(initial=0)
    return cells.reshape(side, side)
