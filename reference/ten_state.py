"""The ten-state Markov process: Javed 2020, Section 5.1.1.

The states lie on a ring. At each step the process moves on with probability 0.2, so it dwells for
5 steps on average. The thesis's text names only 3 and 3.1, which lie opposite each other; the
other states, and all the targets, are ours.
"""

import numpy as np

from reference.backend import Array

STATES = (1.0, 2.0, 3.0, 4.0, 5.0, 4.5, 3.5, 3.1, 2.5, 1.5)
TARGETS = (0.5, -1.0, 2.0, 1.0, -0.5, 1.5, -1.5, -2.0, 0.0, 1.0)


def walk(
    place: Array, rng: np.random.Generator, steps: int, n_states: int = 10, chance: float = 0.2
) -> Array:
    """The next places on the ring, (steps,), which index its states. `place`, (1,), moves too."""
    moves = rng.random(steps) < chance
    places = np.cumsum(np.concatenate([place, moves])) % n_states
    place[...] = places[-1]
    return places[1:]
