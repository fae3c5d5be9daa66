"""Crossprop on its own test bed, beside backprop and OML (Veeriah, Zhang and Sutton 2017)."""

from reference.experiments.continual import geoff, reporting
from reference.experiments.study import Method, Page, Results, Scaled, Widths

COMMON = {"steps": Scaled(50, 5000, 5000), "width": Widths(8, 500, 500)}
RATE = 5e-4
"""The authors'."""
OF_OML = {"learning_rate": (0.03, 0.1, 0.3), "step_size": (3e-5, 1e-4, 3e-4)}
METHODS = {rule: Method(fixed={"rule": rule, "learning_rate": RATE}) for rule in geoff.RULES}
METHODS["OML"] = Method(fixed={"rule": "OML"}, grid=OF_OML, departure="OML, which is tuned")
DEPARTURES = ["our own measure of the change, and fixed features for comparison"]
STUDY = reporting.study("geoff", geoff.run, COMMON, METHODS, DEPARTURES, Scaled(1, 8, 30))


def report(results: Results, page: Page) -> None:
    steps = results.common["steps"]
    of_oml = ", or ReLUs with Adam for OML" if "OML" in results else ""
    caption = (
        f"GEOFF's tasks A, B, C, A, B, C, of {steps:,} samples each. One hidden layer of "
        f"{results.common['width']} tanh units{of_oml}."
    )
    left, right = reporting.panels(page, "Crossprop", caption, width=11)
    errors, changes = (results.each(of) for of in ("error", "change"))
    reporting.over_time(page, left, errors, 6 * steps, "Mean squared error")
    reporting.by_task(page, right, changes, "Change in the hidden weights during a task")
    if of_oml:  # It moves its features far more.
        right.set_yscale("symlog", linthresh=0.01)
    right.set_ylim(bottom=0)

    # The first task is left out, as only OML's head starts from 0.
    error = errors.map(lambda curves: curves[:, geoff.POINTS :].mean(axis=1))
    change = changes.map(lambda curves: curves[:, 1:].mean(axis=1))
    pairs = ("OML", "Crossprop"), ("Backprop", "Crossprop"), ("Crossprop", "Fixed features")
    reporting.margins(page, error, pairs, "mean error after the first task", lower=True)
    for name, words, most in ("less", "than", 1), ("far-less", "than half as far as", 0.5):
        id = f"geoff-crossprop-changes-{name}"
        text = f"After a switch, Crossprop moves the features less {words} backprop (the ratio)"
        page.claim(id, text, change.over("Crossprop", "Backprop"), below=most)
    columns = {"error after the first task": error, "change after a switch": change}
    reporting.table(page, columns)
