"""Javed 2020, Figure 4.5: what the learned features look like."""

from math import ceil, sqrt

import numpy as np
from matplotlib.colors import LinearSegmentedColormap, PowerNorm

from reference.backend import Array
from reference.experiments import drawing
from reference.experiments.claims import Claim, Findings, claim, summary, table
from reference.experiments.engine.jobs import State
from reference.experiments.study import Probe, Results, Study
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
STUDY = Study(sine.PROBLEM, sine.REPRESENTATIONS, probes=PROBES, hosts=sine.METHODS)


def report(results: Results) -> Findings:
    found = results.probed("features")
    caption = (
        f"Features from {sine.sizes(results)} The first seed is shown. A cell is a unit: white "
        "is exactly 0, and darker is larger, on a square-root scale up to the panel's largest."
    )
    size = (9, 1.75 * len(results) + 1.3)
    title = "Figure 4.5: the learned representations"
    figure, grid = drawing.new_figure(title, caption, len(results), len(COLUMNS), size)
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

    rows = [
        (name, *(summary(result[key]) for key in ("active", "overlap", "dead")))
        for name, result in found.items()
    ]
    header = "features", "share of units active", "overlap between ids", "share of units dead"
    return Findings(figure, sine.on_features(results, _claims(found)), [table(header, rows)])


def _square(units: Array) -> Array:
    """Units in a square, as shares of the largest. What is not above 0 is NaN, and left white."""
    side = ceil(sqrt(len(units)))
    cells, active = np.full(side * side, np.nan), np.isfinite(units) & (units > 0)
    cells[: len(units)][active] = units[active] / units[active].max(initial=0)
    return cells.reshape(side, side)


def _claims(results: dict[str, State]) -> list[Claim]:
    claims = []
    if oml := results.get("OML"):
        text = "OML's features are sparse (the share of units active for a state)"
        claims.append(claim("features-oml-sparse", text, oml["active"], below=FEW))
        text = "OML's features for different ids overlap little (the cosine of their means)"
        claims.append(claim("features-oml-disjoint", text, oml["overlap"], below=FEW))
        text = "OML leaves few units dead (their share)"
        claims.append(claim("features-oml-alive", text, oml["dead"], below=FEW))
        text = "The transform destroys the sparsity (the share of units active for a state)"
        active = results["OML-Transformed"]["active"]
        claims.append(claim("features-transformed-dense", text, active, above=0.5))
    if sgd := results.get("Online-SGD"):
        text = "Online-SGD's features are sparse too (the share of units active for a state)"
        claims.append(claim("features-online-sgd-sparse", text, sgd["active"], below=FEW))
    if oml and sgd:
        text = "Online-SGD's features overlap more than OML's (the difference in cosine)"
        excess = sgd["overlap"] - oml["overlap"]
        claims.append(claim("features-online-sgd-overlaps", text, excess, above=0))
        text = "Online-SGD leaves more units dead than OML (the difference in their share)"
        claims.append(claim("features-online-sgd-wastes", text, sgd["dead"] - oml["dead"], above=0))
    return claims
