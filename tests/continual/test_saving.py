"""Copies, files, interruptions and assigned settings lose nothing.

Release 1d03f53 wrote tests/stored/classifiers.pickle, and the first release with the two replay
methods wrote replay_classifiers.pickle. The .npz files in tests/stored/classifiers are in format 1.
Never write them again.
"""

import copy
import io
import json
import pickle
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

from reference.continual import clear, ftml, grid_world, predictor
from reference.continual.baselines import FineTuning, Joint
from reference.continual.controller import Controller
from reference.continual.ewc import EWC
from reference.continual.gem import GEM
from reference.continual.generative_replay import GenerativeReplay
from reference.continual.lwf import LwF
from reference.continual.mbpa import MbPA
from reference.continual.progressive import Progressive
from reference.continual.rcl import RCL
from reference.continual.rehearsal import Rehearsal
from reference.runtime.checkpoint import CheckpointError
from tests.continual.oracle import blobs, close, dimmed

STORED = Path(__file__).parents[1] / "stored"
RNG = np.random.default_rng(0)
TASKS = [dimmed(*blobs(RNG, classes, 12)) for classes in ([0, 1], [2, 3], [4, 5])]
SMALL = {"n_classes": np.int64(6), "widths": (5, 4), "learning_rate": 0.03, "batch_size": 5}
OWN = {
    FineTuning: {},
    Joint: {},
    EWC: {},
    GEM: {"memories": 4},
    LwF: {},
    MbPA: {"replay_every": 7, "replay_size": 3, "local_steps": 2, "neighbours": 3},
    Progressive: {},
    RCL: {"trials": 2, "most_units": 3},
    Rehearsal: {"memories": 5},
    GenerativeReplay: {"latent": 2},
}
every_kind = pytest.mark.parametrize("kind", OWN)


def trained(kind, n_tasks, **settings):
    learner = kind(6, rng=0, **SMALL | OWN[kind] | settings)
    for task in TASKS[:n_tasks]:
        learner.learn(*task)
    return learner


def future(learner):
    """Each task's logits, after learning those that are left."""
    for task in TASKS[len(learner.classes) :]:
        learner.learn(*task)
    return np.array([learner.logits(inputs, k) for k, (inputs, _) in enumerate(TASKS)])


def assert_same_future(one, other):
    np.testing.assert_array_equal(future(one), future(other), strict=True)


def as_file(learner):
    learner.save(file := io.BytesIO())
    file.seek(0)
    return file


def reloaded(learner):
    return type(learner).load(as_file(learner))


def repickled(learner):
    return pickle.loads(pickle.dumps(learner))


def edited(learner, header=(), settings=(), **replaced):
    arrays = dict(np.load(as_file(learner)))
    text = json.loads(arrays["header"].tobytes()) | dict(header)
    text["settings"].update(settings)
    arrays["header"] = np.frombuffer(json.dumps(text).encode(), np.uint8)
    np.savez(file := io.BytesIO(), **arrays | replaced)
    return file


@every_kind
@pytest.mark.parametrize("duplicate", [copy.deepcopy, repickled, reloaded])
@pytest.mark.parametrize(("n_tasks", "dtype"), [(0, "float64"), (2, "float32")])
def test_a_duplicate_goes_on_bit_for_bit(kind, duplicate, n_tasks, dtype):
    original = trained(kind, n_tasks, dtype=dtype)
    twin = duplicate(original)
    assert_same_future(original, twin)
    np.testing.assert_equal(twin.state(), original.state())


@pytest.mark.parametrize("duplicate", [copy.deepcopy, repickled])
def test_copies_of_the_other_learners_go_on_bit_for_bit(duplicate):
    rng, world = np.random.default_rng(0), grid_world.build(3, np.array([4]), goal=2)
    leader = ftml.Leader(predictor.initialize((6, 4, 6), rng), rng)
    learners = leader, clear.CLEAR(27, rng, widths=(4,)), Controller(3, 4, rng), rng

    def go_on(leader, agent, controller, rng):
        for _ in range(3):
            leader.step(TASKS)
            agent.learn(agent.act(world, world.starts)[0])
            controller.flat += controller.score(steps := controller.sample(2, rng))
        return leader.network.flat, agent.network.flat, controller.flat, steps[-1].policy

    go_on(*learners)
    np.testing.assert_equal(go_on(*duplicate(learners)), go_on(*learners))


def test_a_copied_columns_weights_are_still_views():
    column = repickled(trained(Progressive, 3)).columns[2]
    column.flat[...] = 7
    assert all((part == 7).all() for part in (*column.laterals, *column.own.layers[0]))


@every_kind
def test_stored_classifiers_go_on_as_they_did(kind):
    name = "replay_classifiers" if kind in (Rehearsal, GenerativeReplay) else "classifiers"
    pickles = pickle.loads((STORED / f"{name}.pickle").read_bytes())
    learner, task, logits = pickles[kind.__name__]
    for each in learner, reloaded(learner), kind.load(STORED / f"classifiers/{kind.__name__}.npz"):
        each.learn(*task)
        close(each.logits(task[0], 2), logits, 1e-8)


@every_kind
@pytest.mark.parametrize("n_tasks", [0, 2])
def test_an_interrupted_task_leaves_no_trace(kind, n_tasks, monkeypatch):
    learner, train = trained(kind, n_tasks), kind.train

    def interrupted(self, task):
        train(self, task)  # By its end, all that can change has changed.
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(kind, "train", interrupted)
        learner.learn(*TASKS[1])
    np.testing.assert_equal(learner.state(), trained(kind, n_tasks).state())
    assert_same_future(learner, trained(kind, n_tasks))


