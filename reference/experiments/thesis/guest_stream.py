"""Figure 4.3's comparison on a user's stream. Each learner is tuned on it, and keeps its guard."""

from dataclasses import replace

from reference.experiments import drawing
from reference.experiments.claims import Deviations, adapted, mean
from reference.experiments.engine import measures
from reference.experiments.study import Page, Results, Size, Study
from reference.experiments.thesis import figure_4_3, sine

POINTS = 80
STREAM = Size(lambda options: options.stream)


def _untuned(results: Results) -> str:
    return ", ".join(name for name in results.guests if not results.runs[name].tuned)


def _deviations(results: Results) -> Deviations:
    blind = "tuning on the reported stream, which is the same for every seed"
    found = adapted("a stream of your own")
    if results.common["ignores_rng"]:
        found |= adapted(blind)
    if untuned := _untuned(results):
        found |= Deviations(shortfalls=(f"no grid to tune {untuned} by",))
    return found


def _sizes(results: Results) -> str:
    network, untuned = drawing.network(results.common["widths"]), _untuned(results)
    which = f"Each method but {untuned}" if untuned else "Each method"
    return f"A {network} network, {sine.lengths(results)}. {which} is tuned on this stream."


def _search(method: str) -> Size:
    return STREAM.map(lambda stream: f"own-{stream.name}-{method}")


PROBLEM = replace(
    sine.PROBLEM,
    name="own stream",
    stream=STREAM,
    stream_settings={"ignores_rng": STREAM.map(lambda stream: stream.ignores_rng)},
    settings={**sine.PROBLEM.settings, "max_gain": 1.0},
    piece=sine.STEPS.map(lambda steps: min(10_000, max(50, steps // POINTS))),
    measure=measures.loss_in_any_units,
    deviations=_deviations,
    is_rounded=False,
)
METHODS = {name: sine.tuned(name, PROBLEM, _search(name)) for name in sine.UNTUNED}
STUDY = Study(PROBLEM, METHODS, hosts=METHODS, uneven=True)
BENCHMARK = replace(figure_4_3.BENCHMARK, problem="Your stream", sizes=_sizes, limits=None)


def report(results: Results, page: Page) -> None:
    name, caption = results.record.stream, f"{_sizes(results)} {figure_4_3.how_drawn(results)}"
    losses = [mean(measures.late_mean(x, share=n)) for x in results.values() for n in (0.1, 1)]
    is_wide = bool(0 < 10 * min(losses) < max(losses))
    if is_wide:
        caption += " Means over the seeds are geometric."
    axes = page.panels(f"Figure 4.3 on {name}", caption)
    figure_4_3.draw(axes, results, log=is_wide)
    if is_wide:
        axes.set_yscale("log")
    else:  # A learner's first losses may dwarf the rest.
        axes.set_ylim(0, min(axes.get_ylim()[1], 4 * max(losses) or 1))
    page.figure.legend(frameon=False, loc="outside right center")
    for each in figure_4_3.claims_on(results, results.deviations()):
        page.claims.append(replace(each, id=each.id.replace("osr", f"stream-{name}", 1)))
    page.table(figure_4_3.HEADER, figure_4_3.rows(results))
