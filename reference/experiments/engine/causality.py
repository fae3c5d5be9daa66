"""Whether a user's learner looks at a target before it predicts it."""

import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from reference.backend import Array, to_host
from reference.experiments.engine.guest_classes import GuestError

STEPS, PIECE = 5000, 400
CUTS = (0, 1, 2, 3, 13, 24, 49, 62, 99, 199, 255, 299, 399, 4900)
"""The targets change from each of these steps on, and at the last. Windows end at some, and the
late one is for a learner that first fills a buffer."""
PAIRS = 16
"""Chance separates this many runs from as many others once in 300 million times."""
SHIFT, ROUNDING = 10, 1e-6


def check(spec: str, build: Callable[[], Any], states: Array, targets: Array) -> None:
    """Raise a `GuestError` if a prediction moves when its own target, or a later one, changes.

    A learner may be random. So a prediction has moved only if all the runs with the changed targets
    lie on one side of all the others. A learner that does not move is cleared after a few runs.
    """
    shift, order = SHIFT * (abs(targets).max() or 1), np.random.default_rng(0)
    for cut in [*(each for each in CUTS if each < len(targets) - 1), len(targets) - 1]:
        start = cut - cut % PIECE
        changed = targets.copy()
        changed[cut:] -= np.copysign(shift, targets[cut:])
        runs = np.zeros((2, 0, cut + 1 - start))
        for _ in range(PAIRS):
            pair = np.zeros((2, 1, cut + 1 - start))
            for i in order.permutation(2):
                found = _predictions(build, states, (targets, changed)[i], start)
                pair[i] = found[: cut + 1 - start]
            runs = np.concatenate([runs, pair], axis=1)
            # How far all the runs of one kind lie above all those of the other.
            gaps = (runs.min(axis=1) - runs.max(axis=1)[::-1]).max(axis=0)
            if not (moved := gaps > ROUNDING * shift).any():
                break
        else:
            raise GuestError(
                spec,
                "looks at targets before it predicts them: prediction "
                f"{start + moved.argmax()} of a test stream moves when the targets from {cut} on "
                "change",
            )


def _predictions(build: Callable[[], Any], states: Array, targets: Array, start: int) -> Array:
    """A new learner's predictions for the piece from `start`, or NaN if it fails.

    Changed targets may well ruin it. If the true ones do too, the training that follows says so.
    """
    piece = slice(start, start + PIECE)
    learner, found = build(), np.full(len(targets[piece]), np.nan)
    with suppress(Exception, SystemExit), warnings.catch_warnings(action="ignore"):
        if start:
            learner.run(states[:start].copy(), targets[:start].copy())
        found[:] = to_host(learner.run(states[piece].copy(), targets[piece].copy()))
    return np.where(np.isfinite(found), found, np.nan)
