"""How close a learner's predictions are to the true values of the ring world."""

import numpy as np

from reference.beyond.lamp_world import RingWorld
from reference.experiments.jobs import State
from reference.experiments.measures import squared_errors
from reference.runtime.learner import Learner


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
