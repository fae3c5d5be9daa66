"""The estimators beside river's own:  python -m tests.peers.benchmark_estimators [--tuning].

Every model predicts each sample and then learns from it. Its error is taken over the second half of
the stream, and its CPU time over all of it. docs/estimators.md has the results.
"""

import argparse
import time

import numpy as np
from river import linear_model, preprocessing, tree
from threadpoolctl import threadpool_limits

from reference.estimators import OMLClassifier, OMLRegressor
from tests.peers.river_streams import REPORTED, TUNING


def contenders(task, pairs):
    if task == "regression":
        kind, linear = OMLRegressor, linear_model.LinearRegression(intercept_lr=0.1)
        hoeffding = preprocessing.StandardScaler() | tree.HoeffdingTreeRegressor()
    else:
        kind, hoeffding = OMLClassifier, tree.HoeffdingTreeClassifier()
        is_binary = len({y for _, y in pairs}) == 2
        linear = (
            linear_model.LogisticRegression() if is_binary else linear_model.SoftmaxRegression()
        )
    return {
        "linear": preprocessing.StandardScaler() | linear,
        "Hoeffding tree": hoeffding,
        "OML": kind(),
        "network frozen": kind(learning_rate=0),
        "step sizes frozen too": kind(learning_rate=0, rule_learning_rate=0),
    }


def measure(task, model, pairs):
    """The mean squared error or the percentage of wrong labels, and µs for each sample."""
    errors, start = [], time.process_time()
    for x, y in pairs:
        prediction = model.predict_one(x)
        errors.append((prediction - y) ** 2 if task == "regression" else 100 * (prediction != y))
        model.learn_one(x, y)
    return np.mean(errors[len(pairs) // 2 :]), 1e6 * (time.process_time() - start) / len(pairs)


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def report(task, streams):
    times = []
    for name, load in streams.items():
        pairs = list(load())
        models = contenders(task, pairs)
        if not times:
            print_row(task, "samples", *models)
            print_row("---", *["---:"] * (1 + len(models)))
        errors, micros = zip(*(measure(task, m, pairs) for m in models.values()), strict=True)
        cells = [f"**{e:.4g}**" if e == min(errors) else f"{e:.4g}" for e in errors]
        print_row(name, f"{len(pairs):,}", *cells)
        times.append(micros)
    print_row("µs for each sample, median", "", *(f"{t:.0f}" for t in np.median(times, axis=0)))
    print()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tuning", action="store_true", help="the streams that chose the defaults")
    with threadpool_limits(1):
        for task, streams in (TUNING if parser.parse_args().tuning else REPORTED).items():
            report(task, streams)
