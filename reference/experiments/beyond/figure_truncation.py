"""Whether OML relapses because its gradient is truncated (Javed 2020, Section 5.1.3)."""

import numpy as np

from reference.experiments import drawing
from reference.experiments.beyond.ring_variants import Shuffled, Untruncated
from reference.experiments.claims import Report, claim, summary, table
from reference.experiments.jobs import Job, Training
from reference.experiments.run_setup import RunSetup
from reference.experiments.thesis import as_written, ring_methods, ring_runs
from reference.runtime.oml import OML
from reference.runtime.streams import TenStateRing

# A step size at which the head learns enough for the gradient through it to matter.
SETTINGS = {"k": 5, "learning_rate": 1e-3, "betas": (0.9, 0.99), "step_size": 1e-3, "l1": 1e-3}
VARIANTS = {
    "Truncated (OML)": (OML, TenStateRing, drawing.BLUE),
    "Sensitivity carried": (Untruncated, TenStateRing, drawing.GREEN),
    "Truncated, states shuffled": (OML, Shuffled, drawing.ORANGE),
}


def _trainings(setup: RunSetup, variant: str) -> list[Training]:
    learner, stream, _ = VARIANTS[variant]
    return setup.trainings(
        Training(
            learner,
            {"widths": setup.pick(smoke=(4,), quick=(16,) * 3, thesis=(16,) * 3), **SETTINGS},
            stream,
            {"encoding": "standard"},
            setup.seeds(smoke=3, quick=5, thesis=30),
            setup.steps(
                smoke=4 * ring_methods.PIECE, quick=600 * ring_methods.PIECE, thesis=4_000_000
            ),
            ring_methods.PIECE,
            ring_runs.snapshot,
        )
    )


def jobs(setup: RunSetup) -> list[Job]:
    return [job for variant in VARIANTS for job in _trainings(setup, variant)]


def report(setup: RunSetup) -> Report:
    curves = {variant: setup.gather(_trainings(setup, variant)) for variant in VARIANTS}
    late = {variant: ring_methods.late_error(curve) for variant, curve in curves.items()}
    truncated, carried, shuffled = late.values()
    job = _trainings(setup, "Truncated (OML)")[0]
    caption = (
        f"A {drawing.network(job.settings['widths'])} network, k = 5, standardised inputs, "
        f"{drawing.count(job.steps)} steps, {len(truncated)} seeds, the same settings in each "
        f"panel. {ring_methods.HOW_DRAWN}"
    )
    title = "Does truncation cause OML's relapses?"
    figure, (row,) = drawing.new_figure(title, caption, 1, 3, (11, 4.6), sharey=True)
    row[0].set_ylabel("Squared error on all ten states")
    for axes, (variant, curve) in zip(row, curves.items(), strict=True):
        ring_methods.draw(axes, curve, variant, VARIANTS[variant][2])
    cure = "cuts the error in the last quarter to under half (log₂ of the ratio)"
    claims = [
        claim("truncation-causes-relapses", f"Carrying the gradient across windows {cure}",
              np.log2(carried / truncated), below=-1),
        claim("correlation-causes-relapses", f"Shuffling the states {cure}",
              np.log2(shuffled / truncated), below=-1),
    ]  # fmt: skip
    rows = [
        (
            name,
            summary(late[name], log=True),
            summary(ring_methods.stray_share(curve)),
        )
        for name, curve in curves.items()
    ]
    notes = table(("variant", "error, last quarter", "share above 0.01"), rows)
    protocol = as_written.OURS | as_written.RING.protocol(_trainings(setup, "Truncated (OML)"), {})
    return Report(figure, claims, notes, protocol=protocol)
