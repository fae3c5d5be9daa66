"""Split images, with the task given at test time and without, as in Hsu et al. 2018."""

from functools import partial

from reference.backend import Array
from reference.continual import metrics
from reference.continual.baselines import FineTuning, Joint
from reference.continual.ewc import EWC
from reference.continual.gem import GEM
from reference.continual.generative_replay import GenerativeReplay
from reference.continual.lwf import LwF
from reference.continual.rehearsal import Rehearsal
from reference.experiments import drawing
from reference.experiments.claims import Claim, Report, claim
from reference.experiments.continual import images, reporting, sequences
from reference.experiments.continual.study import Method, Study, data, slug, work_of
from reference.experiments.run_setup import RunSetup

REPLAY = "Rehearsal", "Generative replay"
RANKING = {
    "task": [(method, "Fine-tuning") for method in ("EWC", "LwF", "GEM", *REPLAY, "Joint")],
    "class": [("GEM", "EWC"), ("GEM", "LwF"), ("Joint", "GEM")]
    + [(method, "LwF") for method in REPLAY],
}
PUBLISHED = {
    "task": {"EWC": 0.977, "LwF": 0.996},
    "class": {"EWC": 0.198, "LwF": 0.242, "Rehearsal": 0.908, "Generative replay": 0.912},
}
"""Average accuracies on MNIST in Hsu et al.'s table. Those of LwF and generative replay are van de
Ven and Tolias's (2018), from 2,000 steps a task, or about 21 epochs."""


def study(setup: RunSetup, scenario: str) -> Study:
    """At full size nothing is tuned. The rates and the 1,100 memories are Hsu et al.'s.

    Their λ is for another Fisher. Ours is where van de Ven 2025 finds the true Fisher's plateau.
    Generative replay's epochs were chosen on held-out training images.
    """
    common = {
        "data": data(setup), "sequence": "split", "samples": None,
        "n_tasks": setup.pick(smoke=2, quick=5, thesis=5), "separate_heads": scenario == "task",
        "widths": setup.widths(smoke=(8,), quick=(100, 100), thesis=(400, 400)),
        "batch_size": setup.pick(smoke=32, quick=32, thesis=128),
        "epochs": setup.pick(smoke=1, quick=10, thesis=4),
    }  # fmt: skip
    memories = setup.pick(smoke=5, quick=20, thesis=220)
    gem = {"learner": GEM, "optimizer": "sgd", "memories": memories}
    rehearsal = {"learner": Rehearsal, "memories": 5 * memories}
    generative = {"learner": GenerativeReplay, "latent": setup.pick(smoke=2, quick=10, thesis=100)}
    if scenario == "class":  # Only then must the made-up images be good.
        generative["epochs"] = setup.pick(smoke=1, quick=30, thesis=30)
    rates = {"learning_rate": (1e-4, 3e-4, 1e-3, 3e-3, 1e-2)}
    fewer = {"learning_rate": (3e-4, 1e-3, 3e-3)}
    methods = {
        "Fine-tuning": Method({"learner": FineTuning}, rates),
        "GEM": Method(gem, {"learning_rate": (0.003, 0.01, 0.03, 0.1, 0.3)}),
        "EWC": Method({"learner": EWC}, fewer | {"strength": (1e2, 1e3, 1e4, 1e5)}),
        "LwF": Method({"learner": LwF}, fewer | {"strength": (0.3, 1, 3, 10)}),
        "Rehearsal": Method(rehearsal, rates),
        "Generative replay": Method(generative, {"learning_rate": (1e-3, 3e-3, 1e-2)}),
        "Joint": Method({"learner": Joint}, rates),
    }
    if setup.scale == "thesis":
        methods = {name: Method(method.settings) for name, method in methods.items()}
        methods["GEM"] = Method(gem | {"learning_rate": 0.01})
        methods["EWC"] = Method({"learner": EWC, "strength": 1e4})
    n_seeds = setup.pick(smoke=1, quick=5, thesis=3)
    return Study(
        setup, f"split-{scenario}", sequences.run, common, methods, n_seeds, n_tuning_seeds=3
    )


searches, jobs = work_of(*(partial(study, scenario=scenario) for scenario in RANKING))


def report(setup: RunSetup) -> Report:
    plans = {scenario: study(setup, scenario) for scenario in RANKING}
    common = plans["task"].common
    caption = (
        f"The classes of {images.describe(common['data'])}, dealt into tasks. A "
        f"{drawing.network(common['widths'])} MLP; epochs a task: {common['epochs']}, or "
        f"{plans['class'].methods[REPLAY[1]].settings['epochs']} for class-incremental generative "
        f"replay. GEM uses plain descent and the others Adam. {reporting.runs(plans['task'])}"
    )
    figure, (panels,) = drawing.new_figure("Split images", caption, columns=2, size=(10, 4.4))
    claims, tables = [], []
    for axes, (scenario, plan) in zip(panels, plans.items(), strict=True):
        results = plan.results()
        curves = reporting.each(results, reporting.so_far)
        reporting.by_task(axes, plan, curves, "Accuracy on all tasks so far")
        axes.set(title=f"{scenario.capitalize()}-incremental")
        final = reporting.each(results, metrics.average_accuracy)
        what = f"{scenario}-incremental accuracy on split images"
        claims += reporting.margins(plan, final, RANKING[scenario], what)
        if setup.scale == "thesis" and common["data"]["digest"] == images.MNIST:
            claims += [_level(scenario, m, final[m]) for m in PUBLISHED[scenario] if m in final]
        tables.append(reporting.metrics_table(plan, results))
    panels[0].legend(frameon=False, loc="lower left")
    protocol = reporting.protocol(
        plans["task"],
        "the true Fisher information, and our own strengths for EWC and LwF",
        "a VAE for generative replay, which has more epochs where the task is not given",
    )
    return Report(figure, claims, "\n\n".join(tables), protocol=protocol)


def _level(scenario: str, method: str, accuracies: Array) -> Claim:
    value = PUBLISHED[scenario][method]
    if method in REPLAY:
        text = f"{method} is above 0.88 on {scenario}-incremental split MNIST (published: {value})"
        return claim(slug(f"split {scenario} {method}"), text, accuracies, above=0.88)
    name = slug(f"split {scenario} {method} as published")
    text = f"{method} is within 0.03 of its published {value} on {scenario}-incremental split MNIST"
    return claim(name, text, accuracies, above=value - 0.03, below=value + 0.03)
