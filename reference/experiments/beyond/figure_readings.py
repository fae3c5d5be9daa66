"""Which reading of Javed 2020, Section 6.1.2 lets LwB converge on raw inputs?

docs/readings.md explains the four changes to the defaults, of which the text allows two. Nothing
here is tuned: every run has the same values from the thesis's tables.
"""

from dataclasses import replace

import numpy as np

from reference.backend import Array
from reference.experiments import drawing
from reference.experiments.beyond.ring_variants import snapshot_of_health
from reference.experiments.claims import Claim, Deviations, Findings, claim, table
from reference.experiments.engine.jobs import Settings, State
from reference.experiments.study import Method, Results, Scaled, Study
from reference.experiments.thesis import as_written, ring
from reference.runtime.lwb import LwB
from reference.runtime.oml import OML

ALL_FOUR: Settings = {
    "biases": "random",
    "rule_learning_rate": 0.0,
    "heads_rest": True,
    "restore_optimizer": False,
}


def _lwb(label: str, *unchanged: str) -> Method:
    changes = {key: value for key, value in ALL_FOUR.items() if key not in unchanged}
    return Method(LwB, changes, colour=drawing.RED, label=label)


def _deviations(results: Results) -> dict[str, Deviations]:
    untuned = Deviations(shortfalls=("one point of Table 4.1",))
    runs = results.runs.items()
    return {name: as_written.RING.deviations(each, ring.ALLOWED) | untuned for name, each in runs}


def _shared(results: Results) -> Deviations:
    every = (set(each.departures) for each in _deviations(results).values())
    return Deviations(tuple(sorted(set.intersection(*every))))


PROBLEM = replace(
    ring.PROBLEM,
    stream_settings={"encoding": "raw"},
    settings={"widths": ring.WIDTHS, "step_size": 1e-5, "betas": (0.9, 0.99)},
    seeds=Scaled(3, 5, as_written.SEEDS),
    measure=snapshot_of_health,
    deviations=_shared,
)
PEER = Method(OML, {"biases": "random"}, settings={"learning_rate": 1e-4}, colour=drawing.BLUE)
METHODS = {
    "default": _lwb("LwB's defaults", *ALL_FOUR),
    "allowed": _lwb("Random biases, Adam kept", "rule_learning_rate", "heads_rest"),
    "OML-k25": replace(PEER, label="OML, k = 25, random biases"),
    "all-four": _lwb("All four changes"),
    "rule-moves": _lwb("All but: γ and ω move", "rule_learning_rate"),
    "heads-learn": _lwb("All but: the heads learn", "heads_rest"),
    "zero-biases": _lwb("All but: biases from zero", "biases"),
    "adam-restored": _lwb("All but: Adam is restored", "restore_optimizer"),
}
STUDY = Study(PROBLEM, METHODS, uneven=True)


def report(results: Results) -> Findings:
    claims, labels = [], {}
    for name, own in _deviations(results).items():
        kind, seeds = "adapted" if own.departures else "as written", results.runs[name].seeds
        labels[name] = f"{results.label(name)}\n{kind}, {drawing.seeds(seeds)}"
        claims += [x.under(own) for x in as_written.RING.judge(_claims, {name: results[name]}, own)]
    remark = "ω starts at 1 and γ at 1e-5; Adam's betas are 0.9 and 0.99."
    figure = ring.panels(results, "Readings of LwB", remark, labels)
    figure.axes[0].set_ylim(bottom=1e-6)
    return Findings(figure, claims, _notes(results))


def _claims(curves: dict[str, State]) -> list[Claim]:
    ((name, curve),) = curves.items()
    id = f"readings-{name.lower()}-converges"
    text = f"{METHODS[name].label}. It ends near zero (its mean error, last quarter)"
    return [claim(id, text, ring.late_error(curve), below=ring.NEAR_ZERO, log=True)]


def _notes(curves: dict[str, State]) -> tuple[str, str]:
    rows = []
    for name, curve in curves.items():
        late = ring.last_quarter(curve)
        errors = curve["error"].min(axis=1), np.median(late, axis=1), late.mean(axis=1)
        columns = *errors, late.max(axis=1), ring.stray_share(curve)
        health = curve["dead"][:, -1], curve["gain"][:, -1]
        accepted = _spread(ring.accepted_share(curve)) if "accepted" in curve else ""
        rows.append((f"`{name}`", *map(_spread, columns), accepted, *map(_spread, health)))
    of_errors = "lowest error", "last quarter: median", "mean", "highest", "share above 0.01"
    header = "row", *of_errors, "share accepted", "share of units dead", "gain"
    return table(header, rows), (
        "Each cell has the least, the median and the most of the runs. Dead units and the gain, "
        "Σ γ r², are those of the ten states at the end."
    )


def _spread(values: Array) -> str:
    """A mean would hide that some runs converge while others blow up."""
    return " / ".join(f"{x:.3g}" for x in np.quantile(values, (0, 0.5, 1)))
