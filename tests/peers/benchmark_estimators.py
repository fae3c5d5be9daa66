"""The estimators beside river's own:  python -m tests.peers.benchmark_estimators [--tuning].

docs/estimators.md has the method and the results.
"""

import argparse
import time

import numpy as np
from river import compose, forest, linear_model, preprocessing, tree
from threadpoolctl import threadpool_limits

from reference.estimators import OMLClassifier, OMLRegressor
from tests.peers.river_streams import REPORTED, TUNING


def contenders(task, is_binary=False, names=()):
    """The forests need every feature in every sample, under names that can be sorted."""
    scaler = preprocessing.StandardScaler
    dense = compose.FuncTransformer(lambda x: {str(name): x.get(name, 0) for name in names})
    if task == "regression":
        with_intercept = compose.FuncTransformer(lambda x: x | {"intercept": 1})
        return {
            "linear": scaler() | linear_model.LinearRegression(intercept_lr=0.1),
            "Bayesian": with_intercept | linear_model.BayesianLinearRegression(),
            "tree": scaler() | tree.HoeffdingTreeRegressor(),
            "Mondrian": dense | forest.AMFRegressor(seed=0),
            "adaptive": dense | scaler() | forest.ARFRegressor(seed=0),
            "OML": OMLRegressor(),
            "frozen": OMLRegressor(learning_rate=0),
        }
    linear = linear_model.LogisticRegression if is_binary else linear_model.SoftmaxRegression
    return {
        "linear": scaler() | linear(),
        "tree": tree.HoeffdingTreeClassifier(),
        "Mondrian": dense | forest.AMFClassifier(seed=0),
        "adaptive": dense | forest.ARFClassifier(seed=0),
        "OML": OMLClassifier(),
        "frozen": OMLClassifier(learning_rate=0),
    }


def squared_error(model, x, y):
    return ((model.predict_one(x) or 0) - y) ** 2  # An untrained Mondrian forest gives None.


def percent_wrong(model, x, y):
    return 100 * (model.predict_one(x) != y)


def log_loss(model, x, y):
    return -np.log(max(model.predict_proba_one(x).get(y, 0), 1e-15))


LOSSES = {"regression": squared_error, "groups": log_loss}


def rounds(task, stream):
    """Each round is the pairs to predict, and then the pairs to learn."""
    if task == "sorted":
        return [([], stream[0]), (stream[1], [])]
    return [(each, each) if task == "groups" else ([each], [each]) for each in stream]


def measure(task, models, stream):
    """Each model's mean loss over the second half of the rounds, and its CPU µs for each round.

    The models take turns, so that a busy machine slows them alike.
    """
    loss, steps = LOSSES.get(task, percent_wrong), rounds(task, stream)
    losses, seconds = [[] for _ in models], np.zeros(len(models))
    for first in range(0, len(steps), 100):
        for i, model in enumerate(models):
            start = time.process_time()
            for asked, taught in steps[first : first + 100]:
                losses[i].append([loss(model, x, y) for x, y in asked])
                for x, y in taught:
                    model.learn_one(x, y)
            seconds[i] += time.process_time() - start
    errors = [np.concatenate(each[len(steps) // 2 :]).mean() for each in losses]
    return errors, 1e6 * seconds / len(steps)


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*cells):
    print()
    print_row(*cells)
    print_row("---", *["---:"] * (len(cells) - 1))


def compare(task, streams):
    print_header(task, *contenders(task))
    times = []
    for name, load in streams.items():
        stream = list(load())
        pairs = [pair for _, taught in rounds(task, stream) for pair in taught]
        names = list({name: None for x, _ in pairs for name in x})
        models = contenders(task, len({y for _, y in pairs}) == 2, names)
        errors, micros = measure(task, models.values(), stream)
        print_row(name, *(f"**{e:.4g}**" if e == min(errors) else f"{e:.4g}" for e in errors))
        times.append(micros)
    if task in ("regression", "classification"):
        print_row("µs a sample, median", *(f"{t:.0f}" for t in np.median(times, axis=0)))
        ratios = [micros / micros[0] for micros in times]
        print_row("times linear's, median", *(f"{r:.1f}" for r in np.median(ratios, axis=0)))


def compare_with_clean(streams):
    print_header("awkward input", "error over the clean stream's")
    for name, load in streams.items():
        clean, awkward = (measure("regression", [OMLRegressor()], each)[0][0] for each in load())
        print_row(name, f"{awkward / clean:.2f}")


def compare_times(streams):
    print_header("20 of 5,000 features", "linear, µs", "OML, µs", "times linear's")
    for task, load in streams.items():
        models = contenders(task, is_binary=True)
        _, (theirs, ours) = measure(task, [models["linear"], models["OML"]], load())
        print_row(task, f"{theirs:.0f}", f"{ours:.0f}", f"{ours / theirs:.0f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tuning", action="store_true", help="the streams that chose the defaults")
    with threadpool_limits(1):
        for task, streams in (TUNING if parser.parse_args().tuning else REPORTED).items():
            if task == "awkward":
                compare_with_clean(streams)
            elif task == "sparse":
                compare_times(streams)
            else:
                compare(task, streams)
