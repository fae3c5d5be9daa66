"""How often LwB's verifier accepts a proposal that raises the error on all states."""

from dataclasses import replace

import numpy as np

from reference.backend import Array
from reference.experiments import drawing, figure_csv
from reference.experiments.beyond.ring_variants import Audited
from reference.experiments.claims import (
    FEWEST_RUNS,
    Claim,
    Report,
    claim,
    interval,
    mean,
    summary,
    table,
)
from reference.experiments.jobs import Job, Settings, State, Training
from reference.experiments.run_setup import RunSetup
from reference.experiments.thesis import as_written, ring_methods
from reference.experiments.tuning import Search

THESIS, SEQUENTIAL = "m = 50", "sequential"
LENGTHS = (15, 50, 150, 500)
RULES: dict[str, Settings] = {
    **{f"m = {m}": {"m": m} for m in LENGTHS},
    SEQUENTIAL: {"m": 200, "look_every": 5, "evidence": 2.0},
}


def _trainings(setup: RunSetup, rule: str) -> list[Training]:
    base = ring_methods.training(setup, "LwB")
    settings = {**base.settings, **base.stream_settings, **RULES[rule]}
    return setup.trainings(replace(base, learner=Audited, settings=settings))


def searches(setup: RunSetup) -> list[Search]:
    return ring_methods.searches(setup, ["LwB"])


def jobs(setup: RunSetup) -> list[Job]:
    return [job for rule in RULES for job in _trainings(setup, rule)]


def _totals(curves: State) -> State:
    counts = {name: curve[:, -1] for name, curve in curves.items() if curve.ndim == 2}
    return counts | {
        "cost": counts["verification_steps"] / np.maximum(counts["decided"], 1),
        "harmful_share": counts["harmful"] / np.maximum(counts["accepted"], 1),
        "late_error": ring_methods.late_error(curves),
    }


def report(setup: RunSetup) -> Report:
    totals = {rule: _totals(setup.gather(_trainings(setup, rule))) for rule in RULES}
    caption = (
        f"{ring_methods.sizes(setup)} A harmful proposal raises the error on all ten "
        "states. Dots are "
        "single runs; bars are 95% t intervals of the mean (geometric, for the error)."
    )
    figure, (row,) = drawing.new_figure("What the verifier lets through", caption, 1, 3, (11, 4.2))
    panels = {
        "harmful": "Harmful acceptances in a run",
        "harmful_share": "Share of acceptances that are harmful",
        "late_error": "Error on all states, last quarter",
    }
    for axes, (name, label) in zip(row, panels.items(), strict=True):
        log = name == "late_error"
        for rule, total in totals.items():
            colour, marker = (drawing.GREEN, "s") if rule == SEQUENTIAL else (drawing.RED, "o")
            x, y = total["cost"], total[name]
            axes.plot(x, y, ".", color=colour, alpha=0.35)
            ends = interval(y, log) if len(y) >= FEWEST_RUNS else None
            if ends:
                axes.vlines(x.mean(), *ends, color=colour)
            figure_csv.note(axes, rule, x.mean(), mean(y, log), ends)
            legend = {THESIS: "Fixed m, as in the thesis", SEQUENTIAL: "Sequential test"}.get(rule)
            axes.plot(x.mean(), mean(y, log), marker, color=colour, label=legend)
        axes.set(xscale="log", xlabel="Verification steps for a proposal", ylabel=label)
        axes.set_xticks(LENGTHS, map(str, LENGTHS))
        axes.tick_params(axis="x", which="minor", labelbottom=False)
    row[0].set_ylim(bottom=0)
    row[1].set_ylim(bottom=0)
    row[2].set_yscale("log")
    row[1].legend(frameon=False, loc="lower left")

    counted = "cost", "accepted", "harmful", "harmful_share", "ruinous"
    rows = [
        (rule, *(summary(total[name]) for name in counted),
         summary(total["late_error"], log=True))
        for rule, total in totals.items()
    ]  # fmt: skip
    header = (
        "rule", "steps a proposal", "accepted", "harmful", "share harmful",
        "doubled the error", "error, last quarter",
    )  # fmt: skip
    protocol = as_written.OURS | ring_methods.protocol(setup, ["LwB"])
    return Report(figure, _claims(totals), table(header, rows), protocol=protocol)


def _claims(totals: dict[str, State]) -> list[Claim]:
    thesis, sequential = totals[THESIS], totals[SEQUENTIAL]

    def ratio(name: str) -> Array:
        return sequential[name] / np.where(thesis[name] > 0, thesis[name], np.nan)

    return [
        claim("verifier-longer-is-safer",
              "A smaller share of acceptances is harmful at m = 500 than at 50 (the difference)",
              thesis["harmful_share"] - totals["m = 500"]["harmful_share"], above=0),
        claim("verifier-sequential-tenth",
              "The sequential test makes a tenth as many harmful acceptances as m = 50 (the ratio)",
              ratio("harmful"), below=0.1),
        claim("verifier-sequential-cost",
              "It spends no more steps on verification in a run (the ratio)",
              ratio("verification_steps"), below=1),
        claim("verifier-sequential-learns",
              "It ends within a factor of 10 of the error at m = 50 (log₁₀ of the ratio)",
              np.log10(ratio("late_error")), below=1),
    ]  # fmt: skip
