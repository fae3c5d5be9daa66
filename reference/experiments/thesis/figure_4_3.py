"""Javed 2020, Figure 4.3: the online loss of four learners on Online Sine Regression.

The Bayes filter and the lower bound, which the thesis does not have, show what can be reached.
"""

from math import ceil

import numpy as np

from reference.backend import Array
from reference.experiments import drawing, measures
from reference.experiments.benchmark import Benchmark
from reference.experiments.claims import Claim, Protocol, Report, claim, summary, table
from reference.experiments.jobs import Call, Job, State
from reference.experiments.run_setup import RunSetup
from reference.experiments.thesis import as_written, best_possible, sine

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


def _stride(curves: State) -> int:
    """How many pieces make a point."""
    return ceil(curves["step"].shape[1] / MOST_POINTS)


def _points(curves: State, stride: int = 0) -> tuple[Array, Array]:
    """The step at which each point ends, (T,), and its mean running loss, (R, T)."""
    ends, running, stride = (
        curves["step"][0],
        measures.running_loss(curves),
        stride or _stride(curves),
    )
    bins = np.split(np.arange(len(ends)), range(stride, len(ends), stride))
    means = np.stack([running[:, pieces].mean(axis=1) for pieces in bins], axis=1)
    return ends[[pieces[-1] for pieces in bins]], means


BENCHMARK = Benchmark(
    figure="4.3",
    problem="Online Sine Regression",
    learners=sine.LEARNERS,
    drawn=list(sine.LEARNERS),
    baseline="OML",
    trainings=sine.trainings,
    tuning=lambda setup, methods: [sine.search(setup, method) for method in methods],
    sizes=sine.sizes,
    curve=_points,
    curve_name="Running squared error",
    limits=(0, 7),
    final=measures.late_mean,
    final_name="Loss, last tenth",
)
searches = BENCHMARK.searches


def jobs(setup: RunSetup) -> list[Job]:
    return [*BENCHMARK.jobs(setup), *_filters(setup)]


def report(setup: RunSetup) -> Report:
    curves = BENCHMARK.results(setup)
    longest = max(curves.values(), key=measures.length)
    stride, end = _stride(longest), measures.length(longest)
    filtered, bound = setup.stack(_filters(setup)), best_possible.lower_bound(setup)
    filter_loss = measures.late_mean(filtered, share=1)
    caption = (
        f"{sine.sizes(setup)} The running loss decays by 0.97 a step; a point is its mean over "
        f"{drawing.count(longest['step'][0, stride - 1])} steps. Bands are 95% t intervals. The "
        f"Bayes filter's line is its mean over the first {drawing.count(measures.length(filtered))}"
        " steps of the same streams. The lower bound is for a predictor that is told of every "
        "replacement."
    )
    figure, ((axes,),) = drawing.new_figure("Figure 4.3: Online Sine Regression", caption)
    for name, curve in curves.items():
        drawing.band(axes, *_points(curve, stride), name, **BENCHMARK.style(setup, name))
    drawing.band(axes, np.array([0, end]), np.outer(filter_loss, [1, 1]), best_possible.FILTER)
    best_possible.draw_lower_bound(axes, bound)
    drawing.steps_axis(axes)
    axes.set(ylabel=BENCHMARK.curve_name, xlim=(0, end), ylim=BENCHMARK.limits)
    BENCHMARK.make_room(axes, (curves[name] for name in curves if name not in sine.LEARNERS))
    axes.legend(frameon=False, ncols=3, loc="upper right")

    rows = [
        (
            name,
            drawing.count(steps),
            *(summary(measures.late_mean(measures.until(curve, steps), share=s)) for s in (0.1, 1)),
            sine.describe(BENCHMARK.runs(setup, name, {})[0]),
        )
        for steps in sorted(set(map(measures.length, curves.values())))
        for name, curve in curves.items()
        if measures.length(curve) >= steps
    ]
    span = drawing.count(measures.length(filtered))
    rows.append((best_possible.FILTER, span, "", summary(filter_loss), ""))
    rows.append(("Lower bound", "", "", f"{bound:.3g}", ""))
    header = "method", "steps", "loss, last tenth", "loss, whole run", "settings"
    protocol = sine.protocol(setup, BENCHMARK.ours(curves))
    ours = Report(figure, claims_on(curves, protocol), table(header, rows), protocol=protocol)
    return BENCHMARK.compared(setup, curves, ours)


def _filters(setup: RunSetup) -> list[Call]:
    return best_possible.filters(setup, min(sine.steps(setup), MOST_FILTER_STEPS))


def claims_on(curves: dict[str, State], protocol: Protocol) -> list[Claim]:
    """Each compares its methods after the same number of steps."""
    claims = []
    comparisons = [
        *((pair, _beats) for pair in RANKING),
        (("ER-RLN", "Random-RLN"), _marginal),
        (tuple(sine.LEARNERS), _regret),
    ]
    for names, claims_of in comparisons:
        if set(names) <= curves.keys():
            steps = min(measures.length(curves[name]) for name in names)
            equal = {name: measures.until(curves[name], steps) for name in names}
            claims += as_written.SINES.judge(claims_of, equal, protocol)
    return claims


def _beats(curves: dict[str, State]) -> list[Claim]:
    better, worse = curves
    text = f"{better} ends with a lower loss than {worse} (the difference over the last tenth)"
    margin = measures.late_mean(curves[worse]) - measures.late_mean(curves[better])
    return [claim(f"osr-{better}-beats-{worse}".lower(), text, margin, above=0)]


def _marginal(curves: dict[str, State]) -> list[Claim]:
    text = "ER-RLN is at best marginally better than Random-RLN (the share of the loss saved)"
    saved = 1 - measures.late_mean(curves["ER-RLN"]) / measures.late_mean(curves["Random-RLN"])
    return [claim("osr-er-rln-marginal", text, saved, below=0.1)]


def _regret(curves: dict[str, State]) -> list[Claim]:
    losses = {name: measures.late_mean(curve, share=1) for name, curve in curves.items()}
    oml = losses.pop("OML")
    text = "OML has the lowest regret over the whole run (its lead a step over the best baseline)"
    lead = np.min(list(losses.values()), axis=0) - oml
    return [claim("osr-oml-lowest-regret", text, lead, above=0)]
