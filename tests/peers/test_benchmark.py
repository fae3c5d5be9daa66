"""The benchmark's sides agree, and it survives those that fail. Nothing here judges a time."""

import sys

import pytest

from tests import strict_cupy
from tests.peers import benchmark
from tests.peers.availability import require

require("torch", "jax", "optax")
TINY = {"n_inputs": 3, "widths": (6, 5)}


@pytest.mark.parametrize("kind", benchmark.WINDOWS)
def test_the_timed_peers_agree_with_the_learner(kind):
    own = {"LwB": {"k": 2, "m": 3}, "OnlineSGD": {"learning_rate": 0.01}}
    settings = own.get(kind.__name__, {"k": 4, "learning_rate": 0.01})
    learner, failures = benchmark.build(kind, 3, "float64", **TINY, **settings), []
    sides = benchmark.libraries(kind, gpu=False)
    if kind is not benchmark.OML:  # It would be the same code again, and compiling is slow.
        sides.pop("JAX, unrolled", None)
    rows = list(benchmark.race("tiny", learner, sides, 2, 1, failures))
    assert failures == [] and [row[1] for row in rows] == ["ours", *sides]


def test_the_timed_classifiers_agree_with_ours():
    rows = list(benchmark.classifier_race(12, (5, 4), 8, 2, 1, failures := []))
    assert failures == [] and [row[1] for row in rows] == ["ours", "PyTorch", "JAX"]


def test_a_side_that_disagrees_is_not_timed(capsys):
    learner, failures = benchmark.build(benchmark.OML, 1, **TINY), []
    rows = list(benchmark.race("tiny", learner, {"echo": lambda _: lambda s, y: y}, 1, 1, failures))
    assert (len(rows), failures) == (1, ["tiny, echo"]) and "disagrees" in capsys.readouterr().err


def test_every_learner_is_timed_on_the_device_though_its_peers_fail(monkeypatch, capsys):
    def absent(*arguments, **options):
        raise RuntimeError("no GPU")

    monkeypatch.setitem(sys.modules, "cupy", strict_cupy.module)
    monkeypatch.setattr(benchmark, "import_module", absent)
    races = [(*race[:3], 1) for race in benchmark.gpu_races(2, TINY)]
    benchmark.report(races, 1, failures := [])
    printed = capsys.readouterr().out
    assert printed.count("| ours |") == 8 and "with the guard" in printed
    assert len(failures) == 14 and all("PyTorch" in x or "JAX" in x for x in failures)


def test_without_cupy_the_command_fails_and_says_what_to_install(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "cupy", None)
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    assert "the backend's tests; OML; " in benchmark.main(["--gpu"])
    assert "cupy-cuda13x[ctk]" in capsys.readouterr().err
