"""Recursive least squares as a square-root Kalman filter, and a reset on surprise.

The model is y = w · b + noise of variance σ², with b a column, (..., m, 1). A belief about w, of
mean μ and covariance L Lᵀ, is one matrix B, (..., m + 1, m): the row μᵀ above Lᵀ. Any such matrix
is a valid belief, so beliefs can be blended freely. Scalars are (..., 1, 1).
"""

from typing import NamedTuple

from reference.backend import Array, namespace


class Forecast(NamedTuple):
    """What a belief expects of y; also a tangent or gradient of that."""

    mean: Array  # μ · b
    spread: Array  # f = Lᵀ b: (..., m, 1)
    variance: Array  # v = σ² + f · f


class Correction(NamedTuple):
    """The new belief, and the pieces that its derivatives need."""

    belief: Array
    gain: Array  # K: (..., 1, m)
    shrink: Array  # α
    weights: Array  # g: (..., m + 1, 1)


def transpose(matrix: Array) -> Array:
    return matrix.swapaxes(-1, -2)


def stack(top: Array, bottom: Array) -> Array:
    return namespace(top).concatenate([top, bottom], axis=-2)


def forecast(belief: Array, basis: Array, noise: Array) -> Forecast:
    """B b holds both the mean and f."""
    both = belief @ basis
    spread = both[..., 1:, :]
    return Forecast(both[..., :1, :], spread, noise + transpose(spread) @ spread)


def forecast_jvp(
    belief: Array, basis: Array, result: Forecast, d_belief: Array, d_basis: Array, d_noise: Array
) -> Forecast:
    """d(B b) = dB b + B db,   dv = dσ² + 2 f · df."""
    d_both = d_belief @ basis + belief @ d_basis
    d_spread = d_both[..., 1:, :]
    return Forecast(d_both[..., :1, :], d_spread, d_noise + 2 * transpose(result.spread) @ d_spread)


def forecast_vjp(
    belief: Array, basis: Array, result: Forecast, grad: Forecast
) -> tuple[Array, Array]:
    """The gradients of B and b. That of σ² is the variance's own."""
    grad_both = stack(grad.mean, grad.spread + 2 * grad.variance * result.spread)
    return grad_both * transpose(basis), transpose(belief) @ grad_both


def correct(belief: Array, expected: Forecast, error: Array, noise: Array) -> Correction:
    """Potter's update, given e, the mean minus y:  B ← B − g K,  where

    K = (L f)ᵀ / v        α = 1 / (1 + √(σ² / v))        g = e above α f.
    """
    _, spread, variance = expected
    gain = transpose(spread) @ belief[..., 1:, :] / variance
    shrink = 1 / (1 + (noise / variance) ** 0.5)
    weights = stack(error, shrink * spread)
    return Correction(belief - weights * gain, gain, shrink, weights)


def correct_jvp(
    belief: Array,
    expected: Forecast,
    noise: Array,
    result: Correction,
    d_belief: Array,
    d_expected: Forecast,
    d_error: Array,
    d_noise: Array,
) -> Array:
    """dB ← dB − dg K − g dK,  with  dα = α (1 − α) (dv / v − dσ² / σ²) / 2."""
    (_, spread, variance), (_, d_spread, d_variance) = expected, d_expected
    _, gain, shrink, weights = result
    d_product = transpose(d_spread) @ belief[..., 1:, :] + transpose(spread) @ d_belief[..., 1:, :]
    d_gain = (d_product - gain * d_variance) / variance
    d_shrink = shrink * (1 - shrink) * (d_variance / variance - d_noise / noise) / 2
    d_weights = stack(d_error, d_shrink * spread + shrink * d_spread)
    return d_belief - d_weights * gain - weights * d_gain


def correct_vjp(
    belief: Array, expected: Forecast, noise: Array, result: Correction, grad_next: Array
) -> tuple[Array, Forecast, Array]:
    """The gradients of B, of the forecast and of σ². The forecast's mean stands for e."""
    (_, spread, variance), (_, gain, shrink, weights) = expected, result
    grad_weights = -(grad_next @ transpose(gain))
    grad_error, grad_shrunk = grad_weights[..., :1, :], grad_weights[..., 1:, :]
    grad_product = transpose(weights) @ grad_next / -variance  # Of (L f)ᵀ.
    by_shrink = transpose(spread) @ grad_shrunk * shrink * (1 - shrink) / 2
    grad_spread = shrink * grad_shrunk + belief[..., 1:, :] @ transpose(grad_product)
    grad_variance = by_shrink / variance - gain @ transpose(grad_product)
    grad_belief = grad_next.copy()
    grad_belief[..., 1:, :] += spread * grad_product
    return grad_belief, Forecast(grad_error, grad_spread, grad_variance), -by_shrink / noise


def trust(error: Array, variance: Array, tolerance: Array) -> Array:
    """The share of a belief that survives an error:  ρ = τ v / (τ v + e²)."""
    allowed = tolerance * variance
    return allowed / (allowed + error * error)


def trust_slopes(
    error: Array, variance: Array, tolerance: Array, kept: Array
) -> tuple[Array, Array]:
    """∂ρ/∂e = −2 ρ² e / (τ v),  and  ∂ρ/∂(log τ) = ∂ρ/∂(log v) = ρ (1 − ρ)."""
    return -2 * kept * kept * error / (tolerance * variance), kept * (1 - kept)
