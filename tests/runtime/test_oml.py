import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from reference import oml
from reference.runtime.baselines import RandomRLN
from reference.runtime.oml import OML
from reference.runtime.streams import OnlineSineRegression
from tests.runtime.support import BASICS, algorithm_1, loop_start, outcome, variants
from tests.support import (
    N_INPUTS,
    assert_close,
    assert_identical,
    data,
    needs_steady_blas,
    one_run,
    seeds,
    state_of,
)

pytestmark = pytest.mark.filterwarnings("ignore::reference.runtime.health.OvershootWarning")


@given(
    seeds,
    st.integers(1, 5),
    st.sampled_from(["adam", "sgd"]),
    st.sampled_from(["log", "raw"]),
    st.sampled_from([None, 0.002]),
    st.sampled_from([None, 0.5]),
)
def test_oml_is_algorithm_1(seed, k, optimizer, rule_scale, rule_learning_rate, clip):
    options = {"rule_scale": rule_scale, "rule_learning_rate": rule_learning_rate, "clip": clip}
    learner = OML(N_INPUTS, k=k, optimizer=optimizer, rng=seed, **options, **BASICS)
    expected = algorithm_1(learner, *data(3 * k, seed))
    assert_close(outcome(learner, *data(3 * k, seed)), expected, 1e-8)


def test_oml_learns_features_that_beat_the_random_ones_it_began_with():
    def late_loss(learner):
        states, targets = OnlineSineRegression(3, replace_probability=0.01, rng=0).take(20_000)
        predictions = learner(4, widths=(32, 32), learning_rate=3e-3, rng=0).run(states, targets)
        return np.mean((predictions - targets)[-5000:] ** 2)

    assert late_loss(OML) < 0.7 * late_loss(RandomRLN)


@pytest.mark.filterwarnings("ignore::reference.runtime.health.DivergenceWarning")
@settings(max_examples=60)
@given(seeds, st.integers(1, 6), st.sampled_from([1, 3, 35]), st.integers(1, 3), variants)
@needs_steady_blas
def test_the_class_and_the_loop_are_bit_identical(seed, k, count, n_runs, variant):
    learner = OML(N_INPUTS, k=k, seeds=range(seed, seed + n_runs), **BASICS | variant)
    starts = [loop_start(learner, run) for run in range(n_runs)]
    states, targets = (x.astype(learner.dtype) for x in data(count * k, seed, (n_runs,)))
    predictions = learner.run(states, targets)
    assume(learner.diverged_at == [None] * n_runs)
    for run, start in enumerate(starts):
        assert_identical(oml.run(*start, states[run], targets[run], k), predictions[run])
        assert state_of(*start) == state_of(
            one_run(learner.model, run), one_run(learner.descent, run)
        )
