import numpy as np

from reference.experiments.engine import measures
from tests.experiments.support import JOB
from tests.support import assert_close


def test_the_running_loss_is_the_thesiss_exponential_average():
    learner, stream = JOB.start()
    states, targets = stream.take(95)
    losses = (learner.run(states, targets) - targets) ** 2
    running = [losses[:, :30].mean(axis=1)]
    for loss in losses.T:
        running.append(0.97 * running[-1] + 0.03 * loss)
    expected = [np.mean(running[1:][start : start + 30], axis=0) for start in (0, 30, 60, 90)]
    curves = JOB.advance(None, np.inf)
    assert_close(measures.running_loss(curves).T, expected)
    assert_close(measures.late_mean(curves), losses[:, 60:].mean(axis=1))


def test_a_diverged_error_is_capped_not_dropped():
    errors = measures.squared_errors(np.array([np.nan, np.inf, 1e200, 3]), np.ones(4))
    assert_close(errors, [1e4, 1e4, 1e4, 4])
