"""Whether stale targets are what hurts replay, as Javed 2020, Section 4.3.2 suspects."""

from dataclasses import replace

from reference.experiments import drawing, measures
from reference.experiments.beyond import relabelling
from reference.experiments.claims import Report, claim, summary, table
from reference.experiments.jobs import Job, Training
from reference.experiments.run_setup import RunSetup
from reference.experiments.thesis import as_written, sine
from reference.experiments.tuning import Search

STALE, FRESH = "Targets as they were", "Targets kept up to date"
COLOURS = {STALE: drawing.GREEN, FRESH: drawing.PINK}


def searches(setup: RunSetup) -> list[Search]:
    return [sine.search(setup, "ER-RLN")]


def jobs(setup: RunSetup) -> list[Job]:
    return [job for name in COLOURS for job in _trainings(setup, name)]


def report(setup: RunSetup) -> Report:
    curves = {name: setup.gather(_trainings(setup, name)) for name in COLOURS}
    buffer = _trainings(setup, STALE)[0].settings["buffer_size"]
    caption = (
        f"{sine.sizes(setup)} ER-RLN has the settings of Figure 4.3, with a buffer of {buffer:,}. "
        "An oracle rewrites the stored targets before each replay. Bands are 95% t intervals."
    )
    figure, ((axes,),) = drawing.new_figure("Do stale targets hurt replay?", caption)
    for name, curve in curves.items():
        drawing.band(axes, curve["step"][0], curve["loss"], name, COLOURS[name])
    drawing.steps_axis(axes)
    axes.set(ylabel="Mean squared error", ylim=(0, 7))
    axes.legend(frameon=False)
    late = {name: measures.late_mean(curve) for name, curve in curves.items()}
    text = "Stale targets hurt replay (the share of ER-RLN's last loss that fresh ones save)"
    claims = [claim("replay-stale-targets-hurt", text, 1 - late[FRESH] / late[STALE], above=0)]
    notes = table(("buffer", "loss, last tenth"), [(name, summary(x)) for name, x in late.items()])
    protocol = as_written.OURS | sine.protocol(setup, ["ER-RLN"])
    return Report(figure, claims, notes, protocol=protocol)


def _trainings(setup: RunSetup, name: str) -> list[Training]:
    jobs = sine.trainings(setup, "ER-RLN")
    return (
        [replace(job, measure=relabelling.online_loss) for job in jobs] if name == FRESH else jobs
    )
