"""Crossprop on its own test bed, beside backprop and OML (Veeriah, Zhang and Sutton 2017)."""

import numpy as np

from reference.experiments import drawing
from reference.experiments.claims import Report, claim
from reference.experiments.continual import geoff, reporting
from reference.experiments.continual.study import Method, Study, work_of
from reference.experiments.run_setup import RunSetup


def study(setup: RunSetup) -> Study:
    (width,) = setup.widths(smoke=(8,), quick=(500,), thesis=(500,))
    common = {"steps": setup.pick(smoke=50, quick=2000, thesis=5000), "width": width}
    rates = {"learning_rate": (1.5e-4, 5e-4, 1e-3, 2e-3)}
    of_oml = {"learning_rate": (0.01, 0.03, 0.1, 0.3), "step_size": (1e-5, 3e-5, 1e-4, 3e-4)}
    methods = {rule: Method({"rule": rule}, rates) for rule in geoff.RULES}
    methods["OML"] = Method({"rule": "OML"}, of_oml)
    return Study(
        setup, "geoff", geoff.run, common, methods, setup.pick(smoke=1, quick=5, thesis=30)
    )


searches, jobs = work_of(study)


def report(setup: RunSetup) -> Report:
    plan = study(setup)
    results, steps = plan.results(), plan.common["steps"]
    caption = (
        f"GEOFF's tasks A, B, C, A, B, C, of {steps:,} samples each. One hidden layer of "
        f"{plan.common['width']}: ReLUs and Adam for OML, and tanh and plain descent for the "
        f"others. {reporting.runs(plan)}"
    )
    figure, ((left, right),) = drawing.new_figure("Crossprop", caption, 1, 2, (11, 4.4))
    errors, changes = (reporting.each(results, np.asarray, of) for of in ("error", "change"))
    reporting.over_time(left, plan, errors, 6 * steps, "Mean squared error")
    reporting.by_task(right, plan, changes, "Change in the hidden weights during a task")
    right.set_yscale("symlog", linthresh=0.1)
    ticks = 0, 0.05, 0.1, 0.3, 1, 3
    right.set_yticks(ticks, map(str, ticks))
    right.set_ylim(bottom=0)

    error = {method: curves.mean(axis=1) for method, curves in errors.items()}
    change = {method: curves[:, 1:].mean(axis=1) for method, curves in changes.items()}
    pairs = ("OML", "Crossprop"), ("Backprop", "Crossprop"), ("Crossprop", "Fixed features")
    claims = reporting.margins(plan, error, pairs, "mean error", lower=True)
    if {"Crossprop", "Backprop"} <= results.keys():
        text = "After a switch, Crossprop moves the features less than backprop (the ratio)"
        ratio = change["Crossprop"] / change["Backprop"]
        claims.append(claim("geoff-crossprop-changes-less", text, ratio, below=1))
        text = (
            "After a switch, Crossprop moves the features less than half as far as backprop "
            "(the ratio)"
        )
        claims.append(claim("geoff-crossprop-changes-far-less", text, ratio, below=0.5))
    notes = reporting.measures_table(plan, {"mean error": error, "change after a switch": change})
    protocol = reporting.protocol(plan, "tuned rates, our own first weights, and OML beside them")
    return Report(figure, claims, notes, protocol=protocol)
