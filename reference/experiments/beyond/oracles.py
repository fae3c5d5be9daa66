"""Measures that know what the learner cannot: the true values, or the targets as they are now."""

import numpy as np

from reference import osr
from reference.backend import to_host
from reference.beyond.lamp_world import RingWorld
from reference.experiments.engine.jobs import State
from reference.experiments.engine.measures import squared_errors
from reference.runtime.baselines import ERRLN
from reference.runtime.learner import Learner
from reference.runtime.streams import OnlineSineRegression


def value_error(learner: Learner, stream: RingWorld, steps: int) -> State:
    """The piece's mean squared `error`; each place and action's `visits` and `total` prediction."""
    states, cumulants = stream.take(steps)
    predictions, values = learner.run(states, cumulants), stream.values()
    places, actions = stream.locate(states)
    cells = np.eye(values.size)[2 * places + actions].reshape(*places.shape, *values.shape)
    return {
        "error": squared_errors(predictions, values[places, actions]).mean(axis=1),
        "visits": cells.sum(axis=1),
        "total": (cells * predictions[..., None, None]).sum(axis=1),
    }


def relabelled_loss(learner: ERRLN, stream: OnlineSineRegression, steps: int) -> State:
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
