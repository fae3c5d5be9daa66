"""Javed 2020, Figure 4.4: the error on each sine after one pass over them in order."""

from functools import partial

import numpy as np
from matplotlib.ticker import MaxNLocator

from reference.backend import Array
from reference.experiments import drawing
from reference.experiments.claims import Claim, Report, claim, summary, table
from reference.experiments.jobs import Call, Job, Settings, State
from reference.experiments.run_setup import RunSetup
from reference.experiments.thesis import probes, sine
from reference.experiments.tuning import Search

# Table 4.2, with more rates (some winners lie outside its range), and plain descent (no betas).
DECAYS = (0.9, 0.95, 0.99, 0.995)
RATES = (3e-1, 1e-1, 3e-2, 1e-2, 3e-3, 1e-3, 1e-4, 1e-5)
BETAS = [None, *((beta1, beta2) for beta1 in DECAYS for beta2 in DECAYS)]
TABLE_4_2: sine.Grid = {"rate": RATES, "l1": sine.RATES, "betas": BETAS}
LITTLE = 0.2
"""A head forgets little if it loses less than this share of what it had learned."""


def _tests(setup: RunSetup, name: str, trial: Settings | None = None) -> list[Call]:
    if trial is None:
        tasks = tuple(range(setup.pick(smoke=3, quick=50, thesis=50)))
    else:
        tasks = setup.tuning_seeds(smoke=1, quick=5, thesis=2)
    settings = trial or setup.winners[f"interference-{name}"]
    return sine.probe(setup, name, probes.interference_errors, task_seeds=tasks, **settings)


def searches(setup: RunSetup) -> list[Search]:
    return sine.searches_behind(setup) + [
        Search(
            f"interference-{name}",
            [TABLE_4_2],
            jobs=partial(_tests, setup, name),
            score=lambda jobs: float(setup.gather(jobs)["final"].mean()),
            carries_over=False,
        )
        for name in sine.representations(setup)
    ]


def jobs(setup: RunSetup) -> list[Job]:
    return [job for name in sine.representations(setup) for job in _tests(setup, name)]


def report(setup: RunSetup) -> Report:
    errors = {name: setup.gather(_tests(setup, name)) for name in sine.representations(setup)}
    zero = next(iter(errors.values()))["zero"]
    _, tasks, n_functions = zero.shape
    caption = (
        f"Features from {sine.scaled_down(setup)} {tasks} sets of functions, "
        "30 samples a function. "
        f"M's entries go up to {probes.largest_entry(sine.widths(setup)[-1]):.3g} (the thesis: 0.1 "
        f"at width 400). Bands are 95% intervals from 1,000 bootstrap samples of the sets."
    )
    title = "Figure 4.4: interference after one pass over the functions in order"
    figure, ((axes,),) = drawing.new_figure(title, caption)
    ids = np.arange(1, n_functions + 1)
    for name, error in errors.items():
        drawing.band(axes, ids, error["final"].mean(axis=0), name, marker="o", markersize=3)
    axes.axhline(zero.mean(), color=drawing.BLACK, linestyle=":", label="Predicting 0")
    axes.set(xlabel="Function id, in the order seen", ylabel="Test squared error at the end")
    axes.set_ylim(0, 1.6 * zero.mean())
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.legend(frameon=False, ncols=3, loc="upper right")

    rows = [
        (name, *(summary(_mean(error, stage)) for stage in ("fresh", "final")),
         summary(_forgotten(error)), _settings(setup.winners[f"interference-{name}"]))
        for name, error in errors.items()
    ]  # fmt: skip
    header = "features", "error just after learning", "at the end", "share forgotten", "settings"
    notes = f"{table(header, rows)}\n\nPredicting 0 has an error of {zero.mean():.3g}."
    return Report(figure, _claims(errors), notes)


def _mean(errors: State, stage: str) -> Array:
    return errors[stage].mean(axis=(1, 2))


def _forgotten(errors: State) -> Array:
    """Of the fall in error from predicting 0 to just after learning, the share lost by the end."""
    zero, fresh, final = (_mean(errors, stage) for stage in ("zero", "fresh", "final"))
    return (final - fresh) / np.where(fresh < zero, zero - fresh, np.nan)


def _claims(errors: dict[str, State]) -> list[Claim]:
    claims = []
    for name, error in errors.items():
        id, share = f"interference-{name.lower()}", "(the share lost of what it had learned)"
        if name == "OML":
            text = f"A head on OML's features forgets little {share}"
            claims.append(claim(f"{id}-remembers", text, _forgotten(error), below=LITTLE))
            continue
        text = f"A head on {name}'s features forgets {share}"
        claims.append(claim(f"{id}-forgets", text, _forgotten(error), above=LITTLE))
        if "OML" in errors:
            text = f"{name}'s features end with a higher error than OML's (the difference)"
            excess = _mean(error, "final") - _mean(errors["OML"], "final")
            claims.append(claim(f"{id}-worse", text, excess, above=0))
    return claims


def _settings(winner: Settings) -> str:
    optimizer = f"Adam {winner['betas']}" if winner["betas"] else "plain descent"
    return f"{optimizer}, rate {winner['rate']:g}, l1 {winner['l1']:g}"
