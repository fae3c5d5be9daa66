"""What is needed to lay a learner class beside an oracle, or beside its plain loop."""

import numpy as np
from hypothesis import strategies as st

from reference.model import Model, Optimizer, start_moments
from tests import oracles
from tests.oracles import flatten
from tests.support import ADAM, one_run, oracle_of, weights_of

BASICS = {"widths": (5, 4), "step_size": 0.02, "l1": 0.3, "learning_rate": 0.01, **ADAM}

variants = st.fixed_dictionaries(
    {
        "max_gain": st.none(),
        "dtype": st.sampled_from(["float32", "float64"]),
        "optimizer": st.sampled_from(["adam", "sgd"]),
        "rule_scale": st.sampled_from(["log", "raw"]),
        "rule_learning_rate": st.sampled_from([None, 0.002, 0.0]),
        "biases": st.sampled_from(["zero", "random"]),
        "shared_l1": st.booleans(),
        "clip": st.sampled_from([None, 0.5]),
        "widths": st.sampled_from([(5, 4), (3,), (4, 1), (9, 3, 17)]),
    }
)


def algorithm_1(learner, states, targets, **options):
    """The oracle's predictions and final weights, from the start of a learner with `BASICS`."""
    oracle = oracle_of(one_run(learner.model), learner.optimizer, learner.rule_learning_rate)
    oracle.rule, oracle.clip = np.array([[0.02] * 4, [0.3] * 4]), learner.clip
    oracle.logarithmic = learner.rule_scale == "log"
    predictions = oracles.algorithm_1(oracle, states, targets, learner.k, **options)
    return flatten([predictions, oracle.weights()])


def outcome(learner, states, targets):
    return flatten([learner.run(states, targets), weights_of(learner.model)])


def loop_start(learner, run):
    """A model and a new optimiser for one run. Only the first arrays are the learner's own."""
    first = one_run(learner.predictor(), run)
    logarithmic = learner.rule_scale == "log"
    arrays = first.network, first.head, first.rule_values
    model = Model(*arrays, logarithmic, learner.clip, learner.shared_l1)
    rates = 0.01, learner.rule_learning_rate
    return model, Optimizer(start_moments(model), *rates, **ADAM, method=learner.optimizer)
