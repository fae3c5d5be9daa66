"""Measurements that say where a trained learner's loss on Online Sine Regression comes from."""

import copy

import numpy as np

from reference import osr, pln
from reference.backend import Array, to_host
from reference.beyond.bayes import BayesFilter
from reference.experiments.engine.jobs import State
from reference.experiments.engine.measures import squared_errors
from reference.runtime.learner import Learner
from reference.runtime.oml import OML
from reference.runtime.streams import OnlineSineRegression

FIRST_VISITS = (1, 2, 3, 4, 6, 11, 21)
"""Where each group of visits begins. The first sample of a new function is visit 1."""
WARM_UP = 0.1
"""The share of a fresh stream that is not counted, while the head learns its functions."""
HEADS = ("shared", "no interference", "no l1 while away", "no l1")
N_SINES = 200


def take_with_visits(stream: OnlineSineRegression, steps: int) -> tuple[Array, Array, Array]:
    """A new single run's states, targets, and visits to each step's function since it was made.

    The stream does not tell of replacements, so they are read from a copy of its random numbers.
    """
    replace, victim = copy.deepcopy(stream.rngs[0]).random((steps, 7))[:, 3:5].T
    replaced = np.where(replace < stream.replace_probability, victim * stream.n_functions // 1, -1)
    states, targets = stream.take(steps)
    ids, visits = states[:, 1:].argmax(axis=1), np.zeros(steps, np.int64)
    for i in range(stream.n_functions):
        so_far = np.cumsum(ids == i)
        at_birth = np.maximum.accumulate(np.where(replaced == i, so_far - (ids == i), 0))
        visits[ids == i] = (so_far - at_birth)[ids == i]
    return states, targets, visits


def by_visit(learner: Learner, seeds: list[int], steps: int) -> State:
    """Each group of visits' part, (R, groups), of the steps, the `loss` and the `filter`'s loss."""
    streams, states, targets, visits = _fresh(learner, seeds, steps)
    best = [BayesFilter(s).run(*run) for s, *run in zip(streams, states, targets, strict=True)]
    losses = {
        "share": np.ones_like(targets),
        "loss": squared_errors(learner.run(states, targets), targets),
        "filter": squared_errors(np.stack(best), targets),
    }
    groups = np.eye(len(FIRST_VISITS))[np.searchsorted(FIRST_VISITS, visits, side="right") - 1]
    counted = slice(int(WARM_UP * steps), None)
    return {name: (x[..., None] * groups)[:, counted].mean(axis=1) for name, x in losses.items()}


def interventions(learner: OML, seeds: list[int], steps: int) -> State:
    """With φ frozen: the `loss`, (R, 4), of each of `HEADS`, and the features' `misfit`, (R,)."""
    _, states, targets, _ = _fresh(learner, seeds, steps)
    step_size, l1, clip = learner.model.rule()
    rule = pln.Rule(to_host(step_size), to_host(l1), clip)
    features, ids = learner.features(states), states[..., 1:].argmax(axis=-1)
    with np.errstate(all="ignore"):
        errors = head_errors(to_host(learner.model.head), rule, features, ids, targets)
    runs = zip(features, states[..., 0], ids, strict=True)
    return {
        "loss": squared_errors(errors, np.zeros(1))[int(WARM_UP * steps) :].mean(axis=0),
        "misfit": np.array([misfit(*run) for run in runs]),
    }


def head_errors(head: Array, rule: pln.Rule, features: Array, ids: Array, targets: Array) -> Array:
    """The errors, (T, R, 4), of Eq. 4.5 with more and more taken away.

    First, one head as in OML. Then a head for each function, which other functions' errors never
    move. Then the l1 term also leaves a head alone while its function is away. Then it is gone.
    """
    n_runs, n = len(head), ids.max() + 1
    heads = np.tile(head[:, None, None], (1, len(HEADS), n, 1))  # (R, 4, n, d)
    at_home, away = np.array([[1, 1, 1, 0], [1, 1, 0, 0]], head.dtype)[..., None, None]
    step_size, l1 = rule.step_size[:, None, None], rule.l1[:, None, None]
    errors = np.empty((ids.shape[1], n_runs, len(HEADS)))
    for t in range(len(errors)):
        slots = ids[:, t, None] * (np.arange(len(HEADS)) > 0)
        used = (slots[..., None] == np.arange(n))[..., None]
        seen = used * features[:, t, None, None]
        error = pln.predict(heads, seen).sum(axis=2, keepdims=True)
        error -= targets[:, t, None, None, None]
        masked = pln.Rule(step_size, l1 * np.where(used, at_home, away), rule.clip)
        heads, errors[t] = pln.update(heads, seen, error, masked), error[..., 0, 0]
    return errors


def misfit(features: Array, x: Array, ids: Array) -> float:
    """The loss of the best head for each id and each of many sines: what no rule could remove."""
    if not np.isfinite(features).all():
        return np.nan
    sines = osr.sines(np.random.default_rng(0).random((N_SINES, 2)), 6.0)
    total = 0.0
    for i in np.unique(ids):
        design, targets = features[ids == i].astype(float), osr.evaluate(sines, x[ids == i, None])
        total += ((design @ np.linalg.lstsq(design, targets)[0] - targets) ** 2).sum()
    return total / (N_SINES * len(x))


def _fresh(
    learner: Learner, seeds: list[int], steps: int
) -> tuple[list[OnlineSineRegression], Array, Array, Array]:
    streams = [OnlineSineRegression(learner.n_inputs - 1, rng=(seed, 2)) for seed in seeds]
    states, targets, visits = zip(*(take_with_visits(s, steps) for s in streams), strict=True)
    return streams, np.stack(states), np.stack(targets), np.stack(visits)
