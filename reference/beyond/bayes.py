"""The best that can be done on Online Sine Regression, which Javed 2020, Section 4.3.2 leaves open.

A function is a point w = a (cos φ, sin φ), and its target is w · (sin x, cos x). Targets have no
noise, so one sample confines w to a line, two fix it, and a third confirms it. The posterior after
a sample therefore has just two parts: the function is new with this sample, and anywhere on its
line; or it also gave the sample before, and is where the two lines cross.

Functions are treated as independent. They are not quite: at most one is replaced at a step.
"""

import copy

import numpy as np
from numpy.typing import ArrayLike

from reference import osr
from reference.backend import Array
from reference.osr import MIN_AMPLITUDE
from reference.runtime import checks, columns, interrupts
from reference.runtime.streams import OnlineSineRegression

ROUNDING = 1e-12
"""Three samples lie on one sine if they miss it by less than this share of the top amplitude."""
GRID = 48
"""Points along each axis of the quadrature in `lower_bound`."""


def basis(x: Array) -> Array:
    """(sin x, cos x): (...) -> (..., 2)."""
    return np.stack([np.sin(x), np.cos(x)], axis=-1)


def prior_mean(top: float) -> Array:
    """E w, for amplitudes up to `top`."""
    return np.array([0.0, (MIN_AMPLITUDE + top) / np.pi])


def prior_density(w: Array, top: float) -> Array:
    """p(w) = 1 / (π (top − 0.02) ‖w‖) on the upper half of a ring: (..., 2) -> (...)."""
    amplitude = np.hypot(w[..., 0], w[..., 1])
    inside = (amplitude >= MIN_AMPLITUDE) & (amplitude <= top) & (w[..., 1] >= 0)
    return np.where(inside, 1 / (np.pi * (top - MIN_AMPLITUDE) * amplitude), 0)


def given_one(b: Array, y: Array, top: float) -> tuple[Array, Array]:
    """p(y), (...), and E[w | y], (..., 2), for one sample with basis b.

    Its line is w = y b + t n, with n the unit normal to b that points down. The prior allows two
    intervals of t, one of each sign. On each, with a = √(y² + t²),

        ∫ dt / a = ± log(|t| + a)        ∫ t dt / a = a.
    """
    sin, cos = b[..., 0], b[..., 1]
    normal = np.stack([cos, -sin], axis=-1) * np.copysign(1, sin)[..., None]
    near, far = (np.sqrt(np.maximum(a * a - y * y, 0)) for a in (MIN_AMPLITUDE, top))
    low = np.stack([-far, near])
    high = np.clip(y * cos / np.maximum(abs(sin), 1e-300), low, np.stack([-near, far]))
    a_low, a_high = np.hypot(y, low), np.hypot(y, high)
    mass = abs(np.log((abs(high) + a_high) / (abs(low) + a_low))).sum(axis=0)
    mean_t = (a_high - a_low).sum(axis=0) / mass
    return mass / (np.pi * (top - MIN_AMPLITUDE)), y[..., None] * b + mean_t[..., None] * normal


def given_two(b: Array, y: Array) -> tuple[Array, Array]:
    """For each sample and the next: D, the determinant of their bases, and D w. (T − 1, ...)."""
    determinant = b[:-1, 0] * b[1:, 1] - b[:-1, 1] * b[1:, 0]
    cross = y[:-1, None] * b[1:] - y[1:, None] * b[:-1]
    return determinant, cross[:, ::-1] * [1, -1]


def chance_new(first: float, replaced: Array, survived: Array, confirmed: Array) -> Array:
    """q, the probability that the function is new with a sample: before T samples, and after each.

    q ← 0 if the sample confirms the last two, else  replaced / (replaced + q · survived),

    where replaced = (1 − S) p(y) and survived = S p(y | the sample before).
    """
    chances = np.concatenate([[first], np.zeros(len(confirmed))])
    for t in np.flatnonzero(~confirmed):
        chances[t + 1] = replaced[t] / (replaced[t] + chances[t] * survived[t])
    return chances


def survival(stream: OnlineSineRegression) -> float:
    """The probability that a given function outlives one step."""
    if not isinstance(stream, OnlineSineRegression):
        raise TypeError(f"stream must be an OnlineSineRegression, not {type(stream).__name__}")
    checks.number("the stream's replace_probability", stream.replace_probability, "[1e-9, 1]")
    checks.number("the stream's max_amplitude", stream.max_amplitude, f"({MIN_AMPLITUDE}, 1e6]")
    return 1 - stream.replace_probability / stream.n_functions


