"""Javed 2020, Figure 4.4: the error on each sine after one pass over them in order.

The thesis tunes the head for its final error, and such a head may prefer to learn little. So the
test is run again, adapted, with the head that best learns each function when it is shown.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from reference.backend import Array
from reference.experiments import drawing
from reference.experiments.claims import (
    FEWEST_RUNS,
    Claim,
    Report,
    adapted,
    claim,
    crossed_interval,
    summary,
    table,
)
from reference.experiments.jobs import Call, Job, Settings, State
from reference.experiments.run_setup import RunSetup
from reference.experiments.thesis import probes, sine
from reference.experiments.thesis.as_written import RATES
from reference.experiments.tuning import Grid, Search

# The table tunes Adam's betas, and the text says gradient descent, which is None here.
DECAYS = (0.9, 0.95, 0.99, 0.995)
BETAS = [None, *((beta1, beta2) for beta1 in DECAYS for beta2 in DECAYS)]
TABLE_4_2: Grid = {"rate": RATES, "l1": RATES, "betas": BETAS}
MORE_RATES: Grid = {"rate": (3, 1, 0.3, 0.1, 3e-2, 1e-2, 3e-3, 1e-3, 3e-4, 1e-4, 3e-5, 1e-5)}

FINAL, LEARNING = "interference", "interference-learning"
TUNINGS: dict[str, tuple[str, list[Grid]]] = {
    FINAL: ("final", [TABLE_4_2]),
    LEARNING: ("fresh", [{**MORE_RATES, "l1": (1e-5,), "betas": (None, (0.9, 0.995))}]),
}
"""The two ways to tune the head: the error that each lowers, and its grid."""
TITLES = {FINAL: "Tuned for the final error", LEARNING: "Tuned to learn (adapted)"}
STAGES = {"fresh": "just after learning", "final": "at the end"}
SETS = 50
LITTLE = 0.2
"""A head forgets little if it loses less than this share of what it had learned."""
LOW = 0.5
"""It has learned the functions if it ends below this share of the error of predicting 0."""


def searches(setup: RunSetup) -> list[Search]:
    names = sine.representations(setup)
    return sine.searches_behind(setup) + [search(setup, t, name) for t in TUNINGS for name in names]


def search(setup: RunSetup, tuning: str, name: str) -> Search:
    """For the head on one of the `sine.representations`, in one of the `TUNINGS`."""
    stage, grids = TUNINGS[tuning]
    jobs, score = partial(tests, setup, tuning, name), partial(_score, setup, stage)
    return Search(f"{tuning}-{name}", grids, jobs, score, carries_over=False)


def jobs(setup: RunSetup) -> list[Job]:
    names = sine.representations(setup)
    heads = [job for tuning in TUNINGS for name in names for job in tests(setup, tuning, name)]
    return [*heads, *(job for name in names for job in _linear_probes(setup, name))]


def report(setup: RunSetup) -> Report:
    names = sine.representations(setup)
    errors = {t: {name: setup.gather(tests(setup, t, name)) for name in names} for t in TUNINGS}
    converged = {name: setup.gather(_linear_probes(setup, name))["error"] for name in names}
    zero = errors[FINAL][names[0]]["zero"]
    caption = (
        f"Features from {sine.sizes(setup)} {zero.shape[1]} sets of functions, 30 samples a "
        f"function. M's entries go up to {probes.largest_entry(sine.widths(setup)[-1]):.3g} (the "
        "thesis: 0.1 at width 400). The thesis shows the top right. Bands are 95% t intervals "
        "over both networks and sets."
    )
    figure, grid = drawing.new_figure(
        "Figure 4.4: one pass over the functions", caption, 2, 2, (9, 6.4), sharex=True, sharey=True
    )
    for row, tuning in zip(grid, TUNINGS, strict=True):
        for axes, (stage, when) in zip(row, STAGES.items(), strict=True):
            draw(axes, {name: error[stage] for name, error in errors[tuning].items()}, zero.mean())
            axes.set_title(f"{TITLES[tuning]}: {when}", fontsize=10)
        row[0].set_ylabel("Test squared error")
    for axes in grid[-1]:
        axes.set_xlabel("Function id, in the order seen")
    grid[0, 0].legend(frameon=False, ncols=2, loc="upper left", fontsize=9)

    rows = [
        (
            TITLES[tuning],
            name,
            *(summary(error[stage].mean(axis=2)) for stage in STAGES),
            summary(forgotten(error)),
            _settings(setup.winners[f"{tuning}-{name}"]),
        )
        for tuning in TUNINGS
        for name, error in errors[tuning].items()
    ]
    header = "head", "features", *STAGES.values(), "share forgotten", "settings"
    probed = [(name, summary(error, log=True)) for name, error in converged.items()]
    notes = (
        table(header, rows),
        f"Predicting 0 has an error of {zero.mean():.3g}.",
        table(("features", "test error of a converged linear probe"), probed),
    )
    learning = adapted("a head tuned to learn each function, with rates outside Table 4.2")
    claims = [
        *(learns(name, error) for name, error in errors[FINAL].items()),
        *_claims(FINAL, errors[FINAL]),
        *(each.under(learning) for each in _claims(LEARNING, errors[LEARNING])),
    ]
    claims = sine.on_features(setup, claims) + _probe_claims(converged)
    return Report(figure, claims, "\n\n".join(notes), protocol=sine.protocol(setup, names))


def forgotten(errors: State) -> Array:
    """Of the fall in error from predicting 0 to just after learning, the share lost by the end.

    The result is (networks, sets). A network's mean is its own share, a ratio of means over the
    sets. Around that mean, each set has its first-order effect on the ratio.
    """
    zero, fresh, final = (errors[stage].mean(axis=2) for stage in ("zero", "fresh", "final"))
    learned, lost = zero - fresh, final - fresh
    typical = learned.mean(axis=1, keepdims=True)
    typical = np.where(typical > 0, typical, np.nan)
    share = lost.mean(axis=1, keepdims=True) / typical
    return share + (lost - share * learned) / typical


def learns(name: str, errors: State) -> Claim:
    """Only OML's head should learn the functions. One that learns little also forgets little."""
    left = errors["final"].mean(axis=2) / errors["zero"].mean(axis=2)
    id = f"{FINAL}-{name.lower()}"
    text = f"A head on {name}'s features ends {{}} half the error of predicting 0 (the share)"
    if name == "OML":
        return claim(f"{id}-learns", text.format("below"), left, below=LOW)
    return claim(f"{id}-cannot-learn", text.format("above"), left, above=LOW)


