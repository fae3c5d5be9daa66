"""Unseen Omniglot characters, learned one after another in one pass (Javed and White 2019)."""

import sys

import numpy as np

from reference.continual import image_sets
from reference.experiments import drawing
from reference.experiments.claims import Findings, claim
from reference.experiments.continual import characters, omniglot, reporting
from reference.experiments.engine.jobs import Settings
from reference.experiments.engine.options import Options
from reference.experiments.study import Method, Results, Scaled, Size, Widths

OML, PRETRAINING, RANDOM = "OML-2019", "Pre-training", "Random"


def source(options: Options) -> Settings:
    """The user's Omniglot, checked; or the stand-in, if the images are for other figures."""
    path = options.data
    if path is None or (
        len(options.figures) > 1 and not omniglot.is_in(path) and image_sets.has_any(path)
    ):
        return {"folder": None, "digest": None, "tuning": False}
    path = path.absolute()
    return {"folder": str(path), "digest": omniglot.read(path)[2], "tuning": False}


COMMON = {
    "data": Size(source),
    "channels": Widths((4,) * 4, (16, 16, 16, 32), (64,) * 4),
    "steps": Scaled(6, 1200, 12_000),
    "classes": Scaled(4, 50, 200),
    "orders": Scaled(1, 10, 10),
}
RATES = 0.001, 0.003, 0.01
METHODS = {
    OML: Method(grid={"learning_rate": RATES, "inner_rate": (0.01, 0.1)}),
    PRETRAINING: Method(grid={"learning_rate": (0.0003, *RATES)}),
    RANDOM: Method(fixed={"steps": 0}),
}
DEPARTURES = (
    "a smaller network on 28×28 images, other trajectories, and turned characters",
    "a head that starts at 0, and whose rate in the test is tuned apart from the inner rate",
)
STUDY = reporting.study("omniglot", characters.run, COMMON, METHODS, DEPARTURES)


def report(results: Results) -> Findings:
    common = results.common
    official = common["data"]["digest"] == omniglot.OFFICIAL
    images = "Omniglot" if official else "Characters in Omniglot's format"
    if common["data"]["folder"] is None:
        images = "Made-up characters of three strokes, as a stand-in for Omniglot"
        print("figure_omniglot uses a stand-in, as no --data holds Omniglot.", file=sys.stderr)
    caption = (
        f"{images}. Four convolutions of up to {max(common['channels'])} channels are trained "
        f"for {common['steps']:,} steps and frozen. A linear head then meets unseen classes in "
        f"order, 15 images each, and is tested on the other 5. {reporting.runs(results)}"
    )
    figure, ((left, right),) = drawing.new_figure("Split-Omniglot", caption, 1, 2, (10, 4.4))
    for method, result in results.items():
        classes, colour = int(result["classes"][0]), results.colour(method)
        counts = np.array(characters.counts(classes))
        drawing.band(left, counts, result["accuracy"], method, colour, marker=".")
    left.set(xlabel="Classes learned", ylabel="Test accuracy on all classes so far", ylim=(0, 1))
    active = reporting.sparsity(right, results)
    right.set_ylim(0, 1.02)

    final = results.each("accuracy", lambda curves: curves[:, -1])
    pairs = (OML, PRETRAINING), (OML, RANDOM)
    claims = reporting.margins(
        results, final, pairs, f"accuracy after {classes} characters in a row"
    )
    in_order, shuffled = ({m: x["fast"][:, i] for m, x in results.items()} for i in range(2))
    if {OML, PRETRAINING} <= results.keys():
        text = f"A fast head loses less to the order on {OML}'s features than on pre-training's"
        lost = {method: shuffled[method] - in_order[method] for method in results}
        claims.append(claim("omniglot-forgets-less", text, lost[PRETRAINING] - lost[OML], above=0))
        text = f"{OML}'s features are sparser than pre-training's (the ratio of the shares active)"
        claims.append(claim("omniglot-sparser", text, active[OML] / active[PRETRAINING], below=1))
    if official and classes == 200 and OML in final:
        text = f"{OML} scores over 0.70 after 200 Omniglot characters in a row (the paper: 0.60)"
        claims.append(claim("omniglot-200", text, final[OML], above=0.7))
    columns = {
        "accuracy at the end": final,
        "log₁₀ rate": results.each("head_rates", lambda x: np.log10(x[:, 0])),
        "fast head, in order": in_order,
        "fast head, shuffled": shuffled,
        "log₁₀ fast rate": results.each("head_rates", lambda x: np.log10(x[:, 1])),
        "the authors' head": results.each("authors"),
        "log₁₀ its rate": results.each("head_rates", lambda x: np.log10(x[:, 2])),
        "share active": active,
        "share dead": results.each("activity", lambda shares: (shares == 0).mean(1)),
    }
    return Findings(figure, claims, [reporting.measures_table(results, columns)])
