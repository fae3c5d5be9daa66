"""Two streams whose targets come from a fixed layer of linear threshold units on 20 bits."""

from collections.abc import Iterator

import numpy as np

from reference.backend import Array

BITS, SLOW_BITS = 20, 15


def draw_units(count: int, rng: np.random.Generator) -> Array:
    """Weights of ±1 on each bit and on a constant 1: (BITS + 1, count)."""
    return rng.choice([-1, 1], (BITS + 1, count))


def fire(units: Array, bits: Array, beta: float) -> Array:
    """A unit fires if more than a share β of its inputs are as it likes them.

    It likes a 1 where its weight is +1, and a 0 where it is −1.  bits: (T, BITS) -> (T, count).
    """
    inputs = np.insert(bits, BITS, 1, axis=1)
    return inputs @ units + (units < 0).sum(axis=0) > beta * len(units)


def geoff(steps: int, rng: np.random.Generator) -> Iterator[tuple[Array, Array]]:
    """GEOFF (Veeriah et al. 2017): tasks A, B, C, A, B, C, as bits (steps, BITS) and targets.

    From one task to the next, half of the output weights are drawn again.
    """
    units, heads = draw_units(1000, rng), [rng.integers(-1, 2, 1000)]
    for _ in range(2):
        heads.append(np.where(rng.permutation(1000) < 500, rng.integers(-1, 2, 1000), heads[-1]))
    for head in 2 * heads:
        bits = rng.integers(2, size=(steps, BITS)).astype(float)
        yield bits, fire(units, bits, 0.6) @ head + rng.normal(size=steps)


def slowly_changing(steps: int, rng: np.random.Generator) -> Iterator[tuple[Array, Array]]:
    """Slowly Changing Regression (Dohare et al. 2021), without end, `steps` samples at a time.

    The slow bits keep their values, but for one that flips after each such stretch.
    """
    units, head, bias = draw_units(100, rng), rng.choice([-1, 1], 100), rng.choice([-1, 1])
    slow = rng.integers(2, size=SLOW_BITS)
    while True:
        bits = rng.integers(2, size=(steps, BITS)).astype(float)
        bits[:, :SLOW_BITS] = slow
        yield bits, fire(units, bits, 0.7) @ head + bias
        slow[rng.integers(SLOW_BITS)] ^= 1
