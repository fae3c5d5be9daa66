"""What is measured on the sines: the Bayes filter's loss, and a learner's frozen features."""

import numpy as np

from reference import interference, osr, representation
from reference.backend import Array
from reference.beyond.bayes import BayesFilter
from reference.experiments.engine.jobs import State
from reference.experiments.engine.measures import CAP, squared_errors
from reference.runtime.learner import Learner
from reference.runtime.streams import OnlineSineRegression

THESIS_WIDTH = 400
TRANSFORM_SEED, STATES_SEED, PROBE_SEED = 2, 3, 4
PROBE_SAMPLES, PROBE_SETS = 200, 20


def filter_loss(n_functions: int, seed: int, steps: int, piece: int) -> State:
    """The Bayes filter's `loss` and `step`, piece by piece, on the stream of `Training.start`."""
    stream = OnlineSineRegression(n_functions, rng=(seed, 0))
    bayes, losses, ends = BayesFilter(stream), [], []
    while stream.steps < steps:
        states, targets = stream.take(min(piece, steps - stream.steps))
        losses.append(np.mean((bayes.run(states, targets) - targets) ** 2))
        ends.append(stream.steps)
    return {"loss": np.array(losses), "step": np.array(ends)}


def largest_entry(d: int) -> float:
    """Of M: the thesis's 0.1 at its width, and at others what keeps M's row sums the same."""
    return 0.1 * THESIS_WIDTH / d


def features_of(learner: Learner, states: Array, matrix: Array | None) -> Array:
    """(..., n) -> (R, ..., d): the same states through every run's network, then through M."""
    flat = states.reshape(-1, states.shape[-1])
    features = learner.features(np.broadcast_to(flat, (*learner.runs, *flat.shape)))
    if matrix is not None:
        features = interference.transform(features, matrix.astype(features.dtype))
    return features.reshape(*learner.runs, *states.shape[:-1], -1)


def interference_errors(
    learner: Learner,
    task_seeds: list[int],
    rate: float,
    l1: float,
    betas: tuple[float, float] | None,
    transformed: bool = False,
) -> State:
    """Test errors (R, tasks, F): of a `zero` head, `fresh` from each function, and `final`."""
    results = []
    for seed in task_seeds:
        matrix = _matrix(learner, seed) if transformed else None
        task = interference.draw_task(learner.n_inputs - 1, np.random.default_rng(seed))
        with np.errstate(all="ignore"):
            train, test = (s._replace(inputs=features_of(learner, s.inputs, matrix)) for s in task)
            heads = interference.learn(train, rate, l1, betas)
            stages = np.zeros_like(heads), heads, heads[:, -1:]
            results.append([interference.mean_squared_errors(head, test) for head in stages])
    zero, fresh, final = np.fmin(np.stack(results, axis=2), CAP)
    return {"zero": zero, "fresh": fresh, "final": final}


def converged_error(learner: Learner, transformed: bool = False) -> State:
    """The test `error`, (R,), of a linear probe: least squares on 200 samples of every function."""
    rng, n = np.random.default_rng(PROBE_SEED), learner.n_inputs - 1
    ids = np.arange(n).repeat(PROBE_SAMPLES)
    x = osr.positions(rng.random((2, len(ids))))  # To fit, and to test.
    functions = osr.sines(rng.random((n, PROBE_SETS, 2)), interference.MAX_AMPLITUDE)
    fitted, tested = osr.evaluate(functions[ids], x[..., None])
    errors = np.full(learner.runs, CAP)
    for run, features in enumerate(
        features_of(learner, osr.encode(x, np.tile(ids, (2, 1)), n), None)
    ):
        if np.isfinite(features).all():
            matrix = _matrix(learner, 0) if transformed else np.eye(features.shape[-1])
            train, test = interference.transform(features, matrix)  # In float64, to keep the rank.
            head = np.linalg.lstsq(train, fitted)[0]
            errors[run] = squared_errors(test @ head, tested).mean()
    return {"error": errors}


def feature_statistics(learner: Learner, transformed: bool = False) -> State:
    """The statistics, (R,), and the five `pictures` of Figure 4.5, (R, 5, d)."""
    rng, n = np.random.default_rng(STATES_SEED), learner.n_inputs - 1
    matrix = _matrix(learner, 0) if transformed else None

    def sample(ids: Array) -> Array:
        states = osr.encode(osr.positions(rng.random(ids.shape)), ids, n)
        return abs(features_of(learner, states, matrix))  # A user's may be negative.

    with np.errstate(all="ignore"):
        anywhere = sample(rng.integers(n, size=5000))
        by_id = sample(np.arange(n)[:, None].repeat(500, axis=1))
        pictures = anywhere.mean(axis=1)[:, None], by_id[:, :2, 0], by_id[:, :2].mean(axis=2)
        return {
            "active": representation.active_share(anywhere),
            "dead": representation.dead_share(anywhere),
            "overlap": representation.overlap(by_id),
            "pictures": np.concatenate(pictures, axis=1),
        }


def _matrix(learner: Learner, seed: int) -> Array:
    d, rng = learner.widths[-1], np.random.default_rng((seed, TRANSFORM_SEED))
    return interference.draw_transform(d, rng, largest_entry(d))
