import numpy as np
import pytest

from reference.beyond import label_runs


def after(labels):
    runs = label_runs.Runs(np.zeros(3), np.zeros(3))
    for label in labels:
        runs = label_runs.observe(runs, label)
    return runs


@pytest.mark.parametrize("shares", [[0.5, 0.5, 0], [0.9, 0.05, 0.05], [0.4, 0.3, 0.3]])
@pytest.mark.parametrize("size", [1, 10])
def test_the_excess_is_about_the_size_of_a_group_whatever_the_classes_shares(shares, size):
    labels = np.random.default_rng(0).choice(3, 600, p=shares).repeat(size)
    assert after(labels).excess == pytest.approx(size, rel=0.35)


def test_the_handicap_is_the_share_of_the_overdue_classes():
    assert label_runs.handicap(after([0, 1, 2] * 50), np.array([50, 50, 50])) == 0
    retired = after([0, 1, 2] * 50 + [0, 1] * 25)
    assert label_runs.handicap(retired, np.array([75, 75, 50])) == 0.25
    assert label_runs.handicap(after([0] * 9 + [1] * 9 + [2] * 9), np.full(3, 9)) == np.inf


def test_long_runs_are_a_handicap_although_no_class_is_overdue():
    handicap = label_runs.handicap(after(np.repeat([0, 1, 2] * 20, 30)), np.full(3, 600))
    assert handicap == pytest.approx(label_runs.DOUBT, rel=0.1)
