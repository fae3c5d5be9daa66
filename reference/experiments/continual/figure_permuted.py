"""Permuted images in one pass, as in Lopez-Paz and Ranzato 2017: GEM, EWC and the baselines."""

from reference.continual import metrics
from reference.continual.baselines import FineTuning, Joint
from reference.continual.ewc import EWC
from reference.continual.gem import GEM
from reference.experiments import drawing
from reference.experiments.continual import images, reporting, sequences
from reference.experiments.study import Method, Page, Results, Scaled, Widths

PUBLISHED = {"Fine-tuning": 0.60, "GEM": 0.83}
RANKING = ("GEM", "Fine-tuning"), ("EWC", "Fine-tuning"), ("GEM", "EWC"), ("Joint", "Fine-tuning")
COMMON = {"data": reporting.IMAGES, "sequence": "permuted", "samples": 1000, "optimizer": "sgd"}
COMMON |= {"n_tasks": Scaled(2, 8, 20), "batch_size": 10}
COMMON |= {"widths": Widths((8,), (100, 100), (100, 100))}
RATES = {"learning_rate": (0.01, 0.03, 0.1, 0.3)}
STRENGTHS = {"strength": (1, 3, 10, 30, 100)}
OUR_EWC = Method(EWC, grid=RATES | STRENGTHS, departure="the true Fisher information for EWC")
JOINT = Method(Joint, {"batch_size": 50, "epochs": 5}, RATES, departure="joint training")
# At full size the rates are the paper's. Its λ is for another Fisher, so ours is tuned.
METHODS = {
    "Fine-tuning": reporting.at_full_size(Method(FineTuning, grid=RATES), learning_rate=0.03),
    "GEM": reporting.at_full_size(Method(GEM, grid=RATES), learning_rate=0.1),
    "EWC": reporting.at_full_size(OUR_EWC, {"strength": (3, 10, 30)}, learning_rate=0.03),
    "Joint": reporting.at_full_size(JOINT, learning_rate=0.1),
}
SEEDS = Scaled(1, 20, 3)
STUDY = reporting.study("permuted", sequences.run, COMMON, METHODS, (), SEEDS, 3, uneven=True)


def report(results: Results, page: Page) -> None:
    source = results.common["data"]
    caption = (
        f"Permutations of {images.describe(source)}: one pass over at most 1,000 images a task, "
        f"one head, a {drawing.network(results.common['widths'])} MLP and plain descent. Joint "
        "training makes five passes."
    )
    left, right = reporting.panels(page, "Permuted images", caption, sharey=True)
    reporting.by_task(page, left, results.each("scores", reporting.so_far), "Accuracy")
    reporting.by_task(page, right, results.each("scores").column(0), "")
    left.set(title="On all tasks so far", ylim=(0, 1))
    right.set(title="On the first task")
    left.legend(frameon=False, loc="lower left")

    final = results.each("scores", metrics.average_accuracy)
    reporting.margins(page, final, RANKING, "average accuracy on permuted images")
    if results.scale == "thesis" and source["digest"] == images.MNIST:
        for method, value in PUBLISHED.items():
            reporting.as_published(page, final, method, value, "permuted MNIST")
    reporting.table(page, reporting.four_metrics(results))
