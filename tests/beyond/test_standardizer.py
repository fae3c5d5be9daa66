import numpy as np
from hypothesis import given

from reference.beyond import standardizer
from tests.support import assert_close, seeds

CALM = [[-1.0], [1.0]] * 50


def after(rows):
    known = standardizer.start(len(rows[0]))
    for row in rows:
        known = standardizer.observe(known, np.array(row))
    return known


@given(seeds)
def test_the_statistics_are_those_of_the_values_that_were_there(seed):
    rng = np.random.default_rng(seed)
    rows = np.vstack([-np.ones(3), np.ones(3), rng.uniform(-1, 1, (20, 3))])
    rows[2:][rng.random((20, 3)) < 0.3] = np.nan
    known = after(1e9 + rows)
    assert_close(known.mean - 1e9, np.nanmean(rows, axis=0), 1e-6)
    assert_close(known.deviation, np.nanstd(rows, axis=0), 1e-6)


def test_a_lone_outlier_counts_as_ten_deviations_and_a_second_in_full():
    assert_close(after([*CALM, [-1e9]]).mean, [-10 / 101])
    assert after([*CALM, [1e9], [0], [1e9]]).mean < 1
    assert after([*CALM, [1e9], [np.nan], [1e9]]).mean > 1e9 / 103


def test_standard_scores_of_ordinary_huge_missing_constant_and_occasional_values():
    known = after([[0, 0, 0, 7, 7], [4, 4, 4, 7, np.nan]])
    scores = standardizer.standardize(known, np.array([5, -1e9, np.nan, 7, 7]), steps=2)
    assert scores.reshape(5, 2).tolist() == [[1.5, 0], [-2, 0], [0, -1], [0, 0], [0, 0.5]]
    assert standardizer.standardize(after(CALM * 2), np.array([1e9]), steps=200)[0] == 100


def test_conversion_gives_the_old_scores_unless_the_deviation_has_doubled():
    old = after([[0, 0, 0], [4, 4, 0]])
    new = standardizer.observe(old, values := np.array([5.0, 20.0, 1.0]))
    scale, shift = standardizer.conversion(old, new)
    assert_close((scale * standardizer.standardize(new, values, 3)[::2] + shift)[0], 1.5)
    assert (scale[1:].tolist(), shift[1:].tolist()) == ([1, 1], [0, 0])
