"""`--sweep`: a study's learners with one setting at several values, as a figure of its own."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from math import ceil

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_hex

from reference.experiments import drawing
from reference.experiments.claims import adapted, mean, summary
from reference.experiments.engine.benchmark import Benchmark
from reference.experiments.engine.jobs import State
from reference.experiments.engine.plan import Plan
from reference.experiments.engine.record import Record
from reference.experiments.study import Page, Results, Study

COLUMNS = 3
MARKERS = "os^vD"
WIDE = 10
"""An axis is logarithmic if its largest number is over this many times its least."""

Curves = Mapping[str, State]  # By the value, as text.


def derived(plan: Plan) -> Study:
    """A method "i/NAME" for the i-th value and each that has the setting, tuned as NAME is."""
    assert plan.options.sweep
    setting, values = plan.options.sweep
    methods = {
        f"{i}/{name}": replace(method, fixed=plan.value(method.fixed) | {setting: value})
        for name, method in plan.methods.items()
        if setting in plan.accepted(method)
        for i, value in enumerate(values)
    }
    return replace(plan.study, methods=methods, probes={})


def report(study: Study, bench: Benchmark, record: Record) -> Page:
    """A panel of curves for each method, and one of the final loss against the value."""
    (setting, *values), plain = record.sweep, {}
    swept: dict[str, dict[str, State]] = defaultdict(dict)
    for key, runs in record.evened().runs.items():
        place, name = key.split("/")
        swept[name][values[int(place)]], plain[name] = runs.arrays[""], runs
    results, what = Results(study, replace(record, runs=plain)), f"a sweep of {setting}"
    given = "".join(f", with {x}" for x in record.options if x.startswith("--set "))
    caption = (
        f"{bench.sizes(results)} The other settings are as in the ordinary figure{given}, and are "
        f"not tuned again. Means are {'geometric' if bench.log else 'arithmetic'}; bands and bars "
        "are 95% t intervals."
    )
    page, n_panels = Page(results, deviations=adapted(what)), len(swept) + 1
    shape = (2, 2) if n_panels == 4 else (ceil(n_panels / COLUMNS), min(n_panels, COLUMNS))
    size = 4.5 * shape[1], 3.4 * shape[0] + 1
    panels, rows = page.panels(f"{bench.problem}: {what}", caption, *shape, size=size).flat, []
    for i, (name, curves) in enumerate(swept.items()):
        # The ring's names for OML say what k is, which a sweep of k would contradict.
        label = name.replace("OML-k", "OML tuned at k = ") if setting == "k" else name
        _draw_curves(panels[i], bench, record, label, curves)
        style = results.colour(name), results.line(name)
        _draw_finals(panels[len(swept)], bench, record, label, curves, *style)
        for value, curve in curves.items():
            losses = bench.final(curve), bench.difference(curve, next(iter(curves.values())))
            diverged = (curve["diverged_at"] >= 0).sum() if "diverged_at" in curve else ""
            cells = [summary(loss, bench.log) for loss in losses]
            rows.append((label, f"{setting}={value}", *cells, diverged))
    _finish(panels[len(swept)], bench, record)
    for axes in panels[n_panels:]:
        axes.set_visible(False)
    page.notes.append(f"Protocol: {page.deviations.protocol()}. {caption}")
    change = bench.difference_name("the method's first row")
    page.table(("method", "setting", bench.final_name.lower(), change, "runs that diverged"), rows)
    return page


def _draw_curves(axes: Axes, bench: Benchmark, record: Record, name: str, curves: Curves) -> None:
    setting, *values = record.sweep
    shades = colormaps["viridis"](np.linspace(0, 0.85, len(values)))
    for value, curve in curves.items():
        colour, label = to_hex(shades[values.index(value)]), f"{name}, {setting}={value}"
        drawing.band(axes, *bench.curve(curve), label, colour, bench.log, linewidth=1)
    axes.set(yscale="log" if bench.log else "linear", ylim=bench.limits)
    bench.make_room(axes, curves.values())
    axes.set(title=name, ylabel=bench.curve_name)
    drawing.steps_axis(axes)
    axes.legend(axes.lines, [f"{setting}={x}" for x in curves], frameon=False, fontsize=9)


def _draw_finals(
    axes: Axes, bench: Benchmark, record: Record, name: str, curves: Curves, colour: str, line: str
) -> None:
    places, is_numeric = _places(record), _is_numeric(record)
    order = sorted(curves, key=places.__getitem__)
    x, runs = [places[v] for v in order], np.stack([bench.final(curves[v]) for v in order], axis=1)
    y, marker = mean(runs, bench.log), MARKERS[len(axes.lines) % len(MARKERS)]
    axes.plot(x, y, marker=marker, color=colour, linestyle=line if is_numeric else "", label=name)
    if ends := drawing.interval_of(runs, bench.log):
        axes.vlines(x, *ends, color=colour)
    labels = [f"{name}, {record.sweep[0]}={value}" for value in order]
    drawing.note(axes, labels, x if is_numeric else "", y, ends)


def _finish(axes: Axes, bench: Benchmark, record: Record) -> None:
    places = _places(record)
    finals = np.concatenate([line.get_ydata() for line in axes.lines])
    axes.set(title="At the end", xlabel=record.sweep[0], ylabel=bench.final_name)
    if _is_numeric(record) and 0 < WIDE * min(places.values()) < max(places.values()):
        axes.set_xscale("log")
    if 0 < WIDE * finals.min() < finals.max():
        axes.set_yscale("log")
    axes.set_xticks(list(places.values()), list(places))
    axes.set_xticks([], minor=True)
    axes.margins(x=0.1)
    axes.legend(frameon=False, fontsize=9)


def _is_numeric(record: Record) -> bool:
    return all(re.fullmatch(r"-?\d+(\.\d+)?(e[+-]\d+)?", value) for value in record.sweep[1:])


def _places(record: Record) -> dict[str, float]:
    """Where each swept value lies on an axis."""
    return {x: float(x) if _is_numeric(record) else i for i, x in enumerate(record.sweep[1:])}
