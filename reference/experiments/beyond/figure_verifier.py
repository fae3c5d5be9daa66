"""How often LwB's verifier accepts a proposal that raises the error on all states."""

from dataclasses import replace

import numpy as np

from reference.experiments import drawing
from reference.experiments.beyond.ring_variants import Audited
from reference.experiments.claims import most_runs, spread
from reference.experiments.engine.jobs import Settings, State
from reference.experiments.study import ByMethod, Page, Results, Study
from reference.experiments.thesis import as_written, outcomes, ring

THESIS, SEQUENTIAL = "m = 50", "sequential"
LENGTHS = (15, 50, 150, 500)
RULES: dict[str, Settings] = {
    **{f"m = {m}": {"m": m} for m in LENGTHS},
    SEQUENTIAL: {"m": 200, "look_every": 5, "evidence": 2.0},
}
AUDITED, INPUTS = replace(ring.LWB, learner=Audited), {"encoding": ring.ENCODING}
METHODS = {name: replace(AUDITED, fixed={**rule, **INPUTS}) for name, rule in RULES.items()}
STUDY = Study(ring.PROBLEM, METHODS, as_written.OURS)
COLUMNS = {
    "cost": "steps a proposal",
    "accepted": "accepted",
    "harmful": "harmful",
    "harmful_share": "share harmful",
    "ruinous": "doubled the error",
    "late_error": "error, last quarter",
}


def _totals(curves: State) -> State:
    counts = {name: curve[:, -1] for name, curve in curves.items() if curve.ndim == 2}
    return counts | {
        "cost": counts["verification_steps"] / np.maximum(counts["decided"], 1),
        "harmful_share": counts["harmful"] / np.maximum(counts["accepted"], 1),
        "late_error": outcomes.late_error(curves),
    }


def report(results: Results, page: Page) -> None:
    totals = ByMethod({rule: _totals(curves) for rule, curves in results.items()})
    caption = (
        f"{ring.sizes(results)} A harmful proposal raises the error on all ten states. Dots are "
        "single runs; the large marks are their medians."
    )
    row = page.panels("What the verifier lets through", caption, 1, 3, size=(11, 4.2))
    panels = {
        "harmful": "Harmful acceptances in a run",
        "harmful_share": "Share of acceptances that are harmful",
        "late_error": "Error on all states, last quarter",
    }
    for axes, (name, label) in zip(row, panels.items(), strict=True):
        for rule, total in totals.items():
            colour, marker = (drawing.GREEN, "s") if rule == SEQUENTIAL else (drawing.RED, "o")
            x, y = total["cost"], total[name]
            axes.plot(x, y, ".", color=colour, alpha=0.35)
            drawing.note(axes, rule, x.mean(), np.median(y))
            legend = {THESIS: "Fixed m, as in the thesis", SEQUENTIAL: "Sequential test"}.get(rule)
            axes.plot(x.mean(), np.median(y), marker, color=colour, label=legend)
        axes.set(xscale="log", xlabel="Verification steps for a proposal", ylabel=label)
        axes.set_xticks(LENGTHS, map(str, LENGTHS))
        axes.tick_params(axis="x", which="minor", labelbottom=False)
    row[0].set_ylim(bottom=0)
    row[1].set_ylim(bottom=0)
    row[2].set_yscale("log")
    if {THESIS, SEQUENTIAL} & totals.keys():
        row[1].legend(frameon=False, loc="lower left")

    rows = [(rule, *(spread(total[name]) for name in COLUMNS)) for rule, total in totals.items()]
    page.table(("rule", *COLUMNS.values()), rows)
    text = "A smaller share of acceptances is harmful at m = 500 than at 50 (the difference)"
    fewer = totals.each("harmful_share").minus(THESIS, "m = 500")
    page.claim("verifier-longer-is-safer", text, fewer, above=0)
    if {THESIS, SEQUENTIAL} <= totals.keys():
        divisors = totals[THESIS].items()
        ratio = {x: totals[SEQUENTIAL][x] / np.where(y > 0, y, np.nan) for x, y in divisors}
        text = "The sequential test makes a tenth as many harmful acceptances as m = 50 (the ratio)"
        page.claim("verifier-sequential-tenth", text, ratio["harmful"], below=0.1)
        text = "It spends no more steps on verification in a run (the ratio)"
        page.claim("verifier-sequential-cost", text, ratio["verification_steps"], below=1)
        text = "It ends within a factor of 10 of the error at m = 50"
        page.claims.append(most_runs("verifier-sequential-learns", text, ratio["late_error"] < 10))
