"""Javed 2020, Figure 4.4: the error on each sine after one pass over them in order.

The thesis tunes the head for its final error, and such a head may prefer to learn little. So the
test is run again, adapted, with the head that best learns each function when it is shown.
"""

from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from reference.backend import Array
from reference.experiments import claims, drawing
from reference.experiments.claims import FEWEST_RUNS, Deviations, adapted, crossed_interval
from reference.experiments.engine.benchmark import NEW_METHOD
from reference.experiments.engine.jobs import Settings, State
from reference.experiments.engine.plan import FIRST_TUNING_SEED
from reference.experiments.study import ByMethod, Grid, Page, Probe, Results, Scaled
from reference.experiments.thesis import sine, sine_runs
from reference.experiments.thesis.as_written import RATES

# The table tunes Adam's betas, and the text says gradient descent, which is None here.
DECAYS = (0.9, 0.95, 0.99, 0.995)
BETAS = [None, *((beta1, beta2) for beta1 in DECAYS for beta2 in DECAYS)]
TABLE_4_2: Grid = {"rate": RATES, "l1": RATES, "betas": BETAS}
MORE_RATES: Grid = {"rate": (3, 1, 0.3, 0.1, 3e-2, 1e-2, 3e-3, 1e-3, 3e-4, 1e-4, 3e-5, 1e-5)}

FINAL, LEARNING = "interference", "interference-learning"
TITLES = {FINAL: "Tuned for the final error", LEARNING: "Tuned to learn (adapted)"}
TO_LEARN = adapted("a head tuned to learn each function")
OUTSIDE = adapted("a rate outside Table 4.2")
STAGES = {"fresh": "just after learning", "final": "at the end"}
LITTLE = 0.2
"""A head forgets little if it loses less than this share of what it had learned."""
LOW = 0.5
"""It has learned the functions if it ends below this share of the error of predicting 0."""

SETS = Scaled(3, 50, 50).map(lambda n: list(range(n)))
TUNING_SETS = Scaled(1, 25, 10).map(lambda n: [FIRST_TUNING_SEED + i for i in range(n)])

TEST = Probe(
    sine_runs.interference_errors,
    {"task_seeds": SETS},
    search=FINAL,
    grid=TABLE_4_2,
    trial={"task_seeds": TUNING_SETS},
    cost="final",
)
FAST: Grid = {**MORE_RATES, "l1": (1e-5,), "betas": (None, (0.9, 0.995))}
PROBES = {
    FINAL: TEST,
    LEARNING: replace(TEST, search=LEARNING, grid=FAST, cost="fresh"),
    "linear": Probe(sine_runs.converged_error),
}
STUDY = sine.study_of_features(PROBES)


def report(results: Results, page: Page) -> None:
    errors = {tuning: results.probed(tuning) for tuning in TITLES}
    zero = next(iter(errors[FINAL].values()))["zero"]
    largest = sine_runs.largest_entry(results.common["widths"][-1])
    caption = (
        f"Features from {sine.sizes(results)} {zero.shape[1]} sets of functions, 30 samples a "
        f"function. M's entries go up to {largest:.3g} (the thesis: 0.1 at width 400). The thesis "
        "shows the top right. Bands are 95% t intervals over both networks and sets."
    )
    title = "Figure 4.4: one pass over the functions"
    grid = page.panels(title, caption, 2, 2, size=(9, 6.4), sharex=True, sharey="row")
    colours = {name: results.colour(name) for name in results}
    for row, tuning in zip(grid, TITLES, strict=True):
        for axes, (stage, when) in zip(row, STAGES.items(), strict=True):
            draw(axes, errors[tuning].each(stage), zero.mean(), colours)
            axes.set_title(f"{TITLES[tuning]}: {when}", fontsize=10)
        row[0].set_ylabel("Test squared error")
    for axes in grid[-1]:
        axes.set_xlabel("Function id, in the order seen")
    grid[0, 0].legend(frameon=False, ncols=2, loc="upper left", fontsize=9)

    rows = []
    for tuning in TITLES:
        for name, error in errors[tuning].items():
            means = [error[stage].mean(axis=2) for stage in STAGES]
            settings = _settings(results.runs[name].tuned[tuning])
            rows.append((TITLES[tuning], name, *means, forgotten(error), settings))
    page.table(("head", "features", *STAGES.values(), "share forgotten", "settings"), rows)
    page.notes.append(f"Predicting 0 has an error of {zero.mean():.3g}.")
    converged = results.probed("linear").each("error")
    probed = [(name, claims.summary(error, log=True)) for name, error in converged.items()]
    page.table(("features", "test error of a converged linear probe"), probed)

    for name in results.ours:
        claim_learning(page, name, errors[FINAL][name])
    for tuning in TITLES:
        _claim_forgetting(page, tuning, errors[tuning])
    for name in results.guests:
        text = f"A head on {name}'s features ends lower than one on OML's (the difference)"
        change = _excess(errors[FINAL], name)
        page.claim(f"own-4.4-{name}-beats-oml", text, change, NEW_METHOD, below=0)
    sine.withhold_unsettled(page)
    text = "A converged linear probe does as well after the transform (the ratio of its errors)"
    ratio = converged.over("OML-Transformed", "OML")
    page.claim("probe-transformed-as-good", text, ratio, above=0.9, below=1.1, log=True)


