"""Each learner beside the best possible: loss, and dynamic regret (Javed 2020, Eq. A.1)."""

from dataclasses import replace

import numpy as np
from matplotlib.ticker import EngFormatter, NullFormatter

from reference.backend import Array
from reference.experiments import drawing
from reference.experiments.beyond import contenders
from reference.experiments.beyond.contenders import BEST
from reference.experiments.claims import Deviations
from reference.experiments.engine import measures
from reference.experiments.engine.jobs import State
from reference.experiments.study import Page, Results, Study
from reference.experiments.thesis import as_written, sine
from reference.experiments.thesis.sine import FILTER

MOST_POINTS = 40
TICKS = (0.2, 0.3, 0.5, 1, 2, 3, 5)


def _deviations(results: Results) -> Deviations:
    """No setting here is said to be from the thesis's tables."""
    return Deviations.of_all(sine.deviations_of(results, name, {}) for name in results.ours)


METHODS = contenders.METHODS | {FILTER: sine.bayes_filter(sine.STEPS)}
STUDY = Study(replace(sine.PROBLEM, deviations=_deviations), METHODS, as_written.OURS)


def accumulated(curves: State, steps: Array) -> Array:
    """Eq. 3.1, the sum of the losses so far, at each of `steps`: (R, len(steps)).

    It is NaN past the end of the runs.
    """
    ends = np.concatenate([[0], curves["step"][0]])
    totals = np.cumsum(curves["loss"] * np.diff(ends), axis=1)
    return np.stack([np.interp(steps, ends, [0, *run], right=np.nan) for run in totals])


def report(results: Results, page: Page) -> None:
    n_points = min(MOST_POINTS, results[FILTER]["step"].shape[1])
    x = np.linspace(0, results.common["steps"], 1 + n_points)
    totals = results.map(lambda curves: accumulated(curves, x))
    title = "The distance to the best achievable loss"
    left, right = page.panels(title, _caption(results), 1, 2, size=(11, 5))
    for name, total in totals.items():
        colour, line = results.colour(name), "--" if name in sine.METHODS else "-"
        drawing.band(left, x[1:], np.diff(total) / np.diff(x), name, colour, linestyle=line)
        drawing.band(right, x, total - totals[FILTER], name, colour, linestyle=line)
    bound = sine.draw_lower_bound(left, results)
    left.set(ylabel="Mean squared error", yscale="log", ylim=(0.15, 7))
    left.set_yticks(TICKS, [f"{tick:g}" for tick in TICKS])
    left.yaxis.set_minor_formatter(NullFormatter())
    right.set_ylabel("Dynamic regret")
    right.yaxis.set_major_formatter(EngFormatter(sep=""))
    right.legend(*left.get_legend_handles_labels(), frameon=False, loc="upper left")
    for axes in left, right:
        drawing.steps_axis(axes)

    late = results.map(measures.late_mean)
    regrets = results.map(lambda curves: _regret_per_step(curves, results[FILTER]))
    rows = [(x, late[x], regrets[x]) for x in sorted(late, key=lambda name: -late[name].mean())]
    header = "predictor", "loss, last tenth", "regret per step, whole run"
    page.table(header, [*rows, ("Lower bound", f"{bound:.3g}", "")])
    text = "The Bayes filter's mean loss is between the lower bound and twice that"
    page.claim("osr-bayes", text, totals[FILTER][:, -1] / x[-1], above=bound, below=2 * bound)
    text = f"OML with the {BEST} rule reaches a mean loss below 0.6 (over the last tenth)"
    page.claim("osr-best-learner", text, late.get(BEST), below=0.6)
    text = "OML ends at more than twice the best achievable loss (its ratio to the filter's)"
    page.claim("osr-oml-not-optimal", text, late.over("OML", FILTER), above=2)
    for id, rival, text in (
        ("osr-rule-matters", "Descent", "Eq. 4.5 with the same annealing and robust loss"),
        ("osr-reset-matters", "KeyedKalman-drift", "the same rule without resets on surprise"),
    ):
        text = f"{BEST} ends with a lower loss than {text} (the difference)"
        page.claim(id, text, late.minus(rival, BEST), above=0)


def _caption(results: Results) -> str:
    names = results.ours
    keyed = [results.runs[name].settings["widths"] for name in names if name.startswith(BEST)]
    own, mixed = keyed[0] if keyed else results.common["widths"], 0 < len(keyed) < len(names)
    wide = "" if results.scale == "thesis" else ", tuned outside Table 4.1"
    sentences = {
        sine.sizes(results, None if mixed else own): True,
        f"Dashed: the learners of Figure 4.3{wide}.": any(name in sine.METHODS for name in names),
        "Solid: OML with annealing and the named rule.": any(n in contenders.RULES for n in names),
        "Descent is Eq. 4.5.": "Descent" in names,
        f"{BEST}'s network is {drawing.network(own)}.": mixed,
        "Regret is against the Bayes filter on the same stream. Bands are 95% t intervals.": True,
    }
    return " ".join(sentence for sentence, applies in sentences.items() if applies)


def _regret_per_step(curves: State, best: State) -> Array:
    end = np.array([measures.length(curves)])
    return (accumulated(curves, end) - accumulated(best, end))[:, 0] / end
