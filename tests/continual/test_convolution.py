import autograd
import autograd.numpy as anp
import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import correlate

from reference.continual import convolution
from reference.mlp import Layer
from tests.continual.oracle import close, quickly, relu, rngs

shapes = st.tuples(st.integers(1, 2), st.integers(1, 6), st.integers(1, 6), st.integers(1, 3))


def convolve(images, weight, bias, stride):
    """The sum of nine shifted copies, each times its own slice of the weight."""
    _, height, width, channels = images.shape
    total, kernel = bias, anp.reshape(weight, (3, 3, channels, -1))
    for i, j in np.ndindex(3, 3):
        down, across = np.eye(height, k=i - 1)[::stride], np.eye(width, k=j - 1)[::stride]
        total = total + anp.einsum("ay,bx,nyxc,cd->nabd", down, across, images, kernel[i, j])
    return relu(total)


@quickly
@given(shapes, st.integers(1, 3), rngs)
def test_a_layer_is_scipys_correlation_at_every_stride_th_pixel(shape, stride, rng):
    images, kernel = rng.normal(size=shape), rng.normal(size=(3, 3, shape[3]))
    padded = np.pad(images, [(0, 0), (1, 1), (1, 1), (0, 0)])
    expected = correlate(padded, kernel[None], "valid")[:, ::stride, ::stride]
    layer = Layer(kernel.reshape(-1, 1), np.array([0.5]))
    close(convolution.forward([layer], [stride], images)[-1], relu(expected + 0.5))


@quickly
@given(shapes, st.lists(st.integers(1, 3), min_size=1, max_size=3), rngs)
def test_the_gradient_matches_autograds(shape, strides, rng):
    images, channels = rng.normal(size=shape), [shape[3]] + [2] * len(strides)
    arrays = [(rng.normal(size=(9 * n, 2)), rng.normal(size=2)) for n in channels[:-1]]
    layers = [Layer(*pair) for pair in arrays]
    activations = convolution.forward(layers, strides, images)
    grad_last = rng.normal(size=activations[-1].shape)

    def function(arrays):
        hidden = images
        for pair, stride in zip(arrays, strides, strict=True):
            hidden = convolve(hidden, *pair, stride)
        return anp.sum(hidden * grad_last)

    gradient = convolution.vjp(layers, strides, activations, grad_last)
    for ours, theirs in zip(gradient, autograd.grad(function)(arrays), strict=True):
        close(ours.weight, theirs[0])
        close(ours.bias, theirs[1])
