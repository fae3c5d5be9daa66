"""Unseen Omniglot characters, learned one after another in one pass (Javed and White 2019)."""

import sys

import numpy as np

from reference.continual import image_sets
from reference.experiments.continual import characters, omniglot, reporting
from reference.experiments.engine.jobs import Settings
from reference.experiments.engine.options import Options
from reference.experiments.study import Method, Page, Results, Scaled, Size, Widths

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
STUDY = reporting.study("omniglot", characters.run, COMMON, METHODS, DEPARTURES, Scaled(1, 6, 3))


def report(results: Results, page: Page) -> None:
    common = results.common
    official = common["data"]["digest"] == omniglot.OFFICIAL
    images = "Omniglot" if official else "Characters in Omniglot's format"
    if common["data"]["folder"] is None:
        images = "Made-up characters of three strokes, as a stand-in for Omniglot"
        print("figure_omniglot uses a stand-in, as no --data holds Omniglot.", file=sys.stderr)
    caption = (
        f"{images}. Four convolutions of up to {max(common['channels'])} channels are trained "
        f"for {common['steps']:,} steps and frozen. A linear head then meets unseen classes in "
        "order, 15 images each, and is tested on the other 5."
    )
    left, right = reporting.panels(page, "Split-Omniglot", caption)
    classes = int(next(iter(results.values()))["classes"][0])
    page.bands(left, results.each("accuracy"), characters.counts(classes), marker=".")
    left.set(xlabel="Classes learned", ylabel="Test accuracy on all classes so far", ylim=(0, 1))

    final = results.each("accuracy").column(-1)
    what = f"accuracy after {classes} characters in a row"
    reporting.margins(page, final, [(OML, PRETRAINING), (OML, RANDOM)], what)
    lost = results.each("fast", lambda x: x[:, 1] - x[:, 0])
    text = f"A fast head loses less to the order on {OML}'s features than on pre-training's"
    page.claim("omniglot-forgets-less", text, lost.minus(PRETRAINING, OML), above=0)
    columns = reporting.sparsity(page, right, "omniglot-sparser")
    right.set_ylim(0, 1.02)
    if official and classes == 200:
        text = f"{OML} scores over 0.70 after 200 Omniglot characters in a row (the paper: 0.60)"
        page.claim("omniglot-200", text, final.get(OML), above=0.7)
    fast, rates = results.each("fast"), results.each("head_rates", np.log10)
    heads = {
        "accuracy at the end": final,
        "log₁₀ rate": rates.column(0),
        "fast head, in order": fast.column(0),
        "fast head, shuffled": fast.column(1),
        "log₁₀ fast rate": rates.column(1),
        "the authors' head": results.each("authors"),
        "log₁₀ its rate": rates.column(2),
    }
    reporting.table(page, heads | columns)
