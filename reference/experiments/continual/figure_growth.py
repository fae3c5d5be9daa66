"""Networks that grow, on permuted images: accuracy against size (Xu and Zhu 2018)."""

import numpy as np
from matplotlib.ticker import EngFormatter

from reference.continual import metrics
from reference.continual.baselines import FineTuning, Joint
from reference.continual.progressive import Progressive
from reference.continual.rcl import RCL
from reference.experiments import drawing, figure_csv
from reference.experiments.claims import Claim, Report, claim, summary, table
from reference.experiments.continual import images, reporting, sequences
from reference.experiments.continual.study import Method, Study, data, work_of
from reference.experiments.run_setup import RunSetup

NARROW, RANDOM = "Progressive (half width)", "RCL (untrained controller)"


def study(setup: RunSetup) -> Study:
    widths = setup.widths(smoke=(6, 6), quick=(32, 16), thesis=(312, 128))
    common = {
        "data": data(setup), "sequence": "permuted", "samples": None, "widths": widths,
        "n_tasks": setup.pick(smoke=2, quick=5, thesis=10),
        "epochs": setup.pick(smoke=1, quick=5, thesis=15),
    }  # fmt: skip
    rcl = {
        "learner": RCL,
        "trials": setup.pick(smoke=3, quick=30, thesis=50),
        "unit_cost": setup.pick(smoke=2e-3, quick=2e-3, thesis=1e-4),
    }
    halved = [max(1, width // 2) for width in widths]
    rates = {} if setup.scale == "thesis" else {"learning_rate": (0.003, 0.01, 0.03)}
    methods = {
        "Fine-tuning": Method({"learner": FineTuning}, rates),
        "Progressive": Method({"learner": Progressive}, rates),
        NARROW: Method({"learner": Progressive, "widths": halved}, rates),
        "RCL": Method(rcl, rates),
        RANDOM: Method(rcl | {"controller_rate": 0}, rates),
        "Joint": Method({"learner": Joint}, rates),
    }
    return Study(setup, "growth", sequences.run, common, methods)


searches, jobs = work_of(study)


def report(setup: RunSetup) -> Report:
    plan = study(setup)
    results, rcl = plan.results(), plan.methods["RCL"].settings
    caption = (
        f"Permutations of {images.describe(plan.common['data'])}. The first network has widths "
        f"{plan.common['widths']}. RCL makes {rcl['trials']} trials a task, and a unit costs it "
        f"{rcl['unit_cost']:g}. Fine-tuning's size is Joint's. A dot is a run. "
        f"{reporting.runs(plan)}"
    )
    figure, ((growth, trade, search),) = drawing.new_figure(
        "Progressive networks and Reinforced Continual Learning", caption, columns=3, size=(13, 4.6)
    )
    reporting.by_task(growth, plan, reporting.each(results, np.asarray, "parameters"), "Parameters")
    growth.legend(frameon=False, loc="upper left")
    final = reporting.each(results, metrics.average_accuracy)
    sizes = reporting.each(results, lambda counts: counts[:, -1], "parameters")
    for method, result in results.items():
        colour = reporting.colours(plan)[method]
        trade.scatter(sizes[method], final[method], color=colour, alpha=0.8)
        figure_csv.note(trade, method, sizes[method], final[method], seed=plan.seeds())
        if "rewards" in result:
            rewards = result["rewards"].mean(axis=1)
            drawing.band(search, np.arange(1, rewards.shape[1] + 1), rewards, method, colour)
    trade.xaxis.set_major_formatter(EngFormatter(sep=""))
    trade.set(xlabel="Parameters at the end", ylabel="Average accuracy at the end")
    search.set(xlabel="Trial", ylabel="Reward, averaged over the tasks")

    pairs = ("Progressive", "Fine-tuning"), ("RCL", "Fine-tuning"), ("RCL", NARROW)
    claims = reporting.margins(plan, final, pairs, "average accuracy on permuted images")
    rows = [(name, summary(counts / 1000)) for name, counts in sizes.items()]
    counts = table(("method", "thousands of parameters"), rows)
    notes = f"{reporting.metrics_table(plan, results)}\n\n{counts}"
    protocol = reporting.protocol(
        plan, "permuted images for every method, and a smaller controller"
    )
    return Report(figure, claims + _claims(plan, results), notes, protocol=protocol)


def _claims(plan: Study, results: reporting.Results) -> list[Claim]:
    late = {
        method: result["rewards"][..., result["rewards"].shape[-1] // 2 :].mean(axis=(1, 2))
        for method, result in results.items()
        if "rewards" in result
    }
    claims = reporting.margins(
        plan, late, [("RCL", RANDOM)], "reward in the later half of a search"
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
