"""Noticing that a run overshoots or diverges, and saying so once."""

import os
import sys
import warnings
import zipfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

from reference.backend import Array, to_host
from reference.runtime import npz

BLOW_UP = 100
"""A run has diverged once an error exceeds this many times the scale of its stream so far."""
STATE_SHARE = 0.1
"""The scale is the largest of 1, any |target|, and this share of any |entry of a state|.

An untrained network's predictions are about as large as its inputs, and that is no divergence.
"""
LEARNERS = "reference.runtime", "reference.beyond"


class OvershootWarning(RuntimeWarning):
    """An update of the head made its own error larger, or would have but for the guard."""


class DivergenceWarning(RuntimeWarning):
    """A run's error became huge or not finite."""


class Health:
    """One entry for each run, on the host. A step of −1 means that it has not happened."""

    def __init__(self, n_runs: int) -> None:
        self.target_scale = np.ones(n_runs)
        self.overshot_at = np.full(n_runs, -1, np.int64)
        self.diverged_at = np.full(n_runs, -1, np.int64)

    def is_watching(self) -> bool:
        """Whether a gain above 1 can still be news."""
        return -1 in self.overshot_at.tolist()

    def observe(
        self,
        first_step: int,
        stream: tuple[Array, Array],
        predictions: Array,
        gains: Array,
        likely_causes: Callable[[int], list[str]],
        bare_rule: str | None = None,
    ) -> None:
        """Look at a piece of the stream, and warn of anything new.

        stream: the states, (R, T, n), and what the predictions are `expected` to be near, (R, T).
        That and the last three arguments are from the `Learner`'s methods of those names.
        """
        (states, expected), gains = stream, to_host(gains)
        errors = abs(to_host(predictions - expected))
        sizes = to_host(abs(expected)).astype(float)
        if STATE_SHARE * max(float(states.max()), -float(states.min())) > self.target_scale.min():
            sizes = np.maximum(sizes, STATE_SHARE * to_host(abs(states).max(axis=-1)).astype(float))
        if first_step == 0:  # Nothing has been learned yet, so nothing can have diverged.
            large = np.isfinite(errors[:, 0]) & (errors[:, 0] > BLOW_UP * sizes[:, 0].clip(1))
            sizes[large, 0] = errors[large, 0]
        scale = np.maximum(np.maximum.accumulate(sizes, axis=1), self.target_scale[:, None])
        self.target_scale[...] = scale[:, -1]

        warned = (self.overshot_at >= 0).any()
        overshot = _mark(self.overshot_at, gains > 1, first_step)
        diverged = _mark(self.diverged_at, ~(errors <= BLOW_UP * scale), first_step)
        # What comes after a divergence is its effect, and says nothing of the step sizes.
        ends = np.where(self.diverged_at < 0, gains.shape[1], self.diverged_at - first_step)
        overshot = [(t, run) for run, t in overshot if t <= ends[run]]
        if overshot and not warned:
            t, run = min(overshot)
            step, ahead = first_step + t, gains[run, t : ends[run] + 1]
            if bare_rule:
                news = f"was about to overshoot at step {step}, {_lowered(ahead[0], bare_rule)}"
            else:
                news = f"overshoots at step {step}: {_overshoot(ahead, likely_causes(step))}"
            warn(OvershootWarning(f"run {run} {news}"))
        for run, t in diverged:
            step = first_step + t
            cause = f"{' or '.join([*likely_causes(step), 'the scale of the states'])} is too large"
            first = int(self.overshot_at[run])
            if not bare_rule and 0 <= first <= step:
                remedy = " or ".join(["step_size", *likely_causes(first)])
                cause = f"the head overshot, first at step {first}; lower {remedy}"
            what = (
                f"run {run} diverged at step {step}, when it predicted "
                f"{float(predictions[run, t]):.3g} and about "
                f"{float(expected[run, t]):.3g} was expected"
            )
            warn(DivergenceWarning(f"{what}. Likely cause: {cause}."))


def spare(path: str | os.PathLike[str], diverged: Array) -> None:
    """Refuse to write runs that have `diverged`, (R,), over a checkpoint in which they had not."""
    if not diverged.any() or not Path(path).is_file():
        return
    try:
        with zipfile.ZipFile(path) as archive:
            good = npz.Saved(archive).read("diverged_at", (None,), "int64", 2**24) < 0
    except npz.DAMAGE:
        return
    if (good & diverged if len(good) == len(diverged) else good).any():
        raise npz.CheckpointError(
            f"{_runs(diverged)} diverged, and {path} holds a checkpoint that had not, so it is "
            "kept. Go on from that with lower rates, or save this under another name"
        )


def recall(diverged: Array) -> None:
    """Say that a learner which is now opened had runs that `diverged`, (R,)."""
    if diverged.any():
        warn(DivergenceWarning(f"{_runs(diverged)} had diverged before this learner was stored"))


def _runs(chosen: Array) -> str:
    return f"run {' and '.join(map(str, np.flatnonzero(chosen)))}"


def _lowered(divisor: float, bare_rule: str) -> str:
    return (
        f"so its step_size was divided by {divisor:.2g} until the window's end. It will be "
        "lowered again as needed, and each window's cuts can leave it up to 4 times lower. For "
        f"the thesis's bare rule, pass {bare_rule}. States far larger than 1 are learned slowly: "
        "scale them, or use reference.estimators."
    )


def _overshoot(gains: Array, rates: list[str]) -> str:
    """What to say, given the gains from that step on, and the rates that can have raised them."""
    remedy = "Scale the states down."
    if np.isfinite(gains[0]):
        divisor = 2 * float(gains[np.isfinite(gains)].max())
        remedy = f"Divide step_size by {divisor:.2g} or more, or scale the states down."
    if rates:
        remedy += f" If learning made the sum grow, lower {' or '.join(rates)}."
    return (
        f"the sum of step_size * feature^2 is {gains[0]:.3g}, and above 1 an "
        f"unclipped update makes its own error larger. {remedy} Or leave max_gain at its default."
    )


def warn(warning: Warning) -> None:
    """Point at the line that called into a learner."""
    level = 2
    while sys._getframe(level - 1).f_globals.get("__package__") in LEARNERS:
        level += 1
    warnings.warn(warning, stacklevel=level)


def _mark(first_at: Array, happened: Array, first_step: int) -> list[tuple[int, int]]:
    """Record the runs where something happens for the first time; return each (run, offset)."""
    if not happened.any():
        return []
    runs = np.flatnonzero(happened.any(axis=1) & (first_at < 0))
    offsets = happened[runs].argmax(axis=1)
    first_at[runs] = first_step + offsets
    return list(zip(runs.tolist(), offsets.tolist(), strict=True))
