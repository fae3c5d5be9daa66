"""Javed 2020, Figure 4.3: the online loss of four learners on Online Sine Regression.

The Bayes filter and the lower bound, which the thesis does not have, show what can be reached.
"""

import numpy as np

from reference.backend import Array
from reference.experiments import drawing, measures
from reference.experiments.claims import Claim, Report, claim, summary, table
from reference.experiments.jobs import Call, Job
from reference.experiments.run_setup import RunSetup
from reference.experiments.thesis import best_possible, sine
from reference.experiments.tuning import Search

RANKING = (
    ("OML", "Online-SGD"),
    ("OML", "ER-RLN"),
    ("OML", "Random-RLN"),
    ("Online-SGD", "ER-RLN"),
    ("ER-RLN", "Random-RLN"),
)
MOST_POINTS = 250
MOST_FILTER_STEPS = 1_000_000
"""The filter has nothing to learn over time, so a part of a long stream gives its mean loss."""


def searches(setup: RunSetup) -> list[Search]:
    return [sine.search(setup, method) for method in setup.methods(sine.LEARNERS)]


def jobs(setup: RunSetup) -> list[Job]:
    trainings = [
        job for name in setup.methods(sine.LEARNERS) for job in sine.trainings(setup, name)
    ]
    return [*trainings, *_filters(setup)]


def report(setup: RunSetup) -> Report:
    curves = {
        name: setup.gather(sine.trainings(setup, name)) for name in setup.methods(sine.LEARNERS)
    }
    ends = next(iter(curves.values()))["step"][0]
    bins = np.array_split(np.arange(len(ends)), min(len(ends), MOST_POINTS))
    x = np.array([ends[pieces[-1]] for pieces in bins])
    filtered, bound = setup.stack(_filters(setup)), best_possible.lower_bound(setup)
    filter_loss, span = measures.late_mean(filtered, share=1), filtered["step"].max()
    caption = (
        f"{sine.scaled_down(setup)} The running loss decays by 0.97 a step; a point is its mean "
        f"over {drawing.count(x[0])} steps. Bands are 95% intervals from 1,000 bootstrap samples. "
        f"The Bayes filter's line is its mean over the first {drawing.count(span)} steps of the "
        "same streams. The lower bound is for a predictor that is told of every replacement."
    )
    figure, ((axes,),) = drawing.new_figure("Figure 4.3: Online Sine Regression", caption)
    for name, curve in curves.items():
        running = measures.running_loss(curve)
        drawing.band(axes, x, np.stack([running[:, p].mean(axis=1) for p in bins], axis=1), name)
    drawing.band(axes, np.array([0, x[-1]]), np.outer(filter_loss, [1, 1]), best_possible.FILTER)
    best_possible.draw_lower_bound(axes, bound)
    drawing.steps_axis(axes)
    axes.set(ylabel="Running squared error", xlim=(0, x[-1]), ylim=(0, 7))
    axes.legend(frameon=False, ncols=3, loc="upper right")

    late = {name: measures.late_mean(curve) for name, curve in curves.items()}
    rows = [
        (
            name,
            summary(late[name]),
            summary(measures.late_mean(curve, share=1)),
            sine.describe(sine.trainings(setup, name)[0]),
        )
        for name, curve in curves.items()
    ]
    rows.append((best_possible.FILTER, "", summary(filter_loss), ""))
    rows.append(("Lower bound", "", f"{bound:.3g}", ""))
    header = "method", "loss, last tenth", "loss, whole run", "settings"
    return Report(figure, _claims(late), table(header, rows))


def _filters(setup: RunSetup) -> list[Call]:
    return best_possible.filters(setup, min(sine.steps(setup), MOST_FILTER_STEPS))


def _claims(late: dict[str, Array]) -> list[Claim]:
    claims = [
        claim(
            f"osr-{better}-beats-{worse}".lower(),
            f"{better} ends with a lower loss than {worse} (the difference over the last tenth)",
            late[worse] - late[better],
            above=0,
        )
        for better, worse in RANKING
        if better in late and worse in late
    ]
    if {"ER-RLN", "Random-RLN"} <= late.keys():
        text = (
            "ER-RLN is only marginally better than Random-RLN (the share of the loss that it saves)"
        )
        saved = 1 - late["ER-RLN"] / late["Random-RLN"]
        claims.append(claim("osr-er-rln-marginal", text, saved, below=0.1))
    return claims
