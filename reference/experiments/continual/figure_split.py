"""Split images, with the task given at test time and without, as in Hsu et al. 2018."""

from dataclasses import replace

from reference.continual import metrics
from reference.continual.baselines import FineTuning, Joint
from reference.continual.ewc import EWC
from reference.continual.gem import GEM
from reference.continual.generative_replay import GenerativeReplay
from reference.continual.lwf import LwF
from reference.continual.rehearsal import Rehearsal
from reference.experiments import drawing
from reference.experiments.claims import slug
from reference.experiments.continual import images, reporting, sequences
from reference.experiments.study import Method, Page, Results, Scaled, Widths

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
COMMON = {"data": reporting.IMAGES, "sequence": "split", "samples": None}
COMMON |= {"n_tasks": Scaled(2, 5, 5), "widths": Widths((8,), (100, 100), (400, 400))}
COMMON |= {"batch_size": Scaled(32, 32, 128), "epochs": Scaled(1, 10, 4)}
MEMORIES = Scaled(5, 20, 220)
RATES = {"learning_rate": (1e-4, 3e-4, 1e-3, 3e-3, 1e-2)}
FEWER = {"learning_rate": (3e-4, 1e-3, 3e-3)}
DEPARTURES = (
    "the true Fisher information, and our own strength for task-incremental EWC",
    "Glorot's initialisation",
    "a VAE for generative replay",
)


def _methods(scenario: str) -> dict[str, Method]:
    """At full size nothing is tuned. The rates and the 1,100 memories are Hsu et al.'s.

    So is EWC's λ where the task is not given: their 600 lacks the ½. Where it is, λ is on the
    plateau that van de Ven 2025 finds for the true Fisher.
    """
    heads = {"separate_heads": scenario == "task"}
    gem = {**heads, "optimizer": "sgd", "memories": MEMORIES}
    generative, lwf = {**heads, "latent": Scaled(2, 10, 100)}, dict[str, object](heads)
    if scenario == "class":  # Only then does van de Ven and Tolias's protocol matter.
        generative["epochs"], lwf["epochs"] = Scaled(1, 30, 21), Scaled(1, 10, 21)
        lwf["sequence"] = Scaled("split", "split", "shuffled split")
    methods = {
        "Fine-tuning": Method(FineTuning, heads, RATES),
        "GEM": Method(GEM, gem, {"learning_rate": (0.003, 0.01, 0.03, 0.1, 0.3)}),
        "EWC": Method(EWC, heads, {**FEWER, "strength": (1e2, 1e3, 1e4, 1e5)}),
        "LwF": Method(LwF, lwf, {**FEWER, "strength": (0.3, 1, 3, 10)}),
        REPLAY[0]: Method(Rehearsal, {**heads, "memories": MEMORIES.map(lambda n: 5 * n)}, RATES),
        REPLAY[1]: Method(GenerativeReplay, generative, {"learning_rate": (1e-3, 3e-3, 1e-2)}),
        "Joint": Method(Joint, heads, RATES),
    }
    full = {
        "GEM": {"learning_rate": 0.01},
        "EWC": {"strength": 1e4 if scenario == "task" else 1200},
    }
    return {
        f"{scenario}/{name}": reporting.at_full_size(method, None, **full.get(name, {}))
        for name, method in methods.items()
    }


METHODS = _methods("task") | _methods("class")
SEEDS = Scaled(1, 12, 3)
STUDY = reporting.study("split", sequences.run, COMMON, METHODS, DEPARTURES, SEEDS, 2, uneven=True)


def report(results: Results, page: Page) -> None:
    common = results.common
    longer = "".join(
        f", or {runs.settings['epochs']} for class-incremental {name}"
        for name, runs in results.within("class").runs.items()
        if runs.settings["epochs"] != common["epochs"]
    )
    caption = (
        f"The classes of {images.describe(common['data'])}, dealt into tasks. A "
        f"{drawing.network(common['widths'])} MLP. Epochs a task: {common['epochs']}{longer}. "
        "GEM uses plain descent and the others Adam."
    )
    panels = reporting.panels(page, "Split images", caption)
    for axes, scenario in zip(panels, RANKING, strict=True):
        part = replace(page, results=results.within(scenario))  # It adds to the same lists.
        scores = part.results.each("scores")
        reporting.by_task(part, axes, scores.map(reporting.so_far), "Accuracy on all tasks so far")
        axes.set(title=f"{scenario.capitalize()}-incremental")
        final = scores.map(metrics.average_accuracy)
        what = f"{scenario}-incremental accuracy on split images"
        reporting.margins(part, final, RANKING[scenario], what)
        if results.scale == "thesis" and common["data"]["digest"] == images.MNIST:
            _claim_levels(part, scenario, final)
        reporting.table(part, reporting.four_metrics(part.results))
    panels[0].legend(frameon=False, loc="lower left")


def _claim_levels(page: Page, scenario: str, final: reporting.Values) -> None:
    on = f"{scenario}-incremental split MNIST"
    for method, value in PUBLISHED[scenario].items():
        if method in REPLAY:
            text = f"{method} is above 0.88 on {on} (published: {value})"
            page.claim(slug(f"split {scenario} {method}"), text, final.get(method), above=0.88)
        else:
            reporting.as_published(page, final, method, value, on)
