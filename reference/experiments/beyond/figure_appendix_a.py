"""Javed 2020, Appendix A: a general value function that only a recurrent RLN can learn."""

import numpy as np

from reference.beyond.lamp_world import RingWorld
from reference.beyond.recurrent_oml import RecurrentOML
from reference.experiments import drawing, figure_csv, measures
from reference.experiments.beyond import values
from reference.experiments.claims import Report, claim, summary, table
from reference.experiments.jobs import Job, Settings, Training
from reference.experiments.run_setup import RunSetup
from reference.experiments.thesis import as_written

SHARED = {"n_actions": 2, "learning_rate": 3e-3, "step_size": 3e-4}
VARIANTS: dict[str, tuple[str, Settings]] = {
    "Recurrent": (drawing.BLUE, {}),
    "Feed-forward": (drawing.ORANGE, {"recurrent": False}),
    "Recurrent, not trained": (
        drawing.GREY,
        {"learning_rate": 0.0, "rule_learning_rate": 3e-3, "step_size": 3e-3},
    ),
}


def jobs(setup: RunSetup) -> list[Job]:
    return [job for name in VARIANTS for job in _trainings(setup, name)]


def report(setup: RunSetup) -> Report:
    world, example = RingWorld(), _trainings(setup, "Recurrent")[0]
    curves = {name: setup.gather(_trainings(setup, name)) for name in VARIANTS}
    late = {name: measures.late_mean(curve, "error") for name, curve in curves.items()}
    limit, places = world.memoryless_error(), np.arange(world.n_places)
    caption = (
        f"A random walk on a ring of {world.n_places} places, seeing only a lamp at place 0; "
        f"discount {world.discount}. {example.settings['widths'][0]} tanh units, k = 25, "
        f"{len(late['Recurrent'])} seeds. Left: geometric means. Right: the mean prediction over "
        f"the last {drawing.count(example.piece)} steps. Bands are 95% intervals."
    )
    figure, ((left, right),) = drawing.new_figure(
        "Appendix A: a value function that needs memory", caption, columns=2, size=(10, 4.4)
    )
    for name, curve in curves.items():
        colour = VARIANTS[name][0]
        drawing.band(left, curve["step"][0], curve["error"], name, colour, log=True)
        means = curve["total"][:, -1] / np.maximum(curve["visits"][:, -1], 1)
        drawing.band(right, places, means[..., 1], name, colour, marker=".")
    drawing.level(left, limit, "Best without memory")
    left.set(ylabel="Mean squared error from the true values", yscale="log")
    drawing.steps_axis(left)
    left.legend(frameon=False, loc="upper right", ncols=2)
    left.margins(y=0.1)
    truth = right.plot(places, world.values()[:, 1], "kx", markersize=9, label="True value")
    figure_csv.note(right, "True value", places, world.values()[:, 1])
    right.set(xlabel="Place (hidden from the learner)", ylabel="Value of stepping right")
    right.legend(handles=truth, frameon=False)

    claims = [
        claim(
            "gvf-recurrent",
            "A recurrent RLN approaches the true values (its error over the last tenth, as a "
            "share of the least that is possible without memory)",
            late["Recurrent"] / limit,
            below=0.1,
        ),
        claim(
            "gvf-feed-forward",
            "A feed-forward RLN does not (the same share)",
            late["Feed-forward"] / limit,
            above=0.9,
        ),
        claim(
            "gvf-meta-gradient",
            "The memory is learned: an untrained recurrence ends with more error (the difference)",
            late["Recurrent, not trained"] - late["Recurrent"],
            above=0,
        ),
    ]
    rows = [(name, summary(error)) for name, error in late.items()]
    rows.append(("Best without memory, exact", f"{limit:.3g}"))
    notes = table(("RLN", "value error, last tenth"), rows)
    return Report(figure, claims, notes, protocol=as_written.OURS)


def _trainings(setup: RunSetup, name: str) -> list[Training]:
    widths = setup.widths(smoke=(8,), quick=(32,), thesis=(32,))
    return setup.trainings(
        Training(
            RecurrentOML,
            {**SHARED, "widths": widths, **VARIANTS[name][1]},
            RingWorld,
            {},
            setup.seeds(smoke=3, quick=5, thesis=30),
            setup.steps(smoke=1_000, quick=200_000, thesis=1_000_000),
            piece=setup.pick(smoke=250, quick=5_000, thesis=10_000),
            measure=values.value_error,
        )
    )
