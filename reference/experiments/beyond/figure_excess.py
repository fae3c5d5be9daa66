"""Where OML's loss on Online Sine Regression exceeds the Bayes filter's, and why."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from reference.experiments import drawing, figure_csv
from reference.experiments.beyond import contenders, excess, wide_tuning
from reference.experiments.beyond.contenders import BEST, COLOURS
from reference.experiments.claims import Report, claim, summary, table
from reference.experiments.jobs import Call, Job, State
from reference.experiments.run_setup import RunSetup
from reference.experiments.thesis import as_written, sine
from reference.experiments.thesis.best_possible import FILTER
from reference.experiments.tuning import Search

GROUPS = [
    *(f"{a}" if b == a + 1 else f"{a}–{b - 1}" for a, b in pairwise(excess.FIRST_VISITS)),
    f"{excess.FIRST_VISITS[-1]}+",
]


def searches(setup: RunSetup) -> list[Search]:
    return [wide_tuning.search(setup, "OML")]


def jobs(setup: RunSetup) -> list[Job]:
    visits = [job for name in ("OML", BEST) for job in _probes(setup, name, excess.by_visit)]
    return [*visits, *_probes(setup, "OML", excess.interventions)]


def report(setup: RunSetup) -> Report:
    oml, best = (setup.gather(_probes(setup, name, excess.by_visit)) for name in ("OML", BEST))
    parts = {"OML": oml["loss"], BEST: best["loss"], FILTER: oml["filter"]}
    frozen = setup.gather(_probes(setup, "OML", excess.interventions))
    heads = dict(zip(excess.HEADS, frozen["loss"].T, strict=True))
    heads["best head in hindsight"] = frozen["misfit"]

    caption = (
        f"Learners from {sine.sizes(setup)} They meet {drawing.count(_steps(setup))} steps "
        "of a new stream. OML is tuned as in the figure of the best achievable loss. "
        "Right: OML's features, γ and ω are frozen, and each bar takes one more thing "
        "away; a dot is a seed. Without interference, each function has its own head."
    )
    figure, ((left, right),) = drawing.new_figure(
        "Where the excess loss comes from", caption, columns=2, size=(11, 4.6)
    )
    share = np.maximum(oml["share"], 1e-12)
    for name, part in parts.items():
        drawing.band(left, np.array(GROUPS), part / share, name, COLOURS[name], marker="o")
    left.set(xlabel="Visit to a function since it was replaced", ylabel="Mean squared error")
    left.legend(frameon=False)
    bars = right.barh(list(heads), [loss.mean() for loss in heads.values()], color=drawing.SKY)
    right.bar_label(bars, fmt="%.2f", padding=22)
    for row, loss in enumerate(heads.values()):
        right.plot(loss, np.full(len(loss), row), ".", color=drawing.BLUE)
    filtered = oml["filter"].sum(axis=1)
    right.axvline(filtered.mean(), color=COLOURS[FILTER], label=FILTER)
    names = {"panel": "Heads on OML's features", "x_name": "Seed", "y_name": "Mean squared error"}
    for name, loss in (heads | {FILTER: filtered}).items():
        figure_csv.note(right, name, sine.seeds(setup), loss, None, **names)
    right.invert_yaxis()
    right.margins(x=0.15)
    right.set_xlabel("Mean squared error")
    right.legend(frameon=False, loc="lower right")

    above = parts["OML"] - parts[FILTER]
    claims = [
        claim(
            "excess-after-two-visits",
            "Most of OML's excess over the Bayes filter comes after two visits have identified "
            "the function (the share)",
            above[:, 2:].sum(axis=1) / above.sum(axis=1),
            above=0.5,
        ),
        claim(
            "excess-interference",
            "Interference between functions adds to OML's loss (what separate heads save)",
            heads["shared"] - heads["no interference"],
            above=0,
        ),
        claim(
            "excess-l1-drift",
            "The l1 term's drift adds to OML's loss (what stopping it between visits then saves)",
            heads["no interference"] - heads["no l1 while away"],
            above=0,
        ),
    ]
    columns = [oml["share"], *parts.values()]
    rows = [[name, *(f"{x[:, i].mean():.3f}" for x in columns)] for i, name in enumerate(GROUPS)]
    rows.append(["all", *(f"{x.sum(axis=1).mean():.3f}" for x in columns)])
    notes = (
        table(("visit", "share of steps", *(f"adds to {name}'s loss" for name in parts)), rows),
        table(("head on OML's features", "loss"), [(n, summary(x)) for n, x in heads.items()]),
    )
    protocol = as_written.OURS | sine.protocol(setup, ["OML"], wide_tuning.name(setup))
    return Report(figure, claims, "\n\n".join(notes), protocol=protocol)


def _steps(setup: RunSetup) -> int:
    return setup.pick(smoke=600, quick=40_000, thesis=100_000)


def _probes(setup: RunSetup, name: str, function: Callable[..., State]) -> list[Call]:
    return [
        Call(function, {"seeds": training.seeds, "steps": _steps(setup)}, after=training)
        for training in contenders.trainings(setup, name)
    ]
