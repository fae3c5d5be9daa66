"""Speed beside PyTorch, JAX and autograd:  python -m tests.peers.benchmark [--gpu].

All sides start from one set of parameters, and must agree before they are timed. They then take
turns on one core, and a ratio is the median over the turns. docs/performance.md has the results.
"""

import argparse
import os
import time
from functools import partial
from types import SimpleNamespace

import numpy as np
from threadpoolctl import threadpool_info, threadpool_limits

from reference import mlp, oml, verifier
from reference.backend import to_host
from reference.experiments.claims import table
from reference.model import Model, Optimizer, start_moments
from reference.runtime.baselines import OnlineSGD
from reference.runtime.lwb import LwB
from reference.runtime.oml import OML
from reference.runtime.streams import OnlineSineRegression

THESIS, SMALL = {"widths": (400,) * 5}, {"widths": (64,) * 3}
TOLERANCE = {"float32": 1e-3, "float64": 1e-9}


def starting_point(learner):
    """What a peer needs to begin where the learner is, as copies on the host."""
    model = learner.predictor() if hasattr(learner, "predictor") else learner.model
    return SimpleNamespace(
        layers=[tuple(to_host(a).copy() for a in layer) for layer in model.network.layers],
        head=to_host(model.head).copy(),
        log_rule=to_host(model.rule_values).copy() if hasattr(model, "rule") else None,
        k=getattr(learner, "m", learner.k),
        rate=learner.learning_rate,
        l1=learner.l1,
        learner=learner,
    )


def verifying(learner):
    """LwB's verifier alone, on a proposal that changes nothing."""

    def run(states, targets):
        predictions = []
        for start in range(0, targets.shape[1], learner.m):
            piece = (x[None, :, start : start + learner.m] for x in (states, targets))
            trace, learner.losses = verifier.verify(learner.model, learner.losses, *piece)
            learner.model.head[...] = trace.heads[-1]
            predictions.append(trace.predictions[0])
        return np.concatenate(predictions, axis=1)

    return run


def bare_loop(start):
    """The specification's step functions on the same arrays, with nothing around them."""
    flat = [array.reshape(len(array), -1) for layer in start.layers for array in layer]
    sizes = [start.layers[0][0].shape[1], *(bias.shape[1] for _, bias in start.layers)]
    model = Model(mlp.Network(np.hstack(flat), sizes), start.head.copy(), start.log_rule.copy())
    optimizer, out = Optimizer(start_moments(model), start.rate), model.network.zeros_like()

    def run(states, targets):
        predictions = []
        for t in range(0, targets.shape[1], start.k):
            trace = model.unroll(states[:, t : t + start.k], targets[:, t : t + start.k])
            oml.learn(model, optimizer, trace, out)
            predictions.append(trace.predictions)
        return np.concatenate(predictions, axis=1)

    return run


def one_at_a_time(start):
    """A twin of the learner that predicts and then learns each sample. One run."""
    twin = type(start.learner)(**start.learner.settings(), rng=0)

    def run(states, targets):
        predictions = []
        for state, target in zip(states[0], targets[0], strict=True):
            predictions.append(twin.predict_one(state))
            twin.learn_one(state, target)
        return np.array([predictions], targets.dtype)

    return run


def check_agreement(learner, sides, take, k):
    """Over three windows, so that two steps of Adam count. Of autograd, the gradient."""
    first, later = take(k), take(2 * k)
    expected = [sides["this"](*first)]
    gradient = to_host(learner.grad_network.flat).copy()
    expected.append(sides["this"](*later))
    for name, run in sides.items():
        if name in ("this", "matrix products alone"):
            continue
        pairs = [(run(*first), expected[0])]
        if hasattr(run, "gradient"):
            flat = [array.ravel() for layer in run.gradient[0] for array in layer]
            pairs.append((np.concatenate(flat)[None], gradient))
        else:
            pairs.append((run(*later), expected[1]))
        for theirs, ours in pairs:
            error = abs(theirs - ours).max() / abs(ours).max()
            if not error < TOLERANCE[learner.dtype] or theirs.dtype != ours.dtype:
                raise SystemExit(f"{name} disagrees: off by {error:.1e}, in {theirs.dtype}")