def tests(setup: RunSetup, tuning: str, name: str, trial: Settings | None = None) -> list[Call]:
    """The interference test with the tuned head; or a trial's, on other sets of functions."""
    if trial is None:
        tasks = tuple(range(setup.pick(smoke=3, quick=SETS, thesis=SETS)))
    else:
        tasks = setup.tuning_seeds(smoke=1, quick=25, thesis=10)
    settings = trial or setup.winners[f"{tuning}-{name}"]
    return sine.probe(setup, name, probes.interference_errors, task_seeds=tasks, **settings)


def _score(setup: RunSetup, stage: str, jobs: Sequence[Job]) -> float:
    return float(setup.gather(jobs)[stage].mean())


def _linear_probes(setup: RunSetup, name: str) -> list[Call]:
    return sine.probe(setup, name, probes.converged_error)


def draw(
    axes: Axes, errors: dict[str, Array], zero: float, colours: dict[str, str] = drawing.COLOURS
) -> None:
    """Each function's error, from (networks, sets, F), and the error of predicting 0."""
    for name, error in errors.items():
        ids, colour = np.arange(1, error.shape[2] + 1), colours[name]
        ends = crossed_interval(error) if len(error) >= FEWEST_RUNS else None
        drawing.curve(axes, ids, error.mean(axis=(0, 1)), name, ends, color=colour, marker=".")
    drawing.level(axes, zero, "Predicting 0")
    axes.set_ylim(0, 2 * zero)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))


def _claims(tuning: str, errors: dict[str, State]) -> list[Claim]:
    claims, oml = [], errors.get("OML")
    for name, error in errors.items():
        id, share = f"{tuning}-{name.lower()}", forgotten(error)
        head = f"{TITLES[tuning].removesuffix(' (adapted)')}, a head on {name}'s features"
        if name == "OML":
            text = f"{head} loses under a fifth of what it learned (the share)"
            claims.append(claim(f"{id}-remembers", text, share, below=LITTLE))
            continue
        text = f"{head} loses over a fifth of what it learned (the share)"
        claims.append(claim(f"{id}-forgets", text, share, above=LITTLE))
        if oml:
            text = f"{head} loses a larger share than one on OML's (the difference)"
            claims.append(claim(f"{id}-forgets-more", text, share - forgotten(oml), above=0))
            text = f"{head} ends with a higher error than one on OML's (the difference)"
            excess = (error["final"] - oml["final"]).mean(axis=2)
            claims.append(claim(f"{id}-worse", text, excess, above=0))
    return claims


def _probe_claims(errors: dict[str, Array]) -> list[Claim]:
    if "OML" not in errors:
        return []
    text = "A converged linear probe does as well after the transform (the ratio of its errors)"
    ratio = errors["OML-Transformed"] / errors["OML"]
    return [claim("probe-transformed-as-good", text, ratio, above=0.9, below=1.1, log=True)]


def _settings(winner: Settings) -> str:
    optimizer = f"Adam {winner['betas']}" if winner["betas"] else "plain descent"
    return f"{optimizer}, rate {winner['rate']:g}, l1 {winner['l1']:g}"
