"""Javed 2020, Appendix A: a general value function that only a recurrent RLN can learn."""

import numpy as np

from reference.beyond.lamp_world import RingWorld
from reference.beyond.recurrent_oml import RecurrentOML
from reference.experiments import drawing
from reference.experiments.beyond import oracles
from reference.experiments.engine import measures
from reference.experiments.study import Method, Online, Page, Results, Scaled, Steps, Study, Widths
from reference.experiments.thesis import as_written

RECURRENT, PLAIN, FROZEN = "Recurrent", "Feed-forward", "Recurrent, not trained"
RATES = {"learning_rate": 3e-3, "step_size": 3e-4}
PROBLEM = Online(
    "lamp",
    RingWorld,
    {},
    settings={"n_actions": 2, "widths": Widths((8,), (32,), (32,)), **RATES},
    seeds=Scaled(3, 5, 30),
    steps=Steps(1_000, 200_000, 1_000_000),
    piece=Scaled(250, 5_000, 10_000),
    measure=oracles.value_error,
)
OF_HEAD = {"rule_learning_rate": 3e-3, "step_size": 3e-3}
METHODS = {
    RECURRENT: Method(RecurrentOML, colour=drawing.BLUE),
    PLAIN: Method(RecurrentOML, {"recurrent": False}, colour=drawing.ORANGE),
    FROZEN: Method(RecurrentOML, {"learning_rate": 0.0}, settings=OF_HEAD, colour=drawing.GREY),
}
STUDY = Study(PROBLEM, METHODS, as_written.OURS)


def report(results: Results, page: Page) -> None:
    world, common = RingWorld(), results.common
    limit, places = world.memoryless_error(), np.arange(world.n_places)
    caption = (
        f"A random walk on a ring of {world.n_places} places, seeing only a lamp at place 0; "
        f"discount {world.discount}. {common['widths'][0]} tanh units, k = 25, {results.seeds} "
        "seeds. Left: geometric means. Right: the mean prediction over the last "
        f"{drawing.count(common['piece'])} steps. Bands are 95% intervals."
    )
    title = "Appendix A: a value function that needs memory"
    left, right = page.panels(title, caption, 1, 2, size=(10, 4.4))
    page.over_steps(left, "error", "Mean squared error from the true values", log=True)
    drawing.level(left, limit, "Best without memory")
    left.set_yscale("log")
    left.legend(frameon=False, loc="upper right", ncols=2)
    left.margins(y=0.1)
    means = results.map(lambda x: x["total"][:, -1, :, 1] / x["visits"][:, -1, :, 1].clip(1))
    page.bands(right, means, places, marker=".")
    truth = right.plot(places, world.values()[:, 1], "kx", markersize=9, label="True value")
    drawing.note(right, "True value", places, world.values()[:, 1])
    right.set(xlabel="Place (hidden from the learner)", ylabel="Value of stepping right")
    right.legend(handles=truth, frameon=False)

    late = results.map(lambda curves: measures.late_mean(curves, "error"))
    shares = late.map(lambda errors: errors / limit)
    text = (
        "A recurrent RLN approaches the true values (its error over the last tenth, as a share of "
        "the least that is possible without memory)"
    )
    page.claim("gvf-recurrent", text, shares.get(RECURRENT), below=0.1)
    text = "A feed-forward RLN does not (the same share)"
    page.claim("gvf-feed-forward", text, shares.get(PLAIN), above=0.9)
    text = "The memory is learned: an untrained recurrence ends with more error (the difference)"
    page.claim("gvf-meta-gradient", text, late.minus(FROZEN, RECURRENT), above=0)
    exact = "Best without memory, exact", f"{limit:.3g}"
    page.table(("RLN", "value error, last tenth"), [*late.items(), exact])
