import pickle

import numpy as np
import pytest

from reference.beyond import head_rule
from reference.beyond.gradient_rules import IDBD, Descent


def test_idbd_starts_from_its_settings():
    theta, memory = IDBD(0.1, 0.02).start(3, np.array([1.0, 2.0]), None)
    np.testing.assert_allclose(np.exp([memory["beta"], theta["log_mu"]]), [[0.1] * 2, [0.02] * 2])
    assert (memory["head"].tolist(), memory["h"].tolist()) == ([1, 2], [0, 0])


def test_idbd_raises_the_step_sizes_of_drifting_weights_and_lowers_the_others():
    rng, rule = np.random.default_rng(0), IDBD(0.04, 0.01)
    inputs = rng.normal(size=(4000, 10))
    signs = np.repeat(rng.choice([-1, 1], (100, 2)), 40, axis=0)
    targets = (inputs[:, :2] * signs).sum(axis=1)
    trace = head_rule.forward([], rule, *rule.start(10, np.zeros(10), rng), inputs, targets)
    step_sizes = np.exp(trace.steps[-1].memory["beta"])
    assert step_sizes[:2].min() > 0.08
    assert step_sizes[2:].max() < 0.04


@pytest.mark.parametrize(
    ("rule", "name", "value"),
    [(Descent, "step_size", 0), (Descent, "l1", -1), (IDBD, "step_size", 0),
     (IDBD, "meta_step_size", 0)],
)  # fmt: skip
def test_a_bad_setting_is_named(rule, name, value):
    with pytest.raises(ValueError, match=f"^{name} must"):
        rule(**{name: value})


def test_a_pickled_descent_keeps_its_settings_and_one_without_a_guard_gets_none():
    rule = Descent(0.5, 0.25, max_gain=2.0)
    assert pickle.loads(pickle.dumps(rule)) == rule
    del vars(rule)["max_gain"]
    assert pickle.loads(pickle.dumps(rule)) == Descent(0.5, 0.25, max_gain=None)
