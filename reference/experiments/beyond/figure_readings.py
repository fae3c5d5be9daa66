"""Which reading of Javed 2020, Section 6.1.2 lets LwB converge on raw inputs?

docs/readings.md explains the four changes to the defaults, of which the text allows two. Nothing
here is tuned: every run has the same values from the thesis's tables.
"""

from math import ceil

import numpy as np

from reference.backend import Array
from reference.experiments import drawing
from reference.experiments.beyond import readings
from reference.experiments.claims import Claim, Protocol, Report, claim, table
from reference.experiments.jobs import Job, Settings, State, Training
from reference.experiments.run_setup import RunSetup
from reference.experiments.thesis import as_written, ring_methods
from reference.runtime.lwb import LwB
from reference.runtime.oml import OML
from reference.runtime.streams import TenStateRing

SHARED: Settings = {"step_size": 1e-5, "betas": (0.9, 0.99)}
ALL_FOUR: Settings = {
    "biases": "random",
    "rule_learning_rate": 0.0,
    "heads_rest": True,
    "restore_optimizer": False,
}


def _without(*names: str) -> Settings:
    return {key: value for key, value in ALL_FOUR.items() if key not in names}


ROWS: dict[str, tuple[str, Settings]] = {
    "default": ("LwB's defaults", {}),
    "allowed": ("Random biases, Adam kept", _without("rule_learning_rate", "heads_rest")),
    "OML-k25": ("OML, k = 25, random biases", {"biases": "random", "learning_rate": 1e-4}),
    "all-four": ("All four changes", ALL_FOUR),
    "rule-moves": ("All but: γ and ω move", _without("rule_learning_rate")),
    "heads-learn": ("All but: the heads learn", _without("heads_rest")),
    "zero-biases": ("All but: biases from zero", _without("biases")),
    "adam-restored": ("All but: Adam is restored", _without("restore_optimizer")),
}
COLUMNS = 4
LIMITS = 1e-6, ring_methods.BLOWN_UP


def jobs(setup: RunSetup) -> list[Job]:
    return [job for name in setup.methods(ROWS) for job in _trainings(setup, name)]


def report(setup: RunSetup) -> Report:
    curves = {name: setup.gather(_trainings(setup, name)) for name in setup.methods(ROWS)}
    protocols = {name: _protocol(setup, name) for name in curves}
    caption = (
        f"A {drawing.network(ring_methods.widths(setup))} network, raw inputs, "
        f"{drawing.count(ring_methods.steps(setup))} steps (the thesis: 5×400, 4M steps, 30 seeds)."
        f" ω starts at 1 and γ at 1e-5; Adam's betas are 0.9 and 0.99. {ring_methods.HOW_DRAWN}"
    )
    shape = ceil(len(curves) / COLUMNS), min(len(curves), COLUMNS)
    size = (12, 3 * shape[0] + 1.4)
    figure, grid = drawing.new_figure("Readings of LwB", caption, *shape, size, sharey=True)
    claims: list[Claim] = []
    for axes, (name, curve) in zip(grid.flat, curves.items(), strict=False):
        kind = "adapted" if protocols[name].departures else "as written"
        label = f"{ROWS[name][0]}\n{kind}, {drawing.seeds(len(curve['error']))}"
        ring_methods.draw(axes, curve, label, drawing.COLOURS.get(name, drawing.RED))
        axes.set_ylim(LIMITS)
        judged = as_written.RING.judge(_claims, {name: curve}, protocols[name])
        claims += [each.under(protocols[name]) for each in judged]
    for axes in grid.flat[len(curves) :]:
        axes.set_visible(False)
    for axes in grid[:, 0]:
        axes.set_ylabel("Squared error on all ten states")
    shared = set.intersection(*(set(each.departures) for each in protocols.values()))
    return Report(figure, claims, _notes(curves), protocol=Protocol(tuple(sorted(shared))))


def _trainings(setup: RunSetup, name: str) -> list[Training]:
    if fixed := ALL_FOUR.keys() & setup.overrides.keys():
        raise ValueError(f"--set {', '.join(fixed)} would change what the readings stand for")
    return setup.trainings(
        Training(
            OML if name.startswith("OML") else LwB,
            {"widths": ring_methods.widths(setup), **SHARED, **ROWS[name][1]},
            TenStateRing,
            {"encoding": "raw"},
            setup.seeds(smoke=3, quick=5, thesis=as_written.SEEDS),
            ring_methods.steps(setup),
            ring_methods.PIECE,
            readings.snapshot,
        )
    )


def _protocol(setup: RunSetup, name: str) -> Protocol:
    untuned = Protocol(shortfalls=("one point of Table 4.1",))
    return as_written.RING.protocol(_trainings(setup, name), ring_methods.ALLOWED) | untuned


def _claims(curves: dict[str, State]) -> list[Claim]:
    ((name, curve),) = curves.items()
    id = f"readings-{name.lower()}-converges"
    text = f"{ROWS[name][0]}. It ends near zero (its mean error, last quarter)"
    return [claim(id, text, ring_methods.late_error(curve), below=ring_methods.NEAR_ZERO, log=True)]


def _notes(curves: dict[str, State]) -> str:
    rows = []
    for name, curve in curves.items():
        late = ring_methods.last_quarter(curve)
        errors = curve["error"].min(axis=1), np.median(late, axis=1), late.mean(axis=1)
        columns = *errors, late.max(axis=1), ring_methods.stray_share(curve)
        health = curve["dead"][:, -1], curve["gain"][:, -1]
        accepted = ""
        if "accepted" in curve:
            accepted = _spread(curve["accepted"][:, -1] / np.maximum(curve["decided"][:, -1], 1))
        rows.append((f"`{name}`", *map(_spread, columns), accepted, *map(_spread, health)))
    of_errors = "lowest error", "last quarter: median", "mean", "highest", "share above 0.01"
    header = "row", *of_errors, "share accepted", "share of units dead", "gain"
    return (
        f"{table(header, rows)}\n\nEach cell has the least, the median and the most of the runs. "
        "Dead units and the gain, Σ γ r², are those of the ten states at the end."
    )


def _spread(values: Array) -> str:
    """A mean would hide that some runs converge while others blow up."""
    return " / ".join(f"{x:.3g}" for x in np.quantile(values, (0, 0.5, 1)))
