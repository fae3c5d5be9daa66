"""Speed beside PyTorch, JAX and autograd:  python -m tests.peers.benchmark [--gpu].

All sides start from one set of parameters, and must agree before they are timed. They then take
turns, and a ratio is the median over the turns. A part that fails is reported, and the rest go on.
docs/performance.md has the results.
"""

import argparse
import copy
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from itertools import count
from types import SimpleNamespace

import numpy as np
from threadpoolctl import threadpool_info, threadpool_limits

from reference import ERRLN, OML, LwB, OnlineSGD, OnlineSineRegression, RandomRLN
from reference.backend import to_host
from reference.beyond.generate_and_test import GenerateAndTest
from reference.beyond.gradient_rules import Descent
from reference.beyond.lamp_world import RingWorld
from reference.beyond.recurrent_oml import RecurrentOML
from reference.beyond.rule_oml import RuleOML
from reference.continual.baselines import FineTuning
from reference.runtime import device
from tests.peers import timed_classifiers, timed_numpy

THESIS, SMALL = {"n_inputs": 51, "widths": (400,) * 5}, {"n_inputs": 11, "widths": (64,) * 3}
WINDOWS = {OML: 40, OnlineSGD: 200, RandomRLN: 40, ERRLN: 8, LwB: 20}
"""The thesis's learners, each with the windows in one turn."""
TOLERANCE = {"float32": 1e-3, "float64": 1e-9}
OURS, PRODUCTS = "ours", "matrix products alone"


def build(kind, runs, dtype="float32", **settings):
    """A learner with the bare rule, as the peers have."""
    bare = {OnlineSGD: {}, RuleOML: {"rule": Descent(max_gain=None)}}.get(kind, {"max_gain": None})
    return kind(**settings, **bare, dtype=dtype, seeds=range(runs))


def draws(learner, rngs):
    """A function that gives what the learner draws in its next n windows, (R, n, ...)."""
    rngs, ends = copy.deepcopy(rngs), count(learner.k, learner.k)

    def one(rng, end):
        if isinstance(learner, ERRLN):
            return rng.integers(min(end, learner.buffer_size), size=(learner.k, learner.batch_size))
        return np.array(learner.learning_rate[rng.integers(len(learner.rates()))], learner.dtype)

    if not isinstance(learner, ERRLN | LwB):
        return lambda n: np.zeros((len(rngs), n, 0), learner.dtype)
    return lambda n: np.stack(
        [[one(rng, end) for rng in rngs] for _, end in zip(range(n), ends, strict=False)], 1
    )


def starting_point(learner):
    """What a peer needs to begin where the learner is, as copies on the host."""
    arrays = {name: x.copy() for name, x in learner.host_arrays().items()}
    return SimpleNamespace(
        layers=[tuple(to_host(x).copy() for x in layer) for layer in learner.layers()],
        head=arrays.get("head"),
        log_rule=arrays.get("rule"),
        buffer=(arrays.get("buffer_states"), arrays.get("buffer_targets")),
        draws=partial(draws, learner, copy.deepcopy(learner.rngs)),
        k=learner.k + getattr(learner, "m", 0),
        rate=learner.rates()[0],
        l1=getattr(learner, "l1", None),
        learner=learner,
    )


def in_torch(start, gpu, **options):
    timed = import_module("tests.peers.timed_torch")
    if gpu and not timed.torch.cuda.is_available():
        raise RuntimeError("PyTorch found no GPU: install its CUDA build")
    timed.torch.set_num_threads(1)
    return timed.PEERS[type(start.learner).__name__](start, "cuda" if gpu else "cpu", **options)


def in_jax(start, gpu, unroll):
    timed = import_module("tests.peers.timed_jax")
    if gpu and timed.jax.default_backend() != "gpu":
        raise RuntimeError('JAX found no GPU: run pip install "jax[cuda13]", or "jax[cuda12]"')
    with timed.jax.enable_x64(True):  # Not for the whole process, where tests expect float32.
        return timed.PEERS[type(start.learner).__name__](start, unroll)


