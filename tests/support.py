"""Hypothesis strategies, and small learners and streams, that many tests use."""

import io
from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st

from reference import mlp, pln
from reference.beyond.generate_and_test import GenerateAndTest
from reference.beyond.gradient_rules import IDBD
from reference.beyond.keyed_rule import KeyedKalman
from reference.beyond.lamp_world import RingWorld
from reference.beyond.recurrent_oml import RecurrentOML
from reference.beyond.rule_oml import RuleOML
from reference.model import Model
from reference.runtime.baselines import ERRLN, OnlineSGD, RandomRLN
from reference.runtime.lwb import LwB
from reference.runtime.oml import OML
from tests import oracles

thorough = settings(max_examples=max(200, settings.default.max_examples))
seeds = st.integers(0, 2**32 - 1)
sizes = st.lists(st.integers(1, 6), min_size=2, max_size=5)


clips, strengths = st.none() | st.floats(0.1, 2), st.floats(0, 0.5)


@st.composite
def windows(draw, clip=clips, l1=strengths):
    """One window's inputs. Step sizes are large, so that second-order terms matter."""
    shape, k, rng = draw(sizes), draw(st.integers(1, 8)), np.random.default_rng(draw(seeds))
    layers = [
        mlp.Layer(rng.normal(size=(i, j)) / i**0.5, rng.normal(0.3, 0.4, j))
        for i, j in pairwise(shape)
    ]
    d = shape[-1]
    rule = pln.Rule(rng.uniform(0.01, 0.3, d) / d, draw(l1) * rng.random(d), draw(clip))
    head, states, targets = rng.normal(size=d), rng.normal(size=(k, shape[0])), rng.normal(size=k)
    return SimpleNamespace(
        layers=layers, head=head, rule=rule, states=states, targets=targets, rng=rng,
        arguments=(layers, head, rule, states, targets),
        phi=[[list(layer) for layer in layers], rule.step_size, rule.l1],
    )  # fmt: skip


def random_like(layers, rng):
    return [mlp.Layer(*(rng.normal(size=array.shape) for array in layer)) for layer in layers]


def assert_close(actual, expected, tolerance=1e-10):
    """Equal in shape, and in value to within a share of the largest entry (or of 1)."""
    actual, expected = np.asarray(actual, float), np.asarray(expected, float)
    atol = tolerance * max(1.0, abs(expected).max(initial=0))
    np.testing.assert_allclose(actual, expected, rtol=0, atol=atol, equal_nan=False, strict=True)


def assert_identical(actual, expected):
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    assert actual.tobytes() == expected.tobytes()


def rounds_alike_everywhere():
    """Whether this BLAS gives the same bits wherever its operands lie. MKL does not promise it."""
    numbers, sums = np.random.default_rng(0).normal(size=(40, 2, 17)), set()
    for offset in range(8):
        moved = np.empty(numbers.size + offset)[offset:].reshape(numbers.shape)
        moved[...] = numbers
        sums.add(np.vecdot(moved[:, 0], moved[:, 1]).tobytes())
    name = np.show_config("dicts")["Build Dependencies"]["blas"]["name"]
    return "openblas" in name and len(sums) == 1


STEADY_BLAS = rounds_alike_everywhere()
needs_steady_blas = pytest.mark.skipif(
    not STEADY_BLAS, reason="This BLAS may round by where its operands lie in memory"
)


def assert_same_run(name, actual, expected):
    """Of one run at two places in memory: identical where that is promised, and else close."""
    if STEADY_BLAS:
        assert_identical(actual, expected)
    elif name == "LwB-mixture":
        pytest.skip("On this BLAS, rounding decides on a proposal that changes nothing")
    else:
        assert_close(actual, expected, np.finfo(expected.dtype).eps ** 0.5)


def snapshot(resumable):
    """All of a learner's or stream's state, in a form that `==` compares bit for bit."""
    arrays = {name: array.tobytes() for name, array in resumable.arrays().items()}
    counters = [repr(getattr(resumable, name)) for name in resumable.counters]
    return arrays, counters, [rng.bit_generator.state for rng in resumable.rngs]


