import numpy as np
import pytest

from reference.experiments.claims import bootstrap, claim
from tests.support import assert_close


def test_the_bootstrap_interval_has_the_width_that_theory_gives():
    samples = np.random.default_rng(0).normal(size=400)
    half = 1.96 * samples.std() / 20
    assert_close(np.array(bootstrap(samples)) - samples.mean(), [-half, half], 0.1 * half)


@pytest.mark.parametrize(
    ("samples", "bounds", "verdict"),
    [
        ([1, 2, 3], {"above": 0}, "holds"),
        ([1, 2, 3], {"below": 0}, "fails"),
        ([1, 2, 3], {"above": 4}, "fails"),
        ([1, 2, 3], {"above": 0, "below": 2}, "inconclusive"),
        ([-1, 2, 3], {"above": 0}, "inconclusive"),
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
