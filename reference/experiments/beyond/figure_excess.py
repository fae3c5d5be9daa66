"""Where OML's loss on Online Sine Regression exceeds the Bayes filter's, and why."""

from itertools import pairwise

import numpy as np
from matplotlib.axes import Axes

from reference.backend import Array
from reference.experiments import drawing
from reference.experiments.beyond import contenders, excess
from reference.experiments.beyond.contenders import BEST
from reference.experiments.study import Page, Probe, Results, Scaled, Study
from reference.experiments.thesis import as_written, sine
from reference.experiments.thesis.sine import FILTER

GROUPS = [
    *(f"{a}" if b == a + 1 else f"{a}–{b - 1}" for a, b in pairwise(excess.FIRST_VISITS)),
    f"{excess.FIRST_VISITS[-1]}+",
]
STEPS = Scaled(600, 40_000, 100_000)
PROBES = {
    "visits": Probe(excess.by_visit, {"steps": STEPS}, takes_seeds=True),
    "heads": Probe(excess.interventions, {"steps": STEPS}, takes_seeds=True, of=["OML"]),
}
METHODS = {name: contenders.METHODS[name] for name in ("OML", BEST)}
STUDY = Study(sine.PROBLEM, METHODS, as_written.OURS, probes=PROBES)


def report(results: Results, page: Page) -> None:
    visits = results.probed("visits")
    first = next(iter(visits.values()))
    parts = visits.each("loss") | {FILTER: first["filter"]}
    caption = (
        f"Learners from {sine.sizes(results)} They meet {drawing.count(results.at(STEPS))} steps "
        "of a new stream. OML is tuned as in the figure of the best achievable loss. "
        "Right: OML's features, γ and ω are frozen, and each bar takes one more thing "
        "away; a dot is a seed. Without interference, each function has its own head."
    )
    left, right = page.panels("Where the excess loss comes from", caption, 1, 2, size=(11, 4.6))
    share = np.maximum(first["share"], 1e-12)
    for name, part in parts.items():
        colour = drawing.BLACK if name == FILTER else results.colour(name)
        drawing.band(left, np.array(GROUPS), part / share, name, colour, marker="o")
    left.set(xlabel="Visit to a function since it was replaced", ylabel="Mean squared error")
    left.legend(frameon=False)
    columns = [first["share"], *parts.values()]
    rows = [[name, *(f"{x[:, i].mean():.3f}" for x in columns)] for i, name in enumerate(GROUPS)]
    rows.append(["all", *(f"{x.sum(axis=1).mean():.3f}" for x in columns)])
    page.table(("visit", "share of steps", *(f"adds to {x}'s loss" for x in parts)), rows)
    if "OML" not in results:
        right.set_visible(False)
        return
    frozen = results.probed("heads")["OML"]
    heads = dict(zip(excess.HEADS, frozen["loss"].T, strict=True))
    heads["best head in hindsight"] = frozen["misfit"]
    _draw_heads(right, heads, parts[FILTER].sum(axis=1))
    page.table(("head on OML's features", "loss"), heads.items())

    above = parts["OML"] - parts[FILTER]
    text = "Most of OML's excess over the Bayes filter comes after two visits have identified the"
    late = above[:, 2:].sum(axis=1) / above.sum(axis=1)
    page.claim("excess-after-two-visits", f"{text} function (the share)", late, above=0.5)
    text = "Interference between functions adds to OML's loss (what separate heads save)"
    page.claim("excess-interference", text, heads["shared"] - heads["no interference"], above=0)
    text = "The l1 term's drift adds to OML's loss (what stopping it between visits then saves)"
    saved = heads["no interference"] - heads["no l1 while away"]
    page.claim("excess-l1-drift", text, saved, above=0)


def _draw_heads(axes: Axes, heads: dict[str, Array], filtered: Array) -> None:
    bars = axes.barh(list(heads), [loss.mean() for loss in heads.values()], color=drawing.SKY)
    axes.bar_label(bars, fmt="%.2f", padding=22)
    for row, loss in enumerate(heads.values()):
        axes.plot(loss, np.full(len(loss), row), ".", color=drawing.BLUE)
    axes.axvline(filtered.mean(), color=drawing.BLACK, label=FILTER)
    names = {"panel": "Heads on OML's features", "x_name": "Seed", "y_name": "Mean squared error"}
    for name, loss in (heads | {FILTER: filtered}).items():
        drawing.note(axes, name, np.arange(len(loss)), loss, None, **names)
    axes.invert_yaxis()
    axes.margins(x=0.15)
    axes.set_xlabel("Mean squared error")
    axes.legend(frameon=False, loc="lower right")