class BayesFilter:
    """The posterior mean of each target, for one run of a stream with the settings of `stream`."""

    _columns: columns.Names = None

    def __init__(self, stream: OnlineSineRegression) -> None:
        self.survival, self.top = survival(stream), stream.max_amplitude
        self.steps = 0
        self.latest = np.full((stream.n_functions, 2, 3), np.nan)  # Two samples' step, x and y.
        self.new = np.ones(stream.n_functions)  # q

    def run(self, states: ArrayLike, targets: ArrayLike) -> Array:
        """Predict each target, then learn from it: (T, n_inputs), (T,) -> (T,). Call to go on."""
        _check_exact(states, targets)
        states, names = columns.by_name(
            "states", states, self._columns, 1 + len(self.new), "float64"
        )
        states = checks.states(states, (), 1 + len(self.new), "float64")
        targets = checks.targets(targets, states.shape[:1], "float64")
        ids = states[:, 1:].argmax(axis=1)
        if (states != osr.encode(states[:, 0], ids, len(self.new))).any():
            raise ValueError("states must each be x and then a one-hot id")
        with np.errstate(all="ignore"), interrupts.Held():
            if not (given_one(basis(states[:, 0]), targets, self.top)[0] > 0).all():
                raise ValueError("targets hold a value that no function of this stream can give")
            samples = np.stack([self.steps + np.arange(len(ids)), states[:, 0], targets], axis=1)
            predictions = np.empty(len(ids))
            for i in np.unique(ids):
                predictions[ids == i] = self._follow(i, samples[ids == i])
            self.steps, self._columns = self.steps + len(ids), names
        return predictions

    def predict_one(self, state: ArrayLike) -> float:
        """The prediction for one state, (n_inputs,), with nothing learned."""
        return float(copy.deepcopy(self).run(self._one(state)[0], [0.0])[0])

    def learn_one(self, state: ArrayLike, target: ArrayLike) -> None:
        """Learn from one sample, as `run` would."""
        _check_exact(state, target)
        row, names = self._one(state)
        self.run(row, checks.one("target", target, (), (), "float64"))
        self._columns = names

    def _one(self, state: ArrayLike) -> tuple[Array, columns.Names]:
        state, names = columns.by_name("state", state, self._columns, 1 + len(self.new), "float64")
        return checks.one("state", state, (), (1 + len(self.new),), "float64"), names

    def _follow(self, i: int, samples: Array) -> Array:
        """ŷ = S (q E[w | the last] + (1 − q) w(the last two)) · b + (1 − S) E w · b.

        S is the chance that function i has lasted since its last sample. NaN stands for no sample.
        """
        samples = np.concatenate([self.latest[i], samples])
        step, x, y = samples.T
        b = basis(x)
        lasted = np.nan_to_num(self.survival ** (step[2:] - step[1:-1]))
        density, on_line = given_one(b[1:], y[1:], self.top)
        determinant, scaled = given_two(b, y)
        crossing = scaled / determinant[:, None]

        miss = np.vecdot(scaled[:-1], b[2:]) - determinant[:-1] * y[2:]
        follows = prior_density(crossing[1:], self.top) / (abs(determinant[1:]) * density[:-1])
        replaced, survived = (1 - lasted) * density[1:], lasted * np.nan_to_num(follows)
        new = chance_new(self.new[i], replaced, survived, abs(miss) < ROUNDING * self.top)
        self.latest[i], self.new[i] = samples[-2:], new[-1]

        q, s = new[:-1, None], lasted[:, None]
        known = q * np.nan_to_num(on_line[:-1]) + (1 - q) * np.nan_to_num(crossing[:-1])
        return np.vecdot(s * known + (1 - s) * prior_mean(self.top), b[2:])


def _check_exact(*arrays: ArrayLike) -> None:
    if any(getattr(x, "dtype", float) in (np.float16, np.float32) for x in arrays):
        raise TypeError("states and targets must be float64: the filter needs exact samples")


def lower_bound(stream: OnlineSineRegression) -> float:
    """The long-run loss of the best predictor that is told of every replacement.

    It errs only at the first two visits to a function:  (1 − Q) V₀ + Q (1 − Q) V₁,  where Vₙ is
    the variance of a target given n samples, and Q the chance of lasting from visit to visit.
    """
    s, top = survival(stream), stream.max_amplitude
    come = stream.switch_probability / stream.n_functions
    stay = 1 - stream.switch_probability + come
    lasts = s * (stay + (1 - stay) * come * s / (1 - (1 - come) * s))

    middles = (np.arange(GRID) + 0.5) / GRID
    grid = np.stack(np.meshgrid(middles, middles, middles), axis=-1).reshape(-1, 3)
    functions, b = osr.sines(grid[:, :2], top), basis(osr.positions(grid[:, 2]))
    w = functions[:, :1] * basis(functions[:, 1])[:, ::-1]
    guesses = prior_mean(top), given_one(b, np.vecdot(w, b), top)[1]
    blind, after_one = (((w - guess) ** 2).mean(axis=0) @ (b**2).mean(axis=0) for guess in guesses)
    return float((1 - lasts) * (blind + lasts * after_one))