def summary(results: Results, page: Page) -> None:
    """The one panel that the thesis shows, for a reader who has not seen it."""
    errors = results.probed(FINAL)
    caption = f"Features from {sine.sizes(results)} Bands are 95% t intervals."
    title = "A new linear head learns the functions one after another, on frozen features"
    axes = page.panels(title, caption, size=(9, 4.4))
    finals = {f"{name}'s\nfeatures": each["final"] for name, each in errors.items()}
    colours = dict(zip(finals, map(results.colour, errors), strict=True))
    draw(axes, finals, next(iter(errors.values()))["zero"].mean(), colours)
    axes.set(
        xlabel="Function, in the order learned", ylabel="Squared error after learning them all"
    )
    page.figure.legend(frameon=False, loc="outside right center", labelspacing=1)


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


def claim_learning(page: Page, name: str, errors: State) -> None:
    """Only OML's head should learn the functions. One that learns little also forgets little."""
    left = errors["final"].mean(axis=2) / errors["zero"].mean(axis=2)
    id = f"{FINAL}-{name.lower()}"
    text = f"A head on {name}'s features ends {{}} half the error of predicting 0 (the share)"
    if name == "OML":
        page.claim(f"{id}-learns", text.format("below"), left, below=LOW)
    else:
        page.claim(f"{id}-cannot-learn", text.format("above"), left, above=LOW)


def draw(axes: Axes, errors: dict[str, Array], zero: float, colours: dict[str, str]) -> None:
    """Each function's error, from (networks, sets, F), and the error of predicting 0."""
    for name, error in errors.items():
        ids, colour = np.arange(1, error.shape[2] + 1), colours[name]
        ends = None
        if len(error) >= FEWEST_RUNS:
            low, high = crossed_interval(error)
            ends = np.maximum(low, 0), high  # No squared error is below 0.
        style = {"color": colour, "marker": ".", "zorder": 3 if name == "OML" else 2}
        drawing.curve(axes, ids, error.mean(axis=(0, 1)), name, ends, **style)
    drawing.level(axes, zero, "Predicting 0")
    highest = max(one.dataLim.y1 for one in axes.get_shared_y_axes().get_siblings(axes))
    axes.set_ylim(0, max(2 * zero, 1.05 * highest))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))


def _claim_forgetting(page: Page, tuning: str, errors: ByMethod[State]) -> None:
    shares = errors.map(forgotten)
    for name in page.results.ours:
        own = _deviations(page.results, tuning, name)
        of_both = own | _deviations(page.results, tuning, "OML")
        id = f"{tuning}-{name.lower()}"
        head = f"{TITLES[tuning].removesuffix(' (adapted)')}, a head on {name}'s features"
        if name == "OML":
            text = f"{head} loses under a fifth of what it learned (the share)"
            page.claim(f"{id}-remembers", text, shares[name], own, below=LITTLE)
            continue
        text = f"{head} loses over a fifth of what it learned (the share)"
        page.claim(f"{id}-forgets", text, shares[name], own, above=LITTLE)
        text = f"{head} loses a larger share than one on OML's (the difference)"
        page.claim(f"{id}-forgets-more", text, shares.minus(name, "OML"), of_both, above=0)
        text = f"{head} ends with a higher error than one on OML's (the difference)"
        page.claim(f"{id}-worse", text, _excess(errors, name), of_both, above=0)


def _deviations(results: Results, tuning: str, name: str) -> Deviations:
    """How the head that this tuning chose for one method's features departs from the thesis."""
    if tuning == FINAL or name not in results:
        return Deviations()
    is_listed = results.runs[name].tuned[tuning]["rate"] in TABLE_4_2["rate"]
    return TO_LEARN if is_listed else TO_LEARN | OUTSIDE


def _excess(errors: ByMethod[State], name: str) -> Array | None:
    """How much higher a method's final error is than OML's, (networks, sets)."""
    return errors.each("final").minus(name, "OML", lambda own, oml: (own - oml).mean(axis=1))


def _settings(winner: Settings) -> str:
    optimizer = f"Adam {winner['betas']}" if winner["betas"] else "plain descent"
    return f"{optimizer}, rate {winner['rate']:g}, l1 {winner['l1']:g}"
