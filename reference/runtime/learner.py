"""What every learner has: a network, an optimiser, an open window, and the ways to use them."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, MISSING, dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from reference import adam, mlp
from reference.backend import Array, dot, namespace, to_host
from reference.model import Arrays, Optimizer
from reference.runtime import checks, columns, device, health, interrupts, named_weights, windows
from reference.runtime.checkpoint import File, Resumable
from reference.runtime.checks import integer, number, one_of, within
from reference.runtime.preview import Preview, PreviewStep
from reference.runtime.settings import adjustable, fixed, reloadable, starting


@dataclass(eq=False)
class Learner(windows.Windowed):
    """A network and a head that learn online. docs/api.md explains the settings."""

    n_inputs: int = fixed(MISSING, integer)
    _: KW_ONLY
    widths: tuple[int, ...] = fixed((400,) * 5, checks.tuple_of(integer))
    k: int = fixed(25, integer)
    learning_rate: float | Sequence[float] = adjustable(1e-4, number)
    optimizer: str = adjustable("adam", one_of("adam", "sgd"))
    betas: tuple[float, float] = adjustable((0.9, 0.999), checks.tuple_of(within("[0, 1)"), 2))
    epsilon: float = adjustable(1e-8, within("[1e-37, inf)"))
    biases: str = starting("zero", one_of("zero", "random"))
    dtype: str = fixed("float64", lambda _, value: checks.float_dtype(value))
    backend: str = reloadable("numpy", one_of(*device.BACKENDS))

    counters: ClassVar[tuple[str, ...]] = ("steps", "filled")
    rebuilt = Resumable.rebuilt | {"xp", "deferred", "_columns", "preview", "health", "descent"}
    refused = Resumable.refused | {"head": "use get_weights and set_weights"}

    def run(self, states: ArrayLike, targets: ArrayLike) -> Array:
        """Predict each target, then learn from it. Call again to go on.

        (T, n_inputs), (T,) -> (T,); with `seeds`, each has a first axis of runs.
        """
        y = checks.finite_array("targets", targets, self.dtype)
        x, names = self._checked_states(states, one_stream=y.ndim == 1)
        y = self._for_each_run(checks.targets(y, x.shape[:-1], self.dtype), 1)
        x, predictions, done = self._for_each_run(x, 2), self.xp.empty(y.shape, self.dtype), 0
        windows.catch_up(self)
        self._columns: columns.Names = names
        while done < y.shape[1]:  # Once, unless a signal came and its handler returned.
            done += windows.feed(self, x[:, done:], y[:, done:], predictions[:, done:])
        return self._result(predictions, states)

    def predict_one(self, state: ArrayLike) -> float | Array:
        """What `run` would predict next: (n_inputs,) -> a number, or one for each run."""
        row, _ = self._one_state(state)
        with np.errstate(all="ignore"):
            seen = self.window_states[:, : self.filled], self.window_targets[:, : self.filled]
            prediction = self.preview.predict(self.first_preview_step, *seen, row)
        return self._result(prediction[:, 0], state) if self.runs else float(prediction[0, 0])

    def learn_one(self, state: ArrayLike, target: ArrayLike) -> None:
        """Learn from one sample, bit for bit as `run` would. The work waits for a whole window."""
        row, names = self._one_state(state)
        target = checks.one("target", target, self.runs, (), self.dtype)
        if names != self._columns:
            self._columns = names
        self.window_states[:, self.filled] = row
        self.window_targets[:, self.filled] = self.xp.asarray(target)
        if self.filled + 1 == self.window_length():
            windows.catch_up(self, new=1)
        else:
            windows.set_counters(self, self.steps + 1, self.filled + 1, self.deferred + 1)

    def predict(self, states: ArrayLike) -> Array:
        """What the learner would predict now for each state, without learning."""
        return self._without_learning(self.predict_checked, states)

    def features(self, states: ArrayLike) -> Array:
        """r = U_φ(s), without learning: (T, n_inputs) -> (T, d); with `seeds`, for each run."""
        return self._without_learning(self.features_checked, states)

    @property
    def diverged_at(self) -> int | list[int | None] | None:
        """The step, from 0, at which the run diverged, or None; with `seeds`, a list of those."""
        windows.catch_up(self)
        steps = [None if step < 0 else step for step in self.health.diverged_at.tolist()]
        return steps if self.runs else steps[0]

    def get_weights(self) -> Arrays:
        """Copies of the weights as they are now, by name; with `seeds`, for each run."""
        with np.errstate(all="ignore"):
            named = named_weights.name_layers(self.layers()) | self.head_weights()
        return {name: np.array(to_host(x if self.runs else x[0])) for name, x in named.items()}

    def set_weights(self, weights: Mapping[str, ArrayLike]) -> None:
        """Go on from these weights, named as by `get_weights`, at the start of a new window."""
        clean = named_weights.like(weights, self.get_weights(), bool(self.runs))
        if self.shares_l1() and np.ptp(clean["l1"], axis=-1).any():
            raise ValueError("with shared_l1=True there is one ω, so l1 must have equal entries")
        named = {name: self.xp.asarray(x if self.runs else x[None]) for name, x in clean.items()}
        windows.catch_up(self)
        with interrupts.Held(), np.errstate(divide="ignore"):  # An l1 strength may be 0.
            self.abandon_window()
            for name, array in named_weights.name_layers(self.layers()).items():
                array[...] = named.pop(name)
            self.set_head_weights(named)
            self.health.overshot_at[...] = self.health.diverged_at[...] = -1
            for first, second, _ in self.descent.moments.values():  # Or a divergence would last.
                ruined = ~(self.xp.isfinite(first) & self.xp.isfinite(second))
                first[ruined] = second[ruined] = 0

    def save(self, file: File) -> None:
        """Write everything to a .npz file, but never a diverged run over one that had not."""
        if isinstance(file, str | os.PathLike):
            health.spare(file, self._diverged_runs())
        super().save(file)

    # What a subclass supplies, beside `unroll`.

    def start_weights(self) -> dict[str, adam.Moments]:
        """Draw the weights, and return new moments for those that the optimiser moves."""
        raise NotImplementedError

    def learn(self, trace: Any) -> None:
        """Learn from the trace of a whole window."""
        raise NotImplementedError

    def first_preview_step(self) -> PreviewStep:
        """The open window's first step, for `predict_one`."""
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

    def end_window(self, trace: Any) -> None:
        self.learn(trace)

    def abandon_window(self) -> None:
        """Drop the open window, which ran with weights that are about to go."""
        self.filled, self.preview = 0, Preview()

    def window_length(self) -> int:
        return self.k

    def longest_window(self) -> int:
        """The most that `window_length` can be."""
        return self.k

    def sizes(self) -> tuple[int, ...]:
        """The network's inputs, and then its widths."""
        return self.n_inputs, *self.widths

    def shares_l1(self) -> bool:
        """Whether one ω serves all the features."""
        return False

    def check_states(self, states: Array) -> None:
        """Raise if finite states of the right width, (..., n), mean nothing to this learner."""

    def features_checked(self, states: Array) -> Array:
        """`features`, for checked states: (R, T, n) -> (R, T, d)."""
        return mlp.forward(self.layers(), states)[-1]

    def predict_checked(self, states: Array) -> Array:
        """`predict`, for checked states: (R, T, n) -> (R, T)."""
        return dot(self.features_checked(states), self.head_weights()["head"][:, None])[..., 0]

    def idle_settings(self) -> dict[str, str]:
        """The adjustable settings that move nothing as the others stand, each with the reason."""
        if self.optimizer == "sgd":
            return dict.fromkeys(("betas", "epsilon"), 'optimizer is "sgd"')
        return {}

    def likely_causes(self, step: int) -> list[str]:
        if step < self.k:  # No window has ended.
            return []
        rates = {"learning_rate": any(self.rates()), "rule_learning_rate": self.rule_rate()}
        idle = self.idle_settings()
        return [name for name, rate in rates.items() if rate and name not in idle]

    # What `Resumable` asks for.

    def start(self) -> None:
        n_runs, length, self.xp = len(self.rngs), self.longest_window(), device.load(self.backend)
        checks.size("n_inputs, widths and seeds", n_runs, mlp.count_parameters(self.sizes()))
        checks.size("k, widths and seeds", n_runs, length, sum(self.sizes()))
        self.window_states: Array = self.xp.zeros((n_runs, length, self.n_inputs), self.dtype)
        self.window_targets: Array = self.xp.zeros((n_runs, length), self.dtype)
        self.filled = self.deferred = 0
        self._columns, self.preview, self.health = None, Preview(), health.Health(n_runs)
        self.descent: Optimizer = self._optimizer(self.start_weights())

    def adjust(self, name: str, old: Any) -> None:
        if reason := self.idle_settings().get(name):
            health.warn(UserWarning(f"{name} has no effect while {reason}"))
        if name == "betas":
            self._rescale_moments(old)
        self.descent = self._optimizer(self.descent.moments)

    def arrays(self) -> Arrays:
        windows.catch_up(self)
        window = {"window_states": self.window_states, "window_targets": self.window_targets}
        return window | vars(self.health)

    def shapes_to_check(self, n_runs: int) -> dict[str, tuple[int, ...]]:
        network = n_runs, mlp.count_parameters(self.sizes())
        return {"network": network, "window_states": (n_runs, self.longest_window(), self.n_inputs)}

    def progress(self) -> dict[str, Any]:
        return super().progress() | {"columns": self._columns}

    def resume(self, progress: dict[str, Any], arrays: Arrays) -> None:
        super().resume(progress, arrays)
        self._columns = columns.stored(progress.get("columns"), self.n_inputs)
        if checks.count("filled", self.filled) >= self.window_length():
            raise ValueError(f"filled is {self.filled}, which is past the end of the window")
        health.recall(self._diverged_runs())

    # What a subclass inherits.

    def rates(self) -> tuple[float, ...]:
        """`learning_rate` as a list. Only a learner that draws from it may have more than one."""
        rate = self.learning_rate
        return (rate,) if isinstance(rate, float) else tuple(rate)

    def rule_rate(self) -> float | None:
        """The learning rate of the head's rule, if it has one of its own."""
        return getattr(self, "rule_learning_rate", None)

    def draw(self, sample: Callable[[np.random.Generator], Array]) -> Array:
        """`sample(rng)` for each run, drawn on the host so that every backend sees the same."""
        return self.xp.asarray(np.stack([sample(rng).astype(self.dtype) for rng in self.rngs]))

    def draw_network(self) -> mlp.Network:
        """A new network for each run."""

        def sample(rng: np.random.Generator) -> Array:
            network = mlp.initialize(self.sizes(), rng)
            if self.biases == "random":
                for weight, bias in network.layers:
                    bias[...] = mlp.he_normal(len(weight), bias.shape, rng)
            return network.flat

        return mlp.Network(self.draw(sample), self.sizes())

    def draw_head(self) -> Array:
        """A new head for each run, by He's initialisation: (R, d)."""
        d = self.widths[-1]
        return self.draw(lambda rng: mlp.he_normal(d, (d,), rng))

    def _optimizer(self, moments: dict[str, adam.Moments]) -> Optimizer:
        rates = self.rates()[0], self.rule_rate()
        return Optimizer(moments, *rates, self.betas, self.epsilon, self.optimizer)

    def _rescale_moments(self, old_betas: adam.Betas) -> None:
        """Adam keeps weighted sums. Under the new betas they must stand for the same means."""
        for moments in self.descent.moments.values():
            t = np.maximum(moments.steps, 1)
            for sums, was, new in zip(moments, old_betas, self.betas, strict=False):
                if new != was:
                    factor = (1 - new**t) / (1 - new) * (1 - was) / (1 - was**t)
                    sums *= self.xp.asarray(factor, self.dtype)

    def _diverged_runs(self) -> Array:
        """(R,). The last window may have ruined weights that have not yet made a prediction.

        A rule's own arrays, whose names have a dot, may be infinite on purpose.
        """
        windows.catch_up(self)
        weights = (
            x.reshape(len(self.rngs), -1)
            for name, x in self.get_weights().items()
            if "." not in name
        )
        finite = np.all([np.isfinite(x).all(axis=1) for x in weights], axis=0)
        return (self.health.diverged_at >= 0) | ~finite

    def _without_learning(self, function: Callable[[Array], Array], states: ArrayLike) -> Array:
        checked = self._for_each_run(self._checked_states(states)[0], 2)
        with np.errstate(all="ignore"):
            return self._result(function(self.xp.ascontiguousarray(checked)), states)

    def _checked_states(self, states: Any, one_stream: bool = False) -> tuple[Array, columns.Names]:
        if namespace(states) not in (np, self.xp):
            raise TypeError('states are on a GPU: make the learner with backend="cupy"')
        states, names = columns.by_name("states", states, self._columns, self.n_inputs, self.dtype)
        array = checks.states_of_runs(states, self.runs, self.n_inputs, self.dtype, one_stream)
        self.check_states(array)
        return array, names

    def _one_state(self, state: Any) -> tuple[Array, columns.Names]:
        state, names = columns.by_name("state", state, self._columns, self.n_inputs, self.dtype)
        array = checks.one("state", state, self.runs, (self.n_inputs,), self.dtype)
        self.check_states(array)
        return self._for_each_run(array, 1), names

    def _for_each_run(self, array: Array, axes: int) -> Array:
        """On the learner's device, with the runs before this many other axes."""
        array, shape = self.xp.asarray(array), (len(self.rngs), *array.shape[-axes:])
        return array.reshape(shape) if shape[0] == 1 else self.xp.broadcast_to(array, shape)

    def _result(self, array: Array, states: ArrayLike) -> Array:
        """`array` where the user's states were, with an axis of runs if they had one."""
        array = to_host(array) if namespace(states) is np else array
        return array if self.runs else array[0]
