"""The CuPy backend, on a strict stand-in. test_gpu.py repeats the main points on the real thing."""

import copy
import sys

import numpy as np
import pytest

from reference import backend, crosscheck, forward_mode, proposals
from reference.backend import to_host
from reference.experiments.cli import main
from reference.runtime.lwb import LwB
from reference.runtime.oml import OML
from tests import strict_cupy
from tests.support import LEARNERS, N_INPUTS, assert_close, data, make, needs_steady_blas


@pytest.fixture
def cupy(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", strict_cupy.module)
    return strict_cupy.module


def test_the_stand_in_is_strict(cupy):
    device, host = cupy.ones(2), np.ones(2)
    for mix in np.asarray, np.sqrt, lambda a: host + a, lambda a: a + host:
        with pytest.raises(TypeError):
            mix(device)
    waits = cupy.waits
    assert float(device.sum()) == 2
    assert cupy.waits == waits + 1


@pytest.mark.parametrize("name", LEARNERS)
def test_both_backends_make_the_same_predictions_from_one_seed(cupy, name):
    states, targets = data(41, runs=(2,))
    on_host, on_device = (make(name, seeds=[0, 1], backend=b) for b in ("numpy", "cupy"))
    assert isinstance(on_device.model.head, cupy.ndarray)
    assert_close(on_device.run(states, targets), on_host.run(states, targets), 1e-8)
    assert_close(on_device.predict(states), on_host.predict(states), 1e-8)


@pytest.mark.parametrize("generator", proposals.GENERATORS)
@needs_steady_blas
def test_every_generator_works_on_the_device(cupy, generator):
    host, device = (make("LwB", proposal=generator, rng=0, backend=b) for b in ("numpy", "cupy"))
    assert_close(device.run(*data(70)), host.run(*data(70)), 1e-8)


def test_device_arrays_in_give_device_arrays_out(cupy):
    states, targets = map(cupy.asarray, data(9))
    predictions = make("OML", rng=0, dtype="float32", backend="cupy").run(states, targets)
    assert isinstance(predictions, cupy.ndarray) and predictions.dtype == np.float32
    with pytest.raises(TypeError, match='backend="cupy"'):
        make("OML", rng=0).run(states, targets)


@pytest.mark.parametrize(
    "name", ["OML", "OML-raw-clipped", "OnlineSGD", "RandomRLN", "ERRLN", "LwB"]
)
def test_the_host_never_waits_inside_a_window(cupy, name):
    def waits(steps):
        learner, before = make(name, seeds=[0, 1], backend="cupy"), cupy.waits
        learner.run(*data(steps, runs=(2,)))
        return cupy.waits - before

    verdicts = 10 if name == "LwB" else 0  # One wait for each, between two windows.
    assert waits(84) == waits(14) + verdicts


def counted(cupy, kind, runs, steps, **settings):
    """The launches of some more steps in a call of `run`."""
    totals = []
    for total in steps, 2 * steps:
        learner = kind(N_INPUTS, seeds=range(runs), backend="cupy", dtype="float32", **settings)
        cupy.launches = 0
        learner.run(*data(total, runs=(runs,)))
        totals.append(cupy.launches)
    return totals[1] - totals[0]


def test_the_stand_in_counts_launches_but_no_views(cupy):
    matrices = cupy.ones((2, 3, 3))
    cupy.launches = 0
    (matrices + 1) @ matrices.swapaxes(1, 2)[0].reshape(3, 3)
    assert cupy.launches == 2


@pytest.mark.parametrize("runs", [1, 4])
def test_an_oml_window_of_five_layers_takes_at_most_300_launches(cupy, runs):
    launches = counted(cupy, OML, runs, 25, widths=(8,) * 5)
    assert 100 < launches <= 300


@pytest.mark.parametrize("look_every", [None, 2])
def test_lwbs_launches_do_not_grow_with_its_runs(cupy, look_every):
    settings = {"widths": (6, 5), "k": 2, "m": 4, "look_every": look_every, "evidence": 0.5}
    few, many = (counted(cupy, LwB, runs, 12, **settings) for runs in (20, 60))
    assert many <= 1.05 * few


@pytest.mark.parametrize("name", LEARNERS)
def test_a_learner_moves_between_backends_and_takes_one_sample_at_a_time(cupy, name, tmp_path):
    host, (states, targets) = make(name, seeds=[0, 1]), data(40, runs=(2,))
    host.run(states[:, :13], targets[:, :13])
    host.save(tmp_path / "host.npz")
    device = copy.deepcopy(type(host).load(tmp_path / "host.npz", backend="cupy"))
    for t, expected in enumerate(host.run(states[:, 13:], targets[:, 13:]).T, start=13):
        assert_close(device.predict_one(states[:, t]), expected, 1e-8)
        device.learn_one(states[:, t], targets[:, t])
    device.save(tmp_path / "device.npz")
    for key, array in type(host).load(tmp_path / "device.npz").arrays().items():
        assert_close(array, host.arrays()[key], 1e-8)
    device.set_weights(make(name, seeds=[2, 3]).get_weights())
    assert_close(device.predict(states), make(name, seeds=[2, 3]).predict(states))


def test_forward_mode_works_on_the_device(cupy):
    def gradient(backend, xp):
        learner = make("OML", rng=0, backend=backend)
        states, targets = (xp.asarray(array) for array in data(4, runs=(1,)))
        steps = zip(states.swapaxes(0, 1), targets.T, strict=True)
        return forward_mode.gradient(
            learner.model.network.layers, learner.model.head, learner.model.rule(), steps
        )

    assert_close(cupy.asnumpy(gradient("cupy", cupy).d_loss), gradient("numpy", np).d_loss)


@pytest.mark.parametrize("operation", ["mlp", "pln_step", "window", "adam", "oml", "lwb"])
def test_the_cross_checkers_operations_run_on_the_device(cupy, operation):
    inputs = crosscheck.cases(operation)[1].inputs
    outputs = crosscheck.specification(operation, backend="cupy")(inputs)
    for name, expected in crosscheck.expected(operation, inputs).items():
        assert_close(to_host(outputs[name]), expected, 1e-8)


def test_a_checkpoint_moves_between_backends(cupy, tmp_path):
    learner = make("OML", rng=0, backend="cupy")
    learner.run(*data(10))
    learner.save(tmp_path / "oml.npz")
    loaded = [OML.load(tmp_path / "oml.npz", backend=backend) for backend in ("numpy", "cupy")]
    expected = learner.run(*data(9))
    for each in loaded:
        assert_close(each.run(*data(9)), expected)


def test_without_cupy_one_line_says_what_to_install(monkeypatch, capsys, tmp_path):
    monkeypatch.setitem(sys.modules, "cupy", None)
    with pytest.raises(SystemExit) as stopped:
        main(["--backend", "cupy", "--out", str(tmp_path / "out")])
    (line,) = capsys.readouterr().err.splitlines()
    assert stopped.value.code == 2 and "cupy-cuda12x[ctk]" in line
    assert not (tmp_path / "out").exists()


def test_without_a_gpu_there_is_no_silent_fall_back(cupy, monkeypatch):
    monkeypatch.setattr(cupy, "is_available", lambda: False)
    with pytest.raises(RuntimeError, match="found no GPU"):
        make("OML", backend="cupy")


def test_a_kernel_that_does_not_compile_is_reported_before_any_work(cupy, monkeypatch):
    def no_compiler(*arguments):
        raise OSError("libnvrtc.so.12: cannot open shared object file\nand much more")

    monkeypatch.setattr(cupy.ndarray, "__add__", no_compiler)
    with pytest.raises(RuntimeError, match=r"kernel \(libnvrtc.* file\)\. .*\[ctk\]"):
        make("OML", backend="cupy")


def test_what_is_not_on_the_device_belongs_to_numpy(cupy):
    assert backend.namespace([1.0]) is backend.namespace(np.float32(1)) is np


def test_no_steps_stack_to_an_empty_array_on_the_device(cupy):
    assert backend.stack([], like=cupy.ones(3)).shape == (0, 3)


def test_a_fused_function_takes_its_precision_from_its_first_argument(cupy):
    scaled = backend.fused(lambda array, factor: array * factor, cupy)(cupy.ones(2, "f"), 0.5)
    assert scaled.dtype == np.float32
