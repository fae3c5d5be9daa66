"""The streams of `benchmark_estimators`, each a function that gives (features, target) pairs.

A "sorted" stream is the pairs to learn and those held out, one of "groups" is a list of groups of
pairs, and an "awkward" one is a clean stream and its awkward twin. The "sparse" ones are named
after their tasks, and are only timed.

The estimators' defaults were chosen on TUNING. REPORTED is for measuring them: never tune on it.
"""

from itertools import chain, pairwise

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


def one_hot(pairs, drop_zeros=False):
    encoder = preprocessing.OneHotEncoder(drop_zeros=drop_zeros)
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


def counts(steps, n, seed, rate=0.3):
    """A linear function of small counts. As in a bag of words, a count of 0 is left out."""
    rng = np.random.default_rng(seed)
    x = rng.poisson(rate, (steps, n))
    pairs = rows(x, (x @ rng.normal(size=n) + 0.1 * rng.normal(size=steps)).tolist())
    return [({name: count for name, count in x.items() if count}, y) for x, y in pairs]


def texts(steps, n, seed):
    """A linear function of TF-IDF values, for short texts of n words that follow Zipf's law."""
    rng, chances = np.random.default_rng(seed), 1 / np.arange(1, n + 1)
    w, pairs = rng.normal(size=n), []
    for _ in range(steps):
        text = rng.choice(n, rng.integers(4, 15), p=chances / chances.sum())
        words, times = np.unique(text, return_counts=True)
        values = times * np.log(2 + words)
        values /= np.linalg.norm(values)
        x = dict(zip(words.tolist(), values.tolist(), strict=True))
        pairs.append((x, float(values @ w[words] + 0.1 * rng.normal())))
    return pairs


def sparse(steps, n, present, seed):
    """A linear function of n features, of which each sample has a few."""
    rng = np.random.default_rng(seed)
    w, pairs = rng.normal(size=n), []
    for _ in range(steps):
        names, values = rng.choice(n, present, replace=False), rng.random(present)
        x = dict(zip(names.tolist(), values.tolist(), strict=True))
        pairs.append((x, float(values @ w[names])))
    return pairs


def fees(steps, fee, rate, seed):
    """Targets near 5, but for a flat fee, which a flag announces at this rate after step 50."""
    rng = np.random.default_rng(seed)
    flags, size = (rng.random(steps) < rate) & (np.arange(steps) > 50), rng.normal(size=steps)
    targets = np.where(flags, fee, 5 + size + 0.1 * rng.normal(size=steps))
    return rows(np.column_stack([flags, size]), targets.tolist())


def autoregressive(steps, coefficients, lags, seed, season=0.0, trend=0.0):
    rng, series = np.random.default_rng(seed), [0.0] * len(coefficients)
    for shock in rng.normal(size=steps + lags - len(coefficients)):
        series.append(shock + sum(c * series[-1 - i] for i, c in enumerate(coefficients)))
    t = np.arange(len(series))
    return lagged(series + season * np.sin(2 * np.pi * t / 24) + trend * t, lags)


