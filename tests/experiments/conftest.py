import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from reference.experiments.engine import workers
from tests.experiments.support import run


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    out = tmp_path_factory.mktemp("finished")
    assert run(out, "--workers", "1") == 0
    return out


@pytest.fixture
def copy(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "copy")


@pytest.fixture
def in_process(monkeypatch):
    """Workers are a thread, which saves starting Python. A user's modules are forgotten after."""

    @contextmanager
    def local(count):
        with ThreadPoolExecutor(1) as thread:
            yield workers.Workers(thread, lambda: 1)

    monkeypatch.setattr(workers, "local", local)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.setattr(sys, "dont_write_bytecode", sys.dont_write_bytecode)
    yield
    for name in "mine", "helper", "second":
        sys.modules.pop(name, None)
