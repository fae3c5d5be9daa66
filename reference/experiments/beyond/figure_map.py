"""Which of LwB and OML ends lower, on variants of the ring and of the learner."""

from dataclasses import replace
from math import ceil

import numpy as np

from reference.backend import Array
from reference.experiments import drawing
from reference.experiments.beyond.ring_variants import Rings
from reference.experiments.claims import Deviations
from reference.experiments.engine.jobs import Settings
from reference.experiments.study import Method, Page, Results, Scaled, Steps, Study
from reference.experiments.thesis import as_written, outcomes, ring
from reference.ten_state import STATES, TARGETS

CLOSE = STATES.index(3.1)


def _with(values: tuple[float, ...], value: float) -> tuple[float, ...]:
    return (*values[:CLOSE], value, *values[CLOSE + 1 :])


RINGS = {
    "3 and 3.25": (_with(STATES, 3.25), TARGETS),
    "3 and 3.1 (Figure 6.1)": (STATES, TARGETS),
    "3 and 3.02": (_with(STATES, 3.02), TARGETS),
    "their targets 1 apart, not 4": (STATES, _with(TARGETS, 1.0)),
    "other states from 1 to 9": ((1, 2, 3, 4, 5, 6, 7, 3.1, 8, 9), TARGETS),
}
LEARNERS: dict[str, Settings] = {
    "as in Figure 6.1": {},
    "two layers": {"widths": ring.WIDTHS.map(lambda widths: widths[:2])},
    "a third of the width": {"widths": ring.WIDTHS.map(lambda each: [ceil(n / 3) for n in each])},
    "raw step sizes": {"rule_scale": "raw"},
    "raw inputs": {},
}
CONTENDERS: dict[str, tuple[Method, Settings]] = {
    "LwB": (ring.LWB, {}),
    **{f"OML at ω = {l1:g}": (ring.K25, {"k": 25, "l1": l1}) for l1 in (1.0, 1e-3)},
}
"""OML has its tuned settings and, in each cell, the better of these ω on the reported runs."""
PROBLEM = replace(
    ring.PROBLEM,
    stream=Rings,
    stream_settings={"encoding": "standard", "variants": tuple(RINGS.values())},
    seeds=Scaled(1, 3, 30),
    runs_per_seed=len(RINGS),
    steps=Steps(2 * ring.PIECE, 1600 * ring.PIECE, as_written.RING.steps),
    deviations=lambda results: Deviations(),
    is_rounded=True,
)
RAW = replace(PROBLEM, stream_settings={**PROBLEM.stream_settings, "encoding": "raw"})
METHODS = {
    f"{name}/{learner}": replace(
        method, fixed={**own, **changes}, problem=RAW if learner == "raw inputs" else None
    )
    for learner, changes in LEARNERS.items()
    for name, (method, own) in CONTENDERS.items()
}
STUDY = Study(PROBLEM, METHODS, (*as_written.OURS, "OML's ω is chosen on the reported runs"))


def _errors(results: Results, learner: str) -> tuple[Array, Array]:
    """The late errors of LwB and of OML at its better ω, each (rings, seeds)."""
    late = [outcomes.late_error(results[f"{name}/{learner}"]) for name in CONTENDERS]
    lwb, *omls = (errors.reshape(-1, len(RINGS)).T for errors in late)
    best = np.median(omls, axis=2).argmin(axis=0)
    return lwb, np.array(omls)[best, np.arange(len(RINGS))]


def _winner(lwb: Array, oml: Array) -> str:
    """The one that is lower on more seeds, if either's median is near zero."""
    if min(np.median(lwb), np.median(oml)) >= outcomes.NEAR_ZERO:
        return "neither converges"
    lead, name = max(((lwb < oml).sum(), "LwB"), ((oml < lwb).sum(), "OML"))
    return f"{name} lower, {lead} of {len(lwb)}"


def report(results: Results, page: Page) -> None:
    learners = list(results.within("LwB"))
    lwb, oml = np.array([_errors(results, learner) for learner in learners]).transpose(1, 2, 0, 3)
    caption = (
        f"{ring.sizes(results)} Numbers are the median run's error on all states in its last "
        "quarter, but wins are counted seed by seed. Both keep the settings of Figure 6.1; OML "
        "has k = 25 and in each cell the l1 strength, of two, that did better on these same runs, "
        "which favours it."
    )
    title = "LwB and OML on variants of the ring and the learner"
    axes = page.panels(title, caption, size=(10, 5.6))
    shades = {"LwB": drawing.RED, "OML": drawing.BLUE}
    rows = [[name] for name in RINGS]
    for i, j in np.ndindex(*lwb.shape[:2]):
        winner = _winner(lwb[i, j], oml[i, j])
        medians = [np.median(error[i, j]) for error in (lwb, oml)]
        errors = f"LwB {medians[0]:.0e}", f"OML {medians[1]:.0e}"
        cell = {"panel": list(RINGS)[i], "y_name": "Error, last quarter", "winner": winner}
        drawing.note(axes, ["LwB", "OML"], learners[j], medians, None, **cell)
        shade = shades.get(winner.split()[0], drawing.GREY)
        axes.bar(j, 0.94, 0.96, bottom=i - 0.47, color=shade, alpha=0.35)
        axes.text(j, i, "\n".join((winner, *errors)), ha="center", va="center", fontsize=9)
        rows[i].append(f"{winner} ({', '.join(errors)})")
    axes.set_xticks(range(len(learners)), learners)
    axes.set_yticks(range(len(RINGS)), list(RINGS))
    axes.set(xlabel="Learner", ylabel="Ring", xlim=(-0.5, len(learners) - 0.5))
    axes.invert_yaxis()
    page.table(("ring", *learners), rows)
    if len(learners) == len(LEARNERS):
        wins = ((lwb < oml) & (lwb < outcomes.NEAR_ZERO)).mean(axis=(0, 1))
        text = "LwB converges and beats OML on most of the map (the share of cells, by seed)"
        page.claim("map-lwb-wins-mostly", text, wins, above=0.5)
