"""Whether stale targets are what hurts replay, as Javed 2020, Section 4.3.2 suspects."""

from dataclasses import replace

from reference.experiments import drawing
from reference.experiments.beyond import oracles
from reference.experiments.claims import Findings, claim, summary, table
from reference.experiments.engine import measures
from reference.experiments.study import Results, Study
from reference.experiments.thesis import as_written, sine

STALE, FRESH = "Targets as they were", "Targets kept up to date"
REPLAY = sine.METHODS["ER-RLN"]
RELABELLED = replace(sine.PROBLEM, steps=sine.SLOW_STEPS, measure=oracles.relabelled_loss)
METHODS = {STALE: REPLAY, FRESH: replace(REPLAY, problem=RELABELLED, colour=drawing.PINK)}
STUDY = Study(sine.PROBLEM, METHODS, as_written.OURS)


def report(results: Results) -> Findings:
    buffer = results.runs[results.ours[0]].settings["buffer_size"]
    caption = (
        f"{sine.sizes(results)} ER-RLN has the settings of Figure 4.3, with a buffer of {buffer:,}."
        " An oracle rewrites the stored targets before each replay. Bands are 95% t intervals."
    )
    figure, ((axes,),) = drawing.new_figure("Do stale targets hurt replay?", caption)
    for name, curve in results.items():
        drawing.band(axes, curve["step"][0], curve["loss"], name, results.colour(name))
    drawing.steps_axis(axes)
    axes.set(ylabel="Mean squared error", ylim=(0, 7))
    axes.legend(frameon=False)
    late, claims = {name: measures.late_mean(curve) for name, curve in results.items()}, []
    if len(late) == len(METHODS):
        text = "Stale targets hurt replay (the share of ER-RLN's last loss that fresh ones save)"
        claims = [claim("replay-stale-targets-hurt", text, 1 - late[FRESH] / late[STALE], above=0)]
    notes = table(("buffer", "loss, last tenth"), [(name, summary(x)) for name, x in late.items()])
    return Findings(figure, claims, [notes])
