import numpy as np
import pytest

from reference.continual.baselines import FineTuning, Joint
from reference.continual.ewc import EWC
from reference.continual.gem import GEM
from reference.continual.generative_replay import GenerativeReplay
from reference.continual.lwf import LwF
from reference.continual.mbpa import MbPA
from reference.continual.progressive import Progressive
from reference.continual.rcl import RCL
from reference.continual.rehearsal import Rehearsal
from tests.continual.oracle import accuracy, blobs

SMALL = {"n_classes": 6, "widths": (12, 12), "learning_rate": 0.03, "epochs": 10, "rng": 0}
RNG = np.random.default_rng(0)
TASKS = [blobs(RNG, classes) for classes in ([0, 1], [2, 3], [4, 5])]


def trained(kind, tasks=TASKS, **settings):
    learner = kind(6, **SMALL | settings)
    for task in tasks:
        learner.learn(*task)
    return learner


@pytest.mark.parametrize("kind", [FineTuning, Joint, EWC, GEM, LwF, MbPA, Progressive, RCL])
def test_each_learns_its_last_task_repeatably_in_its_dtype(kind):
    own = {RCL: {"trials": 2}, EWC: {"strength": 1}, MbPA: {"local_steps": 2}}.get(kind, {})
    one, two = (trained(kind, separate_heads=True, dtype="float32", **own) for _ in range(2))
    inputs, labels = TASKS[2]
    logits = one.logits(inputs, 2)
    assert logits.dtype == np.float32
    assert np.array_equal(logits, two.logits(inputs, 2))
    assert np.array_equal(4 + logits[:, 4:].argmax(axis=1), labels)
    assert one.logits(inputs[:0], 2).shape == (0, 6)


@pytest.mark.parametrize("kind", [EWC, LwF])
def test_at_zero_strength_a_regulariser_is_fine_tuning(kind):
    whole = {"batch_size": 40, "optimizer": "sgd"}  # So that EWC's own draws change nothing.
    whole["separate_heads"] = kind is LwF  # With one head, it divides task t's loss by t.
    plain, same = trained(FineTuning, **whole), trained(kind, strength=0, **whole)
    np.testing.assert_allclose(same.network.flat, plain.network.flat, atol=1e-12)


def test_joint_training_is_fine_tuning_on_all_tasks_as_one():
    union = [np.concatenate(parts) for parts in zip(*TASKS, strict=True)]
    joint = trained(Joint)
    assert np.array_equal(joint.network.flat, trained(FineTuning, [union]).network.flat)
    assert accuracy(joint, *union) == 1


@pytest.mark.parametrize("separate", [True, False])
def test_only_a_shared_head_moves_the_outputs_of_earlier_classes(separate):
    learner = trained(FineTuning, TASKS[:1], separate_heads=separate, optimizer="sgd")
    before = learner.network.layers[-1].weight.copy()
    learner.learn(*TASKS[1])
    moved = (learner.network.layers[-1].weight != before).any(axis=0)
    assert moved.tolist() == [not separate] * 2 + [True] * 2 + [False] * 2


def test_an_epoch_holds_each_example_once():
    batches = list(FineTuning(6, batch_size=4, epochs=2, rng=0).batches(10))
    assert [len(rows) for rows in batches] == [4, 4, 2] * 2
    assert sorted(np.concatenate(batches[3:])) == list(range(10))


@pytest.mark.parametrize(
    ("kind", "name", "value"),
    [
        (FineTuning, "widths", ()), (FineTuning, "optimizer", "rmsprop"), (Joint, "epochs", 0),
        (Joint, "separate_heads", "no"), (EWC, "strength", -1), (GEM, "memories", 0.5),
        (LwF, "temperature", 0), (MbPA, "keys", "bert"), (MbPA, "neighbours", 0),
        (RCL, "trials", 0), (Progressive, "dtype", "float16"),
        (Rehearsal, "memories", -1), (GenerativeReplay, "latent", 0),
    ],
)  # fmt: skip
def test_a_bad_setting_is_named(kind, name, value):
    with pytest.raises((TypeError, ValueError), match=name):
        kind(6, **{name: value})


@pytest.mark.parametrize(
    ("inputs", "labels", "message"),
    [
        (np.ones((2, 5)), [0, 1], r"shape \(N, 6\)"),
        (np.ones((2, 6)), [0], "a label for each"),
        (np.ones((0, 6)), [], "needs inputs"),
        (np.ones((2, 6)), [0, 10], "0 to 9, not 10"),
        (np.ones((2, 6)), [0, 0.5], "not 0.5"),
        (np.full((2, 6), np.nan), [0, 1], r"inputs\[0, 0\] is NaN"),
    ],
)
def test_bad_data_is_refused_before_anything_changes(inputs, labels, message):
    learner = FineTuning(6)
    with pytest.raises(ValueError, match=message):
        learner.learn(inputs, labels)
    assert not len(learner.classes)


def test_a_huge_network_is_refused():
    with pytest.raises(ValueError, match="the limit is"):
        FineTuning(6, widths=(10**6, 10**6))


@pytest.mark.parametrize("kind", [FineTuning, GEM])
def test_divergence_is_an_error(kind):
    with pytest.raises(FloatingPointError, match="diverged on task"):
        trained(kind, optimizer="sgd", learning_rate=1e12, dtype="float32")
