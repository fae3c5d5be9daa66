"""Each learner beside the best possible: loss, and dynamic regret (Javed 2020, Eq. A.1)."""

import numpy as np
from matplotlib.ticker import EngFormatter, NullFormatter

from reference.backend import Array
from reference.experiments import drawing, measures
from reference.experiments.beyond import contenders, wide_tuning
from reference.experiments.beyond.contenders import BEST, COLOURS
from reference.experiments.claims import Claim, Report, claim, summary, table
from reference.experiments.jobs import Job, State
from reference.experiments.run_setup import RunSetup
from reference.experiments.thesis import as_written, best_possible, sine
from reference.experiments.thesis.best_possible import FILTER
from reference.experiments.tuning import Search

MOST_POINTS = 40
TICKS = (0.2, 0.3, 0.5, 1, 2, 3, 5)


def searches(setup: RunSetup) -> list[Search]:
    return [wide_tuning.search(setup, name) for name in _methods(setup) if name in sine.LEARNERS]


def jobs(setup: RunSetup) -> list[Job]:
    trainings = [job for name in _methods(setup) for job in contenders.trainings(setup, name)]
    return [*trainings, *best_possible.filters(setup, sine.steps(setup))]


def accumulated(curves: State, steps: Array) -> Array:
    """Eq. 3.1, the sum of the losses so far, at each of `steps`: (R, len(steps)).

    It is NaN past the end of the runs.
    """
    ends = np.concatenate([[0], curves["step"][0]])
    totals = np.cumsum(curves["loss"] * np.diff(ends), axis=1)
    return np.stack([np.interp(steps, ends, [0, *run], right=np.nan) for run in totals])


def report(setup: RunSetup) -> Report:
    curves = {name: setup.gather(contenders.trainings(setup, name)) for name in _methods(setup)}
    curves[FILTER] = setup.stack(best_possible.filters(setup, sine.steps(setup)))
    x = np.linspace(0, sine.steps(setup), 1 + min(MOST_POINTS, curves[FILTER]["step"].shape[1]))
    totals = {name: accumulated(curve, x) for name, curve in curves.items()}
    regrets = {name: total - totals[FILTER] for name, total in totals.items()}
    bound = best_possible.lower_bound(setup)

    figure, ((left, right),) = drawing.new_figure(
        "The distance to the best achievable loss", _caption(setup), columns=2, size=(11, 5)
    )
    for name, total in totals.items():
        colour, line = COLOURS[name], "--" if name in sine.LEARNERS else "-"
        drawing.band(left, x[1:], np.diff(total) / np.diff(x), name, colour, linestyle=line)
        drawing.band(right, x, regrets[name], name, colour, linestyle=line)
    best_possible.draw_lower_bound(left, bound)
    left.set(ylabel="Mean squared error", yscale="log", ylim=(0.15, 7))
    left.set_yticks(TICKS, [f"{tick:g}" for tick in TICKS])
    left.yaxis.set_minor_formatter(NullFormatter())
    right.set_ylabel("Dynamic regret")
    right.yaxis.set_major_formatter(EngFormatter(sep=""))
    right.legend(*left.get_legend_handles_labels(), frameon=False, loc="upper left")
    for axes in left, right:
        drawing.steps_axis(axes)

    late = {name: measures.late_mean(curve) for name, curve in curves.items()}
    rows = [
        (name, summary(late[name]), summary(_regret_per_step(curves[name], curves[FILTER])))
        for name in sorted(late, key=lambda name: -late[name].mean())
    ]
    rows.append(("Lower bound", f"{bound:.3g}", ""))
    notes = table(("predictor", "loss, last tenth", "regret per step, whole run"), rows)
    claims = _claims(late, totals[FILTER][:, -1] / x[-1], bound)
    protocol = as_written.OURS
    for name in _methods(setup):
        protocol |= as_written.SINES.protocol(
            contenders.trainings(setup, name), {}, sine.if_shorter(setup, name)
        )
    return Report(figure, claims, notes, protocol=protocol)


def _caption(setup: RunSetup) -> str:
    names, own = _methods(setup), contenders.settings(setup, BEST)["widths"]
    keyed = [name.startswith(BEST) for name in names]
    wide = ", tuned outside Table 4.1" * (setup.scale != "thesis")
    sentences = {
        sine.sizes(setup, own if all(keyed) else None): True,
        f"Dashed: the learners of Figure 4.3{wide}.": any(name in sine.LEARNERS for name in names),
        "Solid: OML with annealing and the named rule.": any(n in contenders.RULES for n in names),
        "Descent is Eq. 4.5.": "Descent" in names,
        f"{BEST}'s network is {drawing.network(own)}.": any(keyed) and not all(keyed),
        "Regret is against the Bayes filter on the same stream. Bands are 95% t intervals.": True,
    }
    return " ".join(sentence for sentence, applies in sentences.items() if applies)


def _regret_per_step(curves: State, best: State) -> Array:
    end = np.array([measures.length(curves)])
    return (accumulated(curves, end) - accumulated(best, end))[:, 0] / end


def _methods(setup: RunSetup) -> list[str]:
    return setup.methods([*sine.LEARNERS, *contenders.RULES])


def _claims(late: dict[str, Array], filter_loss: Array, bound: float) -> list[Claim]:
    text = "The Bayes filter's mean loss is between the lower bound and twice that"
    claims = [claim("osr-bayes", text, filter_loss, above=bound, below=2 * bound)]
    if BEST in late:
        text = f"OML with the {BEST} rule reaches a mean loss below 0.6 (over the last tenth)"
        claims.append(claim("osr-best-learner", text, late[BEST], below=0.6))
    if "OML" in late:
        text = "OML ends at more than twice the best achievable loss (its ratio to the filter's)"
        claims.append(claim("osr-oml-not-optimal", text, late["OML"] / late[FILTER], above=2))
    for id, rival, text in (
        ("osr-rule-matters", "Descent", "Eq. 4.5 with the same annealing and robust loss"),
        ("osr-reset-matters", "KeyedKalman-drift", "the same rule without resets on surprise"),
    ):
        if {BEST, rival} <= late.keys():
            text = f"{BEST} ends with a lower loss than {text} (the difference)"
            claims.append(claim(id, text, late[rival] - late[BEST], above=0))
    return claims
