import itertools
from functools import cache

import numpy as np
import pytest
from scipy.special import ndtr

from reference.beyond import bayes
from reference.beyond.bayes import BayesFilter
from reference.runtime.streams import OnlineSineRegression, TenStateRing
from tests.support import assert_close, assert_identical

PHASES = (np.arange(60_000) + 0.5) * np.pi / 60_000
BLUR = 4e-4


def integrate(x, y, top):
    """The density of samples from one function, and its mean (a cos φ, a sin φ) given them.

    The targets are given a trace of Gaussian noise, so that no case is special. The integral over
    the amplitude is then Gaussian, and the one over the phase is a sum.
    """
    weights, amplitudes = np.ones_like(PHASES), (0.02 + top) / 2
    if len(x):
        waves = np.sin(x[:, None] + PHASES)
        power = (waves**2).sum(axis=0)
        amplitudes, width = y @ waves / power, BLUR / np.sqrt(power)
        misfit = ((y[:, None] - amplitudes * waves) ** 2).sum(axis=0) / BLUR**2
        inside = ndtr((top - amplitudes) / width) - ndtr((0.02 - amplitudes) / width)
        weights = np.exp(-np.minimum(misfit / 2, 500)) * inside * width / (top - 0.02)
        weights *= np.sqrt(2 * np.pi) / (np.sqrt(2 * np.pi) * BLUR) ** len(x)
    mean = [np.mean(weights * amplitudes * f(PHASES)) for f in (np.cos, np.sin)]
    return weights.mean(), np.array(mean) / max(weights.mean(), 1e-300)


def enumerated(stream, states, targets, independent):
    """Each prediction, as a sum over every history of which functions were replaced when."""
    n, p = stream.n_functions, stream.replace_probability / stream.n_functions
    x, ids = states[:, 0], states[:, 1:].argmax(axis=1)
    segment = cache(lambda at: integrate(x[list(at)], targets[list(at)], stream.max_amplitude))
    events = {(): 1 - n * p} | {(i,): p for i in range(n)}
    if independent:
        sets = [s for size in range(n + 1) for s in itertools.combinations(range(n), size)]
        events = {s: p ** len(s) * (1 - p) ** (n - len(s)) for s in sets}
    histories, predictions = [(1.0, ((),) * n)], []  # A weight, and each function's own samples.
    for t, i in enumerate(ids):
        histories = [
            (
                weight * chance * np.prod([segment(own[j])[0] for j in replaced]),
                tuple(() if j in replaced else own[j] for j in range(n)),
            )
            for weight, own in histories
            for replaced, chance in events.items()
        ]
        weights = [w * np.prod([segment(at)[0] for at in own]) for w, own in histories]
        mean = np.average([segment(own[i])[1] for _, own in histories], axis=0, weights=weights)
        predictions.append(mean @ [np.sin(x[t]), np.cos(x[t])])
        histories = [(w, (*own[:i], (*own[i], t), *own[i + 1 :])) for w, own in histories]
    return predictions


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(("n", "steps", "top"), [(1, 8, 6.0), (2, 6, 3.0)])
def test_the_filter_matches_enumerated_histories(n, steps, top, seed):
    settings = {"switch_probability": 0.6, "replace_probability": 0.4, "max_amplitude": top}
    stream = OnlineSineRegression(n, **settings, rng=seed)
    data = stream.take(steps)
    assert_close(BayesFilter(stream).run(*data), enumerated(stream, *data, True), 2e-3)


def test_a_replacement_between_the_first_two_samples_is_allowed_for():
    """The one sine through both is far steeper than any of the stream, and must not be trusted."""
    stream, x = OnlineSineRegression(1), np.array([0.5, 0.55, 2.0, -1.0, 3.0])
    targets = np.where(x == 0.5, 2 * np.sin(x + 1), 2.1 * np.sin(x + 0.2))
    states = np.stack([x, np.ones(5)], axis=1)
    predictions = BayesFilter(stream).run(states, targets)
    assert_close(predictions, enumerated(stream, states, targets, True), 2e-3)
    waves = np.c_[np.sin(x), np.cos(x)]
    assert abs(waves[2] @ np.linalg.solve(waves[:2], targets[:2]) - targets[2]) > 10
    assert abs(predictions[2] - targets[2]) < 3


@pytest.mark.parametrize("seed", range(2))
def test_treating_the_functions_as_independent_costs_little(seed):
    stream = OnlineSineRegression(2, switch_probability=0.6, rng=seed)
    states, targets = stream.take(7)
    targets[4:] *= 0.5  # Both functions seem to be replaced at once, which cannot happen.
    exact = enumerated(stream, states, targets, False)
    extra_loss = np.mean((BayesFilter(stream).run(states, targets) - exact) ** 2)
    assert extra_loss < 1e-3