def libraries(kind, gpu):
    """PyTorch and JAX. Online-SGD has no loop of the head's to unroll."""
    sides = {"PyTorch": partial(in_torch, gpu=gpu), "JAX": partial(in_jax, gpu=gpu, unroll=False)}
    unrolled = {"JAX, unrolled": partial(in_jax, gpu=gpu, unroll=True)}
    return sides if kind is OnlineSGD else sides | unrolled


def check_agreement(run, pieces, expected, gradient):
    """Over three windows, so that two steps of Adam count. Of autograd, the first gradient."""
    pairs = [(run(*pieces[0]), expected[0])]
    if hasattr(run, "gradient"):
        flat = [array.ravel() for layer in run.gradient[0] for array in layer]
        pairs.append((np.concatenate(flat)[None], gradient))
    else:
        pairs.append((run(*pieces[1]), expected[1]))
    for theirs, ours in pairs:
        require_close(theirs, ours)


def require_close(theirs, ours):
    error = abs(theirs - ours).max() / abs(ours).max()
    if not error < TOLERANCE[ours.dtype.name] or theirs.dtype != ours.dtype:
        raise ValueError(f"it disagrees: off by {error:.1e}, in {theirs.dtype}")


@contextmanager
def carrying_on(failures, part):
    try:
        yield
    except Exception as error:
        failures.append(part)
        print(f"FAILED {part}: {type(error).__name__}: {error}", file=sys.stderr, flush=True)


def race(label, learner, peers, windows, turns, failures):
    """Rows of the table for one learner."""
    start, seeds = starting_point(learner), range(*learner.runs)
    on_ring = isinstance(learner, RecurrentOML)
    stream = (
        RingWorld(seeds=seeds)
        if on_ring
        else OnlineSineRegression(learner.n_inputs - 1, seeds=seeds)
    )

    def take(windows):
        return [array.astype(learner.dtype) for array in stream.take(windows * start.k)]

    pieces, sides = (take(1), take(2)), {OURS: learner.run}
    expected, gradient = [learner.run(*pieces[0])], to_host(learner.grad_network.flat).copy()
    expected.append(learner.run(*pieces[1]))
    for name, peer in peers.items():
        with carrying_on(failures, f"{label}, {name}"):
            run = peer(start)
            if name != PRODUCTS:
                check_agreement(run, pieces, expected, gradient)
            sides[name] = run
    yield from timed(label, sides, take, windows, turns, failures)


def classifier_race(n_inputs, widths, batch_size, batches, turns, failures):
    """Rows of the table for a classifier. A window is one batch."""
    label = f"FineTuning, {n_inputs} inputs, {len(widths)}×{widths[0]}, batches of {batch_size}"
    settings = {"widths": widths, "batch_size": batch_size, "dtype": "float32", "rng": 0}
    classifier, rng = partial(FineTuning, n_inputs, **settings), np.random.default_rng(0)

    def take(batches):
        labels = np.arange(batches * batch_size) % FineTuning.n_classes
        return rng.random((len(labels), n_inputs), "float32"), labels

    sides, task = {OURS: timed_classifiers.ours(classifier())}, take(3)
    expected = sides[OURS](*task)
    for name, peer in ("PyTorch", timed_classifiers.in_torch), ("JAX", timed_classifiers.in_jax):
        with carrying_on(failures, f"{label}, {name}"):
            learn = peer(classifier())
            require_close(learn(*task), expected)
            sides[name] = learn
    yield from timed(label, sides, take, batches, turns, failures)


def timed(label, sides, take, windows, turns, failures):
    """Rows of the table, after each side has had its turns on what `take(windows)` gives."""
    times = {name: [] for name in sides}
    for turn in range(turns + 1):  # The first turn compiles and warms up.
        piece = take(windows)
        for name in [name for name in sides if len(times[name]) == turn]:
            with carrying_on(failures, f"{label}, {name}"):
                began = time.perf_counter()
                sides[name](*piece)
                times[name].append(1e3 * (time.perf_counter() - began) / windows)
    for name, (_, *theirs) in ((name, each) for name, each in times.items() if len(each) > turns):
        low, middle, high = np.percentile(np.divide(theirs, times[OURS][1:]), [25, 50, 75])
        ratio = f"{middle:.2f} [{low:.2f}, {high:.2f}]"
        yield label * (name == OURS), name, f"{np.median(theirs):.3g}", ratio * (name != OURS)


