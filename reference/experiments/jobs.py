"""The two kinds of work. Each turns a state, a dict of arrays, into a later one.

A job's fields describe it whole, so its result does not depend on where or in how many sittings it
runs. They hold only what JSON can, and classes and functions that a module names at its top level.
"""

import io
import time
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from reference.backend import Array
from reference.runtime.checkpoint import Resumable
from reference.runtime.health import DivergenceWarning, OvershootWarning
from reference.runtime.learner import Learner
from reference.runtime.streams import Stream

State = dict[str, Array]
Settings = Mapping[str, Any]


@dataclass(frozen=True, eq=False)
class Training:
    """A learner on a stream, one run for each seed, measured a piece at a time.

    `measure(learner, stream, steps)` runs a piece and returns arrays (R, ...). The state holds each
    as a curve (R, pieces, ...), beside `step`, `diverged_at`, `overshot_at` and two checkpoints.
    """

    learner: type[Learner]
    settings: Settings
    stream: type[Stream]
    stream_settings: Settings
    seeds: tuple[int, ...]
    steps: int
    piece: int
    measure: Callable[[Any, Any, int], State]
    keep_learner: bool = False

    def start(self) -> tuple[Learner, Stream]:
        """The learner and stream at step 0. Learners with one seed see one stream."""
        stream = self.stream(**self.stream_settings, seeds=[(seed, 0) for seed in self.seeds])
        seeds = [(seed, 1) for seed in self.seeds]
        return self.learner(stream.n_inputs, **self.settings, seeds=seeds), stream

    def trained(self, state: State) -> Learner:
        """The learner in a state."""
        backend = self.settings.get("backend", "numpy")
        return self.learner.load(io.BytesIO(state["learner"].tobytes()), backend=backend)

    def advance(self, state: State | None, seconds: float) -> State:
        """Go on for about this long, and for at least one piece."""
        deadline = time.monotonic() + seconds
        if state is None:
            learner, stream = self.start()
        else:
            learner = self.trained(state)
            stream = self.stream.load(io.BytesIO(state["stream"].tobytes()))
        pieces: list[State] = []
        with warnings.catch_warnings():  # The state records them, and the report tells.
            warnings.simplefilter("ignore", OvershootWarning)
            warnings.simplefilter("ignore", DivergenceWarning)
            while stream.steps < self.steps and (not pieces or time.monotonic() < deadline):
                piece = self.measure(learner, stream, min(self.piece, self.steps - stream.steps))
                pieces.append(piece | {"step": np.full(len(self.seeds), stream.steps)})
        new = {name: np.stack([piece[name] for piece in pieces], axis=1) for name in pieces[0]}
        if state is not None:
            new = {name: np.concatenate([state[name], new[name]], axis=1) for name in new}
        new["diverged_at"] = learner.health.diverged_at
        new["overshot_at"] = learner.health.overshot_at
        if stream.steps < self.steps or self.keep_learner:
            new |= {"learner": as_bytes(learner), "stream": as_bytes(stream)}
        return new | {"progress": np.array(stream.steps / self.steps)}


@dataclass(frozen=True, eq=False)
class Call:
    """`function(**arguments)`, which returns a dict of arrays, in one sitting.

    With `after`, the function's first argument is the learner that this training ends with.
    """

    function: Callable[..., State]
    arguments: Settings = field(default_factory=dict)
    after: Training | None = None

    def advance(self, trained: State | None, seconds: float) -> State:
        """Do all of it. `trained` is the last state of `after`."""
        first = [self.after.trained(trained)] if self.after and trained else []
        result = self.function(*first, **self.arguments)
        return {name: np.asarray(x) for name, x in result.items()} | {"progress": np.array(1.0)}


Job = Training | Call


def as_bytes(resumable: Resumable) -> Array:
    """Its checkpoint, as an array that a state can hold."""
    file = io.BytesIO()
    resumable.save(file)
    return np.frombuffer(file.getvalue(), np.uint8)
