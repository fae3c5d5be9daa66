from itertools import islice, pairwise

import autograd.numpy as anp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import convolve

from reference.beyond import pwb
from reference.experiments.continual import coloured
from reference.experiments.continual.images import Labelled
from tests.continual import oracle
from tests.continual.oracle import close, quickly, rngs


def draw(rng, channels=1):
    images, filters = rng.random((2, 8, 4, 3, 2)), 0.2 * rng.normal(size=(3, 4, 3, channels))
    kernel = rng.normal(size=(9 * channels, 2))
    return kernel, pwb.Problem(images, rng.normal(size=(2, 8)), filters, 0.1)


def features(kernel, problem):
    """Convolve the images with each entry of K alone, since the result is linear in K."""
    sums = []
    for entry in np.eye(kernel.size).reshape(kernel.size, 3, 3, -1, 2):
        maps = [
            sum(convolve(problem.images[..., c], k[None, None, ..., c], "same") for c in range(2))
            for k in np.moveaxis(entry, 2, 0)
        ]
        sums.append(np.einsum("cenyx,dyxc->end", maps, problem.filters))
    return anp.tanh(anp.tensordot(anp.ravel(kernel), np.array(sums), 1))


def ridge_regression(r, targets):
    gram = anp.dot(r.T, r) + 0.1 * len(r) * np.eye(r.shape[1])
    return anp.linalg.solve(gram, anp.dot(targets, r))


@quickly
@given(rngs, st.integers(1, 2))
def test_the_scores_and_the_gradient_through_the_heads_solution_match_the_oracles(rng, channels):
    kernel, problem = draw(rng, channels)

    def loss(kernel):
        r, targets = anp.reshape(features(kernel, problem), (16, 3)), problem.targets.ravel()
        head = ridge_regression(r, targets)
        return anp.mean((anp.dot(r, head) - targets) ** 2) + 0.1 * anp.sum(head**2)

    one, other = map(ridge_regression, features(kernel, problem), problem.targets)
    close(pwb.variance(kernel, problem), np.sum((one - other) ** 2) / 4)
    close(pwb.loss(kernel, problem), loss(kernel))
    oracle.check_gradient(pwb.loss_gradient(kernel, problem), loss, kernel, rng)


@pytest.mark.parametrize("propose", [pwb.perturb, pwb.descend])
@pytest.mark.parametrize("score", [pwb.variance, pwb.loss])
def test_a_proposal_lowers_the_score_or_leaves_no_trace(propose, score):
    kernel, problem = draw(rng := np.random.default_rng(0))
    first = kernel.copy()
    found = map(np.copy, islice(pwb.search(kernel, problem, propose, score, rng), 40))
    moves = [pair for pair in pairwise([first, *found]) if not np.array_equal(*pair)]
    assert all(score(after, problem) < score(before, problem) for before, after in moves)
    assert 0 < len(moves) < 40
    assert np.array_equal(kernel, first)


def test_the_useless_kernel_is_refused_though_it_has_no_variance():
    kernel, problem = draw(rng := np.random.default_rng(0))
    assert pwb.variance(0 * kernel, problem) == 0
    assert next(pwb.search(kernel, problem, lambda k, *_: 0 * k, pwb.variance, rng)) is kernel


def test_colour_and_shape_predict_the_label_as_often_as_stated():
    digits = np.arange(10)
    source = Labelled(np.ones((10, 28, 28), "float32") * (1 + digits[:, None, None]), digits)
    images, targets = coloured.environments(source, (0.1, 0.9), 4000, np.random.default_rng(0))
    assert images.shape == (2, 4000, 14, 14, 2)
    red, low = images[:, :, 0, 0, 0] > 0, images[:, :, 0, 0].sum(axis=-1) <= 5
    close(np.mean(red != (targets > 0), axis=1), np.array([0.1, 0.9]), 0.02)
    close(np.mean(low != (targets > 0), axis=1), np.array([0.25, 0.25]), 0.02)
