"""Training a user's own learner in a worker, on our learners' streams and with their measures."""

import io
import json
import math
import pickle
import sys
import time
from collections.abc import Callable
from dataclasses import fields
from typing import Any

import numpy as np

from reference.backend import Array, to_host
from reference.experiments import own_classes
from reference.experiments.jobs import Call, Settings, State, as_bytes
from reference.experiments.own_classes import NoPredictError, OwnError, blamed
from reference.runtime import checks, device
from reference.runtime.learner import Learner
from reference.runtime.streams import Stream


class OwnRun(Call):
    """A call of `own_learner`, which goes on from its own last state as a `Training` does."""

    def advance(self, state: State | None, seconds: float) -> State:
        return self.function(state, seconds, **self.arguments)


class Guarded:
    """The user's learner as a batch of one run. It is given copies, and its answers are checked."""

    runs = (1,)

    def __init__(self, learner: Any, stream: Stream) -> None:
        self.learner, self.stream = learner, stream

    def run(self, states: Array, targets: Array) -> Array:
        return self._call("run", states[0], targets[0])

    def predict(self, states: Array) -> Array:
        if not hasattr(self.learner, "predict"):
            raise NoPredictError("it has no predict method, which the ring needs")
        return self._call("predict", states[0])

    def _call(self, method: str, *arrays: Array) -> Array:
        when, shape = f"by step {self.stream.steps:,}", (len(arrays[0]),)
        with blamed(f"in {method}, {when}"):
            answer = getattr(self.learner, method)(*(array.copy() for array in arrays))
        if answer is None:
            raise OwnError(f"{method} returned None, not predictions of shape {shape}")
        try:
            predictions = to_host(checks.finite_array("predictions", answer))
        except Exception as error:  # It may be any object.
            raise OwnError(f"in what {method} returned {when}, {error}") from None
        if predictions.shape != shape:
            raise OwnError(f"{method} returned shape {predictions.shape}, not {shape}")
        return predictions[None]


def own_learner(
    state: State | None,
    seconds: float,
    *,
    folder: str,
    spec: str,
    code: object,
    settings: Settings,
    stream: type[Stream],
    stream_settings: Settings,
    seed: int,
    steps: int,
    piece: int,
    measure: Callable[[Any, Any, int], State],
) -> State:
    """`Training.advance` for one seed. It stops early only where a checkpoint holds everything.

    `code` is here to be part of the job's name. The state's `sources` add later imports to it.
    """
    deadline, cls = time.monotonic() + seconds, own_classes.load(folder, spec)
    if state is None:
        samples = stream(**stream_settings, seeds=[(seed, 0)])
    else:
        samples = stream.load(io.BytesIO(state["stream"].tobytes()))

    def build(saved: Array | None) -> Any:
        rng = np.random.default_rng((seed, 1))
        with blamed("in __init__"):
            learner = cls(samples.n_inputs, rng=rng, **{**own_classes.declared(cls), **settings})
        return learner if saved is None else _restored(learner, saved)

    learner = build(state["learner"] if state else None)
    pieces: list[State] = []
    rest: State = {}
    while samples.steps < steps and not rest:
        result = measure(Guarded(learner, samples), samples, min(piece, steps - samples.steps))
        pieces.append(result | {"step": np.array([samples.steps])})
        if own_classes.parents(cls) and time.monotonic() >= deadline and samples.steps < steps:
            if reason := _why_unsaved(learner, build):
                deadline = math.inf
                if seed == 0:
                    print(f"\n{spec} is saved only when a run ends: {reason}.", file=sys.stderr)
            else:
                rest = {"learner": as_bytes(learner), "stream": as_bytes(samples)}
    new = {name: np.stack([each[name] for each in pieces], axis=1) for name in pieces[0]}
    sources = own_classes.sources(spec)
    if state is not None:
        new = {name: np.concatenate([state[name], new[name]], axis=1) for name in new}
        sources |= dict(state["sources"].tolist())
    progress = np.array(samples.steps / steps)
    return new | rest | {"sources": np.array(list(sources.items())), "progress": progress}


def _why_unsaved(learner: Learner, build: Callable[[Array], Learner]) -> str:
    """What a subclass would lose if it went on from its checkpoint, if anything."""
    parent = own_classes.parents(type(learner))[0]
    try:
        twin = build(as_bytes(learner))
        plain = parent(**{field.name: getattr(learner, field.name) for field in fields(parent)})
        for name in sorted(vars(learner).keys() - vars(plain).keys()):
            if pickle.dumps(vars(learner)[name]) != pickle.dumps(vars(twin).get(name)):
                return f"its checkpoint does not hold {name}"
    except Exception as error:
        return f"its checkpoint cannot be checked ({error})"
    return ""


def _restored(learner: Learner, saved: Array) -> Learner:
    """A new learner, put in a saved state. `load` would need `__init__` to take every setting."""
    with np.load(io.BytesIO(saved.tobytes())) as file:
        header = json.loads(file["header"].tobytes())
        for name in learner.adjustable:
            setattr(learner, name, header["settings"][name])
        device.scatter(learner.arrays(), dict(file))
    for rng, state in zip(learner.rngs, header["generators"], strict=True):
        rng.bit_generator.state = state
    vars(learner).update(header["counters"])
    return learner
