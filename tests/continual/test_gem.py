import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import lsq_linear, minimize

from reference.continual import gem
from reference.continual.baselines import FineTuning
from tests.continual.oracle import accuracy, blobs, close, quickly, rngs

often = settings(quickly, max_examples=100)
counts = st.integers(1, 9)


@often
@given(rngs, counts, counts, st.sampled_from([0, 0.5]), st.sampled_from([0, 1e-3]), st.booleans())
def test_the_multipliers_meet_the_kkt_conditions(rng, tasks, size, margin, ridge, degenerate):
    g, rows = rng.normal(size=size), rng.normal(size=(tasks, size))
    if degenerate:
        rows = np.vstack([rows, rows[0], -rows[-1], np.zeros(size)])
    v = gem.multipliers(g, rows, margin, ridge)
    slack = rows @ (g + v @ rows) + ridge * v
    assert (v >= margin).all()
    assert slack.min() > -1e-8
    assert abs((v - margin) * slack).max() < 1e-8 * max(1, v.max() ** 2)


@often
@given(rngs, counts, counts)
def test_the_dual_matches_scipy(rng, tasks, size):
    g, rows = rng.normal(size=size), rng.normal(size=(tasks, size))
    stacked = np.vstack([rows.T, 1e-3**0.5 * np.eye(tasks)]), np.r_[-g, np.zeros(tasks)]
    expected = lsq_linear(*stacked, bounds=(0.5, np.inf), method="bvls", tol=1e-14).x
    close(gem.multipliers(g, rows, 0.5, 1e-3), expected, 1e-8)


@quickly
@given(rngs, st.integers(1, 5))
def test_the_projection_solves_the_primal_whatever_the_rows_lengths(rng, tasks):
    g, rows = rng.normal(size=6), rng.normal(size=(tasks, 6))
    nearest = minimize(
        lambda z: (z - g) @ (z - g) / 2, np.zeros(6), jac=lambda z: z - g, method="SLSQP",
        constraints={"type": "ineq", "fun": lambda z: rows @ z, "jac": lambda z: rows}, tol=1e-14,
    )  # fmt: skip
    close(gem.project(g, rows), nearest.x, 1e-7)
    close(gem.project(g, rows * 10.0 ** rng.uniform(-6, 3, (tasks, 1))), nearest.x, 1e-7)


@quickly
@given(rngs, counts, st.sampled_from([1e-10, 1e-20, 1e-30]))
def test_the_projection_of_a_vanishing_gradient_is_as_exact(rng, tasks, scale):
    g, rows = rng.normal(size=12), rng.normal(size=(tasks, 12))
    close(gem.project(scale * g, rows) / scale, gem.project(g, rows), 1e-8)


def test_a_gradient_without_conflict_is_unchanged_even_with_a_margin():
    g = np.array([1.0, 0.0])
    assert np.array_equal(gem.project(g, np.array([[2.0, 1.0], [0.0, 1.0]]), margin=0.5), [1, 0])


def test_gem_keeps_the_classes_that_fine_tuning_loses():
    rng = np.random.default_rng(0)
    old, (inputs, labels) = blobs(rng, [0, 1]), blobs(rng, [2, 3])
    new = inputs + old[0], labels
    common = {"widths": (16,), "optimizer": "sgd", "learning_rate": 0.1, "epochs": 30, "rng": 0}
    plain, guarded = FineTuning(6, **common), gem.GEM(6, memories=10, **common)
    for learner in plain, guarded:
        learner.learn(*old)
        learner.learn(*new)
        assert accuracy(learner, *new) > 0.9
    assert accuracy(plain, *old) < 0.6 < 0.9 < accuracy(guarded, *old)
    assert [len(kept.labels) for kept in guarded.memory] == [10, 10]


def test_gradients_whose_products_overflow_are_reported_as_divergence():
    rng = np.random.default_rng(11)
    settings = {"optimizer": "sgd", "learning_rate": 0.1, "batch_size": 5, "dtype": "float32"}
    learner = gem.GEM(10, widths=(16, 16), rng=11, **settings)
    first, second = ((rng.normal(size=(60, 10)), rng.integers(10, size=60)) for _ in range(2))
    learner.learn(*first)
    learner.learning_rate = 100
    with pytest.raises(FloatingPointError, match="GEM diverged on task 1"):
        learner.learn(*second)
