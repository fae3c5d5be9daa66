import autograd.numpy as anp
import numpy as np
import pytest
from hypothesis import given

from reference.continual import lwf
from reference.continual.classifier import Examples
from tests.continual import oracle
from tests.continual.oracle import blobs, quickly, rngs


@pytest.mark.parametrize(
    ("settings", "old_heads", "first"),
    [
        ({"separate_heads": True}, [slice(0, 2), slice(2, 4)], 4),
        ({"distil_all": False}, [slice(0, 4)], 0),
        ({}, [], 0),
    ],
)
@quickly
@given(rngs)
def test_the_whole_gradient_matches_the_oracles(settings, old_heads, first, rng):
    learner = lwf.LwF(6, n_classes=7, widths=(4,), strength=3, rng=rng, **settings)
    for classes in [0, 1], [2, 3], [4, 5]:
        learner.learn(*(task := blobs(rng, classes, count=5)))
    (x, labels), recorded = task, rng.normal(size=(5, 7))

    def loss(flat):
        z = oracle.outputs(flat, (6, 4, 7), x)
        total = oracle.cross_entropy(z[:, first:6], labels - first)
        for head in old_heads:
            teacher = np.exp(oracle.log_probabilities(recorded[:, head] / 2))
            total = total - 3 * anp.sum(teacher * oracle.log_probabilities(z[:, head] / 2)) / 5
        if not settings:  # The third task, with six classes so far, of which four are old.
            teacher = np.exp(oracle.log_probabilities(recorded[:, :4] / 2))
            each = -np.pad(teacher, ((0, 0), (0, 2))) * oracle.log_probabilities(z[:, :6] / 2)
            return total / 3 + 2 / 3 * 3 * 2**2 * anp.mean(each)
        return total

    gradient = learner.gradient(Examples(x, labels, np.full(5, 2)), recorded)
    oracle.check_gradient(gradient, loss, learner.network.flat, rng)


def test_distillation_has_no_gradient_at_the_teacher():
    logits = np.random.default_rng(0).normal(size=(4, 3))
    assert not lwf.distillation_gradient(logits, logits.copy(), 2.0).any()


def test_the_old_head_keeps_its_answers_on_the_new_inputs():
    rng, drift = np.random.default_rng(0), []
    old, new = blobs(rng, [0, 1]), blobs(rng, [2, 3])
    for strength in 0, 10:
        learner = lwf.LwF(6, separate_heads=True, strength=strength, epochs=40, rng=0)
        learner.learn(*old)
        before = learner.logits(new[0])
        learner.learn(*new)
        drift.append(np.abs((learner.logits(new[0]) - before)[:, :2] @ [1, -1]).mean())
    assert drift[1] < drift[0] / 5
