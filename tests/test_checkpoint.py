import io
import json
import os
import zipfile

import numpy as np
import pytest

from reference.runtime.baselines import RandomRLN
from reference.runtime.checkpoint import CheckpointError
from reference.runtime.lwb import LwB
from reference.runtime.oml import OML
from reference.runtime.streams import OnlineSineRegression, TenStateRing
from tests.support import LEARNERS, assert_identical, data, make, snapshot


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
    with pytest.raises(CheckpointError, match=r"cannot change|window_states is"):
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
