"""Networks that grow, on permuted images: accuracy against size (Xu and Zhu 2018)."""

from matplotlib.ticker import EngFormatter

from reference.continual.baselines import FineTuning, Joint
from reference.continual.progressive import Progressive
from reference.continual.rcl import RCL
from reference.experiments import drawing
from reference.experiments.continual import images, reporting, sequences
from reference.experiments.study import ByMethod, Method, Page, Results, Scaled, Widths

WIDE, NARROW, RANDOM = "Progressive", "Progressive (half width)", "RCL (untrained controller)"
WIDTHS = Widths((6, 6), (32, 16), (312, 128))
HALVED = WIDTHS.map(lambda widths: [max(1, width // 2) for width in widths])
COMMON = {"data": reporting.IMAGES, "sequence": "permuted", "samples": None, "widths": WIDTHS}
COMMON |= {"n_tasks": Scaled(2, 5, 10), "epochs": Scaled(1, 5, 15)}
SEARCH = {"trials": Scaled(3, 30, 50), "unit_cost": Scaled(2e-3, 2e-3, 1e-4)}
RATES = {"learning_rate": (0.003, 0.01, 0.03)}
TUNED = {
    "Fine-tuning": Method(FineTuning, grid=RATES),
    WIDE: Method(Progressive, grid=RATES),
    NARROW: Method(Progressive, {"widths": HALVED}, RATES),
    "RCL": Method(RCL, SEARCH, RATES),
    RANDOM: Method(RCL, {**SEARCH, "controller_rate": 0}, RATES),
    "Joint": Method(Joint, grid=RATES),
}
METHODS = {name: reporting.at_full_size(method) for name, method in TUNED.items()}
DEPARTURES = ["permuted images for every method, and a smaller controller"]
STUDY = reporting.study("growth", sequences.run, COMMON, METHODS, DEPARTURES, Scaled(1, 8, 3))


def report(results: Results, page: Page) -> None:
    rcl = results.at(SEARCH)
    caption = (
        f"Permutations of {images.describe(results.common['data'])}. The first network has widths "
        f"{tuple(results.common['widths'])}. RCL makes {rcl['trials']} trials a task, and a unit "
        f"costs it {rcl['unit_cost']:g}. Fine-tuning's size is Joint's. A dot is a run."
    )
    title = "Progressive networks and Reinforced Continual Learning"
    growth, trade, search = reporting.panels(page, title, caption, 3, 13)
    reporting.by_task(page, growth, results.each("parameters"), "Parameters")
    growth.legend(frameon=False, loc="upper left")
    columns, sizes = reporting.four_metrics(results), results.each("parameters").column(-1)
    final = columns["average accuracy"]
    for method in results:
        trade.scatter(sizes[method], final[method], color=results.colour(method), alpha=0.8)
        drawing.note(trade, method, sizes[method], final[method], seed=range(results.seeds))
    trade.xaxis.set_major_formatter(EngFormatter(sep=""))
    trade.set(xlabel="Parameters at the end", ylabel="Average accuracy at the end")
    searches = ByMethod({method: x for method, x in results.items() if "rewards" in x})
    rewards = searches.each("rewards", lambda x: x.mean(axis=1))
    page.bands(search, rewards)
    search.set(xlabel="Trial", ylabel="Reward, averaged over the tasks")

    pairs = (WIDE, "Fine-tuning"), ("RCL", "Fine-tuning"), ("RCL", NARROW)
    reporting.margins(page, final, pairs, "average accuracy on permuted images")
    late = rewards.map(lambda x: x[:, x.shape[1] // 2 :].mean(axis=1))
    reporting.margins(page, late, [("RCL", RANDOM)], "reward in the later half of a search")
    text = "RCL ends with fewer parameters than a progressive network (their ratio)"
    page.claim("growth-rcl-is-smaller", text, sizes.over("RCL", WIDE), below=1)
    text = "RCL loses under two points of accuracy to a progressive network (the loss)"
    page.claim("growth-rcl-is-as-accurate", text, final.minus(WIDE, "RCL"), below=0.02)
    columns["thousands of parameters"] = sizes.map(lambda x: x / 1000)
    reporting.table(page, columns)
