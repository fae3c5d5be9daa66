"""A head that keeps a small Kalman filter under each of many keys, and resets one on surprise.

    κ = Aᵀs / ‖Aᵀs‖                      the state's key
    (c, b) = Cᵀr                         an offset, and the m features that the filter regresses on
    X = Σᵢ κᵢ Mᵢ                         what was learned under that key: the belief is B₀ + X
    ŷ = c + μ · b                        `kalman.forecast`
    B′ = correct(B₀ + ρ X)               `kalman.trust`, then `kalman.correct`
    Mᵢ ← Mᵢ + κᵢ (B′ − B₀ − X)           this key now reads B′; orthogonal keys read as before

B₀ is the prior, μ = 0 and L = I. θ is (A, C, log σ², log τ), so the meta-gradient decides which
states share a filter, and on which features. Nothing here knows the problem.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from reference.backend import Array, namespace
from reference.beyond import kalman
from reference.beyond.head_rule import Sample, Step
from reference.beyond.kalman import Forecast, transpose
from reference.model import Arrays
from reference.runtime import checks

SMALLEST_SQUARE = 1e-6
"""Added to ‖Aᵀs‖², so that a state of zero has a key: zero."""
KEY_SPREAD, BASIS_SPREAD = 0.1, 0.3
"""The standard deviations at the start: of A's entries, and of C's times √d."""


class Notes(NamedTuple):
    """What one step computed. Scalars are (..., 1, 1)."""

    state: Array  # s: (..., 1, n)
    features: Array  # r: (..., 1, d)
    readout: Array  # C: (..., d, 1 + m)
    slots: Array  # M: (..., keys, (m + 1) m)
    key: Array  # κ: (..., 1, keys)
    length: Array  # ‖Aᵀs‖
    basis: Array  # b: (..., m, 1)
    noise: Array  # σ²
    learned: Array  # X: (..., m + 1, m)
    belief: Array  # B₀ + X
    expected: Forecast
    kept: Array  # ρ
    slopes: tuple[Array, Array, Array]  # Of ρ in e, v and log τ.
    reset: Array  # B₀ + ρ X
    doubted: Forecast  # From `reset`.
    correction: kalman.Correction
    change: Array  # B′ − B₀ − X: (..., 1, (m + 1) m)


@dataclass(frozen=True)
class KeyedKalman:
    """A `head_rule.HeadRule`. Without `resets`, ρ = τ / (τ + 1) always: a learned, steady drift."""

    keys: int = 24
    rank: int = 4
    noise: float = 0.3
    tolerance: float = 10.0
    resets: bool = True

    def __post_init__(self) -> None:
        keys, rank = checks.integer("keys", self.keys), checks.integer("rank", self.rank)
        checks.size("keys and rank", keys, rank + 1, rank)
        checks.number("noise", self.noise, "(0, inf)")
        checks.number("tolerance", self.tolerance, "(0, inf)")
        if not isinstance(self.resets, bool):
            raise TypeError(f"resets must be True or False, not {self.resets!r}")

    def array_shapes(self, n_inputs: int, d: int) -> dict[str, tuple[int, ...]]:
        return {
            "memory.slots": (self.keys, (self.rank + 1) * self.rank),
            "rule.address": (n_inputs, self.keys),
            "rule.readout": (d, self.rank + 1),
        }

    def start(self, n_inputs: int, head: Array, rng: np.random.Generator) -> tuple[Arrays, Arrays]:
        d, m = len(head), self.rank
        parameters = {
            "address": rng.normal(0, KEY_SPREAD, (n_inputs, self.keys)),
            "readout": np.hstack([np.zeros((d, 1)), rng.normal(0, BASIS_SPREAD / d**0.5, (d, m))]),
            "log_noise": np.log([[self.noise]]),
            "log_tolerance": np.log([[self.tolerance]]),
        }
        return parameters, {"slots": np.zeros((self.keys, (m + 1) * m))}

    def step(self, parameters: Arrays, memory: Arrays, sample: Sample) -> Step:
        xp, m, slots = namespace(sample.state), self.rank, memory["slots"]
        state, features, target = (array[..., None, :] for array in sample)
        noise, tolerance = xp.exp(parameters["log_noise"]), xp.exp(parameters["log_tolerance"])
        raw = state @ parameters["address"]
        length = (raw @ transpose(raw) + SMALLEST_SQUARE) ** 0.5
        key, outputs = raw / length, transpose(features @ parameters["readout"])
        offset, basis = outputs[..., :1, :], outputs[..., 1:, :]

        prior = xp.eye(m + 1, m, -1, dtype=slots.dtype)
        learned = (key @ slots).reshape(*slots.shape[:-2], m + 1, m)
        belief = prior + learned
        expected = kalman.forecast(belief, basis, noise)
        prediction = offset + expected.mean

        kept, slopes = self._trust(prediction - target, expected.variance, tolerance)
        reset = prior + kept * learned
        doubted = kalman.forecast(reset, basis, noise)
        correction = kalman.correct(reset, doubted, offset + doubted.mean - target, noise)
        change = _as_row(correction.belief - belief)
        notes = Notes(
            state,
            features,
            parameters["readout"],
            slots,
            key,
            length,
            basis,
            noise,
            learned,
            belief,
            expected,
            kept,
            slopes,
            reset,
            doubted,
            correction,
            change,
        )
        return Step(prediction[..., 0], {"slots": slots + transpose(key) * change}, notes)

    def vjp(
        self, notes: Notes, grad_prediction: Array, grad_memory: Arrays
    ) -> tuple[Arrays, Arrays, Array]:
        n, grad_slots = notes, grad_memory["slots"]
        grad_change = (n.key @ grad_slots).reshape(n.belief.shape)
        by_correction, grad_doubted, grad_noise = kalman.correct_vjp(
            n.reset, n.doubted, n.noise, n.correction, grad_change
        )
        by_doubted, late_basis = kalman.forecast_vjp(n.reset, n.basis, n.doubted, grad_doubted)
        grad_reset = by_correction + by_doubted
        grad_kept = _as_row(grad_reset) @ transpose(_as_row(n.learned))
        grad_error, grad_variance, grad_log_tolerance = (grad_kept * slope for slope in n.slopes)

        grad_expected = Forecast(
            grad_prediction[..., None] + grad_error, 0 * n.basis, grad_variance
        )
        by_expected, basis = kalman.forecast_vjp(n.belief, n.basis, n.expected, grad_expected)
        grad_learned = _as_row(by_expected + n.kept * grad_reset - grad_change)

        grad_key = n.change @ transpose(grad_slots) + grad_learned @ transpose(n.slots)
        grad_outputs = kalman.stack(grad_expected.mean + grad_doubted.mean, basis + late_basis)
        grad_parameters = {
            "address": transpose(n.state) * _turn(n.key, n.length, grad_key),
            "readout": transpose(n.features) * transpose(grad_outputs),
            "log_noise": (grad_noise + grad_doubted.variance + grad_variance) * n.noise,
            "log_tolerance": grad_log_tolerance,
        }
        grad_slots = grad_slots + transpose(n.key) * grad_learned
        return grad_parameters, {"slots": grad_slots}, (n.readout @ grad_outputs)[..., 0]

    def jvp(
        self, notes: Notes, d_parameters: Arrays, d_memory: Arrays, d_features: Array
    ) -> tuple[Array, Arrays]:
        n, d_slots, d_noise = notes, d_memory["slots"], notes.noise * d_parameters["log_noise"]
        d_key = _turn(n.key, n.length, n.state @ d_parameters["address"])
        d_row = d_features[..., None, :] @ n.readout + n.features @ d_parameters["readout"]
        d_offset, d_basis = d_row[..., :1], transpose(d_row[..., 1:])

        d_learned = (d_key @ n.slots + n.key @ d_slots).reshape(n.belief.shape)
        d_expected = kalman.forecast_jvp(n.belief, n.basis, n.expected, d_learned, d_basis, d_noise)
        d_prediction = d_offset + d_expected.mean

        causes = d_prediction, d_expected.variance, d_parameters["log_tolerance"]
        d_kept = sum(slope * cause for slope, cause in zip(n.slopes, causes, strict=True))
        d_reset = d_kept * n.learned + n.kept * d_learned
        d_doubted = kalman.forecast_jvp(n.reset, n.basis, n.doubted, d_reset, d_basis, d_noise)
        d_corrected = kalman.correct_jvp(
            n.reset,
            n.doubted,
            n.noise,
            n.correction,
            d_reset,
            d_doubted,
            d_offset + d_doubted.mean,
            d_noise,
        )
        d_write = transpose(d_key) * n.change + transpose(n.key) * _as_row(d_corrected - d_learned)
        return d_prediction[..., 0], {"slots": d_slots + d_write}

    def _trust(
        self, error: Array, variance: Array, tolerance: Array
    ) -> tuple[Array, tuple[Array, Array, Array]]:
        """ρ, and its slopes in e, v and log τ."""
        if not self.resets:
            kept = tolerance / (tolerance + 1)
            return kept, (0 * kept, 0 * kept, kept * (1 - kept))
        kept = kalman.trust(error, variance, tolerance)
        by_error, by_log = kalman.trust_slopes(error, variance, tolerance, kept)
        return kept, (by_error, by_log / variance, by_log)


def _as_row(matrix: Array) -> Array:
    return matrix.reshape(*matrix.shape[:-2], 1, -1)


def _turn(key: Array, length: Array, direction: Array) -> Array:
    """Apply ∂κ/∂(Aᵀs) = (I − κ κᵀ) / ‖Aᵀs‖, which is its own transpose."""
    return (direction - direction @ transpose(key) * key) / length
