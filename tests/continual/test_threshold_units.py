from itertools import islice

import numpy as np
from hypothesis import given

from reference.continual import threshold_units
from reference.continual.threshold_units import fire_slowly
from tests.continual.oracle import quickly, rngs


@quickly
@given(rngs)
def test_a_unit_fires_if_enough_bits_match_its_pattern(rng):
    units, bits = threshold_units.draw_units(100, rng), rng.integers(2, size=(50, 20))
    matches = ((units[:20] > 0) == bits[..., None]).sum(axis=1)
    for fire, fewest in (threshold_units.fire_in_geoff, (12, 13)), (fire_slowly, (14, 17)):
        assert np.array_equal(fire(units, bits), matches >= np.where(units[20] > 0, *fewest))


def test_a_slow_unit_with_a_negative_bias_fires_as_rarely_as_its_authors():
    every_input = np.arange(2**20)[:, None] >> np.arange(20) & 1
    share = fire_slowly(np.resize([-1, 1, 1, -1], (21, 1)), every_input.astype(np.int8)).mean()
    assert round(100 * share, 2) == 0.13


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
