"""Javed 2020, Appendix A: a general value function that only a recurrent RLN can learn."""

import numpy as np

from reference.beyond.lamp_world import RingWorld
from reference.beyond.recurrent_oml import RecurrentOML
from reference.experiments import drawing
from reference.experiments.beyond import oracles
from reference.experiments.claims import Findings, claim, summary, table
from reference.experiments.engine import measures
from reference.experiments.study import Method, Online, Results, Scaled, Steps, Study, Widths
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


def report(results: Results) -> Findings:
    world, common = RingWorld(), results.common
    late = {name: measures.late_mean(curve, "error") for name, curve in results.items()}
    limit, places = world.memoryless_error(), np.arange(world.n_places)
    caption = (
        f"A random walk on a ring of {world.n_places} places, seeing only a lamp at place 0; "
        f"discount {world.discount}. {common['widths'][0]} tanh units, k = 25, {results.seeds} "
        "seeds. Left: geometric means. Right: the mean prediction over the last "
        f"{drawing.count(common['piece'])} steps. Bands are 95% intervals."
    )
    figure, ((left, right),) = drawing.new_figure(
        "Appendix A: a value function that needs memory", caption, columns=2, size=(10, 4.4)
    )
    for name, curve in results.items():
        colour = results.colour(name)
        drawing.band(left, curve["step"][0], curve["error"], name, colour, log=True)
        means = curve["total"][:, -1] / np.maximum(curve["visits"][:, -1], 1)
        drawing.band(right, places, means[..., 1], name, colour, marker=".")
    drawing.level(left, limit, "Best without memory")
    left.set(ylabel="Mean squared error from the true values", yscale="log")
    drawing.steps_axis(left)
    left.legend(frameon=False, loc="upper right", ncols=2)
    left.margins(y=0.1)
    truth = right.plot(places, world.values()[:, 1], "kx", markersize=9, label="True value")
    drawing.note(right, "True value", places, world.values()[:, 1])
    right.set(xlabel="Place (hidden from the learner)", ylabel="Value of stepping right")
    right.legend(handles=truth, frameon=False)

    claims = []
    if RECURRENT in late:
        text = (
            "A recurrent RLN approaches the true values (its error over the last tenth, as a "
            "share of the least that is possible without memory)"
        )
        claims.append(claim("gvf-recurrent", text, late[RECURRENT] / limit, below=0.1))
    if PLAIN in late:
        text = "A feed-forward RLN does not (the same share)"
        claims.append(claim("gvf-feed-forward", text, late[PLAIN] / limit, above=0.9))
    if {RECURRENT, FROZEN} <= late.keys():
        text = (
            "The memory is learned: an untrained recurrence ends with more error (the difference)"
        )
        claims.append(claim("gvf-meta-gradient", text, late[FROZEN] - late[RECURRENT], above=0))
    rows = [(name, summary(error)) for name, error in late.items()]
    rows.append(("Best without memory, exact", f"{limit:.3g}"))
    return Findings(figure, claims, [table(("RLN", "value error, last tenth"), rows)])
