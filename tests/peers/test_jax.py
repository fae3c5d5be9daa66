from functools import partial

import pytest

from reference import crosscheck
from tests.crosscheck.support import judge, small
from tests.peers.availability import require

require("jax", "optax")

import jax  # noqa: E402
import jax.numpy as jnp  # noqa: E402

from tests.peers import jax_peer  # noqa: E402

jax.config.update("jax_disable_most_optimizations", True)  # Compiling is most of the cost.


@pytest.mark.parametrize(
    "operation", [name for name in crosscheck.OPERATIONS if hasattr(jax_peer, name)]
)
def test_every_operation_passes(operation):
    """At one shape, since each shape is compiled. The false-alarm command runs them all."""
    which = slice(-1 if operation == "lwb" else 0, None)  # Its last case has more cycles.
    report = judge(getattr(jax_peer, operation), operation, which=which)
    assert (report.passed, report.precision) == (True, "float32"), report


def test_bfloat16_arrays_set_the_precision():
    def candidate(inputs):
        return jax_peer.pln_step({name: jnp.asarray(x, jnp.bfloat16) for name, x in inputs.items()})

    report = crosscheck.check(candidate, "pln_step", **small("pln_step"))
    assert (report.passed, report.precision) == (True, "bfloat16"), report


def test_own_inputs_may_be_in_bfloat16():
    inputs = crosscheck.cases("pln_step", **small("pln_step"))[0].inputs
    halves = {name: jnp.asarray(x, jnp.bfloat16) for name, x in inputs.items()}
    assert crosscheck.check(jax_peer.pln_step, "pln_step", inputs=halves).passed


def test_a_vmapped_window_passes_unless_it_pools_its_step_sizes():
    def pooled(x):
        return jax_peer.window(x | {"step_size": jax.lax.pmean(x["step_size"], "runs")})

    check = partial(crosscheck.check, operation="window", runs=3, **small("window"))
    assert check(jax.vmap(jax_peer.window)).passed
    assert check(jax.vmap(pooled, axis_name="runs")).mistakes == ["runs_mixed"]


@pytest.mark.parametrize(
    ("initializer", "library"),
    [
        ("he_normal", None),
        ("he_uniform", None),
        ("glorot_uniform", "Keras"),
        ("lecun_normal", "Flax"),
    ],
)
def test_hes_initialisers_pass_and_the_others_are_named(initializer, library):
    draw, keys = getattr(jax.nn.initializers, initializer)(), jax.random.split(jax.random.key(0))
    weights = {"weight_0": draw(keys[0], (51, 400)), "head": draw(keys[1], (400, 1))[:, 0]}
    report = crosscheck.check_start(weights | {"bias_0": jnp.zeros(400)})
    assert f"the default of {library}" in str(report) if library else report.passed


@pytest.mark.parametrize("operation", ["window", "oml", "lwb"])
def test_one_l1_for_all_features_passes_under_that_convention(operation):
    def candidate(x):
        return getattr(jax_peer, operation)(x | {"l1": x["l1"][0]})

    inputs = crosscheck.cases(operation, conventions=["shared_l1"], **small(operation))[0].inputs
    report = crosscheck.check(candidate, operation, inputs=inputs)
    assert not report.passed and "conventions=['shared_l1']" in str(report)
    crosscheck.assert_matches(candidate, operation, inputs=inputs, conventions=["shared_l1"])
