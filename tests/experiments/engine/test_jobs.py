from dataclasses import replace

import numpy as np

from tests.experiments.support import JOB
from tests.support import assert_identical


def test_a_training_is_the_same_in_many_sittings_and_for_each_seed_alone():
    whole, state, sittings = JOB.advance(None, np.inf), None, 0
    while state is None or state["progress"] < 1:
        state, sittings = JOB.advance(state, 0), sittings + 1
    assert sittings == 4
    alone = replace(JOB, seeds=(1,)).advance(None, np.inf)
    for name in "loss", "recent", "step":
        assert_identical(state[name], whole[name])
        assert_identical(alone[name][0], whole[name][1])