@pytest.fixture(scope="module")
def long_run():
    stream = OnlineSineRegression(10, rng=0)
    states, targets = stream.take(200_000)
    return stream, BayesFilter(stream).run(states, targets), targets


def test_errors_have_no_bias_and_no_correlation_with_the_predictions(long_run):
    _, predictions, targets = long_run
    for witness in 1, predictions, np.sign(predictions):
        products = (predictions - targets) * witness
        assert abs(products.mean()) < 3 * products.std() / np.sqrt(len(products))


def test_the_filter_is_above_the_lower_bound(long_run):
    stream, predictions, targets = long_run
    assert 1 < np.mean((predictions - targets) ** 2) / bayes.lower_bound(stream) < 2


def test_the_lower_bound_is_the_loss_of_a_predictor_that_is_told():
    """A simulation with its own dynamics, whose predictor sums over a grid of phases."""
    rng, steps, n = np.random.default_rng(0), 60_000, 3
    stream = OnlineSineRegression(n, switch_probability=0.3, replace_probability=0.5,
                                  max_amplitude=4.0)  # fmt: skip
    seen, i, earlier = [0] * n, 0, []
    for switch, replace, new, victim in rng.random((steps, 4)).tolist():
        i = int(new * n) if switch < 0.3 else i
        seen[int(victim * n)] *= replace >= 0.5
        earlier.append(seen[i])
        seen[i] += 1
    a, phase = rng.uniform([0.02, 0], [4, np.pi], (20_000, 2)).T
    x, later = rng.uniform(-5, 5, (2, 20_000))
    grid, truth = PHASES[100::200, None], a * np.sin(later + phase)
    amplitudes = a * np.sin(x + phase) / np.sin(x + grid)
    weights = ((amplitudes > 0.02) & (amplitudes < 4)) / abs(np.sin(x + grid)) + 1e-12
    guess = np.average(amplitudes * np.sin(later + grid), axis=0, weights=weights)
    errors = [truth - 2.01 * 2 / np.pi * np.cos(later), truth - guess]
    expected = np.bincount(earlier)[:2] / steps @ np.mean(np.square(errors), axis=1)
    assert bayes.lower_bound(stream) == pytest.approx(expected, rel=0.025)


def test_cutting_changes_no_bit_and_no_prediction_sees_its_target():
    stream = OnlineSineRegression(3, replace_probability=0.3, rng=0)
    states, targets = stream.take(60)
    whole, cut = BayesFilter(stream).run(states, targets), BayesFilter(stream)
    pieces = map(cut.run, *(np.split(x, [0, 1, 2, 3, 9, 30, 31]) for x in (states, targets)))
    assert_identical(np.concatenate(list(pieces)), whole)
    targets[40:] *= 0.5
    assert_identical(BayesFilter(stream).run(states, targets)[:41], whole[:41])


@pytest.mark.parametrize(
    ("states", "targets", "message"),
    [([[0.5, 1, 0]], np.float32([1]), "float64"), ([[0.5, 1, 1]], [1], "one-hot"),
     ([[0.5, 1, 0]], [6.5], "no function"), ([[0.0, 1, 0]], [-1], "no function"),
     ([[0.5, 1]], [1], "shape"), ([[0.5, 1, 0]], [1, 2], "shape")],
)  # fmt: skip
def test_data_from_another_stream_is_refused(states, targets, message):
    with pytest.raises((TypeError, ValueError), match=message):
        BayesFilter(OnlineSineRegression(2)).run(states, targets)


@pytest.mark.parametrize("use", [BayesFilter, bayes.lower_bound])
def test_a_stream_that_the_prior_cannot_describe_is_refused(use):
    with pytest.raises(TypeError, match="OnlineSineRegression"):
        use(TenStateRing())
    for name, value in ("replace_probability", 0), ("max_amplitude", 0.02):
        with pytest.raises(ValueError, match=name):
            use(OnlineSineRegression(**{name: value}))


def test_the_filter_takes_one_sample_at_a_time_too():
    stream = OnlineSineRegression(2, replace_probability=0.2, rng=0)
    (states, targets), one_by_one = stream.take(40), BayesFilter(stream)
    expected = BayesFilter(stream).run(states, targets)
    for state, target, prediction in zip(states, targets, expected, strict=True):
        assert one_by_one.predict_one(state) == pytest.approx(prediction, abs=1e-9)
        one_by_one.learn_one(state, target)
    assert one_by_one.steps == 40
