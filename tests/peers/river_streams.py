"""The streams of `benchmark_estimators`, each a function that gives (features, target) pairs.

The estimators' defaults were chosen on TUNING. REPORTED is for measuring them: never tune on it.
"""

from itertools import chain

import numpy as np
from river import datasets, preprocessing, stream
from river.datasets import synth
from sklearn import datasets as sklearn_datasets


def rows(features, targets):
    return [(dict(enumerate(x)), y) for x, y in zip(features.tolist(), targets, strict=True)]


def lagged(series, lags):
    """Predict each value from the ones before it."""
    windows = np.lib.stride_tricks.sliding_window_view(np.array(series, float), lags + 1)
    return rows(windows[:, :-1], windows[:, -1].tolist())


def one_hot(pairs):
    encoder = preprocessing.OneHotEncoder()
    for x, y in pairs:
        text = {name: value for name, value in x.items() if isinstance(value, str)}
        encoder.learn_one(text)
        yield {name: x[name] for name in x if name not in text} | encoder.transform_one(text), y


def linear(steps, n, noise, seed, drift=0.0, wander=0.0, jump=0.0, skewed=False):
    """y = w · x + b + noise. w drifts, b wanders, and b jumps after three quarters of the steps."""
    rng = np.random.default_rng(seed)
    x = rng.lognormal(size=(steps, n)) if skewed else rng.normal(size=(steps, n))
    w = rng.normal(size=n) + drift * rng.normal(size=(steps, n)).cumsum(axis=0)
    b = wander * rng.normal(size=steps).cumsum() + jump * (np.arange(steps) > 0.75 * steps)
    return rows(x, ((w * x).sum(axis=1) + b + noise * rng.normal(size=steps)).tolist())


def replaced(steps, n, noise, seed):
    """A linear stream whose weights are drawn anew after 40% of the steps."""
    before = 2 * steps // 5
    return linear(before, n, noise, seed) + linear(steps - before, n, noise, seed + 1)


def counts(steps, n, seed):
    """A linear function of small counts. As in a bag of words, a count of 0 is left out."""
    rng = np.random.default_rng(seed)
    x = rng.poisson(0.3, (steps, n))
    pairs = rows(x, (x @ rng.normal(size=n) + 0.1 * rng.normal(size=steps)).tolist())
    return [({name: count for name, count in x.items() if count}, y) for x, y in pairs]


def autoregressive(steps, coefficients, lags, seed, season=0.0, trend=0.0):
    rng, series = np.random.default_rng(seed), [0.0] * len(coefficients)
    for shock in rng.normal(size=steps + lags - len(coefficients)):
        series.append(shock + sum(c * series[-1 - i] for i, c in enumerate(coefficients)))
    t = np.arange(len(series))
    return lagged(series + season * np.sin(2 * np.pi * t / 24) + trend * t, lags)


def mackey_glass(steps):
    series = [1.2] * 18
    while len(series) < 3 * (steps + 6):
        series.append(0.9 * series[-1] + 0.2 * series[-18] / (1 + series[-18] ** 10))
    return lagged(series[::3], 6)


def bundled(load):
    """One of scikit-learn's data sets, shuffled, since some are sorted by class."""
    pairs = list(stream.iter_sklearn_dataset(load()))
    return [pairs[i] for i in np.random.default_rng(0).permutation(len(pairs))]


def binary(pairs):
    return [(x, bool(y)) for x, y in pairs]


