"""What OML and LwB need in order to stay near zero on the ring, beside the two as written.

The guard is `max_gain`. docs/readings.md says which of LwB's settings the thesis allows.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba

from reference.backend import Array
from reference.experiments import drawing
from reference.experiments.claims import Claim, Deviations, most_runs, slug
from reference.experiments.engine.jobs import State
from reference.experiments.study import Method, Page, Results, Study
from reference.experiments.thesis import outcomes, ring
from reference.experiments.thesis.outcomes import NEAR_ZERO
from reference.runtime.lwb import LwB

GUARDED_OML = replace(ring.K25, fixed={"k": 25, "max_gain": 1.0}, label="OML with the guard")
GUARDED_LWB = Method(
    LwB,
    {"max_gain": 1.0, "heads_rest": True},
    settings={
        "biases": "random",
        "betas": (0.9, 0.99),
        "restore_optimizer": False,
        "step_size": 3e-3,
    },
    colour=drawing.RED,
    label="LwB with the guard and resting heads",
)
METHODS = {
    "OML-k25": replace(ring.K25, label="OML"),
    "OML-guarded": GUARDED_OML,
    "LwB": ring.LWB,
    "LwB-guarded": GUARDED_LWB,
}
SUMMARY = {
    "By the thesis's rules": {"OML-k25": "OML", "LwB": "LwB"},
    "With our guard against too large a step": {
        "OML-guarded": "OML",
        "LwB-guarded": "LwB, with two more changes",
    },
}
"""The heading of each panel of the `summary`, and what it calls its methods."""
LARGE = 1.0
"""A relapse is *large* if the error goes from near zero to this or more in one piece."""
LEVELS = 0, NEAR_ZERO, 0.1, LARGE, np.inf


def _shared(results: Results) -> Deviations:
    every = (set(ring.deviations_of(results, name).departures) for name in results)
    return Deviations(tuple(sorted(set.intersection(*every))))


STUDY = Study(replace(ring.PROBLEM, deviations=_shared), METHODS, uneven=True)


def report(results: Results, page: Page) -> None:
    caption = (
        f"{ring.sizes(results)} {ring.HOW_DRAWN} OML has k = 25. The middle column is adapted. "
        f"A run stays if it is near zero for over {1 - outcomes.STRAY:.0%} of its last quarter. "
        "The head overshoots at a step whose gain, Σ γ r², is above 1, which the guard prevents."
    )
    grid = page.panels("Staying near zero on ten states", caption, 2, 3, size=(13, 7))
    for axes, name in zip(grid[:, :2].flat, METHODS, strict=True):
        axes.set_visible(name in results)
        if name in results:
            staying = outcomes.stays(results[name])
            ring.panel(axes, results, name, f"\n{staying.sum()} of {len(staying)} runs stay")
    page.claims += _guarded_claims(results)
    ring.outcomes_table(page)
    for axes in grid[:, 2]:
        axes.set_visible("OML-k25" in results)
    if bare := results.get("OML-k25"):
        _draw_one_run(grid[0, 2], bare)
        grid[0, 2].set_ylim(grid[0, 0].get_ylim())
        _draw_shares(page, grid[1, 2], bare)
        deviations = ring.deviations_of(results, "OML-k25")
        page.claims += [claim.under(deviations) for claim in _overshoot_claims(bare)]


def summary(results: Results, page: Page) -> None:
    """Two panels, without the guard and with it, for a reader who has not seen the thesis."""
    caption = f"{ring.sizes(results)} Pale: single runs. Dark: their median."
    title = "Learning ten states that come round in a ring"
    panels = page.panels(title, caption, 1, 2, size=(10, 4.6), sharey=True)
    for axes, (heading, names) in zip(panels, SUMMARY.items(), strict=True):
        for name in (name for name in names if name in results):
            x, runs = ring.BENCHMARK.curve(results[name])
            colour, staying = results.colour(name), outcomes.stays(results[name])
            label = f"{names[name]}: {staying.sum()} of {len(staying)} runs stay near zero"
            axes.plot(x, runs.T, color=to_rgba(colour, 0.1), linewidth=0.4)
            axes.plot(x, np.median(runs, axis=0), color=colour, linewidth=1, label=label, zorder=3)
        axes.axhline(NEAR_ZERO, color=drawing.BLACK, linestyle=":", label="Near zero", zorder=4)
        axes.set(title=heading, yscale="log", ylim=(1e-12, ring.BLOWN_UP))
        axes.set_xlim(0, results.common["steps"])
        drawing.steps_axis(axes)
        axes.legend(frameon=False, loc="lower left", fontsize=9)
    panels[0].set_ylabel(ring.BENCHMARK.curve_name)


def _guarded_claims(results: Results) -> list[Claim]:
    claims = []
    for name in (name for name in ("OML-guarded", "LwB-guarded") if name in results):
        text = f"{results.label(name)} stays near zero"
        stays = most_runs(f"ring-{name.lower()}-stays", text, outcomes.stays(results[name]))
        claims.append(stays.under(ring.deviations_of(results, name)))
    id, pair = "ring-lwb-guarded-beats-oml-guarded", ("LwB-guarded", "OML-guarded")
    text = "With the guard, LwB with resting heads ends with a lower error than OML"
    of_both = Deviations.of_all(claim.deviations for claim in claims)
    return claims + [x.under(of_both) for x in outcomes.ends_lower(id, text, results, *pair)]


def _overshoot_claims(curves: State) -> Iterator[Claim]:
    for kind, level in ("relapses", NEAR_ZERO), ("large relapses", LARGE):
        overshot, every = _after_near_zero(curves, level, np.inf)
        text = f"In a run of OML that has {kind}, most of them follow a gain above 1"
        mostly = (2 * overshot > every)[every > 0]
        yield most_runs(slug(f"ring oml {kind} follow overshoot"), text, mostly)


def _after_near_zero(curves: State, low: float, high: float) -> tuple[Array, Array]:
    """Of the pieces that begin near zero and end in [low, high): those that overshot, and all."""
    before, after = curves["error"][:, :-1], curves["error"][:, 1:]
    chosen = (before < NEAR_ZERO) & (low <= after) & (after < high)
    return (chosen & curves["overshot"][:, 1:]).sum(axis=1), chosen.sum(axis=1)


def _counts(curves: State) -> Array:
    """`_after_near_zero` for each band of LEVELS, over all runs: (bands, 2)."""
    return np.array([_after_near_zero(curves, *ends) for ends in pairwise(LEVELS)]).sum(axis=2)


def _draw_one_run(axes: Axes, curves: State) -> None:
    steps, error, overshot = (curves[name][0] for name in ("step", "error", "overshot"))
    axes.set(yscale="log", xlim=(0, steps[-1]), title="OML's first run")
    axes.set_ylabel(ring.BENCHMARK.curve_name)
    drawing.curve(axes, steps, error, "Error", color=drawing.GREY, linewidth=0.3)
    dots = steps[overshot], error[overshot], "Just after an overshoot"
    drawing.curve(axes, *dots, color=drawing.BLACK, linestyle="", marker=".", markersize=2)
    axes.legend(frameon=False, loc="lower left", fontsize=9, markerscale=3)
    drawing.steps_axis(axes)


def _draw_shares(page: Page, axes: Axes, curves: State) -> None:
    """How often the head had overshot, by the error that follows, with a table of the counts."""
    names = "still near 0", "0.01 to 0.1", "0.1 to 1", "1 or more"
    counts = _counts(curves)
    shares = counts[:, 0] / np.maximum(counts[:, 1], 1)
    bars = axes.bar(names, shares, color=drawing.BLUE)
    axes.bar_label(bars, [f"{part:,}\nof {whole:,}" for part, whole in counts], fontsize=8)
    axes.set(ylim=(0, 1.15), title="Do OML's relapses follow an overshoot?")
    axes.set(xlabel=f"Error {ring.PIECE} steps after being near zero", ylabel="Share that overshot")
    drawing.note(axes, "OML", names, shares)
    columns = {
        f"OML's error {ring.PIECE} steps after being near zero": names,
        "times": counts[:, 1],
        "with a gain above 1": [f"{x:.1%}" for x in shares],
    }
    if guarded := page.results.get("OML-guarded"):
        columns["times in the guarded runs"] = _counts(guarded)[:, 1]
    page.table(tuple(columns), zip(*columns.values(), strict=True))
