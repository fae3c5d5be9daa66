"""Running a guest with our streams, learners and measures, and checking what it answers.

No file can hold a guest, so each of its runs is done in one go, together with any probes of it.
"""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from reference.backend import Array, to_host
from reference.experiments.engine import causality, guest_classes, job_names, jobs
from reference.experiments.engine.guest_classes import GuestClass, GuestError, running
from reference.experiments.engine.jobs import Call, Job, State, Training
from reference.runtime import checks

MOST_EXAMINED = 1_000_000
"""The steps of a guest stream that are checked before any work."""


class AnswerError(GuestError, ValueError):
    """A guest returned something other than it should."""


class GuestTraining(Training):
    """Its `learner`, its `stream` or both are a `GuestClass`. A guest learner has one seed."""

    @property
    def guest(self) -> str:
        return (self.learner if isinstance(self.learner, GuestClass) else self.stream).spec

    def start(self) -> tuple[Any, Any]:
        if not isinstance(self.learner, GuestClass):
            return super().start()
        stream, is_trial = self.new_stream(), not self.keep_learner
        return GuestLearner(self.build(stream.n_inputs), self.guest, stream, is_trial), stream

    def new_stream(self) -> Any:
        if isinstance(self.stream, GuestClass):
            return GuestStream(self.stream, self.seeds)
        return super().new_stream()

    def build(self, n_inputs: int) -> Any:
        """An instance of the guest learner's class."""
        cls, rng = guest_classes.load(self.learner), np.random.default_rng((self.seeds[0], 1))
        with running(self.guest, "in __init__"):
            return cls(n_inputs, rng=rng, **{**guest_classes.declared(cls), **self.settings})

    def check_causality(self) -> None:
        """Raise if the guest learner looks at a target before it predicts it."""
        states, targets = self.new_stream().take(min(causality.STEPS, self.steps))
        causality.check(self.guest, lambda: self.build(states.shape[-1]), states[0], targets[0])


def run(group: Sequence[Job]) -> list[State]:
    """The results of jobs that share one `GuestTraining`: that training itself, or probes of it."""
    training = jobs.training_of(group[0])
    assert isinstance(training, GuestTraining)
    with np.errstate(all=None if training.keep_learner else "ignore"):  # A trial may overflow.
        learner, stream = training.start()
        curves = training.curves(learner, stream, math.inf)
    if not isinstance(training.learner, GuestClass):
        curves |= jobs.warned_at(learner)
    curves["progress"] = np.array(1.0)
    return [job.result(learner) if isinstance(job, Call) else curves for job in group]


@dataclass
class GuestLearner:
    """A guest learner as a batch of one run. It is given copies, and its answers are checked."""

    instance: Any
    spec: str
    stream: Any
    may_diverge: bool  # Then predictions that are not finite only count as very wrong.
    runs = (1,)

    @property
    def n_inputs(self) -> int:
        return self.stream.n_inputs

    def run(self, states: Array, targets: Array) -> Array:
        return self._call("run", states[0], targets[0])

    def predict(self, states: Array) -> Array:
        return self._call("predict", states[0])

    def features(self, states: Array) -> Array:
        return self._call("features", states[0])

    def _call(self, method: str, *arrays: Array) -> Array:
        when, n = f"in {method}, by step {self.stream.steps:,}", len(arrays[0])
        with running(self.spec, when):
            answer = getattr(self.instance, method)(*(array.copy() for array in arrays))
            if self.may_diverge and answer is not None:
                answer = np.nan_to_num(to_host(answer), nan=float(np.finfo(np.float32).max))
        name, shape = ("features", (n, None)) if method == "features" else ("predictions", (n,))
        return _checked(answer, name, shape, self.spec, when)[None]


class GuestStream:
    """A guest stream as a batch of runs."""

    def __init__(self, guest: GuestClass, seeds: tuple[int, ...]) -> None:
        cls, self.spec, self.steps = guest_classes.load(guest), guest.spec, 0
        with running(self.spec, "in __init__"):
            self.instances = [cls(rng=np.random.default_rng((seed, 0))) for seed in seeds]
            self.n_inputs = checks.integer("n_inputs", self.instances[0].n_inputs)

    def take(self, steps: int) -> tuple[Array, Array]:
        states, targets = zip(*(self._piece(each, steps) for each in self.instances), strict=True)
        self.steps += steps
        return np.stack(states), np.stack(targets)

    def _piece(self, instance: Any, steps: int) -> tuple[Array, Array]:
        when = f"in take, from step {self.steps:,}"
        with running(self.spec, when):
            states, targets = instance.take(steps)
            length = max(len(states), len(targets))
        if length < steps:
            advice = f"If it has ended, give --steps {self.steps + length}"
            cause = f"it returned {length} samples, not {steps}. {advice}"
            raise AnswerError(self.spec, f"failed {when}: {cause}")
        states = _checked(states, "states", (steps, self.n_inputs), self.spec, when)
        return states.copy(), _checked(targets, "targets", (steps,), self.spec, when).copy()


def examined_stream(guest: GuestClass, steps: int, piece: int) -> GuestClass:
    """The guest, with a digest of its samples and with whether its seed matters.

    Two runs with one seed go side by side, as those of a batch do, and must agree.
    """
    stream, hashed, ignores_rng = GuestStream(guest, (0, 0, 1)), hashlib.sha256(), True
    while stream.steps < min(steps, MOST_EXAMINED):
        first, again, other = np.dstack(stream.take(min(piece, steps - stream.steps)))
        if not np.array_equal(first, again):
            raise ValueError(
                f"--stream {guest.spec}: with the same rng it gives other samples by step "
                f"{stream.steps:,}, so the methods would not see the same stream. Draw all its "
                "random numbers from rng, and keep its state on self"
            )
        hashed.update(first.tobytes())
        ignores_rng &= np.array_equal(first, other)
    samples = job_names.digest(hashed.hexdigest())
    code = job_names.digest(guest_classes.examined(guest).code + samples)
    return replace(guest, code=code, samples=samples, ignores_rng=ignores_rng)


def _checked(answer: Any, name: str, shape: tuple[int | None, ...], spec: str, when: str) -> Array:
    """What a guest returned, as finite numbers of this shape. None in a shape fits any length."""
    wanted, failed = str(shape).replace("None", "d"), f"failed {when}"
    if answer is None:
        raise AnswerError(spec, f"{failed}: it returned None, not {name} of shape {wanted}")
    try:
        array = to_host(checks.finite_array(name, answer))
    except Exception as error:  # It may be any object.
        raise AnswerError(spec, f"{failed}: {error}") from None
    fits = (size > 0 and n in (None, size) for n, size in zip(shape, array.shape, strict=True))
    if array.ndim != len(shape) or not all(fits):
        raise AnswerError(spec, f"{failed}: it returned shape {array.shape}, not {wanted}")
    return array