def switching(steps, *generators):
    return binary(chain.from_iterable(each.take(steps // len(generators)) for each in generators))


TUNING = {
    "regression": {
        "TrumpApproval": datasets.TrumpApproval,
        "AirlinePassengers, 12 lags": lambda: lagged(
            [y for _, y in datasets.AirlinePassengers()], 12
        ),
        "SolarFlare": lambda: one_hot((x, y["c-class-flares"]) for x, y in datasets.SolarFlare()),
        "Friedman, short": lambda: synth.Friedman(seed=1).take(400),
        "FriedmanDrift, global": lambda: synth.FriedmanDrift("gra", (3000, 6000), seed=1).take(
            8000
        ),
        "Planes2D": lambda: synth.Planes2D(seed=1).take(2000),
        "linear, almost exact": lambda: linear(1500, 5, 0.01, 1),
        "linear, noisy": lambda: linear(1000, 10, 5.0, 2),
        "linear, 40 features": lambda: linear(1000, 40, 0.5, 3),
        "linear, drifting": lambda: linear(2000, 6, 0.2, 4, drift=0.03),
        "linear, wandering level": lambda: linear(1500, 3, 0.3, 5, wander=0.3),
        "linear, jumping level": lambda: linear(3000, 4, 0.5, 6, jump=100.0),
        "linear, skewed features": lambda: linear(1500, 4, 0.3, 7, skewed=True),
        "linear, replaced": lambda: replaced(2000, 30, 0.01, 16),
        "linear, sparse counts": lambda: counts(800, 20, 18),
        "random walk, 3 lags": lambda: autoregressive(2000, [1.0], 3, 8),
        "linear, short and precise": lambda: linear(300, 3, 0.1, 15),
        "AR(3), 5 lags": lambda: autoregressive(3000, [1.2, -0.5, 0.2], 5, 12),
        "sine, 4 lags": lambda: lagged(np.sin(np.arange(2000) / 7), 4),
        "AR(2) with a season": lambda: autoregressive(1500, [0.6, 0.2], 8, 9, season=5.0),
    },
    "classification": {
        "Phishing": datasets.Phishing,
        "ImageSegments": datasets.ImageSegments,
        "wine": lambda: bundled(sklearn_datasets.load_wine),
        "Agrawal": lambda: binary(synth.Agrawal(2, seed=1).take(3000)),
        "Hyperplane, drifting": lambda: binary(synth.Hyperplane(1, mag_change=0.01).take(3000)),
        "LED, noisy": lambda: synth.LED(1, 0.1, irrelevant_features=True).take(2000),
        "linear, separable": lambda: [(x, y > 0) for x, y in linear(2000, 5, 0.0, 10)],
        "Sine, switching": lambda: switching(3000, *(synth.Sine(i, seed=i) for i in range(3))),
    },
}

REPORTED = {
    "regression": {
        "ChickWeights": datasets.ChickWeights,
        "WaterFlow, 4 lags": lambda: lagged([y for _, y in datasets.WaterFlow()], 4),
        "SP500Stocks": datasets.SP500Stocks,
        "diabetes": lambda: bundled(sklearn_datasets.load_diabetes),
        "Mv": lambda: one_hot(synth.Mv(seed=11).take(3000)),
        "FriedmanDrift, local": lambda: synth.FriedmanDrift(
            "lea", (5000, 10000, 15000), seed=11
        ).take(20000),
        "Mackey-Glass, 6 lags": lambda: mackey_glass(3000),
        "AR(2), 4 lags": lambda: autoregressive(2500, [1.5, -0.7], 4, 31),
        "AR(1) with a season and a trend, 6 lags": lambda: autoregressive(
            800, [0.5], 6, 32, season=3.0, trend=0.05
        ),
        "linear, precise": lambda: linear(2000, 7, 0.02, 33),
        "linear, short": lambda: linear(350, 4, 0.15, 34),
        "linear, drifting and wandering": lambda: linear(4000, 9, 0.7, 35, 0.01, 0.1),
    },
    "classification": {
        "Bananas": datasets.Bananas,
        "Shuttle": lambda: binary(datasets.Shuttle().take(10000)),
        "Yeast, first label": lambda: [(x, y["Class1"]) for x, y in datasets.Yeast()],
        "breast cancer": lambda: binary(bundled(sklearn_datasets.load_breast_cancer)),
        "digits": lambda: bundled(sklearn_datasets.load_digits),
        "SEA, switching": lambda: switching(6000, *(synth.SEA(i, 0.1, seed=i) for i in range(4))),
        "Waveform": lambda: synth.Waveform(seed=11).take(3000),
        "RandomRBFDrift": lambda: synth.RandomRBFDrift(11, 12, 4, change_speed=0.001).take(5000),
        "RandomTree": lambda: binary(synth.RandomTree(11, 12).take(5000)),
    },
}
