import numpy as np

from reference.experiments.beyond import oracles
from reference.experiments.engine import measures
from reference.runtime.baselines import ERRLN
from reference.runtime.streams import OnlineSineRegression
from tests.support import assert_close


def start(replace_probability):
    learner = ERRLN(4, widths=(5,), k=4, buffer_size=30, learning_rate=0.01, seeds=[0, 1])
    return learner, OnlineSineRegression(3, replace_probability=replace_probability, seeds=[2, 3])


def test_the_oracle_changes_nothing_unless_functions_are_replaced():
    for chance, same in (0.0, True), (0.5, False):
        fresh, stale = (
            x(*start(chance), 62) for x in (oracles.relabelled_loss, measures.online_loss)
        )
        assert np.allclose(fresh["loss"], stale["loss"]) == same


def test_stored_targets_follow_the_current_functions():
    learner, stream = start(0.5)
    oracles.relabelled_loss(learner, stream, 42)  # The last two steps are not stored yet.
    for run in range(2):
        for state, target in zip(
            learner.buffer_states[run], learner.buffer_targets[run], strict=True
        ):
            amplitude, phase = stream.functions[run, state[1:].argmax()]
            assert_close(target, amplitude * np.sin(state[0] + phase))
