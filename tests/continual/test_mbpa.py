import copy

import autograd
import numpy as np
from hypothesis import given

from reference.continual import mbpa
from reference.continual.mbpa import MbPA
from tests.continual import oracle
from tests.continual.oracle import blobs, close, quickly, rngs


def trained(rng, **settings):
    learner = mbpa.MbPA(
        6, n_classes=4, widths=(8,), batch_size=8, local_rate=0.1, rng=0, **settings
    )
    tasks = [blobs(rng, classes) for classes in ([0, 1], [2, 3])]
    for task in tasks:
        learner.learn(*task)
    return learner, *map(np.concatenate, zip(*tasks, strict=True))


@quickly
@given(rngs)
def test_a_prediction_matches_local_adaptation_done_by_autograd(rng):
    learner, inputs, labels = trained(rng, neighbours=5, local_steps=3, proximity=0.7)
    weight, bias = mbpa.MbPA(6, n_classes=4, widths=(8,), rng=0).network.layers[0]
    query = inputs[:1] + 0.1
    keys, key = (oracle.relu(x @ weight + bias) for x in (inputs, query))
    near = np.linalg.norm(keys - key, axis=1).argsort()[:5]
    base = flat = learner.network.flat

    def loss(flat):
        fit = oracle.cross_entropy(oracle.outputs(flat, (6, 8, 4), inputs[near]), labels[near])
        return fit + 0.7 * (flat - base) @ (flat - base)

    for _ in range(3):
        flat = flat - 0.1 * autograd.grad(loss)(flat)
    close(learner.logits(query), oracle.outputs(flat, (6, 8, 4), query))


def test_predicting_changes_nothing_and_ignores_the_order_of_queries(monkeypatch):
    learner, inputs, _ = trained(np.random.default_rng(0), local_steps=3)
    before, logits = learner.network.flat.copy(), learner.logits(inputs)
    monkeypatch.setattr(mbpa, "CHUNK", 700)
    close(learner.logits(inputs[::-1])[::-1], logits)
    assert np.array_equal(learner.network.flat, before)


def test_without_local_steps_the_base_network_answers():
    learner, inputs, _ = trained(np.random.default_rng(0), local_steps=0)
    close(learner.logits(inputs), oracle.outputs(learner.network.flat, (6, 8, 4), inputs))


def test_stored_keys_go_stale_only_if_the_encoder_drifts():
    for keys in "frozen", "drifting":
        learner, *_ = trained(np.random.default_rng(0), keys=keys)
        fresh = learner.encode(learner.memory[0].inputs)
        assert np.array_equal(fresh, learner.memory_keys[0]) == (keys == "frozen")


def test_replay_comes_once_for_every_so_many_examples_across_tasks():
    for size, replays in (4, 80 // 25), (0, 0):
        learner, *_ = trained(np.random.default_rng(0), replay_every=25, replay_size=size)
        assert learner.moments.steps.item() == 80 // 8 + replays


def test_another_encoder_encodes_the_memory_anew():
    inputs, labels = np.random.default_rng(0).random((40, 3)), np.arange(40) % 2
    frozen, switched = (MbPA(3, widths=(6,), keys=keys, rng=0) for keys in ("frozen", "drifting"))
    for learner in frozen, switched:
        learner.learn(inputs, labels)
    switched.keys = "frozen"
    np.testing.assert_allclose(np.vstack(switched.memory_keys), np.vstack(frozen.memory_keys))


def test_a_shallow_copy_learns_apart_from_its_original():
    original, inputs = MbPA(3, widths=(6,), local_steps=0, rng=0), np.eye(3)
    before = original.logits(inputs)
    copy.copy(original).learn(inputs, [0, 1, 2])
    np.testing.assert_array_equal(original.logits(inputs), before)
