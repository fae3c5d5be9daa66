"""The command line, as a user meets it: whole runs, interruptions, and misuse."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

from reference.experiments import workers
from reference.experiments.cli import main

ROOT = Path(__file__).parents[2]
SHORT = ["figure_4_5", "--scale", "smoke", "--methods", "OML,Random-RLN", "--steps", "20000"]


@contextmanager
def running(out, *options):
    command = [sys.executable, ROOT / "run_all.py", *options, "--out", out]
    with subprocess.Popen(
        command,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # Even under nohup.
    ) as run:
        try:
            yield run
        finally:
            run.kill()


def wait_for(condition):
    for _ in range(12_000):
        if condition():
            return
        time.sleep(0.01)
    raise TimeoutError


def results(out):
    return {path.name: path.read_bytes() for path in out.iterdir() if path.is_file()}


def run(out, *options):
    return main([*SHORT, *options, "--out", str(out)])


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    out = tmp_path_factory.mktemp("finished")
    assert run(out, "--workers", "1") == 0
    return out


@pytest.fixture
def copy(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "copy")


def test_the_smoke_run_draws_every_figure_and_judges_its_claims(tmp_path):
    assert main(["--scale", "smoke", "--out", str(tmp_path)]) == 0
    figures = [f"figure_{number}" for number in ("4_3", "4_4", "4_5", "5_2", "6_1")]
    assert set(results(tmp_path)) == {"claims.json", "claims.md", *(f"{f}.png" for f in figures)}
    written, text = json.loads(results(tmp_path)["claims.json"]), results(tmp_path)["claims.md"]
    assert written["version"] == 1
    assert {claim["figure"] for claim in written["claims"]} == set(figures)
    assert len({claim["id"] for claim in written["claims"]}) == len(written["claims"])
    for claim in written["claims"]:
        assert claim.keys() >= {"id", "claim", "scale", "measured", "interval", "verdict"}
        assert claim["id"].encode() in text
    assert (tmp_path / "runs" / ".gitignore").read_text() == "*\n"


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_run_resumes_to_identical_files(how, finished, tmp_path):
    with running(tmp_path, *SHORT, "--workers", "1") as process:
        wait_for(lambda: any(tmp_path.glob("runs/*.npz")))
        (os.killpg if how == signal.SIGINT else os.kill)(process.pid, how)
        _, errors = process.communicate()  # Returns only once the workers have gone too.
    if how == signal.SIGINT:
        assert process.returncode == 130 and "same command" in errors and "Traceback" not in errors
    assert not results(tmp_path)
    assert run(tmp_path, "--workers", "2") == 0
    assert results(tmp_path) == results(finished)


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


def test_redrawing_does_not_retrain(finished, copy, monkeypatch):
    monkeypatch.setattr(workers.ProcessPoolExecutor, "submit", None)
    (copy / "figure_4_5.png").unlink()
    assert run(copy) == 0
    assert results(copy) == results(finished)


def test_a_damaged_result_is_named_kept_and_made_again(finished, copy, capsys):
    (path,) = copy.glob("runs/RandomRLN-*.npz")
    with np.load(path) as arrays:
        assert arrays["loss"].shape == (3, 80)
    path.write_bytes(path.read_bytes()[:-100])
    assert run(copy) == 0
    assert f"{path} is damaged" in capsys.readouterr().err
    assert path.with_suffix(".damaged").exists()
    assert results(copy) == results(finished)


def test_other_settings_are_not_served_from_the_store_and_divergence_is_counted(copy, capsys):
    assert run(copy, "--set", "step_size=5", "--steps", "500") == 0
    assert "diverged runs: 6" in capsys.readouterr().out
    assert "OML, seed 2, diverged at step" in (copy / "claims.md").read_text(encoding="utf-8")


def test_a_dask_cluster_that_loses_a_worker_gives_identical_files(finished, tmp_path):
    distributed = pytest.importorskip("distributed", reason="Dask is not installed")
    settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with (
        distributed.LocalCluster(n_workers=2, **settings) as cluster,
        distributed.Client(cluster) as client,
    ):
        pids = client.run(os.getpid)
        with running(tmp_path, *SHORT, "--scheduler", cluster.scheduler_address) as process:
            wait_for(lambda: any(tmp_path.glob("runs/*.npz")))
            busy = []
            wait_for(
                lambda: busy.extend(w for w, jobs in client.processing().items() if jobs) or busy
            )
            os.kill(pids[busy[0]], signal.SIGKILL)
            _, errors = process.communicate()
    assert process.returncode == 0, errors
    assert results(tmp_path) == results(finished)


def test_the_thesis_scale_estimates_before_it_starts(tmp_path, capsys):
    options = [
        "--scale",
        "thesis",
        "--methods",
        "OML",
        "--width",
        "4",
        "--set",
        "learning_rate=0.1",
    ]
    assert main(["figure_4_3", "figure_5_2", *options, "--estimate", "--out", str(tmp_path)]) == 0
    printed = capsys.readouterr()
    assert "Estimate: 39 trainings" in printed.out  # 30 seeds, and Table 4.1's 9 pairs of betas.
    assert "Skipping figure_5_2" in printed.err
    assert not any(tmp_path.glob("runs/*.npz"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["figure_43"], "try figure_4_"),
        (["--scale", "huge"], "--scale"),
        (["--seeds", "0"], "--seeds"),
        (["--steps", "1.5"], "--steps"),
        (["--width", "1e6"], "the limit is"),
        (["--methods", "OML,MAML"], "--methods MAML"),
        (["--set", "momentum=1"], "--set momentum"),
        (["figure_4_3", "--set", "k=0"], "k must be at least 1"),
        (["--set", "k=10"], "what OML-k5 stands for"),
        (["--set", "k"], "NAME=VALUE"),
        (["--workers", "2", "--scheduler", "x"], "not allowed with"),
    ],
)
def test_misuse_is_named_before_anything_is_written(options, message, tmp_path, capsys):
    with pytest.raises(SystemExit) as stopped:
        main([*options, "--out", str(tmp_path / "out")])
    assert stopped.value.code == 2 and message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("text", ["{", "[]", '{"version": 2, "claims": []}', '{"version": 1}'])
def test_a_ledger_that_cannot_be_kept_is_refused_before_training(text, tmp_path, capsys):
    (tmp_path / "claims.json").write_text(text)
    assert run(tmp_path) == 1
    assert "claims.json" in capsys.readouterr().err
    assert results(tmp_path) == {"claims.json": text.encode()}
    assert not any(tmp_path.glob("runs/*.npz"))
