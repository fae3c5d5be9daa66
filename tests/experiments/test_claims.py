import math

import numpy as np
import pytest
from scipy import stats

from reference.experiments.claims import (
    Deviations,
    adapted,
    claim,
    crossed_interval,
    interval,
    most_runs,
    settled,
    summary,
)
from tests.support import assert_close

TRIALS = 20_000


def coverage(ends, truth):
    return np.mean((ends[0] < truth) & (truth < ends[1]))


@pytest.mark.parametrize("runs", [3, 5, 6, 10])
def test_an_interval_covers_the_truth_95_times_in_100(runs):
    noise = np.random.default_rng(runs).normal(size=(runs, TRIALS))
    assert coverage(interval(2 + 3 * noise), 2) == pytest.approx(0.95, abs=0.006)
    decades = 1e-4 * 10**noise
    assert coverage(interval(decades, log=True), 1e-4) == pytest.approx(0.95, abs=0.006)
    assert coverage(interval(decades), 1e-4 * np.exp(np.log(10) ** 2 / 2)) < 0.6


@pytest.mark.parametrize("networks", [3, 5])
@pytest.mark.parametrize(("of_network", "of_set"), [(1, 0), (0, 1), (1, 3), (1, 10)])
def test_the_crossed_interval_counts_both_networks_and_sets(networks, of_network, of_set):
    normal, trials = np.random.default_rng(0).normal, 4000
    samples = of_network * normal(size=(networks, 1, trials)) + of_set * normal(size=(50, trials))
    samples += 0.3 * normal(size=samples.shape)
    assert 0.94 < coverage(crossed_interval(samples), 0) < 0.99
    if of_set > 3 * of_network:
        assert coverage(interval(samples.mean(axis=1)), 0) < 0.8


def test_a_claim_on_differences_is_the_paired_t_test():
    first, second = np.random.default_rng(0).normal(size=(2, 6))
    expected = stats.ttest_rel(first, second).confidence_interval()
    assert_close(claim("id", "text", first - second, above=0).interval, expected)


def test_a_claim_and_a_summary_name_or_show_the_interval_that_suits_their_samples():
    on_logs = claim("id", "text", [0.1, 1, 10], above=0, log=True)
    assert on_logs.interval_method == "t on logarithms"
    assert_close(np.log10([on_logs.measured, *on_logs.interval]), [0, -2.48414, 2.48414], 1e-5)
    grid = np.random.default_rng(0).normal(size=(3, 4))
    crossed = claim("id", "text", grid, above=0)
    assert (crossed.runs, crossed.interval) == (3, crossed_interval(grid))
    assert [summary(np.array(x)) for x in ([1, 2, 3], [1, 2])] == ["2 [-0.484, 4.48]", "1.5"]


@pytest.mark.parametrize(
    ("samples", "bounds", "verdict"),
    [
        ([4, 5, 6], {"above": 0}, "holds"),
        ([4, 5, 6], {"below": 0}, "fails"),
        ([4, 5, 6], {"above": 8}, "fails"),
        ([4, 5, 6], {"above": 0, "below": 5}, "inconclusive"),
        ([1, 2, 3], {"above": 0}, "inconclusive"),
        ([0, 0, 0], {"above": 0}, "fails"),
        ([5, 5], {"above": 0}, "inconclusive"),
        ([5, 5, np.nan], {"above": 0}, "inconclusive"),
    ],
)
def test_the_verdict_follows_the_interval(samples, bounds, verdict):
    assert claim("id", "text", samples, **bounds).verdict == verdict


def test_a_claim_that_could_not_fail_is_refused():
    with pytest.raises(ValueError, match="could not fail"):
        claim("id", "text", [1, 2, 3])


@pytest.mark.parametrize(
    ("halfway", "verdict"),
    [(4, "holds"), (1, "inconclusive"), (9, "inconclusive"), (np.nan, "inconclusive")],
)
def test_a_gap_that_was_elsewhere_halfway_has_no_verdict(halfway, verdict):
    now, then = (claim("id", "text", x, above=0) for x in ([4, 5, 6], [halfway] * 3))
    assert settled([now], [then])[0].verdict == verdict


def test_only_a_protocol_without_departures_is_as_written():
    small = Deviations(shortfalls=("3 of 30 seeds",))
    assert small.protocol() == "as written"
    both = small | adapted("a", "b") | adapted("a") | small
    assert (both.protocol(), both.shortfalls) == ("adapted: a; b", small.shortfalls)


@pytest.mark.parametrize(
    ("hits", "runs", "verdict"),
    [
        (6, 6, "holds"),
        (5, 5, "inconclusive"),
        (9, 10, "holds"),
        (8, 10, "inconclusive"),
        (1, 10, "fails"),
    ],
)
def test_a_share_of_runs_is_judged_by_its_exact_interval(hits, runs, verdict):
    claim = most_runs("id", "text", np.arange(runs) < hits)
    low = claim.interval[0]
    as_many = sum(
        math.comb(runs, n) * low**n * (1 - low) ** (runs - n) for n in range(hits, runs + 1)
    )
    assert as_many == pytest.approx(0.025)
    assert (claim.measured, claim.verdict) == (hits / runs, verdict)


def test_a_share_of_no_runs_is_not_measured():
    claim = most_runs("id", "text", np.zeros(0, bool))
    assert (claim.measured, claim.interval, claim.verdict) == (None, None, "inconclusive")
