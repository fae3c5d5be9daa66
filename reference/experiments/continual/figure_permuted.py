"""Permuted images in one pass, as in Lopez-Paz and Ranzato 2017: GEM, EWC and the baselines."""

from reference.continual import metrics
from reference.continual.baselines import FineTuning, Joint
from reference.continual.ewc import EWC
from reference.continual.gem import GEM
from reference.experiments import drawing
from reference.experiments.claims import Report, claim
from reference.experiments.continual import images, reporting, sequences
from reference.experiments.continual.study import Method, Study, data, slug, work_of
from reference.experiments.run_setup import RunSetup

PUBLISHED = {"Fine-tuning": 0.60, "GEM": 0.83}
OURS = {"EWC": "the true Fisher information for EWC", "Joint": "joint training"}
"""The methods that are not run as in the paper, and how."""
RANKING = ("GEM", "Fine-tuning"), ("EWC", "Fine-tuning"), ("GEM", "EWC"), ("Joint", "Fine-tuning")


def study(setup: RunSetup) -> Study:
    """At full size the rates are the paper's. Its λ is for another Fisher, so ours is tuned."""
    common = {
        "data": data(setup), "sequence": "permuted", "samples": 1000, "optimizer": "sgd",
        "n_tasks": setup.pick(smoke=2, quick=8, thesis=20), "batch_size": 10,
        "widths": setup.widths(smoke=(8,), quick=(100, 100), thesis=(100, 100)),
    }  # fmt: skip
    joint = {"learner": Joint, "batch_size": 50, "epochs": 5}
    rates, strengths = {"learning_rate": (0.01, 0.03, 0.1, 0.3)}, {"strength": (1, 3, 10, 30, 100)}
    methods = {
        "Fine-tuning": Method({"learner": FineTuning}, rates),
        "GEM": Method({"learner": GEM}, rates),
        "EWC": Method({"learner": EWC}, rates | strengths),
        "Joint": Method(joint, rates),
    }
    if setup.scale == "thesis":
        methods = {
            "Fine-tuning": Method({"learner": FineTuning, "learning_rate": 0.03}),
            "GEM": Method({"learner": GEM, "learning_rate": 0.1}),
            "EWC": Method({"learner": EWC, "learning_rate": 0.03}, {"strength": (3, 10, 30)}),
            "Joint": Method(joint | {"learning_rate": 0.1}),
        }
    return Study(setup, "permuted", sequences.run, common, methods, n_tuning_seeds=3)


searches, jobs = work_of(study)


def report(setup: RunSetup) -> Report:
    plan = study(setup)
    results, source = plan.results(), plan.common["data"]
    caption = (
        f"Permutations of {images.describe(source)}: one pass over at most 1,000 images a task, "
        f"one head, a {drawing.network(plan.common['widths'])} MLP and plain descent. Joint "
        f"training makes five passes. {reporting.runs(plan)}"
    )
    figure, ((left, right),) = drawing.new_figure(
        "Permuted images", caption, columns=2, size=(10, 4.4), sharey=True
    )
    reporting.by_task(left, plan, reporting.each(results, reporting.so_far), "Accuracy")
    reporting.by_task(right, plan, reporting.each(results, lambda scores: scores[..., 0]), "")
    left.set(title="On all tasks so far", ylim=(0, 1))
    right.set(title="On the first task")
    left.legend(frameon=False, loc="lower left")

    final = reporting.each(results, metrics.average_accuracy)
    claims = reporting.margins(plan, final, RANKING, "average accuracy on permuted images")
    if setup.scale == "thesis" and source["digest"] == images.MNIST:
        claims += [
            claim(
                slug(f"permuted {method} as published"),
                f"{method} is within 0.03 of its published {value:.2f} on permuted MNIST",
                final[method], above=value - 0.03, below=value + 0.03,
            )
            for method, value in PUBLISHED.items()
            if method in final
        ]  # fmt: skip
    protocol = reporting.protocol(plan, *(OURS[method] for method in results if method in OURS))
    return Report(figure, claims, reporting.metrics_table(plan, results), protocol=protocol)
