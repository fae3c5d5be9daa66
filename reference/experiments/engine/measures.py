"""What a training records of each piece of its stream."""

import numpy as np

from reference.backend import Array
from reference.experiments.engine.jobs import State
from reference.runtime.learner import Learner
from reference.runtime.streams import Stream

CAP = 1e4
"""A squared error counts as at most this, so that a diverged run stays in a mean, and spoils it."""
DECAY = 0.97
"""Of the running loss in Javed 2020, Figure 4.3."""


def squared_errors(predictions: Array, targets: Array, cap: Array | float = CAP) -> Array:
    """(ŷ − y)², with `cap` in place of anything larger or not a number."""
    with np.errstate(all="ignore"):
        return np.fmin((predictions - targets) ** 2, cap)


def online_loss(learner: Learner, stream: Stream, steps: int) -> State:
    """The piece's mean `loss`, and `recent`: where a running loss that began it at 0 would end."""
    states, targets = stream.take(steps)
    return _of_piece(squared_errors(learner.run(states, targets), targets))


def loss_in_any_units(learner: Learner, stream: Stream, steps: int) -> State:
    """`online_loss`, with a cap that is CAP times the piece's largest squared target."""
    states, targets = stream.take(steps)
    cap = CAP * np.maximum(1, (targets**2).max(axis=1, keepdims=True))
    return _of_piece(squared_errors(learner.run(states, targets), targets, cap))


def _of_piece(losses: Array) -> State:
    weights = (1 - DECAY) * DECAY ** np.arange(losses.shape[1])[::-1]
    return {"loss": losses.mean(axis=1), "recent": (losses * weights).sum(axis=1)}


def running_loss(curves: State) -> Array:
    """The mean over each piece of  zₜ = 0.97 zₜ₋₁ + 0.03 lossₜ,  (R, pieces).

    Summing the recurrence over a piece of T steps gives  Σ z = Σ loss + (z₀ − z_T) · 0.97 / 0.03.
    """
    means, start = curves["loss"].copy(), curves["loss"][:, 0]
    for i, steps in enumerate(np.diff(curves["step"][0], prepend=0)):
        end = DECAY**steps * start + curves["recent"][:, i]
        means[:, i] += (start - end) * DECAY / (1 - DECAY) / steps
        start = end
    return means


def late_mean(curves: State, name: str = "loss", share: float = 0.1) -> Array:
    """A curve's mean over the pieces that end in the last `share` of the steps, (R,)."""
    ends = curves["step"][0]
    late = ends > (1 - share) * ends[-1]
    return np.average(curves[name][:, late], axis=1, weights=np.diff(ends, prepend=0)[late])


def paired(*curves: State) -> list[State]:
    """The runs on the seeds that all of these have."""
    runs = min(len(each["step"]) for each in curves)
    return [{name: array[:runs] for name, array in each.items()} for each in curves]


def length(curves: State) -> int:
    """The steps of each run."""
    return int(curves["step"][0, -1])


def until(curves: State, steps: float) -> State:
    """The curves as they were after this many steps, or after the first piece."""
    pieces = max(1, np.count_nonzero(curves["step"][0] <= steps))
    return {name: curve[:, :pieces] for name, curve in curves.items() if curve.ndim > 1}


def first_half(curves: State) -> State:
    """The curves as they were halfway."""
    return until(curves, length(curves) / 2)