N_INPUTS = 3
SMALL = {"widths": (6, 5), "learning_rate": 1e-2}
LEARNERS = {
    "OML": (OML, {"k": 4}),
    "OML-raw-clipped": (OML, {"k": 3, "rule_scale": "raw", "rule_learning_rate": 1e-4, "clip": 1}),
    "OML-one-feature": (OML, {"k": 9, "widths": (4, 1)}),
    "OML-shared-l1": (OML, {"k": 4, "shared_l1": True}),
    "OnlineSGD": (OnlineSGD, {}),
    "RandomRLN": (RandomRLN, {"k": 4}),
    "ERRLN": (ERRLN, {"k": 4, "buffer_size": 7, "batch_size": 3, "update_ratio": 0.4}),
    "LwB": (LwB, {"k": 2, "m": 5}),
    "LwB-mixture": (LwB, {"k": 2, "m": 3, "proposal": "mixture", "learning_rate": (1e-3, 0.03)}),
    "LwB-sequential": (LwB, {"k": 2, "m": 7, "look_every": 2, "evidence": 1.1}),
    "GenerateAndTest": (GenerateAndTest, {"k": 4, "replacement_rate": 0.03, "maturity": 6}),
}


WITH_A_RULE = {"k": 4, "huber": 0.5, "anneal_steps": 30}
ON_THE_RING = {"n_inputs": 4, "n_actions": 2, "widths": (5,), "k": 4, "step_size": 0.05, "l1": 0.01}
EVERY_LEARNER = LEARNERS | {
    "RuleOML-Descent": (RuleOML, WITH_A_RULE),
    "RuleOML-IDBD": (RuleOML, WITH_A_RULE | {"rule": IDBD(0.02, 0.1)}),
    "RuleOML-KeyedKalman": (RuleOML, WITH_A_RULE | {"rule": KeyedKalman(5, 2)}),
    "RecurrentOML": (RecurrentOML, ON_THE_RING),
    "RecurrentOML-no-memory": (RecurrentOML, ON_THE_RING | {"recurrent": False}),
}


def make(name, **changes):
    learner, own = EVERY_LEARNER[name]
    return learner(**({"n_inputs": N_INPUTS} | SMALL | own | changes))


def data(steps, seed=0, runs=()):
    rng = np.random.default_rng(seed)
    states = rng.uniform(-1, 1, (*runs, steps, N_INPUTS))
    return states, np.sin(3 * states[..., 0]) + states[..., 1]


def vector(*values):
    return np.array(values, float)


def assert_rate(events, probability):
    assert (
        abs(events.mean() - probability)
        < 4 * (probability * (1 - probability) / events.size) ** 0.5
    )


def state_of(model, optimizer):
    return {name: x.tobytes() for name, x in (model.arrays() | optimizer.arrays()).items()}


def data_for(name, steps, seed=0, runs=()):
    """A stream that the learner of this name takes."""
    if EVERY_LEARNER[name][0] is not RecurrentOML:
        return data(steps, seed, runs)
    seeding = {"seeds": range(seed, seed + runs[0])} if runs else {"rng": seed}
    return RingWorld(3, **seeding).take(steps)


def reloaded(resumable, **changes):
    resumable.save(file := io.BytesIO())
    return type(resumable).load(file, **changes)


ADAM = {"betas": (0.8, 0.95), "epsilon": 1e-5}


def new_model(seed, logarithmic=True, clip=None):
    """One run's weights, made without any learner class. Its units are mostly on."""
    rng = np.random.default_rng(seed)
    network = mlp.initialize((N_INPUTS, 5, 4), rng)
    for _, bias in network.layers:
        bias[...] = rng.uniform(0, 0.3, bias.shape)
    rule = rng.uniform(0.5, 1, (2, 4)) * [[0.02], [0.3]]
    values = np.log(rule) if logarithmic else rule
    return Model(network, rng.normal(size=4), values, logarithmic, clip)


def weights_of(model):
    return oracles.flatten([model.network.layers, model.head, model.rule()[:2]])


def oracle_of(model, method="adam", rule_rate=None):
    """An `oracles.Learner` that starts from one run's weights, at the rate 0.01, with `ADAM`."""
    kind = oracles.Adam if method == "adam" else oracles.Descent
    optimizers = (kind(rate, *ADAM.values()) for rate in (0.01, rule_rate or 0.01))
    layers = [[array.copy() for array in layer] for layer in model.network.layers]
    start = layers, model.head.copy(), np.array(model.rule()[:2])
    return oracles.Learner(*start, *optimizers, model.logarithmic, model.clip, model.shared_l1)


def one_run(value, run=0):
    """A copy of one run of a network, a model or an optimiser."""
    return value.map(lambda array: array[run].copy())
