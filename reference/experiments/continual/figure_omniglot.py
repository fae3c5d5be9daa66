"""Unseen Omniglot characters, learned one after another in one pass (Javed and White 2019)."""

import sys

import numpy as np

from reference.continual import downloads
from reference.experiments import drawing
from reference.experiments.claims import Report, claim
from reference.experiments.continual import characters, omniglot, reporting
from reference.experiments.continual.study import Method, Study, work_of
from reference.experiments.jobs import Settings
from reference.experiments.run_setup import RunSetup

OML, PRETRAINING, RANDOM = "OML-2019", "Pre-training", "Random"


def source(setup: RunSetup) -> Settings:
    """The user's Omniglot, checked; or the stand-in, if the images are for other figures."""
    path = setup.data
    setup.methods((OML, PRETRAINING, RANDOM))  # A figure that is skipped reads nothing.
    if path is None or (
        len(setup.figures) > 1 and not omniglot.is_in(path) and downloads.has_any(path)
    ):
        return {"folder": None, "digest": None, "tuning": False}
    path = path.absolute()
    return {"folder": str(path), "digest": omniglot.read(path)[2], "tuning": False}


def study(setup: RunSetup) -> Study:
    common = {
        "data": source(setup),
        "channels": setup.widths(smoke=(4,) * 4, quick=(16, 16, 16, 32), thesis=(64,) * 4),
        "steps": setup.pick(smoke=6, quick=1200, thesis=12_000),
        "classes": setup.pick(smoke=4, quick=50, thesis=200),
        "orders": setup.pick(smoke=1, quick=10, thesis=10),
    }
    rates = 0.001, 0.003, 0.01
    methods = {
        OML: Method({}, {"learning_rate": rates, "inner_rate": (0.01, 0.1)}),
        PRETRAINING: Method({}, {"learning_rate": (0.0003, *rates)}),
        RANDOM: Method({"steps": 0}),
    }
    return Study(setup, "omniglot", characters.run, common, methods)


searches, jobs = work_of(study)


def report(setup: RunSetup) -> Report:
    plan = study(setup)
    results, common = plan.results(), plan.common
    official = common["data"]["digest"] == omniglot.OFFICIAL
    images = "Omniglot" if official else "Characters in Omniglot's format"
    if common["data"]["folder"] is None:
        images = "Made-up characters of three strokes, as a stand-in for Omniglot"
        print("figure_omniglot uses a stand-in, as no --data holds Omniglot.", file=sys.stderr)
    caption = (
        f"{images}. Four convolutions of up to {max(common['channels'])} channels are trained "
        f"for {common['steps']:,} steps and frozen. A linear head then meets unseen classes in "
        f"order, 15 images each, and is tested on the other 5. {reporting.runs(plan)}"
    )
    figure, ((left, right),) = drawing.new_figure("Split-Omniglot", caption, 1, 2, (10, 4.4))
    for method, result in results.items():
        classes, colour = int(result["classes"][0]), reporting.colours(plan)[method]
        counts = np.array(characters.counts(classes))
        drawing.band(left, counts, result["accuracy"], method, colour, marker=".")
    left.set(xlabel="Classes learned", ylabel="Test accuracy on all classes so far", ylim=(0, 1))
    active = reporting.sparsity(right, plan, results)
    right.set_ylim(0, 1.02)

    final = reporting.each(results, lambda curves: curves[:, -1], "accuracy")
    pairs = (OML, PRETRAINING), (OML, RANDOM)
    claims = reporting.margins(plan, final, pairs, f"accuracy after {classes} characters in a row")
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
        "log₁₀ rate": reporting.each(results, lambda x: np.log10(x[:, 0]), "head_rates"),
        "fast head, in order": in_order,
        "fast head, shuffled": shuffled,
        "log₁₀ fast rate": reporting.each(results, lambda x: np.log10(x[:, 1]), "head_rates"),
        "share active": active,
        "share dead": reporting.each(results, lambda shares: (shares == 0).mean(1), "activity"),
    }
    protocol = reporting.protocol(
        plan,
        "a smaller network on 28×28 images, other trajectories, and turned characters",
        "a head that starts at 0, and whose rate in the test is tuned apart from the inner rate",
    )
    return Report(figure, claims, reporting.measures_table(plan, columns), protocol=protocol)
