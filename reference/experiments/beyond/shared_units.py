"""Measurements of the units that many functions share. Results have a first axis of runs."""

from types import SimpleNamespace
from typing import Any, cast

import numpy as np

from reference import osr, representation
from reference.backend import Array
from reference.experiments.engine.jobs import State
from reference.experiments.thesis import sine_runs
from reference.runtime.learner import Learner

SAMPLES = 500


def units(learner: Learner) -> State:
    """Each unit's `mean`, γ and number of `ids`, (R, d), and three overlaps, (R,).

    That `without` the shared units is NaN if it would be low only because most ids are silent.
    """
    features, step_size = _features_by_id(learner), learner.get_weights()["step_size"]
    shared = _is_shared(features)
    with np.errstate(all="ignore"):
        rest = features * ~shared[:, None, None]
        is_heard = (rest > 0).any(axis=(2, 3)).mean(axis=1) > 0.5
        return {
            "mean": features.mean(axis=(1, 2)),
            "step_size": step_size,
            "ids": _ids_served(features),
            "shared": shared,
            "overlap": representation.overlap(features),
            "without": np.where(is_heard, representation.overlap(rest), np.nan),
            "scaled": representation.overlap(features * np.sqrt(step_size)[:, None, None]),
        }


def errors_without(learner: Learner, **test: Any) -> State:
    """`sine_runs.interference_errors`, with the shared units set to 0."""
    kept = ~_is_shared(_features_by_id(learner))
    view = SimpleNamespace(runs=learner.runs, n_inputs=learner.n_inputs, widths=learner.widths)
    view.features = lambda states: learner.features(states) * kept[:, None]
    return sine_runs.interference_errors(cast(Learner, view), **test)


def _features_by_id(learner: Learner) -> Array:
    """(R, ids, samples, d)."""
    rng, n = np.random.default_rng(sine_runs.STATES_SEED), learner.n_inputs - 1
    ids = np.arange(n)[:, None].repeat(SAMPLES, axis=1)
    states = osr.encode(osr.positions(rng.random(ids.shape)), ids, n)
    return sine_runs.features_of(learner, states, None)


def _ids_served(features: Array) -> Array:
    return (features > 0).any(axis=2).sum(axis=1)


def _is_shared(features: Array) -> Array:
    """Whether a unit is active for more than half of the ids, (R, d)."""
    return _ids_served(features) > features.shape[1] / 2
