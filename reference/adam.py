"""Adam (Kingma and Ba 2015, Algorithm 1), in place.

Their bias-corrected moments are weighted means of the gradients so far, and of their squares:

    M ← β₁ M + g        m̂ = M / (1 + β₁ + ... + β₁ᵗ⁻¹)
    V ← β₂ V + g²       v̂ = V / (1 + β₂ + ... + β₂ᵗ⁻¹)        θ ← θ − α m̂ / (√v̂ + ε)

Keeping the sums M = m / (1 − β₁) and V = v / (1 − β₂) saves two passes over the parameters.
"""

from collections.abc import Iterator
from math import sqrt
from typing import NamedTuple

import numpy as np

from reference.backend import Array, fused, namespace

Betas = tuple[float, float]
Scale = float | Array  # An array gives each run its own.

BLOCK_BYTES = 2**18
FLUSH_EVERY = 32


class Moments(NamedTuple):
    """Adam's state for parameters (..., P). Runs that step together have equal t."""

    first: Array  # M: (..., P)
    second: Array  # V: (..., P)
    steps: Array  # t: (..., 1), integers, always on the host.


def start(parameters: Array) -> Moments:
    """The state before the first step."""
    xp = namespace(parameters)
    steps = np.zeros((*parameters.shape[:-1], 1), np.int64)
    return Moments(xp.zeros_like(parameters), xp.zeros_like(parameters), steps)


def step(
    parameters: Array,
    gradient: Array,
    moments: Moments,
    rate: float,
    betas: Betas = (0.9, 0.999),
    epsilon: float = 1e-8,
) -> None:
    """Move `parameters` and `moments` by one step."""
    moments.steps[...] += 1
    t = moments.steps.item(0)
    size, offset = corrections(t, rate, betas, epsilon)
    kernel = fused(move, namespace(parameters))
    for theta, g, first, second in _blocks(parameters, gradient, moments.first, moments.second):
        kernel(theta, g, first, second, betas, size, offset)
        if t % FLUSH_EVERY == 0:
            flush(first)
            flush(second)


def corrections(t: int, rate: float, betas: Betas, epsilon: float) -> tuple[float, float]:
    """The size a and the offset c for which, at step t,  α m̂ / (√v̂ + ε) = a M / (√V + c)."""
    beta1, beta2 = betas
    total1, root_total2 = (1 - beta1**t) / (1 - beta1), sqrt((1 - beta2**t) / (1 - beta2))
    return rate * root_total2 / total1, epsilon * root_total2


def move(
    theta: Array, g: Array, first: Array, second: Array, betas: Betas, size: Scale, offset: Scale
) -> None:
    """M ← β₁ M + g,   V ← β₂ V + g²,   θ ← θ − a M / (√V + c),   with one temporary array."""
    xp = namespace(theta)
    first *= betas[0]
    first += g
    second *= betas[1]
    second += (work := xp.square(g))
    xp.sqrt(second, out=work)
    work += offset
    xp.divide(first, work, out=work)
    work *= size
    theta -= work


def _blocks(*arrays: Array) -> Iterator[list[Array]]:
    """Matching views of the arrays, small enough to stay in a CPU's cache for all ten passes."""
    size, block = arrays[0].size, BLOCK_BYTES // arrays[0].itemsize
    is_large = size > block and namespace(arrays[0]) is np
    if is_large and all(array.flags.c_contiguous for array in arrays):  # Or reshape would copy.
        flat = [array.reshape(size) for array in arrays]
        for begin in range(0, size, block):
            yield [array[begin : begin + block] for array in flat]
    else:
        yield list(arrays)


def flush(moment: Array) -> None:
    """Zero what is near underflow. A dead unit's moments end there, where CPUs are very slow."""
    moment *= abs(moment) > 1e8 * float(np.finfo(moment.dtype).tiny)
