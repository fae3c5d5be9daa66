"""Whether stale targets are what hurts replay, as Javed 2020, Section 4.3.2 suspects."""

from dataclasses import replace

from reference.experiments import drawing
from reference.experiments.beyond import oracles
from reference.experiments.engine import measures
from reference.experiments.study import Page, Results, Study
from reference.experiments.thesis import as_written, sine

STALE, FRESH = "Targets as they were", "Targets kept up to date"
REPLAY = sine.METHODS["ER-RLN"]
RELABELLED = replace(sine.PROBLEM, measure=oracles.relabelled_loss)
METHODS = {STALE: REPLAY, FRESH: replace(REPLAY, problem=RELABELLED, colour=drawing.PINK)}
STUDY = Study(sine.PROBLEM, METHODS, as_written.OURS)


def report(results: Results, page: Page) -> None:
    buffer = results.runs[results.ours[0]].settings["buffer_size"]
    caption = (
        f"{sine.sizes(results)} ER-RLN has the settings of Figure 4.3, with a buffer of {buffer:,}."
        " An oracle rewrites the stored targets before each replay. Bands are 95% t intervals."
    )
    axes = page.panels("Do stale targets hurt replay?", caption)
    page.over_steps(axes, "loss", "Mean squared error")
    axes.set_ylim(0, 7)
    axes.legend(frameon=False)
    late = results.map(measures.late_mean)
    text = "Stale targets hurt replay (the share of ER-RLN's last loss that fresh ones save)"
    saved = late.minus(STALE, FRESH, lambda stale, fresh: 1 - fresh / stale)
    page.claim("replay-stale-targets-hurt", text, saved, above=0)
    page.table(("buffer", "loss, last tenth"), late.items())
