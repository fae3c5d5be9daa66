import numpy as np
import pytest

from reference.estimators import label_runs


def after(labels):
    runs = label_runs.Runs(*np.zeros((3, 3)))
    for label in labels:
        runs = label_runs.observe(runs, label)
    return runs


@pytest.mark.parametrize("shares", [[0.5, 0.5, 0], [0.9, 0.05, 0.05], [0.4, 0.3, 0.3]])
@pytest.mark.parametrize("size", [1, 10])
def test_the_excess_is_about_the_size_of_a_group_whatever_the_classes_shares(shares, size):
    labels = np.random.default_rng(0).choice(3, 600, p=shares).repeat(size)
    assert after(labels).excess == pytest.approx(size, rel=0.35)


def test_a_long_run_does_not_make_itself_look_likely():
    short, long = (after([0] * size + [1] * size).length for size in (500, 4500))
    assert long > 2 * short


@pytest.mark.parametrize(
    "labels, expected",
    [
        ([0, 1, 2] * 50, ([False] * 3, 0)),
        ([0, 1, 2] * 50 + [0, 1] * 25, ([False, False, True], 0.25)),
        (np.repeat([0, 1, 2] * 20, 30), ([False] * 3, 0)),
    ],
)
def test_a_class_is_overdue_if_it_stays_away_longer_than_the_runs_explain(labels, expected):
    late, share = label_runs.overdue(after(labels))
    assert (late.tolist(), share) == expected
