"""Markov processes with targets (Javed 2020, Section 3.1): their interface, and the thesis's."""

from dataclasses import KW_ONLY, dataclass

import numpy as np

from reference import osr, ten_state
from reference.backend import Array
from reference.runtime import checks
from reference.runtime.checkpoint import Resumable
from reference.runtime.settings import adjustable, fixed, reloadable

_numbers = checks.tuple_of(checks.within("(-inf, inf)"))


class Stream(Resumable):
    """An endless stream, drawn on the host. It is the same however it is cut into pieces."""

    @property
    def n_inputs(self) -> int:
        """The length of a state."""
        raise NotImplementedError

    def advance(self, run: int, steps: int) -> tuple[Array, Array]:
        """The next states (steps, n_inputs) and targets (steps,) of one run."""
        raise NotImplementedError

    def take(self, steps: int) -> tuple[Array, Array]:
        """The next states (steps, n_inputs) and targets (steps,); with `seeds`, for each run."""
        steps = checks.count("steps", steps)
        checks.size("steps", len(self.rngs), steps, self.n_inputs)
        arrays = {name: array.copy() for name, array in self.arrays().items()}
        progress = self.progress()
        try:
            pieces = [self.advance(run, steps) for run in range(len(self.rngs))]
            states, targets = zip(*pieces, strict=True)
            self.steps += steps
            return (np.stack(states), np.stack(targets)) if self.runs else pieces[0]
        except BaseException:  # Such as Ctrl-C. Steps that nobody got have not happened.
            self.resume(progress, arrays)
            raise


@dataclass(eq=False)
class OnlineSineRegression(Stream):
    """The endless stream. It holds only the current id and the current functions."""

    n_functions: int = fixed(50, checks.integer)
    _: KW_ONLY
    switch_probability: float = adjustable(0.2, checks.probability)
    replace_probability: float = adjustable(0.04, checks.probability)
    max_amplitude: float = adjustable(6.0, checks.within(f"[{osr.MIN_AMPLITUDE}, inf)"))

    @property
    def n_inputs(self) -> int:
        return 1 + self.n_functions

    def advance(self, run: int, steps: int) -> tuple[Array, Array]:
        process = self.switch_probability, self.replace_probability, self.max_amplitude
        return osr.advance(
            self.functions[run], self.current_id[run], self.rngs[run], steps, *process
        )

    def start(self) -> None:
        checks.size("n_functions", len(self.rngs), self.n_functions, 2)
        uniforms = np.stack([rng.random((self.n_functions, 2)) for rng in self.rngs])
        self.functions = osr.sines(uniforms, self.max_amplitude)
        self.current_id = np.stack([rng.integers(self.n_functions, size=1) for rng in self.rngs])

    def shapes_to_check(self, n_runs: int) -> dict[str, tuple[int, ...]]:
        return {"functions": (n_runs, self.n_functions, 2)}

    def arrays(self) -> dict[str, Array]:
        return {"functions": self.functions, "current_id": self.current_id}


@dataclass(eq=False, kw_only=True)
class TenStateRing(Stream):
    """A ring of scalar states, each with a fixed target. It starts at a random state.

    The "raw" encoding is the state itself, as in the thesis. The "standard" one is (z, 1), with z
    the state at mean 0 and variance 1; the 1 spreads a new network's kinks over the states.
    """

    states: tuple[float, ...] = reloadable(ten_state.STATES, _numbers)
    targets: tuple[float, ...] = reloadable(ten_state.TARGETS, _numbers)
    move_probability: float = adjustable(0.2, checks.probability)
    encoding: str = reloadable("raw", checks.one_of("raw", "standard"))

    rebuilt = Stream.rebuilt | {"all_states", "all_targets"}

    @property
    def n_inputs(self) -> int:
        return 1 if self.encoding == "raw" else 2

    def table(self) -> tuple[Array, Array]:
        """Every state as the learner sees it, (N, n_inputs), and its target, (N,)."""
        x = np.array(self.states)[:, None]
        if self.encoding == "standard":
            x = np.hstack([(x - x.mean()) / (x.std() or 1.0), np.ones_like(x)])
        return x, np.array(self.targets)

    def advance(self, run: int, steps: int) -> tuple[Array, Array]:
        places = self.walk(run, steps)
        return self.all_states[places], self.all_targets[places]

    def walk(self, run: int, steps: int) -> Array:
        """The next places on the ring, (steps,)."""
        place, rng = self.place[run], self.rngs[run]
        return ten_state.walk(place, rng, steps, len(self.states), self.move_probability)

    def check(self) -> None:
        checks.sequence("targets", self.targets, length=len(self.states))

    def start(self) -> None:
        self.all_states, self.all_targets = self.table()
        self.place = np.stack([rng.integers(len(self.states), size=1) for rng in self.rngs])

    def shapes_to_check(self, n_runs: int) -> dict[str, tuple[int, ...]]:
        return {"place": (n_runs, 1)}

    def arrays(self) -> dict[str, Array]:
        return {"place": self.place}
