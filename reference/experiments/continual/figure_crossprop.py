"""Crossprop on its own test bed, beside backprop and OML (Veeriah, Zhang and Sutton 2017)."""

from reference.experiments import drawing
from reference.experiments.claims import Findings, claim
from reference.experiments.continual import geoff, reporting
from reference.experiments.study import Method, Results, Scaled, Widths

COMMON = {"steps": Scaled(50, 5000, 5000), "width": Widths(8, 500, 500)}
RATE = 5e-4
"""The authors'."""
OF_OML = {"learning_rate": (0.03, 0.1, 0.3), "step_size": (3e-5, 1e-4, 3e-4)}
METHODS = {rule: Method(fixed={"rule": rule, "learning_rate": RATE}) for rule in geoff.RULES}
METHODS["OML"] = Method(fixed={"rule": "OML"}, grid=OF_OML, departure="OML, which is tuned")
STUDY = reporting.study("geoff", geoff.run, COMMON, METHODS, seeds=Scaled(1, 8, 30))


def report(results: Results) -> Findings:
    steps = results.common["steps"]
    caption = (
        f"GEOFF's tasks A, B, C, A, B, C, of {steps:,} samples each. One hidden layer of "
        f"{results.common['width']}: ReLUs and Adam for OML, and tanh and plain descent for the "
        f"others. {reporting.runs(results)}"
    )
    figure, ((left, right),) = drawing.new_figure("Crossprop", caption, 1, 2, (11, 4.4))
    errors, changes = (results.each(of) for of in ("error", "change"))
    reporting.over_time(left, results, errors, 6 * steps, "Mean squared error")
    reporting.by_task(right, results, changes, "Change in the hidden weights during a task")
    left.set_yscale("log")
    right.set_yscale("symlog", linthresh=0.01)
    ticks = 0, 0.01, 0.03, 0.1, 0.3, 1, 3
    right.set_yticks(ticks, map(str, ticks))
    right.set_ylim(bottom=0)

    # The first task is left out, as only OML's head starts from 0.
    error = {method: curves[:, geoff.POINTS :].mean(axis=1) for method, curves in errors.items()}
    change = {method: curves[:, 1:].mean(axis=1) for method, curves in changes.items()}
    pairs = ("OML", "Crossprop"), ("Backprop", "Crossprop"), ("Crossprop", "Fixed features")
    claims = reporting.margins(results, error, pairs, "mean error after the first task", lower=True)
    if {"Crossprop", "Backprop"} <= results.keys():
        text = "After a switch, Crossprop moves the features less than backprop (the ratio)"
        ratio = change["Crossprop"] / change["Backprop"]
        claims.append(claim("geoff-crossprop-changes-less", text, ratio, below=1))
        text = (
            "After a switch, Crossprop moves the features less than half as far as backprop "
            "(the ratio)"
        )
        claims.append(claim("geoff-crossprop-changes-far-less", text, ratio, below=0.5))
    notes = reporting.measures_table(
        results, {"error after the first task": error, "change after a switch": change}
    )
    return Findings(figure, claims, [notes])
