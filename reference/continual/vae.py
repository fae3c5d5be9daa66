"""A variational autoencoder (Kingma and Welling 2014) for inputs in [0, 1].

The encoder maps an input x to the mean μ and log-variance λ of its code. The decoder maps a code z
to logits a, and σ(a) is the input that it stands for.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from reference.backend import Array
from reference.continual import predictor
from reference.mlp import Network


class VAE(NamedTuple):
    """Two networks, each with a linear last layer."""

    encoder: Network
    decoder: Network


def sizes(n_inputs: int, widths: Sequence[int], latent: int) -> list[tuple[int, ...]]:
    """Of the encoder and the decoder."""
    return [(n_inputs, *widths, 2 * latent), (latent, *reversed(widths), n_inputs)]


def sigmoid(logits: Array) -> Array:
    """σ(a) = 1 / (1 + exp(−a)), in a form that cannot overflow."""
    return (1 + np.tanh(logits / 2)) / 2


def divergence_gradient(mean: Array, log_variance: Array) -> Array:
    """Of  KL(N(μ, exp λ) ‖ N(0, 1)) = ½ Σ (μ² + exp λ − λ − 1),  in [μ, λ]: (k, 2 latent)."""
    return np.hstack([mean, np.expm1(log_variance) / 2])


def gradient(model: VAE, inputs: Array, noise: Array, weights: Array) -> list[Array]:
    """Each network's gradient of  Σᵢ wᵢ (KLᵢ − xᵢ · log σ(aᵢ) − (1 − xᵢ) · log σ(−aᵢ)).

    The code is  z = μ + ε exp(λ / 2).  inputs: (k, n).  noise, ε: (k, latent).  weights: (k, 1).
    """
    encoded = predictor.forward(model.encoder, inputs)
    mean, log_variance = np.split(encoded[-1], 2, axis=1)
    spread = noise * np.exp(log_variance / 2)
    decoded = predictor.forward(model.decoder, mean + spread)

    deltas = predictor.deltas(model.decoder, decoded, weights * (sigmoid(decoded[-1]) - inputs))
    grad_code = deltas[0] @ model.decoder.layers[0].weight.T
    grad_encoded = np.hstack([grad_code, grad_code * spread / 2])
    grad_encoded += weights * divergence_gradient(mean, log_variance)
    return [
        predictor.backward(model.encoder, encoded, grad_encoded),
        predictor.collect(model.decoder.sizes, decoded, deltas),
    ]


def generate(model: VAE, codes: Array) -> Array:
    """σ(a): (k, latent) -> (k, n). Codes from N(0, 1) give inputs like those that it learned."""
    return sigmoid(predictor.outputs(model.decoder, codes))
