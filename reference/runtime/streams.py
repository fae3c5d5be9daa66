"""Markov processes with targets (Javed 2020, Section 3.1): their interface, and the thesis's."""

from dataclasses import KW_ONLY, dataclass

import numpy as np

from reference import osr, ten_state
from reference.backend import Array
from reference.runtime import checks, device
from reference.runtime.checkpoint import Resumable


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
        steps = checks.integer("steps", steps, least=0)
        checks.size("steps", len(self.rngs), steps, self.n_inputs)
        arrays = {name: array.copy() for name, array in self.arrays().items()}
        generators, before = [rng.bit_generator.state for rng in self.rngs], self.steps
        try:
            pieces = [self.advance(run, steps) for run in range(len(self.rngs))]
            states, targets = zip(*pieces, strict=True)
            self.steps += steps
            return (np.stack(states), np.stack(targets)) if self.runs else pieces[0]
        except BaseException:  # Such as Ctrl-C. Steps that nobody got have not happened.
            for rng, state in zip(self.rngs, generators, strict=True):
                rng.bit_generator.state = state
            device.scatter(self.arrays(), arrays)
            self.steps = before
            raise


@dataclass(eq=False)
class OnlineSineRegression(Stream):
    """The endless stream. It holds only the current id and the current functions."""

    n_functions: int = 50
    _: KW_ONLY
    switch_probability: float = 0.2
    replace_probability: float = 0.04
    max_amplitude: float = 6.0

    adjustable = ("switch_probability", "replace_probability", "max_amplitude")

    @property
    def n_inputs(self) -> int:
        return 1 + self.n_functions

    def advance(self, run: int, steps: int) -> tuple[Array, Array]:
        process = self.switch_probability, self.replace_probability, self.max_amplitude
        return osr.advance(
            self.functions[run], self.current_id[run], self.rngs[run], steps, *process
        )

    def check(self) -> None:
        self.n_functions = checks.integer("n_functions", self.n_functions)
        for name in "switch_probability", "replace_probability":
            setattr(self, name, checks.number(name, getattr(self, name), "[0, 1]"))
        allowed = f"[{osr.MIN_AMPLITUDE}, inf)"
        self.max_amplitude = checks.number("max_amplitude", self.max_amplitude, allowed)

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

    states: tuple[float, ...] = ten_state.STATES
    targets: tuple[float, ...] = ten_state.TARGETS
    move_probability: float = 0.2
    encoding: str = "raw"

    adjustable = ("move_probability",)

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
        states = checks.sequence("states", self.states)
        targets = checks.sequence("targets", self.targets, length=len(states))
        self.states = tuple(checks.number("states", x, "(-inf, inf)") for x in states)
        self.targets = tuple(checks.number("targets", y, "(-inf, inf)") for y in targets)
        self.move_probability = checks.number("move_probability", self.move_probability, "[0, 1]")
        self.encoding = checks.choice("encoding", self.encoding, ("raw", "standard"))

    def start(self) -> None:
        self.all_states, self.all_targets = self.table()
        self.place = np.stack([rng.integers(len(self.states), size=1) for rng in self.rngs])

    def shapes_to_check(self, n_runs: int) -> dict[str, tuple[int, ...]]:
        return {"place": (n_runs, 1)}

    def arrays(self) -> dict[str, Array]:
        return {"place": self.place}
