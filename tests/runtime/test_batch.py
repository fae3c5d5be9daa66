from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reference import adam
from reference.model import Optimizer
from reference.runtime import batch
from tests.support import ADAM, assert_identical, one_run, seeds


@given(
    seeds,
    st.lists(st.tuples(st.floats(0, 1), st.integers(0, 70)), min_size=1, max_size=4),
    st.sampled_from(["adam", "sgd"]),
    st.sampled_from([None, 0.0, 0.3]),
    st.sampled_from([np.float32, np.float64]),
)
def test_a_batch_steps_as_a_plain_optimiser_would_for_each_run(
    seed, runs, method, rule_rate, dtype
):
    rng, (rates, counts) = np.random.default_rng(seed), zip(*runs, strict=True)
    shapes = {"network": (len(runs), 5), "rule": (len(runs), 2, 5)}
    values = {name: rng.normal(size=shape).astype(dtype) for name, shape in shapes.items()}
    moments = {name: adam.start(array) for name, array in values.items()}
    for _, _, steps in moments.values():
        steps.T[...] = counts
    together = Optimizer(moments, 9.0, rule_rate, **ADAM, method=method)
    alone = [replace(one_run(together, run), rate=rate) for run, rate in enumerate(rates)]
    own = [{name: x[run].copy() for name, x in values.items()} for run in range(len(runs))]
    sizes = [1, 1, 1e-3, 0, 1e3 * float(np.finfo(dtype).tiny)]  # The last is there to be flushed.
    for _ in range(adam.FLUSH_EVERY + 1):
        gradients = {name: (rng.normal(size=s) * sizes).astype(dtype) for name, s in shapes.items()}
        batch.at_rates(together, rates).step(values, gradients)
        for run, optimizer in enumerate(alone):
            optimizer.step(own[run], {name: x[run] for name, x in gradients.items()})
    for run, optimizer in enumerate(alone):
        for name, array in (own[run] | optimizer.arrays()).items():
            assert_identical((values | together.arrays())[name][run], array)


@pytest.mark.parametrize("runs", [[1], [0, 2], [0, 1, 2]])
def test_copying_changes_just_the_chosen_runs(runs):
    source, arrays = {"a": np.arange(1, 7).reshape(3, 2)}, {"a": np.zeros((3, 2), int)}
    assert_identical(batch.take(source["a"], np.array(runs)), source["a"][runs])
    batch.put(arrays, np.array(runs), {"a": source["a"][runs]})
    assert_identical(arrays["a"], source["a"] * np.isin(range(3), runs)[:, None])
