"""Jobs that run a user's learner or stream in a worker, with our streams, learners and measures."""

import hashlib
import io
import json
import math
import pickle
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from reference.backend import Array, to_host
from reference.experiments.engine import causality, job_names, own_classes
from reference.experiments.engine.console import say
from reference.experiments.engine.jobs import Call, State, Training, as_bytes, warned_at
from reference.experiments.engine.own_classes import NoPredictError, OwnClass, OwnError, watched
from reference.runtime import checks
from reference.runtime.settings import of_kind

MOST_EXAMINED = 1_000_000
"""The steps of a user's stream that are checked before any work."""

_finished: dict[str, "Guest"] = {}
"""The learners that this process has trained, by their job's name. No file can hold them."""


class OwnTraining(Training):
    """Its `learner`, its `stream` or both are an `OwnClass`. A user's learner has one seed.

    Its state's `sources` are the files that it read, with their digests.
    """

    def advance(self, state: State | None, seconds: float) -> State:
        if state is None and self.seeds == (0,) and isinstance(self.learner, OwnClass):
            states, targets = self.new_stream().take(min(causality.STEPS, self.steps))
            causality.check(lambda: self._build(states.shape[-1]), states[0], targets[0])
        with np.errstate(all=None if self.keep_learner else "ignore"):  # A trial may overflow.
            return super().advance(state, seconds) | _sources(self, state)

    def start(self) -> tuple[Any, Any]:
        if not isinstance(self.learner, OwnClass):
            return super().start()
        stream = self.new_stream()
        return Guest(self._build(stream.n_inputs), stream), stream

    def new_stream(self) -> Any:
        if isinstance(self.stream, OwnClass):
            return GuestStream(self.stream, self.seeds)
        return super().new_stream()

    def resume(self, state: State) -> tuple[Any, Any]:
        stream = self.stream.load(io.BytesIO(state["stream"].tobytes()))
        return Guest(self._restored(stream.n_inputs, state["learner"]), stream), stream

    def trained(self, state: State) -> Any:
        """From its checkpoint, or else from this process, which may have to train it again."""
        if "learner" in state:
            return self.resume(state)[0]
        if job_names.name(self) not in _finished:
            Training.advance(self, None, math.inf)
        return _finished[job_names.name(self)]

    def can_pause(self, learner: Any) -> bool:
        if not self._is_subclass(learner):
            return False
        spec, reason = self.learner.spec, self._why_unsaved(learner.own)
        if reason and self.seeds == (0,):
            say(f"\n{spec} is saved only when a run ends: {reason}.")
        return not reason

    def beside_curves(self, learner: Any, stream: Any) -> State:
        if not isinstance(learner, Guest):
            return warned_at(learner)
        is_probed = self.keep_learner and self.learner.has_features
        is_needed = is_probed or stream.steps < self.steps
        if is_needed and self._is_subclass(learner) and not self._why_unsaved(learner.own):
            return {"learner": as_bytes(learner.own), "stream": as_bytes(stream)}
        if is_probed:
            _finished[job_names.name(self)] = learner
        return {}

    def _build(self, n_inputs: int) -> Any:
        cls, rng = own_classes.load(self.learner), np.random.default_rng((self.seeds[0], 1))
        settings = {**own_classes.declared(cls), **self.settings}
        with watched("in __init__"):
            return cls(n_inputs, rng=rng, **settings)

    def _restored(self, n_inputs: int, saved: Array) -> Any:
        """A new learner, put in a saved state. `load` would need `__init__` to take all."""
        learner = self._build(n_inputs)
        with np.load(io.BytesIO(saved.tobytes())) as file:
            header = json.loads(file["header"].tobytes())
            for name in of_kind(type(learner), "adjustable"):
                setattr(learner, name, header["settings"][name])
            learner.resume(header, dict(file))
        return learner

    def _is_subclass(self, learner: Any) -> bool:
        """Whether it is a user's subclass of our learners, on a stream that can resume."""
        is_ours = not isinstance(self.stream, OwnClass)
        return is_ours and bool(own_classes.parents(type(learner.own)))

    def _why_unsaved(self, learner: Any) -> str:
        """What a subclass would lose if it went on from its checkpoint, if anything."""
        try:
            twin = self._restored(learner.n_inputs, as_bytes(learner))
            for name, value in sorted(learner.own_attributes().items()):
                if pickle.dumps(value) != pickle.dumps(vars(twin).get(name)):
                    return f"its checkpoint does not hold {name}"
        except Exception as error:
            return f"its checkpoint cannot be checked ({error})"
        return ""


