"""A linear tracker in the four rooms, beside the best fixed solution."""

import numpy as np

from reference import pln, window
from reference.backend import Array
from reference.beyond import four_rooms
from reference.beyond.four_rooms import FourRooms
from reference.experiments.engine.jobs import State

PIECE = 1000


def track(dwells: list[float], step_size: float, seed: int, steps: int) -> State:
    """One run at each dwell. The tracker starts from the fixed solution. It is Eq. 4.5 with ω = 0.

    Returns the mean loss of the `tracker` and of the `fixed` solution, each (dwells,). `cells`,
    (dwells, 10, 10), is the mean error that the tracker would make at each cell, with the map
    flipped so that the agent is in the room where x and y are positive.
    """
    streams = [FourRooms(dwell, rng=(seed, i)) for i, dwell in enumerate(dwells)]
    fixed, rule = four_rooms.best_fixed(), pln.Rule(np.array([step_size]), np.zeros(1))
    head, (tracker_loss, fixed_loss) = np.tile(fixed, (len(dwells), 1)), np.zeros((2, len(dwells)))
    first, second = 0.0, 0.0
    for done in range(0, steps, PIECE):
        pieces = (stream.take(min(PIECE, steps - done)) for stream in streams)
        states, targets = map(np.stack, zip(*pieces, strict=True))
        trace = window.forward([], head, rule, states, targets)
        head = trace.heads[-1]
        tracker_loss += window.loss(trace) / steps
        fixed_loss += ((states @ fixed - targets) ** 2).sum(axis=1) / steps
        flipped = window.runs_first(trace.heads[:-1] * np.sign(trace.features))
        first += flipped.sum(axis=-2) / steps
        second += flipped.swapaxes(-1, -2) @ flipped / steps
    s, y = four_rooms.table()
    squares = np.einsum("rci,...ij,rcj->...rc", s, second, s)
    cells = squares - 2 * y * np.einsum("rci,...i->...rc", s, first) + y**2
    return {"tracker": tracker_loss, "fixed": fixed_loss, "cells": cells}


def crossover(dwells: Array, ratios: Array) -> float:
    """The dwell past which `ratios` stay below 1, between grid points on log axes. Or NaN."""
    behind = np.flatnonzero(ratios >= 1)
    if len(behind) == 0 or behind[-1] == len(ratios) - 1:
        return np.nan
    around = [behind[-1] + 1, behind[-1]]
    return float(np.exp(np.interp(0, np.log(ratios[around]), np.log(dwells[around]))))
