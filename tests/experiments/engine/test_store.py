import os
import shutil
from dataclasses import replace

import numpy as np

from reference.experiments.engine import job_names
from reference.experiments.engine.store import Store
from reference.runtime.baselines import RandomRLN
from tests.experiments.support import JOB, SHORT, STORED, results, run, running, wait_for
from tests.support import assert_identical


def test_a_full_disk_is_reported_and_the_run_resumes(finished, tmp_path, monkeypatch, capsys):
    def fsync(_, room=[None]):  # noqa: B006
        if not room:
            raise OSError(28, "No space left on device")
        room.pop()

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        assert run(tmp_path) == 1
    assert "No space left" in capsys.readouterr().err
    assert run(tmp_path) == 0
    assert results(tmp_path) == results(finished)


def test_two_runs_into_one_folder_both_end_well(finished, tmp_path):
    with running(tmp_path, *SHORT) as other:
        wait_for((tmp_path / "runs" / ".gitignore").exists)
        assert run(tmp_path) == 0
        other.communicate()
    assert other.returncode == 0
    assert results(tmp_path) == results(finished)


def test_a_damaged_result_is_named_kept_and_made_again(finished, copy, capsys):
    (path,) = copy.glob("runs/RandomRLN-*.npz")
    with np.load(path) as arrays:
        assert arrays["loss"].shape == (3, 80)
    path.write_bytes(path.read_bytes()[:-100])
    assert run(copy) == 0
    assert f"{path} is damaged" in capsys.readouterr().err
    assert path.with_suffix(".damaged").exists()
    assert results(copy) == results(finished)


def test_a_raw_curve_in_format_1_opens_whole(tmp_path, monkeypatch):
    with np.load(STORED / "curve.npz") as file:
        arrays = dict(file)
    assert arrays.pop("version") == 1
    description = arrays.pop("job")
    monkeypatch.setattr(job_names, "describe", lambda job: description)
    monkeypatch.setattr(Store, "path", lambda self, job: tmp_path / "curve.npz")
    shutil.copy(STORED / "curve.npz", tmp_path)
    state = Store(tmp_path).load(JOB)
    assert state.keys() == arrays.keys() >= {"loss", "step", "diverged_at", "progress"}
    for name, array in arrays.items():
        assert_identical(state[name], array)
    assert replace(JOB, learner=RandomRLN).trained(state).steps == 500
