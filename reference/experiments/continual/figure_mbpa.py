"""MbPA++ and its ablations on one pass over a stream of images (de Masson d'Autume et al. 2019)."""

from reference.continual import metrics
from reference.continual.baselines import FineTuning, Joint
from reference.continual.mbpa import MbPA
from reference.experiments import drawing
from reference.experiments.claims import Report
from reference.experiments.continual import images, reporting, sequences
from reference.experiments.continual.study import Method, Study, data, work_of
from reference.experiments.run_setup import RunSetup

ABLATIONS: dict[str, dict[str, object]] = {
    "Replay alone": {"local_steps": 0},
    "Adaptation alone": {"replay_size": 0},
    "Random neighbours": {"keys": "random"},
    "Drifting keys": {"keys": "drifting"},
}


def study(setup: RunSetup) -> Study:
    common = {
        "data": data(setup), "sequence": "split", "samples": None, "batch_size": 10,
        "n_tasks": setup.pick(smoke=2, quick=5, thesis=5),
        "widths": setup.widths(smoke=(8,), quick=(32,), thesis=(100,)),
    }  # fmt: skip
    full = {
        "learner": MbPA,
        "replay_every": setup.pick(smoke=20, quick=100, thesis=10_000),
        "replay_size": setup.pick(smoke=5, quick=10, thesis=100),
        "local_steps": setup.pick(smoke=2, quick=30, thesis=30),
    }
    rates = {"learning_rate": (0.001, 0.003, 0.01, 0.03)}
    both = {"learning_rate": (0.003, 0.01), "local_rate": (0.1, 0.3)}
    methods = {"Fine-tuning": Method({"learner": FineTuning}, rates), "MbPA++": Method(full, both)}
    for name, change in ABLATIONS.items():
        methods[name] = Method(full | change, rates if "local_steps" in change else both)
    methods["Joint"] = Method({"learner": Joint}, rates)
    return Study(setup, "stream", sequences.run, common, methods)


searches, jobs = work_of(study)


def report(setup: RunSetup) -> Report:
    plan = study(setup)
    results, full = plan.results(), plan.methods["MbPA++"].settings
    caption = (
        f"One pass over {images.describe(plan.common['data'])}, a few classes at a time, with no "
        f"task given. An MLP stands in for BERT. {full['replay_size']} examples are replayed for "
        f"every {full['replay_every']:,}. {reporting.runs(plan)}"
    )
    figure, ((axes,),) = drawing.new_figure("MbPA++ and its ablations", caption)
    curves = reporting.each(results, reporting.so_far)
    reporting.by_task(axes, plan, curves, "Accuracy on all classes so far")
    axes.set(ylim=(0, 1.02))
    final = reporting.each(results, metrics.average_accuracy)
    labels = [f"{method}: {runs.mean():.1%}" for method, runs in final.items()]
    axes.legend(axes.lines, labels, frameon=False, loc="lower left", ncols=2, fontsize=9)
    pairs = [("MbPA++", rival) for rival in ("Fine-tuning", *ABLATIONS)]
    claims = reporting.margins(plan, final, pairs, "average accuracy after one pass")
    protocol = reporting.protocol(plan, "images and an MLP for text and BERT")
    return Report(figure, claims, reporting.metrics_table(plan, results), protocol=protocol)
