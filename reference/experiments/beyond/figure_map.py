"""Where LwB beats OML on the ring, and where it does not."""

from dataclasses import replace
from typing import Any

import numpy as np

from reference.backend import Array
from reference.experiments import drawing, figure_csv
from reference.experiments.beyond.ring_variants import Rings
from reference.experiments.claims import Claim, Report, adapted, claim, mean, table
from reference.experiments.jobs import Job, Settings, Training
from reference.experiments.run_setup import RunSetup
from reference.experiments.thesis import as_written, ring_methods
from reference.experiments.tuning import Search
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
LEARNERS = (
    "as in Figure 6.1",
    "two layers",
    "a third of the width",
    "raw step sizes",
    "raw inputs",
)
STRENGTHS = (1.0, 1e-3)
"""OML has its tuned settings and, in each cell, the better of these ω on the reported runs."""


def _training(setup: RunSetup, method: str, learner: str, **settings: Any) -> list[Training]:
    base, widths = ring_methods.training(setup, method), ring_methods.widths(setup)
    changes: dict[str, Settings] = {
        "two layers": {"widths": widths[:2]},
        "a third of the width": {"widths": tuple(-(-width // 3) for width in widths)},
        "raw step sizes": {"rule_scale": "raw"},
    }
    encoding = "raw" if learner == "raw inputs" else "standard"
    runs = len(RINGS) * len(setup.seeds(smoke=1, quick=3, thesis=30))
    training = replace(
        base,
        settings={**base.settings, **changes.get(learner, {}), **settings},
        stream=Rings,
        stream_settings={"encoding": encoding, "variants": tuple(RINGS.values())},
        steps=setup.steps(smoke=2 * ring_methods.PIECE, quick=base.steps, thesis=base.steps),
    )
    batches = np.arange(runs).reshape(-1, len(RINGS) if setup.scale == "thesis" else runs).tolist()
    (whole,) = setup.trainings(replace(training, seeds=(0,)))
    return [replace(whole, seeds=tuple(seeds)) for seeds in batches]


def _contenders(setup: RunSetup, learner: str) -> list[list[Training]]:
    """LwB's runs, then OML's for each ω."""
    omls = [_training(setup, "OML-k25", learner, l1=l1) for l1 in STRENGTHS]
    return [_training(setup, "LwB", learner), *omls]


def searches(setup: RunSetup) -> list[Search]:
    return ring_methods.searches(setup, ["LwB", "OML-k25"])


def jobs(setup: RunSetup) -> list[Job]:
    return [job for learner in LEARNERS for runs in _contenders(setup, learner) for job in runs]


def _errors(setup: RunSetup, learner: str) -> tuple[Array, Array]:
    """The late errors of LwB and of OML at its better ω, each (rings, seeds)."""
    late = [ring_methods.late_error(setup.gather(runs)) for runs in _contenders(setup, learner)]
    lwb, *omls = (errors.reshape(-1, len(RINGS)).T for errors in late)
    best = mean(np.array(omls).transpose(2, 0, 1), log=True).argmin(axis=0)
    return lwb, np.array(omls)[best, np.arange(len(RINGS))]


def _winner(lwb: Array, oml: Array) -> str:
    if min(mean(lwb, log=True), mean(oml, log=True)) > ring_methods.NEAR_ZERO:
        return "neither converges"
    verdict = claim("", "", np.log10(oml / lwb), above=0).verdict
    return {"holds": "LwB wins", "fails": "OML wins", "inconclusive": "unclear"}[verdict]


def report(setup: RunSetup) -> Report:
    lwb, oml = np.array([_errors(setup, learner) for learner in LEARNERS]).transpose(1, 2, 0, 3)
    caption = (
        f"{ring_methods.sizes(setup, lwb.shape[-1])} Numbers are errors on all "
        "states in the last quarter (geometric means). "
        "Both keep the settings of Figure 6.1; OML has k = 25 and "
        "in each cell the l1 strength, of two, that did better on these same runs, which favours "
        "it. A win needs "
        "near-zero error and a 95% t interval of the ratio beyond 1."
    )
    figure, ((axes,),) = drawing.new_figure("Where LwB beats OML", caption, size=(10, 5.6))
    shades = {"LwB wins": drawing.RED, "OML wins": drawing.BLUE, "unclear": drawing.YELLOW}
    rows = [[name] for name in RINGS]
    for i, j in np.ndindex(*lwb.shape[:2]):
        winner = _winner(lwb[i, j], oml[i, j])
        errors = (
            f"LwB {mean(lwb[i, j], log=True):.0e}",
            f"OML {mean(oml[i, j], log=True):.0e}",
        )
        cell = {"panel": list(RINGS)[i], "y_name": "Error, last quarter", "winner": winner}
        means = [mean(error[i, j], log=True) for error in (lwb, oml)]
        figure_csv.note(axes, ["LwB", "OML"], list(LEARNERS)[j], means, None, **cell)
        shade = shades.get(winner, drawing.GREY)
        axes.bar(j, 0.94, 0.96, bottom=i - 0.47, color=shade, alpha=0.35)
        axes.text(j, i, "\n".join((winner, *errors)), ha="center", va="center", fontsize=9)
        rows[i].append(f"{winner} ({', '.join(errors)})")
    axes.set_xticks(range(len(LEARNERS)), LEARNERS)
    axes.set_yticks(range(len(RINGS)), list(RINGS))
    axes.set(xlabel="Learner", ylabel="Ring", xlim=(-0.5, len(LEARNERS) - 0.5))
    axes.invert_yaxis()
    protocol = as_written.OURS | adapted("OML's ω is chosen on the reported runs")
    notes = table(("ring", *LEARNERS), rows)
    return Report(figure, _claims(lwb, oml), notes, protocol=protocol)


def _claims(lwb: Array, oml: Array) -> list[Claim]:
    wins = ((lwb < oml) & (lwb < ring_methods.NEAR_ZERO)).mean(axis=(0, 1))
    text = "LwB converges and beats OML on most of the map (the share of cells, by seed)"
    return [claim("map-lwb-wins-mostly", text, wins, above=0.5)]
