"""What tells LwB's readings apart, beside their error: the features' and the head's health."""

import numpy as np

from reference import pln, representation
from reference.backend import to_host
from reference.experiments.jobs import State
from reference.experiments.thesis import ring_runs
from reference.runtime.lwb import LwB
from reference.runtime.oml import OML
from reference.runtime.streams import TenStateRing


def snapshot(learner: LwB | OML, stream: TenStateRing, steps: int) -> State:
    """`ring_runs.snapshot`, and on the ten states: the share of units `dead`, and the mean `gain`.

    One update of the head removes 2 · gain of its error on a state (see `pln.gain`).
    """
    result = ring_runs.snapshot(learner, stream, steps)
    states = np.broadcast_to(stream.all_states, (*learner.runs, *stream.all_states.shape))
    features = learner.features(states)
    with np.errstate(all="ignore"):
        step_size, l1, _ = learner.predictor().rule()
        gain = pln.gain(features, pln.Rule(to_host(step_size)[:, None], to_host(l1)[:, None]))
        return result | {
            "dead": representation.dead_share(features),
            "gain": gain.mean(axis=(1, 2)),
        }
