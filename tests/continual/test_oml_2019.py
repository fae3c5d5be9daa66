import autograd
import autograd.numpy as anp
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from reference.continual import oml_2019
from reference.continual.losses import CROSS_ENTROPY
from tests.continual import oracle
from tests.continual.oracle import close, quickly, random_network, rngs, sizes


@quickly
@given(sizes, rngs, st.integers(1, 3))
def test_the_gradient_matches_the_oracles(sizes, rng, steps):
    network, n_head = random_network(sizes, rng), (sizes[-2] + 1) * sizes[-1]
    trajectory = rng.normal(size=(steps, 2, sizes[0])), rng.normal(size=(steps, 2, sizes[-1]))
    held_out = rng.normal(size=(5, sizes[0])), rng.normal(size=(5, sizes[-1]))

    def loss(head, encoder, x, y):
        return oracle.squared_error(oracle.outputs(anp.concatenate([encoder, head]), sizes, x), y)

    def outer(flat):
        encoder, head = flat[:-n_head], flat[-n_head:]
        for x, y in zip(*trajectory, strict=True):
            head = head - 0.03 * autograd.grad(loss)(head, encoder, x, y)
        return loss(head, encoder, *held_out)

    gradient = oml_2019.gradient(network, trajectory, held_out, 0.03)
    oracle.check_gradient(gradient, outer, network.flat, rng)


@quickly
@given(rngs, st.integers(1, 4), st.integers(1, 3), st.sampled_from([None, 0.2]))
def test_the_gradient_through_a_softmax_head_matches_the_oracles(rng, steps, batch, clip):
    first, r = rng.normal(size=(4, 3)), rng.normal(size=(steps * batch + 5, 4))
    labels, held_out = rng.integers(3, size=(steps, batch)), rng.integers(3, size=5)

    def loss(head, r, labels):
        return oracle.cross_entropy(anp.dot(r, head), labels)

    def outer(head, r):
        for t, y in enumerate(labels):
            grad = autograd.grad(loss)(head, r[t * batch : (t + 1) * batch], y)
            head = head - 0.3 * (anp.clip(grad, -clip, clip) if clip else grad)
        return loss(head, r[-5:], held_out)

    grad_r, grad_first = oml_2019.through_head(first, r, labels, held_out, 0.3, CROSS_ENTROPY, clip)
    oracle.check_gradient(grad_r, lambda r: outer(first, r), r, rng)
    oracle.check_gradient(grad_first, lambda first: outer(first, r), first, rng)


@quickly
@given(rngs)
def test_one_step_moves_another_prediction_by_the_overlap_of_their_features(rng):
    network, x = random_network((3, 5, 1), rng), rng.normal(size=(2, 3))
    r, _ = oml_2019.features(network, x)
    before, after = oml_2019.follow(oml_2019.head(network), r[None, :1], np.ones((1, 1, 1)), 0.1)
    error = oracle.outputs(network.flat, (3, 5, 1), x)[0] - 1
    here, there = oracle.relu(oracle.outputs(network.flat, (3, 5), x))
    close(r[1] @ (after - before), -0.1 * 2 * error * (here @ there + 1))
