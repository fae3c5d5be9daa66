"""The CuPy backend on a real GPU:  python -m pytest -m gpu."""

import json
import subprocess
import sys

import numpy as np
import pytest

from reference import crosscheck
from reference.runtime.baselines import RandomRLN
from reference.runtime.oml import OML
from reference.runtime.streams import OnlineSineRegression
from tests import strict_cupy
from tests.support import LEARNERS, assert_close, data, make

pytestmark = pytest.mark.gpu


@pytest.fixture
def cupy():
    return pytest.importorskip("cupy", reason="CuPy is not installed")


@pytest.fixture
def gpu(cupy):
    if not cupy.is_available():
        pytest.skip("CuPy finds no GPU")


def test_the_stand_in_offers_only_what_cupy_has(cupy):
    functions = [*strict_cupy.FUNCTIONS, "asarray", "asnumpy", "fuse", "is_available"]
    assert [name for name in functions if not hasattr(cupy, name)] == []
    attributes = strict_cupy.METHODS + strict_cupy.TO_HOST + strict_cupy.PROPERTIES
    assert [name for name in attributes if not hasattr(cupy.ndarray, name)] == []


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("operation", ["mlp", "pln_step", "window", "adam", "oml", "lwb"])
def test_the_cross_checker_passes(gpu, operation, dtype):
    candidate = crosscheck.specification(operation, dtype=dtype, backend="cupy")
    crosscheck.assert_matches(candidate, operation)


@pytest.mark.parametrize("name", LEARNERS)
def test_learners_agree_with_numpy(gpu, name):
    host, device = (make(name, seeds=[0, 1], backend=backend) for backend in ("numpy", "cupy"))
    assert_close(device.run(*data(41, runs=(2,))), host.run(*data(41, runs=(2,))), 1e-8)


def test_oml_learns(gpu):
    def late_loss(learner):
        stream = OnlineSineRegression(3, replace_probability=0.01, seeds=range(4))
        states, targets = stream.take(20_000)
        settings = {"widths": (32, 32), "learning_rate": 3e-3, "dtype": "float32"}
        predictions = learner(4, **settings, backend="cupy", seeds=range(4)).run(states, targets)
        return np.mean((predictions - targets)[:, -5000:] ** 2)

    assert late_loss(OML) < 0.7 * late_loss(RandomRLN)


def test_the_smoke_run(gpu, tmp_path):
    options = ["--scale", "smoke", "--backend", "cupy", "--out", tmp_path]
    subprocess.run([sys.executable, "run_all.py", *options], check=True)
    assert len(list(tmp_path.glob("figure_*.png"))) == 5
    assert json.loads((tmp_path / "claims.json").read_bytes())["claims"]