def race(label, learner, peers, windows, turns):
    """Rows of the table for one learner."""
    start = starting_point(learner)
    stream = OnlineSineRegression(learner.n_inputs - 1, seeds=range(*learner.runs))
    sides = {"this": verifying(learner) if isinstance(learner, LwB) else learner.run}
    sides |= {name: build(start) for name, build in peers.items()}

    def take(steps):
        return [array.astype(learner.dtype) for array in stream.take(steps)]

    check_agreement(learner, sides, take, start.k)
    times = {name: [] for name in sides}
    for _ in range(turns + 1):  # The first turn compiles and warms up.
        piece = take(windows * start.k)
        for name, run in sides.items():
            began = time.perf_counter()
            run(*piece)
            times[name].append(1e3 * (time.perf_counter() - began) / windows)
    ours = np.array(times["this"][1:])
    for name, (_, *theirs) in times.items():
        ratio = "{1:.2f} [{0:.2f}, {2:.2f}]".format(*np.percentile(theirs / ours, [25, 50, 75]))
        yield label * (name == "this"), name, f"{np.median(theirs):.3g}", ratio * (name != "this")


def races(gpu):
    from tests.peers import timed_jax, timed_numpy, timed_torch

    if gpu:
        peers = {"PyTorch": partial(timed_torch.oml, device="cuda"), "JAX": timed_jax.oml}
        if timed_jax.jax.default_backend() != "gpu":
            raise SystemExit('JAX found no GPU: run pip install "jax[cuda12]"')
        learner = OML(51, **THESIS, dtype="float32", backend="cupy", seeds=range(30))
        yield "OML, 5×400, 30 runs, float32", learner, peers, 100
        return
    timed_torch.torch.set_num_threads(1)
    batched = {"PyTorch, batched MLP": timed_torch.oml, "JAX": timed_jax.oml}
    limit = {"matrix products alone": timed_numpy.matrix_products}
    slow = {
        "PyTorch, sample by sample": partial(timed_torch.oml, sample_by_sample=True),
        "autograd, gradient only": timed_numpy.autograd_gradient,
    }
    f32, single = {"dtype": "float32"}, {"predict_one and learn_one": one_at_a_time}
    peers = batched | limit | single
    yield "OML, 5×400, float32", OML(51, **THESIS, **f32, seeds=[0]), peers | slow, 12
    yield "OML, 5×400, float64", OML(51, **THESIS, seeds=[0]), peers, 12
    learner = OML(11, **SMALL, step_size=1e-3, **f32, seeds=[0])
    yield "OML, 3×64", learner, single | {"a bare loop over its kernels": bare_loop}, 100
    yield (
        "OML, 3×64, 10 runs",
        OML(11, **SMALL, step_size=1e-3, **f32, seeds=range(10)),
        batched | limit,
        40,
    )
    learner = OnlineSGD(11, **SMALL, **f32, seeds=range(5))
    yield "Online-SGD, 3×64, 5 runs", learner, {"JAX": timed_jax.online_sgd}, 200
    learner = LwB(2, widths=(32,) * 5, step_size=1e-5, **f32, seeds=range(6))
    yield "LwB's verifier, 5×32, 6 runs", learner, {"JAX": timed_jax.verification}, 40


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gpu", action="store_true", help="30 thesis-size runs on a GPU")
    parser.add_argument("--turns", type=int, default=15)
    args = parser.parse_args(argv)
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    if not args.gpu:
        os.environ["JAX_PLATFORMS"] = "cpu"
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})  # JAX has no setting for threads.
    threadpool_limits(1)
    print("BLAS:", *(f"{x['internal_api']} {x.get('architecture')}" for x in threadpool_info()))
    rows = [row for entry in races(args.gpu) for row in race(*entry, args.turns)]
    print(table(("work", "side", "ms a window", "its time / ours [quartiles]"), rows))


if __name__ == "__main__":
    main()
