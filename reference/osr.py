"""Online Sine Regression: Javed 2020, Section 4.3.2.

A state is x, uniform on [−5, 5], then a one-hot id i; its target is aᵢ sin(x + φᵢ). At each step
the id is redrawn with probability 0.2, and one function is replaced with probability 0.04.
"""

import numpy as np

from reference.backend import Array

X_LIMIT = 5.0
MIN_AMPLITUDE = 0.02


def sines(uniforms: Array, max_amplitude: float) -> Array:
    """(amplitude, phase) pairs, on [0.02, max] and [0, π], from uniform numbers: (..., 2)."""
    return [MIN_AMPLITUDE, 0.0] + uniforms * [max_amplitude - MIN_AMPLITUDE, np.pi]


def positions(uniforms: Array) -> Array:
    """x on [−5, 5], from uniform numbers."""
    return X_LIMIT * (2 * uniforms - 1)


def encode(x: Array, ids: Array, n_functions: int) -> Array:
    """The states (..., 1 + n_functions) of Figure 4.2, for x and ids of shape (...)."""
    return np.concatenate([x[..., None], ids[..., None] == np.arange(n_functions)], axis=-1)


def evaluate(functions: Array, x: Array) -> Array:
    """a sin(x + φ).  functions: (..., 2).  x: (...)."""
    return functions[..., 0] * np.sin(x + functions[..., 1])


def advance(
    functions: Array,
    current_id: Array,
    rng: np.random.Generator,
    steps: int,
    switch_probability: float = 0.2,
    replace_probability: float = 0.04,
    max_amplitude: float = 6.0,
) -> tuple[Array, Array]:
    """The next states (steps, 1 + N) and targets (steps,). The first two arguments move on too.

    At each step: maybe redraw the id, maybe replace a function, then draw x.
    functions: (N, 2).  current_id: (1,).
    """
    n = len(functions)
    uniforms = rng.random((steps, 7))  # Seven a step, wherever the stream is cut.
    x, switch, new_id, replace, victim = uniforms[:, :5].T

    # A step has the id that the latest switch drew.
    switches = switch < switch_probability
    id_history = np.concatenate([current_id, (new_id[switches] * n).astype(np.int64)])
    ids = id_history[np.cumsum(switches)]
    current_id[...] = id_history[-1]

    # It is answered by the latest function to have had that id.
    in_use = functions[ids]
    times = np.flatnonzero(replace < replace_probability)
    victims = (victim[times] * n).astype(np.int64)
    new_functions = sines(uniforms[times, 5:], max_amplitude)
    for i in np.unique(victims):
        history = np.concatenate([functions[i, None], new_functions[victims == i]])
        visits = np.flatnonzero(ids == i)
        in_use[visits] = history[np.searchsorted(times[victims == i], visits, side="right")]
        functions[i] = history[-1]

    return encode(positions(x), ids, n), evaluate(in_use, positions(x))
