import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from reference import oml
from reference.model import Optimizer, start_moments
from tests import oracles
from tests.support import (
    ADAM,
    assert_close,
    assert_identical,
    data,
    new_model,
    oracle_of,
    seeds,
    weights_of,
)


@given(
    seeds,
    st.integers(1, 5),
    st.sampled_from(["adam", "sgd"]),
    st.booleans(),
    st.sampled_from([None, 0.002]),
    st.sampled_from([None, 0.5]),
)
def test_the_loop_is_algorithm_1(seed, k, method, logarithmic, rule_rate, clip):
    model, stream = new_model(seed, logarithmic, clip), data(3 * k, seed)
    optimizer = Optimizer(start_moments(model), 0.01, rule_rate, **ADAM, method=method)
    oracle = oracle_of(model, method, rule_rate)
    assert_close(
        oml.run(model, optimizer, *stream, k), oracles.algorithm_1(oracle, *stream, k), 1e-8
    )
    assert_close(weights_of(model), oracle.weights(), 1e-8)


def test_the_meta_gradient_changes_nothing_and_can_use_a_buffer_again():
    model, out = new_model(0), new_model(1).network
    trace, before = model.unroll(*data(4)), weights_of(model)
    fresh, reused = oml.meta_gradient(model, trace), oml.meta_gradient(model, trace, out)
    np.testing.assert_equal(reused, fresh)
    assert reused["network"] is out.flat
    assert_identical(weights_of(model), before)


def test_raw_step_sizes_and_strengths_stop_at_the_floor():
    model = new_model(0, logarithmic=False)
    oml.descend(model, Optimizer({}, 1.0, method="sgd"), {"rule": np.ones((2, 4))})
    assert (model.rule_values == 1e-12).all()
