import copy
import io
import json
import os
import sys
import tracemalloc
import zipfile

import numpy as np
import pytest

from reference.beyond.four_rooms import FourRooms
from reference.beyond.gradient_rules import IDBD
from reference.beyond.lamp_world import RingWorld
from reference.runtime.baselines import RandomRLN
from reference.runtime.checkpoint import CheckpointError
from reference.runtime.lwb import LwB
from reference.runtime.oml import OML
from reference.runtime.settings import of_kind
from reference.runtime.streams import OnlineSineRegression, TenStateRing
from tests import strict_cupy
from tests.support import LEARNERS, assert_identical, data, data_for, make, reloaded, snapshot


@pytest.fixture
def saved(tmp_path):
    learner = make("OML", rng=0)
    learner.run(*data(10))
    learner.save(tmp_path / "oml.npz")
    return tmp_path / "oml.npz"


def rewrite(path, name, content):
    with zipfile.ZipFile(path) as archive:
        members = {member: archive.read(member) for member in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for member, old in members.items():
            archive.writestr(member, content if member == f"{name}.npy" else old)


def as_npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


def edit_header(path, **changes):
    with np.load(path) as arrays:
        header = json.loads(arrays["header"].tobytes()) | changes
    rewrite(path, "header", as_npy(np.frombuffer(json.dumps(header).encode(), np.uint8)))


@pytest.mark.parametrize("name", LEARNERS)
@pytest.mark.parametrize(("seeding", "runs"), [({"rng": 0}, ()), ({"seeds": [1, 2]}, (2,))])
def test_a_learner_saved_at_any_step_goes_on_bit_for_bit(name, seeding, runs, tmp_path):
    learner, (states, targets) = make(name, dtype="float32", **seeding), data(35, runs=runs)
    straight, pieces = make(name, dtype="float32", **seeding), []
    for start in range(0, 35, 5):
        pieces.append(
            learner.run(states[..., start : start + 5, :], targets[..., start : start + 5])
        )
        learner.save(tmp_path / "learner.npz")
        learner = type(learner).load(tmp_path / "learner.npz")
    assert_identical(np.concatenate(pieces, axis=-1), straight.run(states, targets))
    assert snapshot(learner) == snapshot(straight)


@pytest.mark.parametrize("stream", [OnlineSineRegression(3, seeds=[0, 1]), TenStateRing(rng=0)])
def test_a_saved_stream_goes_on_bit_for_bit(stream, tmp_path):
    stream.take(77)
    stream.save(tmp_path / "stream.npz")
    loaded = type(stream).load(tmp_path / "stream.npz")
    for mine, theirs in zip(loaded.take(200), stream.take(200), strict=True):
        assert_identical(mine, theirs)


def test_settings_can_change_on_loading(saved):
    assert OML.load(saved, learning_rate=0.5).learning_rate == 0.5


@pytest.mark.parametrize(
    "setting", [{"step_size": 1e-5}, {"l1": 0}, {"rule_scale": "raw"}, {"k": 9}]
)
def test_a_setting_that_is_built_into_the_state_cannot_change(saved, setting):
    with pytest.raises(CheckpointError, match="cannot change"):
        OML.load(saved, **setting)


def test_a_users_generator_is_asked_for_again(tmp_path):
    def mine(draft):
        draft.descend(0.01)

    make("LwB", proposal=mine).save(tmp_path / "lwb.npz")
    with pytest.raises(CheckpointError, match="pass it to load"):
        LwB.load(tmp_path / "lwb.npz")
    assert LwB.load(tmp_path / "lwb.npz", proposal=mine).proposal is mine


def test_a_failed_save_keeps_the_old_file_and_leaves_nothing_else(saved, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    before = saved.read_bytes()
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match=r"No space.*oml\.npz"):
        make("OML", rng=1).save(saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


def test_a_truncated_file_is_named(saved):
    whole = saved.read_bytes()
    for length in 0, 3, len(whole) // 2, len(whole) - 1:
        saved.write_bytes(whole[:length])
        with pytest.raises(CheckpointError, match=r"oml\.npz"):
            OML.load(saved)


def test_a_flipped_byte_is_named_or_harmless(saved):
    whole, expected = saved.read_bytes(), snapshot(OML.load(saved))
    refused = 0
    for position in [*range(0, len(whole) - 900, 61), *range(len(whole) - 900, len(whole), 3)]:
        damaged = bytearray(whole)
        damaged[position] ^= 0x81
        saved.write_bytes(damaged)
        try:
            assert snapshot(OML.load(saved)) == expected
        except CheckpointError as error:
            refused += "oml.npz" in str(error)
    assert refused > 100


def test_a_missing_file_is_not_called_damaged(tmp_path):
    with pytest.raises(FileNotFoundError):
        OML.load(tmp_path / "absent.npz")


def test_pickles_and_giant_headers_are_refused(saved):
    rewrite(saved, "head", as_npy(np.array([{}], object)))
    with pytest.raises(CheckpointError, match="pickled"):
        OML.load(saved)
    header = {"descr": "<f8", "fortran_order": False, "shape": (10**12,)}
    np.lib.format.write_array_header_1_0(file := io.BytesIO(), header)
    rewrite(saved, "head", file.getvalue())
    with pytest.raises(CheckpointError, match=r"head is \(1000000000000,\)"):
        OML.load(saved)


def test_another_class_or_a_later_format_is_named(saved):
    with pytest.raises(CheckpointError, match="saved by OML, not by RandomRLN"):
        RandomRLN.load(saved)
    edit_header(saved, version=2)
    with pytest.raises(CheckpointError, match="format 2"):
        OML.load(saved)


@pytest.mark.parametrize("filled", [-1, 4, "2", 1.5])
def test_a_window_position_that_cannot_be_is_refused(saved, filled):
    edit_header(saved, counters={"steps": 10, "filled": filled})
    with pytest.raises(CheckpointError, match="filled"):
        OML.load(saved)


def test_a_position_at_the_end_of_lwbs_cycle_is_refused(saved):
    (learner := make("LwB", rng=0)).save(saved)
    counters = learner.progress()["counters"] | {"position": learner.k + learner.m}
    edit_header(saved, counters=counters)
    with pytest.raises(CheckpointError, match="position"):
        type(learner).load(saved)


ANOTHER_VALUE = {
    "n_inputs": 5,
    "widths": (7,),
    "k": 5,
    "learning_rate": 0.003,
    "optimizer": "sgd",
    "betas": (0.5, 0.6),
    "epsilon": 0.1,
    "biases": "random",
    "dtype": "float32",
    "backend": "cupy",
    "step_size": 0.01,
    "l1": 0.5,
    "shared_l1": True,
    "exact_gradient": False,
    "rule_learning_rate": 0.1,
    "rule_scale": "raw",
    "clip": 0.1,
    "max_gain": None,
    "buffer_size": 9,
    "batch_size": 5,
    "update_ratio": 1.5,
    "m": 9,
    "proposal": "prune",
    "look_every": 3,
    "evidence": 0.0,
    "heads_rest": True,
    "restore_optimizer": False,
    "replacement_rate": 0.2,
    "maturity": 50,
    "rule": IDBD(),
    "huber": 0.01,
    "anneal_steps": 20,
    "n_actions": 1,
    "recurrent": False,
    "n_functions": 4,
    "switch_probability": 0.9,
    "replace_probability": 0.9,
    "max_amplitude": 1.0,
    "states": tuple(range(10)),
    "targets": tuple(range(10)),
    "move_probability": 0.9,
    "encoding": "standard",
    "n_places": 3,
    "discount": 0.5,
    "dwell": 2.0,
    "rng": 5,
    "seeds": [5],
}
STREAMS = {s.__name__: s for s in (OnlineSineRegression, TenStateRing, RingWorld, FourRooms)}
ONE_OF_EACH_CLASS = ["OML", "OnlineSGD", "RandomRLN", "ERRLN", "LwB-sequential", "GenerateAndTest"]
ONE_OF_EACH_CLASS += ["RuleOML-Descent", "RecurrentOML", *STREAMS]


def go_on(name, resumable, steps):
    if name in STREAMS:
        return np.column_stack(resumable.take(steps))
    return resumable.run(*data_for(name, steps))


def under_way(name):
    resumable = STREAMS[name](rng=0) if name in STREAMS else make(name, rng=0)
    go_on(name, resumable, 10)
    return resumable


@pytest.mark.parametrize("name", ONE_OF_EACH_CLASS)
def test_an_assigned_setting_takes_effect_and_is_saved_or_else_is_refused(name, monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", strict_cupy.module)
    original, taken = under_way(name), []
    steps = 2000 if name in STREAMS else 40
    unchanged = go_on(name, copy.deepcopy(original), steps)
    for setting in *original.settings(), "rng", "seeds":
        changed, value = copy.deepcopy(original), ANOTHER_VALUE[setting]
        try:
            setattr(changed, setting, value)
        except AttributeError as error:
            assert str(error).startswith(f"{setting} cannot")
            assert changed.settings() == original.settings()
            assert_identical(go_on(name, changed, steps), unchanged)
            continue
        taken.append(setting)
        twins = reloaded(changed), reloaded(original, **{setting: value})
        expected = go_on(name, changed, steps)
        assert (expected != unchanged).any(), setting
        for twin in twins:
            assert twin.settings() == changed.settings()
            assert_identical(go_on(name, twin, steps), expected)
    assert "learning_rate" in taken if name not in STREAMS else taken


@pytest.mark.parametrize("name", ONE_OF_EACH_CLASS)
def test_a_bad_assignment_is_named_and_changes_nothing(name):
    resumable = under_way(name)
    before = snapshot(resumable), resumable.settings()
    for setting, value in resumable.settings().items():
        with pytest.raises((ValueError, TypeError), match=setting):
            setattr(resumable, setting, "nonsense")
        if setting not in of_kind(type(resumable), "starting"):
            setattr(resumable, setting, value)
        assert (snapshot(resumable), resumable.settings()) == before


@pytest.mark.parametrize(
    ("name", "edit"),
    [
        ("OML", {"widths": [9_000, 9_000]}),
        ("OML", {"k": 20_000_000}),
        ("LwB", {"n_inputs": 3_000_000}),
        ("ERRLN", {"widths": [9_000, 9_000]}),
        ("ERRLN", {"buffer_size": 100_000_000}),
        ("RecurrentOML", {"widths": [9_000]}),
        ("RuleOML-KeyedKalman", {"rule": {"name": "KeyedKalman", "keys": 5, "rank": 3_000}}),
        ("stream", {"n_functions": 50_000_000}),
    ],
)
def test_a_small_file_that_asks_for_much_memory_is_refused_before_it_gets_any(name, edit):
    original = OnlineSineRegression(3) if name == "stream" else make(name)
    original.save(file := io.BytesIO())
    file.seek(0)
    arrays = dict(np.load(file))
    header = json.loads(arrays["header"].tobytes())
    header["settings"] |= edit
    arrays["header"] = np.frombuffer(json.dumps(header).encode(), np.uint8)
    np.savez(file := io.BytesIO(), **arrays)
    tracemalloc.start()
    try:
        with pytest.raises(CheckpointError, match=r"is \(.*, not \("):
            type(original).load(file)
        assert tracemalloc.get_traced_memory()[1] < 10**6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("name", "setting", "value"),
    [
        ("OML", "step_size", 3e-3),
        ("OML", "steps", -1),
        ("OnlineSGD", "clip", 1.0),
        ("RuleOML-Descent", "step_size", 1e-9),
    ],
)
def test_an_assignment_that_could_not_take_effect_is_refused(name, setting, value):
    with pytest.raises((AttributeError, ValueError), match=f"^{setting}"):
        setattr(make(name), setting, value)


@pytest.mark.parametrize("steps", [0, 3, 200])
def test_new_betas_keep_the_means_that_adam_has_estimated(steps):
    learner = make("OnlineSGD", betas=(0.5, 0.9), rng=0)
    learner.run(*data(steps))

    def means():
        sums = learner.descent.moments["head"][:2]
        totals = [sum(beta**i for i in range(max(steps, 1))) for beta in learner.betas]
        return np.array([x / total for x, total in zip(sums, totals, strict=True)])

    before = means()
    learner.betas = (0.9, 0.999)
    np.testing.assert_allclose(means(), before, rtol=1e-12)


def test_load_names_a_setting_that_it_was_given_in_vain():
    with pytest.raises(CheckpointError, match="OML has no setting lr"):
        reloaded(make("OML"), lr=3)
    with pytest.raises(CheckpointError, match="with other k: "):
        reloaded(make("OML"), k=10)
