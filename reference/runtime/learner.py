"""The interface of every learner, and the cutting of a stream into windows.

A learner says how to `unroll` a window and how to `learn` from a whole one. A window that the
stream has only begun is unrolled at full length, with leftovers in its empty rows, and again
when more arrives. No row depends on a later one, and the arithmetic is always the same, so the
results are bit-identical wherever the stream is cut.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Generic, Protocol, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from reference import adam, backend, mlp
from reference.backend import Array, namespace, to_host
from reference.model import Arrays, Optimizer
from reference.runtime import checks, named_weights
from reference.runtime.checkpoint import Resumable
from reference.runtime.health import Health


class Unrolled(Protocol):
    """What a window computed. Each kind of learner adds what it learns from."""

    @property
    def predictions(self) -> Array:
        """(R, k)."""


T = TypeVar("T", bound=Unrolled)


@dataclass(eq=False)
class WindowLearner(Resumable, Generic[T]):
    """A network and a head that learn online. docs/api.md explains the settings."""

    n_inputs: int
    _: KW_ONLY
    widths: tuple[int, ...] = (400,) * 5
    k: int = 25
    learning_rate: float | Sequence[float] = 1e-4
    optimizer: str = "adam"
    betas: tuple[float, float] = (0.9, 0.999)
    epsilon: float = 1e-8
    biases: str = "zero"
    dtype: str = "float64"
    backend: str = "numpy"

    counters: ClassVar[tuple[str, ...]] = ("steps", "filled")
    starting_settings: ClassVar[tuple[str, ...]] = ("biases",)
    adjustable: ClassVar[tuple[str, ...]] = ("learning_rate", "optimizer", "betas", "epsilon")
    refused: ClassVar[dict[str, str]] = {"head": "use get_weights and set_weights"}

    def run(self, states: ArrayLike, targets: ArrayLike) -> Array:
        """Predict each target, then learn from it. Call again to go on.

        (T, n_inputs), (T,) -> (T,); with `seeds`, each has a first axis of runs.
        """
        given = states
        states = self._states(states)
        targets = checks.targets(targets, (*self.runs, states.shape[1]), self.dtype)
        targets = self.xp.asarray(targets).reshape(states.shape[:2])
        predictions, gains = self.xp.empty_like(targets), self.xp.zeros_like(targets)
        done, total = 0, targets.shape[1]
        with np.errstate(all="ignore"):  # `Health` reports what matters, with its step.
            while done < total:
                length = self.window_length()
                count = min(length - self.filled, total - done)
                rows, new = slice(self.filled, self.filled + count), slice(done, done + count)
                self.window_states[:, rows] = states[:, new]
                self.window_targets[:, rows] = targets[:, new]
                trace = self.unroll_open_window()
                predictions[:, new] = trace.predictions[:, rows]
                if self.may_overshoot():
                    gains[:, new] = self.gains(trace)[:, rows]
                done, self.steps = done + count, self.steps + count
                self.filled: int = rows.stop % length
                if rows.stop == length:
                    self.learn(trace)
        if total:
            self.health.observe(self.steps - total, predictions, targets, gains)
        return self._result(predictions, given)

    def features(self, states: ArrayLike) -> Array:
        """r = U_φ(s), without learning: (T, n_inputs) -> (T, d); with `seeds`, for each run."""
        with np.errstate(all="ignore"):
            return self._result(mlp.forward(self.layers(), self._states(states))[-1], states)

    def predict(self, states: ArrayLike) -> Array:
        """What the learner would predict now for each state, without learning."""
        with np.errstate(all="ignore"):
            return self._result(self.foretell(self._states(states)), states)

    def get_weights(self) -> Arrays:
        """Copies of the weights as they are now, by name; with `seeds`, for each run."""
        with np.errstate(all="ignore"):
            named = named_weights.name_layers(self.layers()) | self.head_weights()
        return {name: np.array(to_host(x if self.runs else x[0])) for name, x in named.items()}

    def set_weights(self, weights: Mapping[str, ArrayLike]) -> None:
        """Go on from these weights, named as by `get_weights`, at the start of a new window."""
        shapes = {name: array.shape for name, array in self.get_weights().items()}
        clean = named_weights.checked(weights, shapes, self.dtype)
        named = {name: self.xp.asarray(x if self.runs else x[None]) for name, x in clean.items()}
        self.abandon_window()
        for name, array in named_weights.name_layers(self.layers()).items():
            array[...] = named.pop(name)
        with np.errstate(divide="ignore"):  # log 0 = −inf: an l1 strength of 0 stays 0.
            self.set_head_weights(named)
        for first, second, _ in self.descent.moments.values():  # A divergence must not outlast it.
            ruined = ~(self.xp.isfinite(first) & self.xp.isfinite(second))
            first[ruined] = second[ruined] = 0

    @property
    def diverged_at(self) -> int | list[int | None] | None:
        """The step, from 0, at which the run diverged, or None; with `seeds`, a list of those."""
        steps = [None if step < 0 else step for step in self.health.diverged_at.tolist()]
        return steps if self.runs else steps[0]

    # What a subclass supplies.

    def start_weights(self) -> dict[str, adam.Moments]:
        """Draw the weights, and return new moments for those that the optimiser moves."""
        raise NotImplementedError

    def weight_arrays(self) -> Arrays:
        """The weights' and the optimiser's part of `arrays`."""
        raise NotImplementedError

    def unroll(self, states: Array, targets: Array) -> T:
        """Run a window, changing nothing."""
        raise NotImplementedError

    def learn(self, trace: T) -> None:
        """Learn from the result of `unroll` on a whole window."""
        raise NotImplementedError

    def layers(self) -> list[mlp.Layer]:
        """The network's layers; not copies."""
        raise NotImplementedError

    def head_weights(self) -> Arrays:
        """The weights after the network's, as they are now, also in the middle of a window."""
        raise NotImplementedError

    def set_head_weights(self, new: Arrays) -> None:
        """Take checked values for `head_weights`."""
        raise NotImplementedError

    # What a subclass may change.

    def foretell(self, states: Array) -> Array:
        """`predict`, for checked states: (R, T, n) -> (R, T)."""
        features = mlp.forward(self.layers(), states)[-1]
        return backend.dot(features, self.head_weights()["head"][:, None])[..., 0]

    def abandon_window(self) -> None:
        """Drop the open window, which ran with weights that are about to go."""
        self.filled = 0

    def gains(self, trace: T) -> Array:
        """`pln.gain` at each step of a window, (R, k)."""
        raise NotImplementedError

    def may_overshoot(self) -> bool:
        """Whether `gains` can still bring news."""
        return False

    def window_length(self) -> int:
        """The length of the window that is now open."""
        return self.k

    def longest_window(self) -> int:
        """The most that `window_length` can be."""
        return self.k

    def sizes(self) -> tuple[int, ...]:
        """The network's inputs, and then its widths."""
        return self.n_inputs, *self.widths

    def new_optimizer(self, moments: dict[str, adam.Moments]) -> Optimizer:
        """One with the settings as they are now."""
        return Optimizer(moments, self.rates()[0], None, self.betas, self.epsilon, self.optimizer)

    def check(self) -> None:
        self.n_inputs = checks.integer("n_inputs", self.n_inputs)
        widths = checks.sequence("widths", self.widths)
        self.widths = tuple(checks.integer("widths", width) for width in widths)
        self.k = checks.integer("k", self.k)
        self.check_learning_rate()
        self.optimizer = checks.choice("optimizer", self.optimizer, ("adam", "sgd"))
        beta1, beta2 = checks.sequence("betas", self.betas, length=2)
        self.betas = (
            checks.number("betas", beta1, "[0, 1)"),
            checks.number("betas", beta2, "[0, 1)"),
        )
        self.epsilon = checks.number("epsilon", self.epsilon, "[1e-37, inf)")
        self.biases = checks.choice("biases", self.biases, ("zero", "random"))
        self.dtype = checks.float_dtype(self.dtype)
        self.xp = backend.load(checks.choice("backend", self.backend, backend.BACKENDS))

    def check_learning_rate(self) -> None:
        self.learning_rate = checks.number("learning_rate", self.learning_rate)

    def check_counters(self) -> None:
        super().check_counters()
        if checks.integer("filled", self.filled, least=0) >= self.window_length():
            raise ValueError(f"filled is {self.filled}, which is past the end of the window")

    def start(self) -> None:
        n_runs, length = len(self.rngs), self.longest_window()
        checks.size("n_inputs, widths and seeds", n_runs, mlp.count_parameters(self.sizes()))
        checks.size("k, widths and seeds", n_runs, length, sum(self.sizes()))
        self.window_states = self.xp.zeros((n_runs, length, self.n_inputs), self.dtype)
        self.window_targets = self.xp.zeros((n_runs, length), self.dtype)
        self.filled = 0
        self.health: Health = Health(n_runs)
        self.descent: Optimizer = self.new_optimizer(self.start_weights())

    def adjust(self) -> None:
        self.descent = self.new_optimizer(self.descent.moments)

    def arrays(self) -> Arrays:
        window = {"window_states": self.window_states, "window_targets": self.window_targets}
        return window | vars(self.health) | self.weight_arrays()

    # What a subclass inherits.

    def rates(self) -> tuple[float, ...]:
        """`learning_rate` as a list. Only a learner that draws from it may have more than one."""
        rate = self.learning_rate
        return (rate,) if isinstance(rate, float) else tuple(rate)

    def draw(self, sample: Callable[[np.random.Generator], Array]) -> Array:
        """`sample(rng)` for each run, drawn on the host so that every backend sees the same."""
        return self.xp.asarray(np.stack([sample(rng).astype(self.dtype) for rng in self.rngs]))

    def draw_network(self, sizes: tuple[int, ...]) -> mlp.Network:
        """A new network for each run."""

        def one(rng: np.random.Generator) -> Array:
            network = mlp.initialize(sizes, rng)
            if self.biases == "random":
                for weight, bias in network.layers:
                    bias[...] = mlp.he_normal(len(weight), bias.shape, rng)
            return network.flat

        return mlp.Network(self.draw(one), sizes)

    def draw_head(self) -> Array:
        """A new head for each run, by He's initialisation: (R, d)."""
        d = self.widths[-1]
        return self.draw(lambda rng: mlp.he_normal(d, (d,), rng))

    def unroll_open_window(self) -> T:
        """Only the first `filled` steps of the result mean anything."""
        length = self.window_length()
        return self.unroll(self.window_states[:, :length], self.window_targets[:, :length])

    def _states(self, states: ArrayLike) -> Array:
        if namespace(states) not in (np, self.xp):
            raise TypeError('states are on a GPU: make the learner with backend="cupy"')
        array = checks.states(states, self.runs, self.n_inputs, self.dtype)
        return self.xp.ascontiguousarray(self.xp.asarray(array if self.runs else array[None]))

    def _result(self, array: Array, states: ArrayLike) -> Array:
        """`array` where the user's states were, with an axis of runs if they had one."""
        array = to_host(array) if namespace(states) is np else array
        return array if self.runs else array[0]


Learner: TypeAlias = WindowLearner[Any]
"""Any learner, whatever its windows compute."""
