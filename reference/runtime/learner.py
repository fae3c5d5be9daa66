"""What every learner has: a network, an optimiser, their settings, and weights for the user."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from reference import adam, backend, mlp
from reference.backend import Array, to_host
from reference.model import Arrays, Optimizer
from reference.runtime import checks, device, interrupts, named_weights
from reference.runtime.windows import StreamCutter, T


@dataclass(eq=False)
class WindowLearner(StreamCutter[T]):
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

    starting_settings: ClassVar[tuple[str, ...]] = ("biases",)
    adjustable: ClassVar[tuple[str, ...]] = ("learning_rate", "optimizer", "betas", "epsilon")
    refused: ClassVar[dict[str, str]] = {"head": "use get_weights and set_weights"}

    def features(self, states: ArrayLike) -> Array:
        """r = U_φ(s), without learning: (T, n_inputs) -> (T, d); with `seeds`, for each run."""
        with np.errstate(all="ignore"):
            return self._result(mlp.forward(self.layers(), self._states(states))[-1], states)

    def predict(self, states: ArrayLike) -> Array:
        """What the learner would predict now for each state, without learning."""
        with np.errstate(all="ignore"):
            return self._result(self.predict_checked(self._states(states)), states)

    def get_weights(self) -> Arrays:
        """Copies of the weights as they are now, by name; with `seeds`, for each run."""
        with np.errstate(all="ignore"):
            named = named_weights.name_layers(self.layers()) | self.head_weights()
        return {name: np.array(to_host(x if self.runs else x[0])) for name, x in named.items()}

    def set_weights(self, weights: Mapping[str, ArrayLike]) -> None:
        """Go on from these weights, named as by `get_weights`, at the start of a new window."""
        now = self.get_weights()
        shapes = {name: array.shape for name, array in now.items()}
        if self.runs and named_weights.is_one_run(weights):  # Then every run gets them.
            shapes = {name: shape[1:] for name, shape in shapes.items()}
        clean = named_weights.checked(weights, shapes, self.dtype)
        clean = {name: np.broadcast_to(x, now[name].shape) for name, x in clean.items()}
        named = {name: self.xp.asarray(x if self.runs else x[None]) for name, x in clean.items()}
        self._catch_up()
        with interrupts.Held(), np.errstate(divide="ignore"):  # An l1 strength may be 0.
            self.abandon_window()
            for name, array in named_weights.name_layers(self.layers()).items():
                array[...] = named.pop(name)
            self.set_head_weights(named)
            self.health.overshot_at[...] = self.health.diverged_at[...] = -1
            for first, second, _ in self.descent.moments.values():  # Or a divergence would last.
                ruined = ~(self.xp.isfinite(first) & self.xp.isfinite(second))
                first[ruined] = second[ruined] = 0

    # What a subclass supplies.

    def start_weights(self) -> dict[str, adam.Moments]:
        """Draw the weights, and return new moments for those that the optimiser moves."""
        raise NotImplementedError

    def weight_arrays(self) -> Arrays:
        """The weights' and the optimiser's part of `arrays`."""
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

    def predict_checked(self, states: Array) -> Array:
        """`predict`, for checked states: (R, T, n) -> (R, T)."""
        features = mlp.forward(self.layers(), states)[-1]
        return backend.dot(features, self.head_weights()["head"][:, None])[..., 0]

    def likely_causes(self, step: int) -> list[str]:
        return [name for name, used in self.rates_in_use().items() if used and step >= self.k]

    def rates_in_use(self) -> dict[str, bool]:
        """Each setting that is a learning rate, and whether it moves anything."""
        return {"learning_rate": any(self.rates())}

    def window_length(self) -> int:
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
        self.xp = device.load(checks.choice("backend", self.backend, device.BACKENDS))

    def check_learning_rate(self) -> None:
        self.learning_rate = checks.number("learning_rate", self.learning_rate)

    def start(self) -> None:
        n_runs, length = len(self.rngs), self.longest_window()
        checks.size("n_inputs, widths and seeds", n_runs, mlp.count_parameters(self.sizes()))
        checks.size("k, widths and seeds", n_runs, length, sum(self.sizes()))
        self.start_window(length)
        self.descent: Optimizer = self.new_optimizer(self.start_weights())

    def adjust(self) -> None:
        for i, (old, new) in enumerate(zip(self.descent.betas, self.betas, strict=True)):
            for moments in self.descent.moments.values() if new != old else ():
                t = np.maximum(moments.steps, 1)  # Adam keeps sums. Their means must not change.
                factor = (1 - new**t) / (1 - new) * (1 - old) / (1 - old**t)
                moments[i][...] *= self.xp.asarray(factor, self.dtype)
        self.descent = self.new_optimizer(self.descent.moments)

    def shapes_to_check(self, n_runs: int) -> dict[str, tuple[int, ...]]:
        network = n_runs, mlp.count_parameters(self.sizes())
        return {"network": network, "window_states": (n_runs, self.longest_window(), self.n_inputs)}

    def arrays(self) -> Arrays:
        return super().arrays() | self.weight_arrays()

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

        flat = np.stack([one(rng).astype(self.dtype) for rng in self.rngs])
        return device.place(mlp.Network(flat, sizes), self.xp)

    def draw_head(self) -> Array:
        """A new head for each run, by He's initialisation: (R, d)."""
        d = self.widths[-1]
        return self.draw(lambda rng: mlp.he_normal(d, (d,), rng))


Learner: TypeAlias = WindowLearner[Any]
"""Any learner, whatever its windows compute."""
