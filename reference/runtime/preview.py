"""Predictions for one state at a time, without unrolling the open window for each.

A preview follows the window step by step on the side. Nothing is learned from it: the learner
still unrolls the whole window once it is full, so the two agree only to rounding.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, TypeAlias

from reference import mlp, pln
from reference.backend import Array
from reference.runtime import guard

Previewed: TypeAlias = tuple[Array, Callable[[Array], "PreviewStep"]]
"""A prediction, (R, 1), and a function from its target, (R, 1), to the step after."""
PreviewStep: TypeAlias = Callable[[Array], Previewed]
"""One step of a window, given its state, (R, n). It changes nothing."""


def head_step(
    layers: Sequence[mlp.Layer],
    head: Array,
    rule: pln.Rule | None,
    max_gain: float | None,
    state: Array,
) -> Previewed:
    """The step of a linear head that follows `rule`, or stands still."""
    features = mlp.forward(layers, state[:, None])[-1][:, 0]
    prediction = pln.predict(head, features)

    def then(target: Array) -> PreviewStep:
        if rule is None:
            return partial(head_step, layers, head, None, None)
        (own,) = guard.damp(features[None], rule, max_gain).each
        after = pln.update(head, features, prediction - target, own)
        return partial(head_step, layers, after, own, max_gain)

    return prediction, then


class _Place(NamedTuple):
    """How far a preview has come."""

    row: int
    step: PreviewStep
    asked: bytes = b""  # The latest state that this step was given,
    answer: Previewed | None = None  # and the result, in case the stream brings that state next.


class Preview:
    """Follows a learner's open window. With no `place`, it starts again from the first step."""

    place: _Place | None = None

    def predict(
        self, first_step: Callable[[], PreviewStep], states: Array, targets: Array, state: Array
    ) -> Array:
        """The prediction, (R, 1), for a state, (R, n), that follows the window's steps so far.

        states: (R, steps, n).  targets: (R, steps).
        """
        row, step, asked, answer = self.place or _Place(0, first_step())
        for t in range(row, targets.shape[1]):
            if answer is None or states[:, t].tobytes() != asked:
                answer = step(states[:, t])
            _, then = answer
            step, answer = then(targets[:, t, None]), None
        answer = step(state.copy())
        self.place = _Place(targets.shape[1], step, state.tobytes(), answer)
        return answer[0].copy()
