"""A world that is too big for its learner: Javed 2020, Figure 1.1.

Four rooms of 5×5 cells are the quadrants of the square [−1, 1]². A cell's target is its distance
from the centre along the grid, |x| + |y|, and its state is (x, y, 1). So a linear learner has
the capacity for any one room, and not for two.

At each step the agent goes through one of its room's two doors with probability 1 / dwell, and
then stands on a random cell of the room that it is in.
"""

from dataclasses import dataclass

import numpy as np

from reference.backend import Array
from reference.runtime import checks
from reference.runtime.settings import adjustable
from reference.runtime.streams import Stream

SIDE = 5


def observe(cells: Array) -> tuple[Array, Array]:
    """The states (..., 3) and targets (...) of cells (..., 2), given as coordinates."""
    return np.concatenate([cells, np.ones_like(cells[..., :1])], axis=-1), abs(cells).sum(axis=-1)


def table() -> tuple[Array, Array]:
    """Every state, (10, 10, 3), and its target, (10, 10), by row (y) and column (x)."""
    line = (np.arange(-SIDE, SIDE) + 0.5) / SIDE
    return observe(np.stack(np.meshgrid(line, line), axis=-1))


def best_fixed() -> Array:
    """The weights, (3,), with the least loss in the long run, when all cells are equally likely."""
    states, targets = table()
    return np.linalg.lstsq(states.reshape(-1, 3), targets.ravel())[0]


@dataclass(eq=False)
class FourRooms(Stream):
    """A visit to a room lasts `dwell` steps on average. The first room is random."""

    dwell: float = adjustable(100.0, checks.within("[1, inf)"))

    @property
    def n_inputs(self) -> int:
        return 3

    def advance(self, run: int, steps: int) -> tuple[Array, Array]:
        uniforms = self.rngs[run].random((steps, 4))
        leaves, door = uniforms[:, :1] < 1 / self.dwell, uniforms[:, 1:2] < 0.5
        flips = np.where(leaves & (door == [True, False]), -1, 1)
        rooms = np.cumprod(np.concatenate([self.room[run, None], flips]), axis=0)
        self.room[run] = rooms[-1]
        return observe(rooms[1:] * (np.floor(uniforms[:, 2:] * SIDE) + 0.5) / SIDE)

    def start(self) -> None:
        self.room = np.stack([rng.choice([-1, 1], size=2) for rng in self.rngs])  # Signs of x, y.

    def shapes_to_check(self, n_runs: int) -> dict[str, tuple[int, ...]]:
        return {"room": (n_runs, 2)}

    def arrays(self) -> dict[str, Array]:
        return {"room": self.room}
