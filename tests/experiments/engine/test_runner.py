import os
import signal
from concurrent.futures import Future
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from reference.experiments.engine import runner, workers
from reference.experiments.engine.store import Store
from tests.experiments.support import (
    JOB,
    POSIX,
    SHORT,
    results,
    run,
    running,
    wait_for,
)


@pytest.mark.parametrize("how", [pytest.param("Ctrl-C", marks=POSIX), "kill"])
def test_an_interrupted_run_resumes_to_identical_files(how, finished, tmp_path):
    with running(tmp_path, *SHORT, "--workers", "1") as process:
        wait_for(lambda: any(tmp_path.glob("runs/*.npz")))
        if how == "kill":
            process.kill()
        else:
            os.killpg(process.pid, signal.SIGINT)
        _, errors = process.communicate()  # Returns only once the workers have gone too.
    if how == "Ctrl-C":
        assert process.returncode == 130 and "same command" in errors and "Traceback" not in errors
    assert not results(tmp_path)
    assert run(tmp_path, "--workers", "2") == 0
    assert results(tmp_path) == results(finished)


def test_a_second_run_does_not_retrain(finished, copy, monkeypatch):
    monkeypatch.setattr(workers.ProcessPoolExecutor, "submit", None)
    (copy / "figure_4_5.png").unlink()
    assert run(copy) == 0
    assert results(copy) == results(finished)


def run_here(jobs, folder):
    def submit(function, group, *arguments):
        future = Future()
        if group[0].steps == 1:
            future.set_exception(MemoryError())
        else:
            future.set_result(function(group, *arguments))
        return future

    here = workers.Workers(SimpleNamespace(submit=submit), lambda: len(jobs))
    (folder / "runs").mkdir()
    runner.run(jobs, Store(folder), here, np.inf, "")


def test_work_that_ends_beside_a_failure_is_saved(tmp_path):
    jobs = [replace(JOB, steps=steps) for steps in range(1, 11)]
    with pytest.raises(MemoryError):
        run_here(jobs, tmp_path)
    assert [Store(tmp_path).progress(job) for job in jobs] == [0] + [1] * 9


def test_every_wait_is_short_so_that_windows_notices_ctrl_c(tmp_path, monkeypatch):
    limits, wait = [], runner.wait

    def time_out_once(futures, timeout=np.inf, **rest):
        limits.append(timeout)
        return wait(futures if limits[1:] else [], timeout, **rest)

    monkeypatch.setattr(runner, "wait", time_out_once)
    run_here([JOB], tmp_path)
    assert len(limits) == 2 and max(limits) <= 1
    assert Store(tmp_path).progress(JOB) == 1
