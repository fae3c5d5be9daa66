import numpy as np
import pytest
from hypothesis import given

from reference.estimators import standardizer
from tests.support import assert_close, seeds

CALM = [[-1.0], [1.0]] * 50


def after(rows, is_target=False):
    known = standardizer.start(len(rows[0]))
    for row in rows:
        known = standardizer.observe(known, np.array(row), is_target)
    return known


def scores(known, steps, values):
    entries = standardizer.read(known, np.array(values, float))
    return standardizer.standardize(standardizer.scale(known, steps), entries).reshape(-1, 2)


@given(seeds)
def test_the_statistics_are_those_of_the_values_that_were_there(seed):
    rng = np.random.default_rng(seed)
    rows = np.vstack([-np.ones(3), np.ones(3), rng.uniform(-1, 1, (20, 3))])
    rows[2:][rng.random((20, 3)) < 0.3] = np.nan
    known = after(1e9 + rows)
    assert_close(known.mean[0] - 1e9, np.nanmean(rows, axis=0), 1e-6)
    assert_close(known.deviation[0], np.nanstd(rows, axis=0), 1e-6)


def test_a_far_value_counts_as_ten_deviations_also_after_another():
    first, second = after([*CALM, [-1e9]]), after([*CALM, [-1e9], [-1e9]])
    assert_close(first.mean[0], [-10 / 101])
    assert_close(second.latest[0], first.mean[0] - 10 * first.deviation[0])


def test_a_targets_statistics_are_those_of_the_values_as_they_came():
    rows = [*CALM, [500.0], [500.0]]
    assert_close(after(rows, is_target=True).deviation[0], [np.std(rows)])


def test_a_wild_value_that_comes_again_is_still_a_reading():
    assert after([*CALM, *[[-9999]] * 5]).seen[0] == 105


def test_only_a_far_value_of_a_column_that_has_varied_has_a_lower_weight():
    known = after([[value, value, value, 7] for (value,) in CALM])
    assert_close(
        standardizer.taming_weights(known, np.array([9, -50, np.nan, 1e9])), [1, 1 / 25, 1, 1]
    )


@pytest.mark.parametrize("start", [[[1e20]], [[1], [-9999]], [[-9999]] * 70, CALM * 3])
def test_the_statistics_become_those_of_the_present_level(start):
    known = after([*start, *np.add(CALM * 2, 30)])
    assert_close([known.mean[0], known.deviation[0]], [[30], [1]], 0.02)


@pytest.mark.parametrize("start", range(150, 166))
def test_a_new_level_is_found_although_a_rival_saw_a_few_values_of_the_old(start):
    known = after([*(CALM * 2)[:start], *np.add(CALM * 4, 100)])
    assert known.deviation[0] == pytest.approx(1, rel=0.02)


def test_a_column_that_goes_to_and_fro_ends_with_both_levels_in_its_range():
    known = after([*CALM * 2, *np.add(CALM * 2, 100)] * 4)
    assert known.deviation[0] == pytest.approx(50, rel=0.05)


def test_a_rare_flag_keeps_its_deviation_through_long_stretches_of_zeros():
    flags = [[0], [1], *[[0]] * 398]
    assert_close(after(flags).deviation[0], [np.std(flags)])


def test_standard_scores_of_ordinary_huge_missing_constant_and_occasional_values():
    known = after([[0, 0, 0, 7, 7], *[[t, t, t, 7, np.nan] for t in (4, 0, 4)]])
    found = scores(known, 4, [5, -1e9, np.nan, 7, 7])
    assert_close(found, [[1.5, 0], [-10, 0], [0, -1], [0, 0], [0, 1.5]])


def test_a_rare_one_scores_about_the_same_among_gaps_as_among_zeros():
    known = after([[1, 1] if t % 25 == 1 else [0, np.nan] for t in range(500)])
    (among_zeros, _), (_, among_gaps) = scores(known, 500, [1, 1])
    assert among_gaps == pytest.approx(among_zeros, rel=0.03)


def test_a_value_that_comes_one_time_in_16_scores_double():
    rows = [row for value in CALM for row in [value, *[[np.nan]] * 15]]
    assert_close(scores(after(rows), 1600, [1])[0, 0], 2)


def test_a_gap_is_filled_by_the_latest_value_of_a_slow_series_and_the_mean_of_noise():
    rows = np.column_stack([np.sin(np.arange(200) / 9), np.random.default_rng(0).random(200)])
    filled = standardizer.read(after(rows), np.full(2, np.nan))[::2]
    assert_close(filled, [rows[-1, 0], rows[:, 1].mean()], 0.01)


def test_conversion_gives_the_old_scores_unless_the_deviation_has_doubled():
    old = after([[0, 0, 0], [4, 4, 0]])
    new = standardizer.observe(old, values := np.array([5.0, 20.0, 1.0]))
    scales = standardizer.scale(old, 2), standardizer.scale(new, 3)
    factor, shift = standardizer.conversion(*scales, far=np.zeros(3, bool))
    assert_close(factor[0] * scores(new, 3, values)[0, 0] + shift[0], 1.5)
    assert (factor[2::2].tolist(), shift[2::2].tolist()) == ([1, 1], [0, 0])


def test_a_far_value_converts_nothing_although_it_hardly_moves_the_deviation():
    scales = standardizer.scale(after(CALM), 100), standardizer.scale(after([*CALM, [99]]), 101)
    factor, shift = standardizer.conversion(*scales, far=np.array([True]))
    assert (factor[0], shift[0]) == (1, 0)
