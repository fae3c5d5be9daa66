from itertools import islice

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from reference.beyond import threshold_units
from tests.continual.oracle import quickly, rngs


@quickly
@given(rngs, st.sampled_from([0.5, 0.6, 0.7]))
def test_a_unit_fires_if_enough_bits_match_its_pattern(rng, beta):
    units, bits = threshold_units.draw_units(30, rng), rng.integers(2, size=(10, 20))
    matches = [[np.sum((unit > 0) == [*x, 1]) for unit in units.T] for x in bits]
    assert np.array_equal(threshold_units.fire(units, bits, beta), np.array(matches) > 21 * beta)


def test_one_slow_bit_flips_between_stretches_and_the_target_stays():
    stretches = list(islice(threshold_units.slowly_changing(40, np.random.default_rng(0)), 30))
    bits, targets = map(np.array, zip(*stretches, strict=True))
    assert not np.diff(bits[..., :15], axis=1).any()
    assert (abs(np.diff(bits[:, 0, :15], axis=0)).sum(axis=1) == 1).all()
    assert (bits[..., 15:].std(axis=1) > 0).all()
    rows = np.dstack([bits, targets]).reshape(-1, 21)
    assert len(np.unique(rows, axis=0)) == len(np.unique(rows[:, :20], axis=0)) < len(rows)


def test_geoffs_three_tasks_return_in_order():
    tasks = threshold_units.geoff(1500, np.random.default_rng(0))
    slopes = np.array([np.linalg.lstsq(x - 0.5, y - y.mean())[0] for x, y in tasks])
    distances = np.linalg.norm(slopes[3:, None] - slopes[:3], axis=2)
    assert distances.argmin(axis=1).tolist() == [0, 1, 2]
    assert np.diag(distances).max() < np.sort(distances)[:, 1].min() / 2
