"""MbPA++ and its ablations on one pass over a stream of images (de Masson d'Autume et al. 2019)."""

from reference.continual import metrics
from reference.continual.baselines import FineTuning, Joint
from reference.continual.mbpa import MbPA
from reference.experiments.continual import images, reporting, sequences
from reference.experiments.study import Method, Page, Results, Scaled, Widths

ABLATIONS: dict[str, dict[str, object]] = {
    "Replay alone": {"local_steps": 0},
    "Adaptation alone": {"replay_size": 0},
    "Random neighbours": {"keys": "random"},
    "Drifting keys": {"keys": "drifting"},
}
COMMON = {"data": reporting.IMAGES, "sequence": "split", "samples": None, "batch_size": 10}
COMMON |= {"n_tasks": Scaled(2, 5, 5), "widths": Widths((8,), (32,), (100,))}
FULL = {
    "replay_every": Scaled(20, 100, 10_000),
    "replay_size": Scaled(5, 10, 100),
    "local_steps": Scaled(2, 30, 30),
}
RATES = {"learning_rate": (0.001, 0.003, 0.01, 0.03)}
BOTH = {"learning_rate": (0.003, 0.01), "local_rate": (0.1, 0.3)}
METHODS = {"Fine-tuning": Method(FineTuning, grid=RATES), "MbPA++": Method(MbPA, FULL, BOTH)}
for name, change in ABLATIONS.items():
    METHODS[name] = Method(MbPA, FULL | change, RATES if "local_steps" in change else BOTH)
METHODS["Joint"] = Method(Joint, grid=RATES)
DEPARTURES = ["images and an MLP for text and BERT"]
STUDY = reporting.study("stream", sequences.run, COMMON, METHODS, DEPARTURES)


def report(results: Results, page: Page) -> None:
    full = results.at(FULL)
    caption = (
        f"One pass over {images.describe(results.common['data'])}, a few classes at a time, with "
        f"no task given. An MLP stands in for BERT. {full['replay_size']} examples are replayed "
        f"for every {full['replay_every']:,}."
    )
    axes = reporting.panels(page, "MbPA++ and its ablations", caption, 1, 8)
    curves = results.each("scores", reporting.so_far)
    reporting.by_task(page, axes, curves, "Accuracy on all classes so far")
    axes.set(ylim=(0, 1.02))
    final = results.each("scores", metrics.average_accuracy)
    labels = [f"{method}: {runs.mean():.1%}" for method, runs in final.items()]
    axes.legend(axes.lines, labels, frameon=False, loc="lower left", ncols=2, fontsize=9)
    pairs = [("MbPA++", rival) for rival in ("Fine-tuning", *ABLATIONS)]
    reporting.margins(page, final, pairs, "average accuracy after one pass")
    reporting.table(page, reporting.four_metrics(results))
