"""Cutting a stream, however it arrives, into a learner's windows.

A learner says how to `unroll` a window and how to `learn` from a whole one. A window that the
stream has only begun is unrolled at full length, with leftovers in its empty rows, and again
when more arrives. No row depends on a later one, and the arithmetic is always the same, so the
results are bit-identical wherever the stream is cut.
"""

from types import ModuleType
from typing import ClassVar, Generic, Protocol, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from reference.backend import Array, namespace, to_host
from reference.model import Arrays
from reference.runtime import checks, interrupts
from reference.runtime.checkpoint import Resumable
from reference.runtime.health import Health
from reference.runtime.preview import Preview, PreviewStep


class Unrolled(Protocol):
    """What a window computed. Each kind of learner adds what it learns from."""

    @property
    def predictions(self) -> Array:
        """(R, k)."""


T = TypeVar("T", bound=Unrolled)


class StreamCutter(Resumable, Generic[T]):
    """The open window, and the ways in which a user fills it."""

    n_inputs: int
    dtype: str
    xp: ModuleType
    filled: int  # The steps in the open window,
    deferred: int  # and how many of them `learn_one` has only written there.
    preview: Preview
    health: Health

    counters: ClassVar[tuple[str, ...]] = ("steps", "filled")

    def run(self, states: ArrayLike, targets: ArrayLike) -> Array:
        """Predict each target, then learn from it. Call again to go on.

        (T, n_inputs), (T,) -> (T,); with `seeds`, each has a first axis of runs.
        """
        given, target_array = states, checks.finite_array("targets", targets, self.dtype)
        states = self._checked_states(states, one_stream=target_array.ndim == 1)
        targets = checks.targets(target_array, states.shape[:-1], self.dtype)
        states, targets = self._for_each_run(states, 2), self._for_each_run(targets, 1)
        self._catch_up()
        predictions, done = self.xp.empty(targets.shape, self.dtype), 0
        while done < targets.shape[1]:  # Once, unless a signal came and its handler returned.
            done += self._feed(states[:, done:], targets[:, done:], predictions[:, done:])
        return self._result(predictions, given)

    def predict_one(self, state: ArrayLike) -> float | Array:
        """What `run` would predict next: (n_inputs,) -> a number, or one for each run."""
        row = self._one_state(state)
        with np.errstate(all="ignore"):
            prediction = self.preview.predict(self, row)
        return self._result(prediction[:, 0], state) if self.runs else float(prediction[0, 0])

    def learn_one(self, state: ArrayLike, target: ArrayLike) -> None:
        """Learn from one sample, bit for bit as `run` would. The work waits for a whole window."""
        row, target = (
            self._one_state(state),
            checks.one("target", target, self.runs, (), self.dtype),
        )
        self.window_states[:, self.filled] = row
        self.window_targets[:, self.filled] = self.xp.asarray(target)
        if self.filled + 1 == self.window_length():
            self._catch_up(new=1)
        else:  # In one operation, which Ctrl-C cannot split.
            vars(self).update(
                steps=self.steps + 1, filled=self.filled + 1, deferred=self.deferred + 1
            )

    @property
    def diverged_at(self) -> int | list[int | None] | None:
        """The step, from 0, at which the run diverged, or None; with `seeds`, a list of those."""
        self._catch_up()
        steps = [None if step < 0 else step for step in self.health.diverged_at.tolist()]
        return steps if self.runs else steps[0]

    # What a subclass supplies.

    def unroll(self, states: Array, targets: Array) -> T:
        """Run a window, changing nothing."""
        raise NotImplementedError

    def learn(self, trace: T) -> None:
        """Learn from the result of `unroll` on a whole window."""
        raise NotImplementedError

    def first_preview_step(self) -> PreviewStep:
        """The open window's first step, for `predict_one`."""
        raise NotImplementedError

    def window_length(self) -> int:
        """The length of the window that is now open."""
        raise NotImplementedError

    def likely_causes(self, step: int) -> list[str]:
        """The settings, other than γ, that have acted by this step and may be too large."""
        raise NotImplementedError

    # What a subclass may change.

    def check_states(self, states: Array) -> None:
        """Raise if finite states of the right width, (..., n), mean nothing to this learner."""

    def gains(self, trace: T) -> Array:
        """`pln.gain` at each step of a window, (R, k)."""
        raise NotImplementedError

    def may_overshoot(self) -> bool:
        """Whether `gains` can still bring news."""
        return False

    def abandon_window(self) -> None:
        """Drop the open window, which ran with weights that are about to go."""
        self.filled, self.preview = 0, Preview()

    def check_counters(self) -> None:
        super().check_counters()
        if checks.integer("filled", self.filled, least=0) >= self.window_length():
            raise ValueError(f"filled is {self.filled}, which is past the end of the window")

    def arrays(self) -> Arrays:
        self._catch_up()
        window = {"window_states": self.window_states, "window_targets": self.window_targets}
        return window | vars(self.health)

    # What a subclass inherits.

    def start_window(self, longest: int) -> None:
        """Make room for a window of up to this many steps."""
        n_runs = len(self.rngs)
        self.window_states: Array = self.xp.zeros((n_runs, longest, self.n_inputs), self.dtype)
        self.window_targets: Array = self.xp.zeros((n_runs, longest), self.dtype)
        self.filled, self.deferred, self.preview, self.health = 0, 0, Preview(), Health(n_runs)

    def unroll_open_window(self) -> T:
        """Only the first `filled` steps of the result mean anything."""
        length = self.window_length()
        return self.unroll(self.window_states[:, :length], self.window_targets[:, :length])

    def _feed(self, states: Array, targets: Array, predictions: Array) -> int:
        """Run steps until they end or a signal comes, and return their number.

        The first `deferred` are in the window already. Whatever is raised, the learner stays whole.
        """
        first_step, done, total = self.steps - self.deferred, 0, targets.shape[1]
        gains = self.xp.zeros(targets.shape, self.dtype)
        with interrupts.Held() as held, np.errstate(all="ignore"):  # `Health` reports what matters.
            try:
                while done < total and not held.waiting:
                    length, start = self.window_length(), self.filled - self.deferred
                    count = min(length - start, total - done)
                    rows, new = slice(start, start + count), slice(done, done + count)
                    self.window_states[:, rows] = states[:, new]
                    self.window_targets[:, rows] = targets[:, new]
                    trace = self.unroll_open_window()
                    predictions[:, new] = trace.predictions[:, rows]
                    if self.may_overshoot():
                        gains[:, new] = self.gains(trace)[:, rows]
                    self._count(first_step + new.stop, rows.stop % length, trace)
                    done = new.stop
            finally:
                if done:
                    stream = states[:, :done], targets[:, :done]
                    results = predictions[:, :done], gains[:, :done]
                    self.health.observe(first_step, stream, *results, self.likely_causes)
        return done

    def _count(self, steps: int, filled: int, trace: T) -> None:
        """Move on, and learn if the window is whole. A user's function raises before any change."""
        # Through `vars`, since `__setattr__` would cost as much as a small step.
        own, before = vars(self), (self.steps, self.filled, self.deferred)
        own["steps"], own["filled"], own["deferred"] = steps, filled, 0
        if filled == 0:
            self.preview.place = None
            try:
                self.learn(trace)
            except BaseException:
                self.steps, self.filled, self.deferred = before
                raise

    def _catch_up(self, new: int = 0) -> None:
        """Run the steps that `learn_one` has counted, and `new` ones after them."""
        if self.deferred or new:
            rows = slice(self.filled - self.deferred, self.filled + new)
            states, targets = (
                self.window_states[:, rows].copy(),
                self.window_targets[:, rows].copy(),
            )
            while not self._feed(states, targets, self.xp.empty_like(targets)):
                pass

    def _checked_states(self, states: ArrayLike, one_stream: bool = False) -> Array:
        if namespace(states) not in (np, self.xp):
            raise TypeError('states are on a GPU: make the learner with backend="cupy"')
        array = checks.states_of_runs(states, self.runs, self.n_inputs, self.dtype, one_stream)
        self.check_states(array)
        return array

    def _states(self, states: ArrayLike) -> Array:
        """Checked, and for each run: (R, T, n)."""
        return self.xp.ascontiguousarray(self._for_each_run(self._checked_states(states), 2))

    def _one_state(self, state: ArrayLike) -> Array:
        array = checks.one("state", state, self.runs, (self.n_inputs,), self.dtype)
        self.check_states(array)
        return self._for_each_run(array, 1)

    def _for_each_run(self, array: Array, axes: int) -> Array:
        """On the learner's device, with the runs before this many other axes."""
        array, shape = self.xp.asarray(array), (len(self.rngs), *array.shape[-axes:])
        return array.reshape(shape) if shape[0] == 1 else self.xp.broadcast_to(array, shape)

    def _result(self, array: Array, states: ArrayLike) -> Array:
        """`array` where the user's states were, with an axis of runs if they had one."""
        array = to_host(array) if namespace(states) is np else array
        return array if self.runs else array[0]
