import sys

import numpy as np

from reference import mlp
from reference.runtime import device
from tests.strict_cupy import module as cupy
from tests.support import assert_identical


def test_a_split_network_has_the_layers_and_the_vector_of_the_whole_one(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    whole = mlp.Network(np.random.default_rng(0).random((2, 21)), (3, 4, 1))
    split = device.place(whole, cupy)
    whole.flat += 1
    split.flat += 1
    for mine, theirs in zip(split.layers, whole.layers, strict=True):
        assert_identical(cupy.asnumpy(mine.weight), theirs.weight)
        assert_identical(cupy.asnumpy(mine.bias), theirs.bias)
    assert_identical(device.gather(split.arrays())["network"], whole.flat)
