"""ER-RLN with an oracle that keeps the targets in its buffer up to date."""

import numpy as np

from reference import osr
from reference.backend import to_host
from reference.experiments.jobs import State
from reference.experiments.measures import squared_errors
from reference.runtime.baselines import ERRLN
from reference.runtime.streams import OnlineSineRegression


def online_loss(learner: ERRLN, stream: OnlineSineRegression, steps: int) -> State:
    """The piece's mean `loss`. Each replay sees the earlier windows under the current functions."""
    total, end = np.zeros(learner.runs), stream.steps + steps
    while stream.steps < end:
        states, targets = stream.take(min(learner.k - learner.filled, end - stream.steps))
        relabel(learner, stream)
        total += squared_errors(learner.run(states, targets), targets).sum(axis=1)
    return {"loss": total / steps}


def relabel(learner: ERRLN, stream: OnlineSineRegression) -> None:
    """Give each stored state the target that the stream would give it now."""
    states = to_host(learner.buffer_states)
    ids = states[..., 1:].argmax(axis=-1)
    functions = np.take_along_axis(stream.functions, ids[..., None], axis=1)
    learner.buffer_targets[...] = learner.xp.asarray(osr.evaluate(functions, states[..., 0]))
