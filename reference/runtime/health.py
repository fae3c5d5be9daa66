"""Noticing that a run overshoots or diverges, and saying so once."""

import warnings

import numpy as np

from reference.backend import Array, to_host

BLOW_UP = 100
"""A run has diverged once an error exceeds this many times max(1, the largest |target| so far)."""


class OvershootWarning(RuntimeWarning):
    """An update of the head made its own error larger."""


class DivergenceWarning(RuntimeWarning):
    """A run's error became huge or not finite."""


class Health:
    """One entry for each run, on the host. A step of −1 means that it has not happened."""

    def __init__(self, n_runs: int) -> None:
        self.target_scale = np.ones(n_runs)
        self.overshot_at = np.full(n_runs, -1, np.int64)
        self.diverged_at = np.full(n_runs, -1, np.int64)

    def observe(self, first_step: int, predictions: Array, targets: Array, gains: Array) -> None:
        """Look at a piece of the stream, each array (R, T), and warn of anything new."""
        predictions, targets, gains = to_host(predictions), to_host(targets), to_host(gains)
        scale = np.maximum(np.maximum.accumulate(abs(targets), axis=1), self.target_scale[:, None])
        self.target_scale[...] = scale[:, -1]
        with np.errstate(all="ignore"):
            errors = abs(predictions - targets)
        warned = (self.overshot_at >= 0).any()
        overshot = _mark(self.overshot_at, gains > 1, first_step)
        diverged = _mark(self.diverged_at, ~(errors <= BLOW_UP * scale), first_step)
        if overshot and not warned:
            run, t = min(overshot, key=lambda event: event[1])
            message = (
                f"run {run} overshoots at step {first_step + t}: the sum of step_size * feature^2 "
                f"is {gains[run, t]:.3g}, and above 1 an update makes its own error larger. "
                f"Divide step_size by {2 * gains[run].max():.2g} or more, or scale the states down."
            )
            warnings.warn(message, OvershootWarning, stacklevel=3)
        for run, t in diverged:
            message = (
                f"run {run} diverged at step {first_step + t}, with an error of "
                f"{errors[run, t]:.3g}. Likely cause: {self._cause(run)}."
            )
            warnings.warn(message, DivergenceWarning, stacklevel=3)

    def _cause(self, run: int) -> str:
        if 0 <= self.overshot_at[run] <= self.diverged_at[run]:
            return f"the head overshot, first at step {self.overshot_at[run]}; lower step_size"
        return "learning_rate, or the scale of the states, is too large"


def _mark(first_at: Array, happened: Array, first_step: int) -> list[tuple[int, int]]:
    """Record the runs where something happens for the first time; return each (run, offset)."""
    runs = np.flatnonzero(happened.any(axis=1) & (first_at < 0))
    offsets = happened[runs].argmax(axis=1)
    first_at[runs] = first_step + offsets
    return list(zip(runs.tolist(), offsets.tolist(), strict=True))
