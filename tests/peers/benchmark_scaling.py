"""Where a window's time goes, and how time and memory grow:
python -m tests.peers.benchmark_scaling
"""

import time
import tracemalloc
from collections import defaultdict
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from reference import adam, forward_mode, mlp, oml, reverse_mode, window
from reference.experiments.markdown import table
from reference.runtime.oml import OML
from reference.runtime.streams import OnlineSineRegression


def setting(widths, runs=1, k=25, dtype="float32"):
    learner = OML(51, widths=widths, k=k, dtype=dtype, seeds=range(runs))
    return learner, *(a.astype(dtype) for a in OnlineSineRegression(seeds=range(runs)).take(k))


def profile(dtype):
    """Median milliseconds of each part, run in a window's own order so that caches are as cold."""
    learner, states, targets = setting((400,) * 5, dtype=dtype)
    model, out, times = learner.model, learner.grad_network, defaultdict(list)

    def timed(name, function, *arguments):
        began = time.perf_counter()
        result = function(*arguments)
        times[name].append(1e3 * (time.perf_counter() - began))
        return result

    moments = learner.descent.moments["network"]
    no_layers = partial(window.forward, [], model.head, model.rule())
    for _ in range(200):
        activations = timed("network, forward", mlp.forward, model.network.layers, states)
        trace = timed("head, forward", no_layers, activations[-1], targets)
        grad_features, _ = timed("head, backward", reverse_mode.through_head, trace)
        timed(
            "network, backward",
            mlp.vjp,
            model.network.layers,
            activations,
            grad_features,
            out.layers,
        )
        timed("Adam", adam.step, model.network.flat, out.flat, moments, 1e-6)
    return {name: f"{np.median(each):.2f}" for name, each in times.items()}


def reverse(widths, runs, k):
    learner, states, targets = setting(widths, runs, k)
    return lambda: oml.meta_gradient(
        learner.model, learner.unroll(states, targets), learner.grad_network
    )


def forward(widths, runs, k):
    learner, states, targets = setting(widths, runs, k)
    point = learner.model.network.layers, learner.model.head, learner.model.rule()
    return lambda: forward_mode.gradient(*point, zip(states.swapaxes(0, 1), targets.T, strict=True))


def stream(steps):
    def run():
        learner, source = OML(51, dtype="float32", rng=0), OnlineSineRegression(rng=0)
        for _ in range(steps // 1000):
            learner.run(*source.take(1000))

    return run


def cost(work, repeats=5):
    """The least milliseconds, and the most megabytes allocated at once."""
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        work()
        times.append(1e3 * (time.perf_counter() - began))
    tracemalloc.start()
    work()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return f"{min(times):,.1f} ms, {peak / 1e6:.2f} MB"


def main():
    threadpool_limits(1)
    single, double = profile("float32"), profile("float64")
    print(table(("ms", "float32", "float64"), [(n, single[n], double[n]) for n in single]), "\n")
    modes = partial(reverse, (400,) * 5), partial(reverse, (16,) * 2), partial(forward, (16,) * 2)
    points = [(1, 5), (1, 25), (1, 250), (3, 25), (10, 25), (30, 25)]
    rows = [(*point, *(cost(mode(*point)) for mode in modes)) for point in points]
    print(table(("runs", "k", "reverse, 5×400", "reverse, 2×16", "forward, 2×16"), rows), "\n")
    rows = [(f"{steps:,}", cost(stream(steps), 2)) for steps in (2_000, 20_000)]
    print(table(("steps", "OML, 5×400, with its stream"), rows))


if __name__ == "__main__":
    main()
