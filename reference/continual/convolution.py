"""A network of 3×3 convolutions with ReLUs. Each is a matrix product on the images' patches.

Images are (N, height, width, channels). A layer's weight is (9 · channels in, channels out).
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from reference import mlp
from reference.backend import Array
from reference.mlp import Layer


def initialize(channels: Sequence[int], rng: np.random.Generator) -> list[Layer]:
    """He's weights and zero biases, in float32. The first of `channels` is the images'."""
    weights = [mlp.he_normal(9 * n, (9 * n, m), rng) for n, m in pairwise(channels)]
    return [Layer(a.astype(np.float32), np.zeros(a.shape[1], np.float32)) for a in weights]


def patches(images: Array, stride: int) -> Array:
    """The 3×3 pixels around every stride-th one, with 0 past the edges: (N, H′, W′, 9 C)."""
    padded = np.pad(images, ((0, 0), (1, 1), (1, 1), (0, 0)))
    windows = sliding_window_view(padded, (3, 3), axis=(1, 2))[:, ::stride, ::stride]
    return np.moveaxis(windows, 3, -1).reshape(*windows.shape[:3], -1)


def patches_vjp(shape: tuple[int, ...], stride: int, grad_patches: Array) -> Array:
    """The gradient of images of this shape: each pixel sums over the patches that it is in."""
    n, height, width, channels = shape
    padded = np.zeros((n, height + 2, width + 2, channels), grad_patches.dtype)
    for (i, j), part in zip(np.ndindex(3, 3), np.split(grad_patches, 9, axis=-1), strict=True):
        padded[:, i : i + height : stride, j : j + width : stride] += part
    return padded[:, 1:-1, 1:-1]


def forward(layers: Sequence[Layer], strides: Sequence[int], images: Array) -> list[Array]:
    """[images, h₁, ..., h_L], where  h′ = max(0, patches(h) A + b)."""
    activations = [images]
    for layer, stride in zip(layers, strides, strict=True):
        below = patches(activations[-1], stride)
        above = mlp.forward([layer], _rows(below))[-1]
        activations.append(above.reshape(*below.shape[:-1], -1))
    return activations


def vjp(
    layers: Sequence[Layer], strides: Sequence[int], activations: list[Array], grad_last: Array
) -> list[Layer]:
    """The layers' gradient, given h_L's.

    With z̄ = [h′ > 0] ⊙ h̄′:   Ā = patches(h)ᵀ z̄,   b̄ = Σ z̄,   h̄ = patches_vjp(z̄ Aᵀ).
    """
    gradient: list[Layer] = []
    grad_hidden = grad_last.reshape(activations[-1].shape)
    for i in reversed(range(len(layers))):
        grad_sum = _rows(grad_hidden * (activations[i + 1] > 0))
        below = patches(activations[i], strides[i])
        gradient.insert(0, Layer(_rows(below).T @ grad_sum, grad_sum.sum(axis=0)))
        if i > 0:
            grad_patches = (grad_sum @ layers[i].weight.T).reshape(below.shape)
            grad_hidden = patches_vjp(activations[i].shape, strides[i], grad_patches)
    return gradient


def _rows(array: Array) -> Array:
    """A row for each pixel, so that a layer is one large product and not many small ones."""
    return array.reshape(-1, array.shape[-1])