class OwnProbe(Call):
    """A probe of the learner that an `OwnTraining` ends with."""

    def advance(self, trained: State | None, seconds: float) -> State:
        assert self.after
        return super().advance(trained, seconds) | _sources(self.after, trained)


@dataclass
class Guest:
    """The user's learner as a batch of one run. It is given copies, and its answers are checked."""

    own: Any
    stream: Any
    runs = (1,)

    @property
    def n_inputs(self) -> int:
        return self.stream.n_inputs

    def run(self, states: Array, targets: Array) -> Array:
        return self._call("run", states[0], targets[0])

    def predict(self, states: Array) -> Array:
        if not hasattr(self.own, "predict"):
            raise NoPredictError("it has no predict method, which the ring needs")
        return self._call("predict", states[0])

    def features(self, states: Array) -> Array:
        return self._call("features", states[0])

    def _call(self, method: str, *arrays: Array) -> Array:
        when = f"by step {self.stream.steps:,}"
        with watched(f"in {method}, {when}"):
            answer = getattr(self.own, method)(*(array.copy() for array in arrays))
        n = len(arrays[0])
        name, shape = ("features", (n, None)) if method == "features" else ("predictions", (n,))
        return _checked(answer, name, shape, method, when)[None]


class GuestStream:
    """The user's stream as a batch of runs. If it fails, the command does."""

    def __init__(self, own: OwnClass, seeds: tuple[int, ...]) -> None:
        cls, self.spec, self.steps = own_classes.load(own), own.spec, 0
        with watched(f"--stream {own.spec}: at its start", RuntimeError):
            self.runs = [cls(rng=np.random.default_rng((seed, 0))) for seed in seeds]
            self.n_inputs = checks.integer("n_inputs", self.runs[0].n_inputs)

    def take(self, steps: int) -> tuple[Array, Array]:
        try:
            states, targets = zip(*(self._piece(run, steps) for run in self.runs), strict=True)
        except OwnError as error:
            raise RuntimeError(f"--stream {self.spec}: {error}") from None
        self.steps += steps
        return np.stack(states), np.stack(targets)

    def _piece(self, run: Any, steps: int) -> tuple[Array, Array]:
        when = f"from step {self.steps:,}"
        with watched(f"in take, {when}"):
            states, targets = run.take(steps)
            length = max(len(states), len(targets))
        if length < steps:
            advice = f"If it has ended, give --steps {self.steps + length}"
            raise OwnError(f"take returned {length} samples, not {steps}, {when}. {advice}")
        states = _checked(states, "states", (steps, self.n_inputs), "take", when)
        return states.copy(), _checked(targets, "targets", (steps,), "take", when).copy()


def examined_stream(own: OwnClass, steps: int, piece: int) -> OwnClass:
    """With a `code` that covers its samples too, and whether its seed matters.

    Two runs with one seed go side by side, as those of a batch do, and must agree.
    """
    stream, samples, ignores_rng = GuestStream(own, (0, 0, 1)), hashlib.sha256(), True
    while stream.steps < min(steps, MOST_EXAMINED):
        first, again, other = np.dstack(stream.take(min(piece, steps - stream.steps)))
        if not np.array_equal(first, again):
            raise ValueError(
                f"--stream {own.spec}: with the same rng it gives other samples by step "
                f"{stream.steps:,}, so the methods would not see the same stream. Draw all its "
                "random numbers from rng, and keep its state on self"
            )
        samples.update(first.tobytes())
        ignores_rng &= np.array_equal(first, other)
    code = job_names.digest(own_classes.examined(own).code + samples.hexdigest())
    return replace(own, code=code, ignores_rng=ignores_rng)


def _checked(
    answer: Any, name: str, shape: tuple[int | None, ...], method: str, when: str
) -> Array:
    """What a user's method returned, as finite numbers of this shape. None fits any length."""
    wanted = str(shape).replace("None", "d")
    if answer is None:
        raise OwnError(f"{method} returned None, not {name} of shape {wanted}")
    try:
        array = to_host(checks.finite_array(name, answer))
    except Exception as error:  # It may be any object.
        raise OwnError(f"in what {method} returned {when}, {error}") from None
    fits = all(n in (None, m) and m for n, m in zip(shape, array.shape, strict=False))
    if array.ndim != len(shape) or not fits:
        raise OwnError(f"{method} returned shape {array.shape}, not {wanted}, {when}")
    return array


def _sources(job: Training, earlier: State | None) -> State:
    found: dict[str, str] = {}
    for own in job.learner, job.stream:
        found |= own_classes.sources(own) if isinstance(own, OwnClass) else {}
    found |= dict(earlier["sources"].tolist()) if earlier else {}
    return {"sources": np.array(list(found.items()))}
