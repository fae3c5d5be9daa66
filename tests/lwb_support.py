"""Small LwB learners, for the tests of its loop, its parts and its class."""

from hypothesis import strategies as st

from reference import proposals
from reference.runtime.lwb import LwB
from tests import oracles
from tests.support import N_INPUTS

SMALL = {"widths": (6, 5), "step_size": 0.01, "l1": 0.1}


generators = st.sampled_from(list(proposals.GENERATORS))


def small(**settings):
    return LwB(N_INPUTS, **({"k": 3, "m": 6, "rng": 0} | SMALL | settings))


def nothing(draft):
    pass


def replayed(model, states, targets):
    """What a model loses over some steps, and its head after them, by the oracle."""
    layers = [(weight[0], bias[0]) for weight, bias in model.network.layers]
    phi = layers, model.rule().step_size[0], model.rule().l1[0]
    loss, _, head = oracles.window(phi, model.head[0].copy(), states, targets)
    return loss, head
