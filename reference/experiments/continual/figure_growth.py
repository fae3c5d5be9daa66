"""Networks that grow, on permuted images: accuracy against size (Xu and Zhu 2018)."""

import numpy as np
from matplotlib.ticker import EngFormatter

from reference.continual import metrics
from reference.continual.baselines import FineTuning, Joint
from reference.continual.progressive import Progressive
from reference.continual.rcl import RCL
from reference.experiments import drawing
from reference.experiments.claims import Claim, Findings, claim, summary, table
from reference.experiments.continual import images, reporting, sequences
from reference.experiments.study import Method, Results, Scaled, Widths

NARROW, RANDOM = "Progressive (half width)", "RCL (untrained controller)"
WIDTHS = Widths((6, 6), (32, 16), (312, 128))
HALVED = WIDTHS.map(lambda widths: [max(1, width // 2) for width in widths])
COMMON = {"data": reporting.IMAGES, "sequence": "permuted", "samples": None, "widths": WIDTHS}
COMMON |= {"n_tasks": Scaled(2, 5, 10), "epochs": Scaled(1, 5, 15)}
SEARCH = {"trials": Scaled(3, 30, 50), "unit_cost": Scaled(2e-3, 2e-3, 1e-4)}
RATES = {"learning_rate": (0.003, 0.01, 0.03)}
TUNED = {
    "Fine-tuning": Method(FineTuning, grid=RATES),
    "Progressive": Method(Progressive, grid=RATES),
    NARROW: Method(Progressive, {"widths": HALVED}, RATES),
    "RCL": Method(RCL, SEARCH, RATES),
    RANDOM: Method(RCL, {**SEARCH, "controller_rate": 0}, RATES),
    "Joint": Method(Joint, grid=RATES),
}
METHODS = {name: reporting.at_full_size(method) for name, method in TUNED.items()}
DEPARTURES = ["permuted images for every method, and a smaller controller"]
STUDY = reporting.study("growth", sequences.run, COMMON, METHODS, DEPARTURES, Scaled(1, 8, 3))


def report(results: Results) -> Findings:
    rcl = results.at(SEARCH)
    caption = (
        f"Permutations of {images.describe(results.common['data'])}. The first network has widths "
        f"{tuple(results.common['widths'])}. RCL makes {rcl['trials']} trials a task, and a unit "
        f"costs it {rcl['unit_cost']:g}. Fine-tuning's size is Joint's. A dot is a run. "
        f"{reporting.runs(results)}"
    )
    figure, ((growth, trade, search),) = drawing.new_figure(
        "Progressive networks and Reinforced Continual Learning", caption, columns=3, size=(13, 4.6)
    )
    reporting.by_task(growth, results, results.each("parameters"), "Parameters")
    growth.legend(frameon=False, loc="upper left")
    final = results.each("scores", metrics.average_accuracy)
    sizes = results.each("parameters", lambda counts: counts[:, -1])
    for method, result in results.items():
        colour = results.colour(method)
        trade.scatter(sizes[method], final[method], color=colour, alpha=0.8)
        drawing.note(trade, method, sizes[method], final[method], seed=range(results.seeds))
        if "rewards" in result:
            rewards = result["rewards"].mean(axis=1)
            drawing.band(search, np.arange(1, rewards.shape[1] + 1), rewards, method, colour)
    trade.xaxis.set_major_formatter(EngFormatter(sep=""))
    trade.set(xlabel="Parameters at the end", ylabel="Average accuracy at the end")
    search.set(xlabel="Trial", ylabel="Reward, averaged over the tasks")

    pairs = ("Progressive", "Fine-tuning"), ("RCL", "Fine-tuning"), ("RCL", NARROW)
    claims = reporting.margins(results, final, pairs, "average accuracy on permuted images")
    rows = [(name, summary(counts / 1000)) for name, counts in sizes.items()]
    counts = table(("method", "thousands of parameters"), rows)
    notes = reporting.metrics_table(results), counts
    return Findings(figure, claims + _claims(results), notes)


def _claims(results: Results) -> list[Claim]:
    late = {
        method: result["rewards"][..., result["rewards"].shape[-1] // 2 :].mean(axis=(1, 2))
        for method, result in results.items()
        if "rewards" in result
    }
    claims = reporting.margins(
        results, late, [("RCL", RANDOM)], "reward in the later half of a search"
    )
    if {"RCL", "Progressive"} <= results.keys():
        ours, theirs = results["RCL"], results["Progressive"]
        text = "RCL ends with fewer parameters than a progressive network (their ratio)"
        ratio = ours["parameters"][:, -1] / theirs["parameters"][:, -1]
        claims.append(claim("growth-rcl-is-smaller", text, ratio, below=1))
        text = "RCL loses under two points of accuracy to a progressive network (the loss)"
        lost = metrics.average_accuracy(theirs["scores"] - ours["scores"])
        claims.append(claim("growth-rcl-is-as-accurate", text, lost, below=0.02))
    return claims
