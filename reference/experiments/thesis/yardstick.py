"""The Bayes filter's loss on the streams that the learners see."""

import numpy as np

from reference.beyond.bayes import BayesFilter
from reference.experiments.engine.jobs import State
from reference.runtime.streams import OnlineSineRegression


def filter_loss(n_functions: int, seed: int, steps: int, piece: int) -> State:
    """One run's `loss` and `step`, a piece at a time, on the stream of `Training.start`."""
    stream = OnlineSineRegression(n_functions, rng=(seed, 0))
    bayes, losses, ends = BayesFilter(stream), [], []
    while stream.steps < steps:
        states, targets = stream.take(min(piece, steps - stream.steps))
        losses.append(np.mean((bayes.run(states, targets) - targets) ** 2))
        ends.append(stream.steps)
    return {"loss": np.array(losses), "step": np.array(ends)}
