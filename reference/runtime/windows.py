"""Cutting a stream, however it arrives, into a learner's windows.

A learner says how to `unroll` a window, and what happens at the end of a whole one. A window that
the stream has only begun is unrolled at full length, with leftovers in its empty rows, and again
when more arrives. No row depends on a later one, and the arithmetic is always the same, so the
results are bit-identical wherever the stream is cut.
"""

from types import ModuleType
from typing import Any

import numpy as np

from reference.backend import Array
from reference.runtime import interrupts
from reference.runtime.checkpoint import Resumable
from reference.runtime.health import Health
from reference.runtime.preview import Preview


class Windowed(Resumable):
    """The part of a learner that fills its open window, and ends it when it is full."""

    xp: ModuleType
    window_states: Array  # (R, longest window, n)
    window_targets: Array  # (R, longest window)
    filled: int  # The steps in the open window.
    deferred: int  # How many of those `learn_one` has only written there, and not yet run.
    health: Health
    preview: Preview

    # What a subclass supplies.

    def window_length(self) -> int:
        """The length of the window that is now open."""
        raise NotImplementedError

    def unroll(self, states: Array, targets: Array) -> Any:
        """Run a window, changing nothing. The result, a trace, has `predictions`, (R, k)."""
        raise NotImplementedError

    def end_window(self, trace: Any) -> None:
        """Do all that happens between two windows."""
        raise NotImplementedError

    def likely_causes(self, step: int) -> list[str]:
        """The settings, other than γ, that have acted by this step and may be too large."""
        raise NotImplementedError

    # What a subclass may change.

    def gains(self, trace: Any) -> Array | None:
        """Each step's gain, or with a guard the number that its γ was divided by: (k, R, 1).

        A value above 1 means that the head overshot, or would have without the guard.
        """
        return None

    def bare_rule(self) -> str | None:
        """The argument that would turn the guard off, if there is one."""
        return None

    def expected(self, first_step: int, states: Array, targets: Array) -> Array:
        """What sound predictions of these steps are near, for judging divergence: (R, T)."""
        return targets

    # What a subclass inherits.

    def unroll_open_window(self) -> Any:
        """The open window's trace. Only its first `filled` steps mean anything."""
        length = self.window_length()
        return self.unroll(self.window_states[:, :length], self.window_targets[:, :length])


def feed(learner: Windowed, states: Array, targets: Array, predictions: Array) -> int:
    """Run steps until they end or a signal comes, and return their number.

    states: (R, T, n).  targets, predictions: (R, T).  The first `learner.deferred` are in the
    window already. Whatever is raised, the learner stays whole.
    """
    first_step, done, total = learner.steps - learner.deferred, 0, targets.shape[1]
    gains, watching = learner.xp.zeros(targets.shape, targets.dtype), learner.health.is_watching()
    with interrupts.Held() as held, np.errstate(all="ignore"):  # `Health` reports what matters.
        try:
            while done < total and not held.waiting:
                length, start = learner.window_length(), learner.filled - learner.deferred
                count = min(length - start, total - done)
                rows, new = slice(start, start + count), slice(done, done + count)
                learner.window_states[:, rows] = states[:, new]
                learner.window_targets[:, rows] = targets[:, new]
                trace = learner.unroll_open_window()
                predictions[:, new] = trace.predictions[:, rows]
                if watching and (found := learner.gains(trace)) is not None:
                    gains[:, new] = found[rows, :, 0].T
                _move_on(learner, first_step + new.stop, rows.stop % length, trace)
                done = new.stop
        finally:
            if done:
                seen = states[:, :done]
                stream = seen, learner.expected(first_step, seen, targets[:, :done])
                results = predictions[:, :done], gains[:, :done]
                causes = learner.likely_causes, learner.bare_rule()
                learner.health.observe(first_step, stream, *results, *causes)
    return done


def catch_up(learner: Windowed, new: int = 0) -> None:
    """Run the steps that `learn_one` has counted, and `new` ones after them."""
    if learner.deferred or new:
        rows = slice(learner.filled - learner.deferred, learner.filled + new)
        states, targets = learner.window_states[:, rows], learner.window_targets[:, rows]
        while not feed(learner, states.copy(), targets.copy(), learner.xp.empty_like(targets)):
            pass


def set_counters(learner: Windowed, steps: int, filled: int, deferred: int) -> None:
    """Set the counters in one operation, which Ctrl-C cannot split, and with no checks to pay."""
    vars(learner).update(steps=steps, filled=filled, deferred=deferred)


def _move_on(learner: Windowed, steps: int, filled: int, trace: Any) -> None:
    """Count, and learn if the window is whole. A user's function raises before any change."""
    before = learner.steps, learner.filled, learner.deferred
    set_counters(learner, steps, filled, 0)
    if filled == 0:
        learner.preview.place = None
        try:
            learner.end_window(trace)
        except BaseException:
            set_counters(learner, *before)
            raise
