import numpy as np

from reference import crosscheck, mlp
from reference.continual import oml_2019
from reference.crosscheck.arrays import named, network_of
from tests.crosscheck.support import small_cases


def test_the_answers_are_those_of_the_surveys_own_module():
    x = small_cases("oml_2019")[0].inputs
    network, parts = network_of(x), ("trajectory", "held_out")
    batches = [(x[f"{part}_inputs"], x[f"{part}_targets"]) for part in parts]
    flat = oml_2019.gradient(network, *batches, float(x["learning_rate"]))
    outputs = crosscheck.expected("oml_2019", x)
    for name, wanted in named(mlp.Network(flat, network.sizes).layers, "grad_").items():
        np.testing.assert_allclose(
            outputs[name], wanted, 1e-10, 1e-14, equal_nan=False, strict=True
        )