def cpu_races():
    """Each is a label, a function that builds the learner, the other sides and a turn's windows."""
    fast, guard = libraries(OML, gpu=False), {"with the guard": timed_numpy.guarded}
    limit = {PRODUCTS: timed_numpy.matrix_products}
    single = {"predict_one and learn_one": timed_numpy.one_at_a_time}
    slow = {
        "PyTorch, sample by sample": partial(in_torch, gpu=False, sample_by_sample=True),
        "autograd, gradient only": timed_numpy.autograd_gradient,
    }
    yield "OML, 5×400", partial(build, OML, 1, **THESIS), fast | limit | slow | single | guard, 12
    yield "OML, 5×400, float64", partial(build, OML, 1, "float64", **THESIS), fast | limit, 12
    bare = {"a bare loop over its kernels": timed_numpy.bare_loop}
    yield "OML, 3×64", partial(build, OML, 1, **SMALL, step_size=1e-3), single | bare | guard, 100
    online_sgd = partial(build, OnlineSGD, 1, **THESIS)
    yield "OnlineSGD, 5×400", online_sgd, libraries(OnlineSGD, gpu=False), 100
    for kind, windows in WINDOWS.items():
        gentle = {} if kind is OnlineSGD else {"step_size": 1e-4}
        learner = partial(build, kind, 10, **SMALL, **gentle)
        yield f"{kind.__name__}, 3×64, 10 runs", learner, libraries(kind, gpu=False), windows


def gpu_races(runs=30, size=THESIS):
    """The same, for the thesis's 30 runs. The learners beyond the thesis have no peers."""
    on_gpu = partial(build, runs=runs, backend="cupy")
    for kind, windows in WINDOWS.items():
        guard = {"with the guard": timed_numpy.guarded} if kind is OML else {}
        gentle = {} if kind is OnlineSGD else {"step_size": 1e-4}
        yield (
            kind.__name__,
            partial(on_gpu, kind, **size, **gentle),
            libraries(kind, True) | guard,
            windows,
        )
    for kind in GenerateAndTest, RuleOML:
        yield kind.__name__, partial(on_gpu, kind, **size), {}, 20
    yield "RecurrentOML", partial(on_gpu, RecurrentOML, n_inputs=4, n_actions=2), {}, 20


def report(races, turns, failures):
    """Print each race's rows as it ends."""
    print("| work | side | ms a window | its time / ours [quartiles] |\n|---|---|---|---|")
    for label, learner, peers, windows in races:
        with carrying_on(failures, label):
            show(race(label, learner(), peers, windows, turns, failures))


def show(rows):
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gpu", action="store_true", help="test the GPU, and time 30 runs on it")
    parser.add_argument("--turns", type=int, help="15 by default, or 5 on a GPU")
    args, failures = parser.parse_args(argv), []
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    if args.gpu:
        with carrying_on(failures, "the backend's tests"):
            device.load("cupy")  # Or they would all be skipped, and so pass.
            subprocess.run([sys.executable, "-m", "pytest", "-q", "tests/test_gpu.py"], check=True)
    else:
        os.environ["JAX_PLATFORMS"] = "cpu"
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})  # JAX has no setting for threads.
    threadpool_limits(1)
    print("BLAS:", *(f"{x['internal_api']} {x.get('architecture')}" for x in threadpool_info()))
    turns = args.turns or (5 if args.gpu else 15)
    report(gpu_races() if args.gpu else cpu_races(), turns, failures)
    if not args.gpu:
        show(classifier_race(784, (100, 100), 32, 200, turns, failures))  # The defaults.
        show(classifier_race(784, (400, 400), 128, 30, turns, failures))  # Split MNIST's sizes.
    return f"These parts failed: {'; '.join(failures)}" if failures else 0


if __name__ == "__main__":
    sys.exit(main())
