"""OML's first objective on incremental sine waves, against pre-training (Javed and White 2019)."""

from reference.experiments import drawing
from reference.experiments.claims import Report, claim, summary, table
from reference.experiments.continual import reporting, waves
from reference.experiments.continual.study import Method, Study, work_of
from reference.experiments.run_setup import RunSetup


def study(setup: RunSetup) -> Study:
    common = {
        "widths": setup.widths(smoke=(8,), quick=(64, 64, 128), thesis=(300,) * 6),
        "iterations": setup.pick(smoke=2, quick=1500, thesis=50_000),
        "batches": setup.pick(smoke=1, quick=4, thesis=40),
        "test_batches": setup.pick(smoke=1, quick=40, thesis=40),
        "problems": setup.pick(smoke=1, quick=20, thesis=50),
    }
    both = {"learning_rate": (0.003, 0.01), "inner_rate": (0.03, 0.1)}
    methods = {
        "OML-2019": Method({}, both),
        "Pre-training": Method({}, {"learning_rate": (0.001, 0.003, 0.01, 0.03)}),
    }
    if setup.scale == "thesis":
        methods = {
            "OML-2019": Method({"learning_rate": 1e-4, "inner_rate": 0.003}),
            "Pre-training": Method({"learning_rate": 1e-4}),
        }
    return Study(setup, "waves", waves.run, common, methods)


searches, jobs = work_of(study)


def report(setup: RunSetup) -> Report:
    plan = study(setup)
    results, common = plan.results(), plan.common
    caption = (
        f"An encoder of widths {common['widths']} is trained for {common['iterations']:,} steps "
        f"and frozen. A linear head then meets ten fresh waves, {common['test_batches']} batches "
        f"of 8 each, at its best rate; dashed, the same samples shuffled. {reporting.runs(plan)}"
    )
    figure, ((left, right),) = drawing.new_figure(
        "OML's 2019 objective on incremental sine waves", caption, columns=2, size=(10, 4.4)
    )
    curves = reporting.each(results, lambda errors: reporting.so_far(errors[:, 1:]), "errors")
    reporting.by_task(left, plan, curves, "Mean squared error on the waves so far")
    active = reporting.sparsity(right, plan, results)
    rows, scored = [], {}
    for method, result in results.items():
        colour, joint = reporting.colours(plan)[method], result["shuffled"][:, -1].mean(axis=1)
        drawing.level(
            left, joint.mean(), f"{method}, shuffled", color=colour, linestyle="--", linewidth=1
        )
        measures = (
            curves[method][:, -1],
            joint,
            active[method],
            (result["activity"] == 0).mean(axis=1),
        )
        rows.append((method, *map(summary, measures)))
        scored[method] = {"scores": -result["errors"][:, 1:], "untrained": -result["errors"][:, 0]}
    left.set_ylim(bottom=0)

    final = {method: curve[:, -1] for method, curve in curves.items()}
    pair = [("OML-2019", "Pre-training")]
    claims = reporting.margins(plan, final, pair, "error after ten waves in a row", lower=True)
    if len(results) == len(plan.methods):
        text = (
            "OML-2019's features are sparser than pre-training's (the ratio of the shares active)"
        )
        ratio = active["OML-2019"] / active["Pre-training"]
        claims.append(claim("waves-oml-2019-is-sparser", text, ratio, below=1))
    header = "method", "error, in a row", "error, shuffled", "share active", "share dead"
    notes = table(header, rows), reporting.metrics_table(plan, scored, "negated error")
    protocol = reporting.protocol(
        plan, "a shallower network, a linear head and shorter trajectories"
    )
    return Report(figure, claims, "\n\n".join(notes), protocol=protocol)