def outages(steps, noise, seed):
    """A calm series that falls far, and comes back, about once in 250 steps."""
    rng, level, series = np.random.default_rng(seed), np.full(steps, 100.0), [100.0]
    for start in rng.integers(steps, size=steps // 250):
        level[start : start + rng.integers(3, 30)] = rng.uniform(10, 70)
    for value in level:
        series.append(0.4 * series[-1] + 0.6 * value + noise * rng.normal())
    return series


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


def categories(steps, levels, seed):
    """Each text feature's level adds its own amount, which grows with one numeric feature."""
    rng = np.random.default_rng(seed)
    effects, pairs = [rng.normal(size=count) for count in levels], []
    for size in rng.uniform(0, 2, steps).tolist():
        drawn = [rng.integers(count) for count in levels]
        total = sum(each[i] for each, i in zip(effects, drawn, strict=True))
        x = {f"kind {j}": str(i) for j, i in enumerate(drawn)} | {"size": size}
        pairs.append((x, size * (3 + total) + 0.2 * rng.normal()))
    return pairs


def with_gaps(series, lags, seed, fill):
    """5% of the readings are lost as lags: they are None, or with `fill` the reading before."""
    lost, known = np.random.default_rng(seed).random(len(series)) < 0.05, [series[0]]
    for value, is_lost in zip(series[1:], lost[1:], strict=True):
        known.append((known[-1] if fill else None) if is_lost else value)
    return [(dict(enumerate(known[t - lags : t])), series[t]) for t in range(lags, len(series))]


def spoiled(pairs, steps, value, feature=None):
    """At these steps, `value` replaces the feature, or if there is none the target."""
    pairs = list(pairs)
    for t in steps:
        x, y = pairs[t]
        pairs[t] = (x, value) if feature is None else (x | {feature: value}, y)
    return pairs


def shifted(pairs, start, shift, feature):
    """From `start` on the feature reads higher, and the target is as it was."""
    return [(x | {feature: x[feature] + shift * (t >= start)}, y) for t, (x, y) in enumerate(pairs)]


def by_class(pairs, passes=1, together=1):
    """70% of the samples, sorted by class or with a few classes mixed together, and the others."""
    pairs = list(pairs)
    pairs = [pairs[i] for i in np.random.default_rng(1).permutation(len(pairs))]
    cut = round(0.7 * len(pairs))
    ranks = {y: i // together for i, y in enumerate(sorted({y for _, y in pairs}))}
    return passes * sorted(pairs[:cut], key=lambda pair: ranks[pair[1]]), pairs[cut:]


def blobs(steps, n, classes, seed):
    """Gaussian classes whose features are correlated."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(classes, size=steps)
    x = rng.normal(size=(classes, n))[labels] + rng.normal(size=(steps, n))
    return rows(x @ rng.normal(size=(n, n)), labels.tolist())


def levels(means, deviations, sizes, seed, wild=None):
    """Sorted classes, each with its own level of feature 0, and 100 more samples of each.

    Feature 1 is noise. `wild` maps steps to the readings of feature 0 that replace the true ones.
    """
    rng = np.random.default_rng(seed)

    def draw(sizes):
        labels = np.arange(len(means)).repeat(sizes)
        x = rng.normal(size=(len(labels), 2))
        x[:, 0] = np.take(means, labels) + np.take(deviations, labels) * x[:, 0]
        return rows(x, labels.tolist())

    taught, held_out = draw(sizes), draw(100)
    for t, value in (wild or {}).items():
        taught = spoiled(taught, [t], value, feature=0)
    return taught, held_out


def patients(count, sizes, n, noise, seed, curved=False):
    """Groups of noisy readings of one state, on which the group's label depends as a logistic."""
    rng = np.random.default_rng(seed)
    w, groups = rng.normal(size=n), []
    for state in rng.normal(size=(count, n)):
        risk = 2 * state @ w / np.linalg.norm(w)
        label = bool((risk**2 - 2 if curved else risk) > rng.logistic())
        readings = state + noise * rng.normal(size=(rng.choice(sizes), n))
        groups.append(rows(readings, [label] * len(readings)))
    return groups


def matches(count, length, seed):
    """Groups of a match's minute, the home side's lead and its rating, labelled by who won."""
    rng, groups = np.random.default_rng(seed), []
    for rating in rng.normal(size=count):
        lead = (0.5 * rating / length**0.5 + rng.normal(size=length + 1)).cumsum()
        x = np.column_stack([np.arange(length), lead[:-1], np.full(length, rating)])
        groups.append(rows(x, [bool(lead[-1] > 0)] * length))
    return groups


def seasons(steps, n, length, seed):
    """Labels that last about `length` samples, and are each predicted after the one before."""
    rng = np.random.default_rng(seed)
    labels = (rng.random(steps) < 1 / length).cumsum() % 2
    return rows(rng.normal(size=(steps, n)) + labels[:, None] / n**0.5, (labels > 0).tolist())


def slow(steps, seed, turn=0.0, curved=False):
    """Features that change slowly, so labels come in runs. The boundary turns by `turn` a step."""
    rng, x, angle = np.random.default_rng(seed), np.zeros((steps, 3)), turn * np.arange(steps)
    for t in range(1, steps):
        x[t] = 0.97 * x[t - 1] + 0.25 * rng.normal(size=3)
    side = np.cos(angle) * x[:, 0] + np.sin(angle) * x[:, 1]
    return rows(x, (abs(side) > 0.7 if curved else side > 0).tolist())


def renamed(pairs):
    """In the second half, every class has a new name."""
    return [(x, (y, 2 * t >= len(pairs))) for t, (x, y) in enumerate(pairs)]


def with_last_label(pairs):
    return [(x | {"last": last}, y) for (_, last), (x, y) in pairwise(pairs)]


def awkward(clean, kinds, series, feature):
    """A lone fault comes by step 200, which is 1,000 steps before the second half of 2,400."""
    recurring = [t for t in range(2400) if t % 50 >= 48]
    return {
        "1e20 as the first target": lambda: (clean(), spoiled(clean(), [0], 1e20)),
        "−9999 in the first row": lambda: (clean(), spoiled(clean(), [0], -9999, feature)),
        "−9999 twice in a row": lambda: (clean(), spoiled(clean(), [199, 200], -9999, feature)),
        "a feature moves by 100": lambda: (clean(), shifted(clean(), 200, 100, feature)),
        "−9999 twice in every 50 rows": lambda: (
            clean(),
            spoiled(clean(), recurring, -9999, feature),
        ),
        "one-hot input without its zeros": lambda: (one_hot(kinds()), one_hot(kinds(), True)),
        "5% of lags missing, against filled forward": lambda: (
            with_gaps(series(), 4, 1, fill=True),
            with_gaps(series(), 4, 1, fill=False),
        ),
    }


def chicks():
    return [(x | {k: str(x[k]) for k in ("chick", "diet")}, y) for x, y in datasets.ChickWeights()]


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
        "Friedman, a feature moves": lambda: shifted(synth.Friedman(seed=2).take(1600), 300, 3, 3),
        "Friedman, wild start": lambda: spoiled(synth.Friedman(seed=3).take(1200), [0], -9999),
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
        "linear, rare counts": lambda: counts(1000, 60, 1, rate=0.05),
        "linear, texts": lambda: texts(800, 150, 1),
        "random walk, 3 lags": lambda: autoregressive(2000, [1.0], 3, 8),
        "linear, short and precise": lambda: linear(300, 3, 0.1, 15),
        "AR(3), 5 lags": lambda: autoregressive(3000, [1.2, -0.5, 0.2], 5, 12),
        "outages, 4 lags": lambda: lagged(outages(1500, 1.0, 1), 4),
        "sine, 4 lags": lambda: lagged(np.sin(np.arange(2000) / 7), 4),
        "AR(2) with a season": lambda: autoregressive(1500, [0.6, 0.2], 8, 9, season=5.0),
        "outages after a long calm, 4 lags": lambda: lagged(outages(1500, 0.3, 2), 4),
        "Friedman, a feature moves early in a trial": lambda: shifted(
            synth.Friedman(seed=5).take(2400), 157, 30, 3
        ),
        "a rare flat fee": lambda: fees(4000, 5000, 0.01, 3),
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
        "a threshold that moves": lambda: [
            (x, y > (2 if t // 500 % 2 else -2))
            for t, (x, y) in enumerate(linear(2000, 3, 0.1, 19))
        ],
        "a class that leaves": lambda: [
            (x, y)
            for t, (x, y) in enumerate(synth.RandomRBF(3, 4, 4, 5).take(2500))
            if t < 900 or y
        ],
        "a feature that moves": lambda: shifted(blobs(1600, 3, 3, 2), 400, 30, 0),
        "texts": lambda: [(x, y > 0) for x, y in texts(800, 150, 1)],
        "labels that last": lambda: seasons(1500, 4, 30, 1),
        "slow features, turning boundary": lambda: slow(2000, 1, turn=0.004),
        "slow features, curved boundary": lambda: slow(2000, 2, curved=True),
        "3 blobs, renamed halfway": lambda: renamed(blobs(1600, 6, 3, 3)),
    },
    "sorted": {
        "ImageSegments": lambda: by_class(datasets.ImageSegments().take(1200)),
        "Phishing": lambda: by_class(datasets.Phishing()),
        "LED, noisy": lambda: by_class(synth.LED(1, 0.1, irrelevant_features=True).take(1000)),
        "20 blobs": lambda: by_class(blobs(800, 30, 20, 1)),
        "6 blobs, two at a time": lambda: by_class(blobs(1200, 8, 6, 7), together=2),
        "texts": lambda: by_class((x, y > 0) for x, y in texts(800, 150, 1)),
        "Waveform, two passes": lambda: by_class(synth.Waveform(seed=3).take(900), passes=2),
        "sparse counts": lambda: by_class((x, y > 0) for x, y in counts(900, 30, 20)),
        "4 blobs, two long passes": lambda: by_class(blobs(6000, 8, 4, 1), passes=2),
        "exact levels": lambda: levels([3.3, 24, 0, 12, 5], [0.005, 0, 0, 0, 0], 150, 1),
        "small classes far from the first": lambda: levels([0, 50, 100], [1] * 3, [900, 30, 30], 2),
        "a narrow last class": lambda: levels([0, 6, 12], [1, 1, 0.001], 350, 3),
        "a wild first reading": lambda: levels([0, 5, 10], [1] * 3, 200, 4, wild={0: -9999}),
    },
    "groups": {
        "patients, 10 rows each": lambda: patients(150, [10], 4, 0.5, 1),
        "patients, 1 to 29 rows each": lambda: patients(120, range(1, 30), 8, 1.0, 3),
        "patients, 20 equal rows each": lambda: patients(150, [20], 10, 0.0, 63),
        "patients, curved risk": lambda: patients(400, [5], 2, 0.1, 4, curved=True),
        "matches, 20 rows each": lambda: matches(100, 20, 5),
    },
    "awkward": awkward(
        clean=lambda: linear(2400, 4, 0.1, 50),
        kinds=lambda: categories(800, [30, 4], 1),
        series=lambda: [y for _, y in autoregressive(1200, [1.0], 1, 1)],
        feature=2,
    ),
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
        "a flat fee of 500": lambda: fees(2000, 500, 0.2, 36),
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
        "4 blobs, renamed halfway": lambda: renamed(blobs(2000, 10, 4, 146)),
        "slow features, turning boundary": lambda: slow(3000, 147, turn=0.003),
        "slow features, curved boundary": lambda: slow(3000, 148, curved=True),
        "labels that last": lambda: seasons(2000, 3, 20, 141),
        "the same, given the last label": lambda: with_last_label(seasons(2000, 3, 20, 141)),
    },
    "sorted": {
        "iris": lambda: by_class(bundled(sklearn_datasets.load_iris)),
        "wine": lambda: by_class(bundled(sklearn_datasets.load_wine)),
        "digits": lambda: by_class(bundled(sklearn_datasets.load_digits)),
        "Yeast, first label": lambda: by_class((x, y["Class1"]) for x, y in datasets.Yeast()),
        "digits, two classes at a time": lambda: by_class(
            bundled(sklearn_datasets.load_digits), together=2
        ),
        "8 blobs, two passes": lambda: by_class(blobs(1000, 12, 8, 145), passes=2),
        "Bananas": lambda: by_class(datasets.Bananas().take(2000)),
        "levels of 0, 5 and 12 volts": lambda: levels([0, 5, 12], [0.01, 0, 0], 300, 149),
        "4 levels, with two wild readings": lambda: levels(
            [0, 5, 10, 15], [1] * 4, 300, 150, wild={400: 800, 401: 1100}
        ),
    },
    "groups": {
        "patients, 5 to 20 rows each": lambda: patients(200, range(5, 21), 5, 0.5, 142),
        "matches, 15 rows each": lambda: matches(200, 15, 143),
    },
    "awkward": awkward(
        clean=lambda: linear(2400, 6, 0.2, 144),
        kinds=chicks,
        series=lambda: [y for _, y in datasets.WaterFlow()],
        feature=0,  # It has the largest weight.
    ),
    "sparse": {
        "regression": lambda: sparse(3000, 5000, 20, 151),
        "classification": lambda: [(x, y > 0) for x, y in sparse(3000, 5000, 20, 151)],
    },
}
