"""A partially observable problem for Javed 2020, Appendix A, whose true values are known.

An agent steps left or right at random on a ring. One place has a lamp, and all that the agent
observes is whether it is there. The question is how soon it will next reach the lamp: the cumulant
is 1 on arrival, and the continuation is 0 at the lamp and `discount` elsewhere. To answer, the
agent has to count its steps since it left.
"""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from reference.backend import Array
from reference.runtime import checks
from reference.runtime.settings import adjustable, fixed
from reference.runtime.streams import Stream

MOVES = np.array([-1, 1])
"""What each action adds to the place. The lamp is at 0."""
MAX_PLACES = 1000


def _places(name: str, value: Any) -> int:
    return int(checks.number(name, checks.integer(name, value), f"[2, {MAX_PLACES}]"))


@dataclass(eq=False)
class RingWorld(Stream):
    """A state is (lamp, left, right, continuation), as in `gvf.split`; a target is Cₜ₊₁."""

    n_places: int = fixed(6, _places)
    _: KW_ONLY
    discount: float = adjustable(0.9, checks.probability)

    @property
    def n_inputs(self) -> int:
        return 4

    def advance(self, run: int, steps: int) -> tuple[Array, Array]:
        right = self.rngs[run].random(steps) < 0.5
        places = np.cumsum(np.concatenate([self.place[run], MOVES[1 * right]])) % self.n_places
        self.place[run] = places[-1]
        lamp = 1.0 * (places == 0)
        return np.stack([lamp[:-1], ~right, right, self.discount * (1 - lamp[:-1])], 1), lamp[1:]

    def values(self) -> Array:
        """q(place, action), (n_places, 2): the solution of  q = c′ + β′ mean(q′)."""
        lamp = 1.0 * (np.arange(self.n_places) == 0)
        arrivals = (np.arange(self.n_places)[:, None] + MOVES) % self.n_places
        walk = np.eye(self.n_places)[arrivals].mean(axis=1)
        onward = (self.discount * (1 - lamp))[:, None] * walk
        return np.linalg.solve(np.eye(self.n_places) - onward, lamp)[arrivals]

    def memoryless_error(self) -> float:
        """The least mean squared error in q of any function of Oₜ, Aₜ₋₁ and Aₜ.

        In the long run every place is as likely as any other, whatever action led there. So the
        last action tells nothing, and all the dark places must share one prediction.
        """
        return float(self.values()[1:].var(axis=0).mean() * (1 - 1 / self.n_places))

    def locate(self, states: Array) -> tuple[Array, Array]:
        """The hidden place and the action, each (..., T), for what `take` has just returned."""
        actions = states[..., 2].astype(np.int64)
        still_to_move = np.cumsum(MOVES[actions][..., ::-1], axis=-1)[..., ::-1]
        return (self.place.reshape(*self.runs, 1) - still_to_move) % self.n_places, actions

    def start(self) -> None:
        self.place = np.stack([rng.integers(self.n_places, size=1) for rng in self.rngs])

    def shapes_to_check(self, n_runs: int) -> dict[str, tuple[int, ...]]:
        return {"place": (n_runs, 1)}

    def arrays(self) -> dict[str, Array]:
        return {"place": self.place}
