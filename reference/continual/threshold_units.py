"""Two streams whose targets come from a fixed layer of linear threshold units on 20 bits."""

from collections.abc import Iterator

import numpy as np

from reference.backend import Array

BITS, SLOW_BITS = 20, 15


def draw_units(count: int, rng: np.random.Generator) -> Array:
    """Weights of ±1 on each bit and on a constant 1: (BITS + 1, count)."""
    return rng.choice([-1, 1], (BITS + 1, count))


def matches(units: Array, bits: Array) -> Array:
    """How many bits are 1 where a unit's weight is +1, or 0 where it is −1: (T, count)."""
    return bits @ units[:BITS] + (units[:BITS] < 0).sum(axis=0)


def fire_in_geoff(units: Array, bits: Array) -> Array:
    """matches + [b > 0] > 0.6 · 21,  where b is the weight on the constant."""
    return matches(units, bits) + (units[BITS] > 0) > 0.6 * len(units)


def fire_slowly(units: Array, bits: Array) -> Array:
    """matches + 1.5 b > 0.7 · 21.  Its authors have b in the sum, and −b/2 in the threshold."""
    return matches(units, bits) + 1.5 * units[BITS] > 0.7 * len(units)


def geoff(steps: int, rng: np.random.Generator) -> Iterator[tuple[Array, Array]]:
    """GEOFF (Veeriah et al. 2017): tasks A, B, C, A, B, C, as bits (steps, BITS) and targets.

    From one task to the next, half of the output weights are drawn again. The last is a bias.
    """
    units, heads = draw_units(1000, rng), [rng.integers(-1, 2, 1001)]
    for _ in range(2):
        heads.append(np.where(rng.permutation(1001) < 500, rng.integers(-1, 2, 1001), heads[-1]))
    for head in 2 * heads:
        bits = rng.integers(2, size=(steps, BITS)).astype(float)
        yield bits, fire_in_geoff(units, bits) @ head[:-1] + head[-1] + rng.normal(size=steps)


def slowly_changing(steps: int, rng: np.random.Generator) -> Iterator[tuple[Array, Array]]:
    """Slowly Changing Regression (Dohare et al. 2021), without end, `steps` samples at a time.

    The slow bits keep their values, but for one that flips after each such stretch.
    """
    units, head, bias = draw_units(100, rng), rng.choice([-1, 1], 100), rng.choice([-1, 1])
    slow, n_fast = rng.integers(2, size=SLOW_BITS), BITS - SLOW_BITS
    possible = np.array([(*slow, *fast) for fast in np.ndindex((2,) * n_fast)], np.int8)
    while True:
        drawn = rng.integers(len(possible), size=steps)
        yield possible[drawn], (fire_slowly(units, possible) @ head + bias)[drawn]
        possible[:, rng.integers(SLOW_BITS)] ^= 1
