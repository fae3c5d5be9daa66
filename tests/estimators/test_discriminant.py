"""The discriminant against its definition on a whole batch."""

import numpy as np

from reference.estimators import discriminant
from tests.support import assert_close

RNG = np.random.default_rng(0)
LABELS = np.arange(60) % 3
ROWS = (RNG.normal(size=(60, 4)) + RNG.normal(size=(3, 4))[LABELS]) @ RNG.normal(size=(4, 4)) + 50


def after(rows, labels, weights=None, taming=None):
    known = discriminant.add_inputs(discriminant.start(), rows.shape[1])
    for _ in range(3):
        known = discriminant.add_class(known)
    weights = np.ones(len(rows)) if weights is None else weights
    taming = np.ones(rows.shape) if taming is None else taming
    for sample in zip(rows, labels, weights, taming, strict=True):
        known = discriminant.learn(known, *sample)
    return known


def test_in_any_order_it_has_the_weighted_class_means_and_pooled_covariance():
    weights = np.linspace(0.2, 3, 60)
    means = np.array([np.average(ROWS, 0, weights * (c == LABELS)) for c in range(3)])
    covariance = np.cov((ROWS - means[LABELS]).T, aweights=weights, ddof=0)
    for order in np.arange(60), np.argsort(LABELS):
        known = after(ROWS[order], LABELS[order], weights[order])
        assert_close(known.means[:, :4], means)
        assert_close(known.covariance, covariance)
        assert_close(known.variances[:4], np.diag(covariance))


def test_each_value_counts_with_its_own_weight():
    taming = np.random.default_rng(1).random(ROWS.shape)
    known = after(ROWS, LABELS, taming=taming)
    means = np.array([np.average(ROWS, 0, taming * (c == LABELS)[:, None]) for c in range(3)])
    assert_close(known.means[:, :4], means)
    assert_close(known.variances[:4], (taming * (ROWS - means[LABELS]) ** 2).mean(axis=0))


def test_scores_are_gaussian_log_densities_plus_log_priors():
    rows, labels = ROWS[:50], LABELS[:50]
    means = np.array([rows[labels == c].mean(axis=0) for c in range(3)])
    within, between = (rows - means[labels]).var(axis=0), means[labels].var(axis=0)
    ridge = 4 / 50 * np.diag(within + between / 50)
    precision = np.linalg.inv(np.cov((rows - means[labels]).T, ddof=0) + ridge)
    distances = np.array([(ROWS[55] - mean) @ precision @ (ROWS[55] - mean) for mean in means])
    expected = np.log(np.bincount(labels)) - distances / 2
    scores = discriminant.scores(discriminant.solve(after(rows, labels)), ROWS[55])
    assert_close(np.diff(scores), np.diff(expected))


def test_new_inputs_change_no_score():
    known = discriminant.solve(after(ROWS, LABELS))
    wider = discriminant.solve(discriminant.add_inputs(known, 200))
    values = np.append(ROWS[0], np.full(200, np.nan))
    assert_close(discriminant.scores(wider, values), discriminant.scores(known, ROWS[0]))


def test_only_the_column_that_had_a_wild_value_is_forgotten():
    rows = ROWS.copy()
    rows[0, 2] = 1e20
    known = discriminant.forget_wild(after(rows, LABELS), ROWS.std(axis=0))
    assert known.seen[:, :4].tolist() == [[20, 20, 0, 20]] * 3
    assert_close(known.covariance[2], [0, 0, ROWS[:, 2].var(), 0])
