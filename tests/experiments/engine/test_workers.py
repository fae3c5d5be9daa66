import os
import signal
import socket
import sys
import time
import warnings
from types import SimpleNamespace

import numpy as np
import pytest

from reference.experiments.engine import workers
from tests.experiments.support import SHORT, results, run, running, wait_for

LOOPBACK = {
    "host": "127.0.0.1",
    "dashboard_address": "127.0.0.1:0",
    "worker_dashboard_address": "127.0.0.1:0",
    "threads_per_worker": 1,
}


@pytest.fixture
def distributed():
    return pytest.importorskip("distributed", reason="Dask is not installed")


@pytest.fixture
def cluster(distributed):
    with distributed.LocalCluster(
        n_workers=0, processes=False, protocol="tcp", **LOOPBACK
    ) as cluster:
        yield cluster


def test_a_worker_limits_accelerate_and_its_death_is_explained(monkeypatch):
    monkeypatch.setenv("VECLIB_MAXIMUM_THREADS", "8")
    with pytest.raises(RuntimeError, match="a worker was killed"), workers.local(1) as pool:
        assert pool.executor.submit(os.getenv, "VECLIB_MAXIMUM_THREADS").result() == "1"
        pool.executor.submit(os._exit, 1).result()


def test_windows_gets_no_more_workers_than_it_allows(monkeypatch, capsys):
    monkeypatch.setattr(workers, "sys", SimpleNamespace(platform="win32", stderr=sys.stderr))
    with workers.local(128) as pool:
        assert pool.slots() == pool.executor._max_workers == 61
    assert "61 workers" in capsys.readouterr().err


def test_a_dask_cluster_that_loses_a_worker_gives_identical_files(finished, tmp_path, distributed):
    with (
        distributed.LocalCluster(n_workers=2, **LOOPBACK) as cluster,
        distributed.Client(cluster) as client,
    ):
        pids = client.run(os.getpid)
        with running(tmp_path, *SHORT, "--scheduler", cluster.scheduler_address) as process:
            wait_for(lambda: any(tmp_path.glob("runs/*.npz")))
            busy = []
            wait_for(
                lambda: busy.extend(w for w, jobs in client.processing().items() if jobs) or busy
            )
            os.kill(pids[busy[0]], getattr(signal, "SIGKILL", signal.SIGTERM))
            _, errors = process.communicate()
    assert process.returncode == 0, errors
    assert results(tmp_path) == results(finished)


@pytest.mark.parametrize("what", ["closed", "another program", "misspelt"])
def test_an_absent_scheduler_gets_one_line(what, distributed, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(workers, "CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        if what == "another program":
            deaf.listen()
        address = f"127.0.0.1:{deaf.getsockname()[1]}" + "x" * (what == "misspelt")
        assert run(tmp_path, "--scheduler", address) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "no Dask scheduler answers" in line


def test_an_empty_cluster_is_named_once_and_then_takes_a_large_state(cluster, capsys):
    with workers.cluster(cluster.scheduler_address) as pool:
        assert pool.slots() == pool.slots() == 1
        assert capsys.readouterr().err.count("has no workers") == 1
        with warnings.catch_warnings(action="error", category=UserWarning):
            future = pool.executor.submit(len, np.zeros(20_000_000, np.uint8))
        cluster.scale(1)
        assert future.result(60) == 20_000_000


@pytest.mark.parametrize("noticed_by", ["result", "slots"])
def test_a_dead_scheduler_is_named(noticed_by, cluster, monkeypatch):
    monkeypatch.setattr(workers, "CONNECT_SECONDS", 1)
    with (
        pytest.raises(RuntimeError, match="lost the Dask scheduler"),
        workers.cluster(cluster.scheduler_address) as pool,
    ):
        future = pool.executor.submit(int)
        cluster.close()
        future.result(60) if noticed_by == "result" else pool.slots()


def test_a_job_that_kills_every_worker_is_explained(cluster):
    cluster.scheduler.allowed_failures = 0
    cluster.scale(1)
    with (
        pytest.raises(RuntimeError, match="killed each Dask worker"),
        workers.cluster(cluster.scheduler_address) as pool,
    ):
        future = pool.executor.submit(time.sleep, 1)
        wait_for(lambda: any(each.processing for each in cluster.scheduler.workers.values()))
        (address,) = cluster.scheduler.workers
        cluster.sync(cluster.scheduler.remove_worker, address, stimulus_id="died")
        future.result(60)
