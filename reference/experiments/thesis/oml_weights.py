"""Write the weights that OML ends with in the first seed of Figure 4.3:

    python -m reference.experiments.thesis.oml_weights plots/thesis/oml_weights.npz

The run is saved in plots/runs like any other, so it resumes, and the figure shares it.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from reference.experiments.engine import folders, runner, workers
from reference.experiments.engine.jobs import Training
from reference.experiments.engine.options import SCALES, Options
from reference.experiments.engine.pipeline import SECONDS_BETWEEN_SAVES
from reference.experiments.engine.plan import Plan
from reference.experiments.engine.store import Store
from reference.experiments.thesis import figure_4_3
from reference.runtime import npz


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description="Write the weights of Figure 4.3's first OML.")
    parser.add_argument("file", type=Path, help="the .npz file to write")
    parser.add_argument("--scale", choices=SCALES, default="thesis", help="default: thesis")
    args = parser.parse_args(argv)
    (job,) = Plan(figure_4_3.STUDY, Options(scale=args.scale, seeds=1)).reported("OML")
    store = Store(folders.PLOTS)
    with workers.local(1) as pool, folders.Locks() as locks:
        locks.hold(folders.PLOTS)
        runner.run([job], store, pool, SECONDS_BETWEEN_SAVES[args.scale], "Running")
        state = store.load(job)
    assert isinstance(job, Training) and state
    weights = {name: of_runs[0] for name, of_runs in job.trained(state).get_weights().items()}
    with npz.replacing(args.file) as file:
        np.savez_compressed(file, **weights)


if __name__ == "__main__":
    main()
