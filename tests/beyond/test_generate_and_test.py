import numpy as np

from reference.beyond.generate_and_test import GenerateAndTest
from reference.runtime.baselines import RandomRLN
from tests.support import N_INPUTS, assert_close, assert_identical, data


def test_generate_and_test_replaces_the_weakest_mature_feature_and_no_other():
    settings = {"widths": (6, 8), "k": 4, "l1": 0.1, "rng": 0}
    searcher = GenerateAndTest(N_INPUTS, replacement_rate=1 / 32, maturity=8, **settings)
    fixed, (states, targets) = RandomRLN(N_INPUTS, **settings), data(12)
    sizes = []
    for piece in slice(0, 4), slice(4, 8):  # One feature is due each time; none is mature at first.
        assert_identical(searcher.model.network.flat, fixed.model.network.flat)
        assert_identical(*(each.run(states[piece], targets[piece]) for each in (searcher, fixed)))
        sizes.append(abs(fixed.model.head[0]))
    weakest = np.argmin(0.25 * sizes[0] + 0.5 * sizes[1])

    def changed():
        weights = (each.model.network.layers[-1].weight[0] for each in (searcher, fixed))
        return np.flatnonzero(np.not_equal(*weights).any(axis=0)).tolist()

    assert changed() == [weakest]
    assert_close(searcher.model.head[0], fixed.model.head[0] * (np.arange(8) != weakest), 0)
    assert_close([values[0, weakest] for values in searcher.model.rule()[:2]], [3e-3, 0.1])
    searcher.run(states[8:], targets[8:])
    assert len(changed()) == 2  # The newcomer has the least weight, but is too young to go.