def test_after_divergence_a_lower_rate_can_be_tried():
    learner = trained(GEM, 1, optimizer="sgd")
    learner.learning_rate = 1e200
    with pytest.raises(FloatingPointError):
        learner.learn(*TASKS[1])
    learner.learning_rate = SMALL["learning_rate"]
    assert_same_future(learner, trained(GEM, 1, optimizer="sgd"))


@pytest.mark.parametrize(
    ("kind", "name", "value"),
    [
        (Joint, "epochs", np.int64(2)),
        (FineTuning, "optimizer", "sgd"),
        (Progressive, "separate_heads", True),
        (EWC, "strength", np.float32(3)),
        (GEM, "memories", 1),
        (LwF, "temperature", 5),
        (MbPA, "keys", "random"),
        (RCL, "most_units", 9),
        (Rehearsal, "memories", 1),
        (GenerativeReplay, "learning_rate", 0.1),
    ],
)
def test_an_assigned_setting_takes_effect_and_is_saved(kind, name, value):
    learner = trained(kind, 0)
    setattr(learner, name, value)
    assert_same_future(reloaded(learner), trained(kind, 0, **{name: value}))
    assert not np.array_equal(future(learner), future(trained(kind, 0)))


@pytest.mark.parametrize(
    ("name", "value"),
    {"n_inputs": 7, "n_classes": 9, "widths": (3,), "rng": 1, "margin": -1}.items(),
)
def test_an_assignment_that_cannot_take_effect_is_refused_by_name(name, value):
    learner = trained(GEM, 1)
    setattr(learner, name, getattr(learner, name))
    with pytest.raises((AttributeError, ValueError), match=name):
        setattr(learner, name, value)
    assert_same_future(reloaded(learner), trained(GEM, 1))


@every_kind
def test_an_assigned_dtype_converts_the_state(kind):
    fresh, begun = trained(kind, 0), trained(kind, 2)
    before = begun.logits(TASKS[0][0], 0)
    fresh.dtype = begun.dtype = np.float32
    assert_same_future(fresh, trained(kind, 0, dtype="float32"))
    close(begun.logits(TASKS[0][0], 0), before.astype(np.float32), 1e-5)
    assert_same_future(reloaded(begun), begun)


@every_kind
def test_column_major_inputs_give_the_same_bits(kind):
    rng, results = np.random.default_rng(0), []
    tasks = [dimmed(*blobs(rng, classes, 20, 100)) for classes in ([0, 1], [2, 3])]
    for layout in np.ascontiguousarray, np.asfortranarray:
        learner = kind(100, rng=0, **SMALL | OWN[kind])
        for inputs, labels in tasks:
            learner.learn(layout(inputs), labels)
        results.append(learner.logits(layout(inputs), 1))
    assert np.array_equal(*results)


@pytest.mark.parametrize(
    ("edits", "message"),
    [
        ({"header": {"class": "OML"}}, "saved by OML, not by GEM"),
        ({"header": {"version": 2}}, "format 2"),
        ({"header": {"generator": {}}}, "PCG64"),
        ({"settings": {"margin": -1}}, "margin"),
        ({"settings": {"dtype": "float32"}}, "network is .* of float64"),
        ({"labels": np.full(8, 6)}, "out of bounds"),
        ({"tasks": np.zeros(8, int)}, "do not belong"),
        ({"labels": np.repeat([-6, -4], 4)}, "do not belong"),
        ({"inputs": np.array([{}])}, "pickled"),
    ],
)
def test_an_edited_file_is_refused(edits, message):
    with pytest.raises(CheckpointError, match=message):
        GEM.load(edited(trained(GEM, 2), **edits))


def test_a_damaged_file_is_refused_or_unharmed():
    learner = trained(MbPA, 2)
    whole, refused = as_file(learner).read(), 0
    for at in range(0, len(whole), 97):
        with pytest.raises(CheckpointError):
            MbPA.load(io.BytesIO(whole[:at]))
        try:
            loaded = MbPA.load(io.BytesIO(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]))
        except CheckpointError:
            refused += 1
        else:
            np.testing.assert_equal(loaded.state(), learner.state())
    assert refused > len(whole) / 97 / 2


@every_kind
def test_a_header_that_claims_a_huge_network_allocates_nothing(kind):
    file = edited(trained(kind, 1), settings={"widths": [30_000, 30_000]})
    tracemalloc.start()
    try:
        with pytest.raises(CheckpointError):
            kind.load(file)
        assert tracemalloc.get_traced_memory()[1] < 10**7
    finally:
        tracemalloc.stop()


def test_a_failed_save_keeps_the_earlier_file(tmp_path, monkeypatch):
    trained(EWC, 1).save(path := tmp_path / "ewc.npz")

    def fail(file, **arrays):
        file.write(b"half")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(np, "savez", fail)
    with pytest.raises(OSError, match="No space"):
        trained(EWC, 2).save(path)
    assert list(tmp_path.iterdir()) == [path]
    assert len(EWC.load(path).classes) == 1


def test_a_last_step_that_ruins_the_weights_is_a_divergence():
    learner = trained(FineTuning, 0, optimizer="sgd", learning_rate=1e300, batch_size=100)
    with pytest.raises(FloatingPointError, match="diverged"):
        learner.learn(*TASKS[0])
    np.testing.assert_equal(learner.state(), trained(FineTuning, 0).state())
