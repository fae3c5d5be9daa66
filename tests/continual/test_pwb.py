from copy import deepcopy
from itertools import islice, pairwise

import autograd
import autograd.numpy as anp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.signal import convolve

from reference.continual import pwb
from reference.experiments.continual import coloured
from reference.experiments.continual.images import Labelled
from tests.continual.oracle import close, quickly, rngs


def draw(rng, channels=1, matrix=np.asarray):
    images, targets = rng.random((2, 20, 4, 3, 2)), rng.normal(size=(2, 20))
    problem = pwb.Problem(matrix(images.reshape(40, -1) - 0.5), targets)
    kernel, filters = (
        rng.integers(2, size=(9 * channels, 2)),
        rng.integers(-1, 2, (3, 4, 3, channels)),
    )
    return pwb.fit(1.0 * kernel, 1.0 * filters, problem), problem, images - 0.5


def sums(kernel, filters, images):
    """Convolve the images with each entry of K alone, since the result is linear in K."""
    found = []
    for entry in np.eye(kernel.size).reshape(kernel.size, 3, 3, -1, 2):
        maps = [
            sum(convolve(images[..., c], k[None, None, ..., c], "same", "direct") for c in range(2))
            for k in np.moveaxis(entry, 2, 0)
        ]
        found.append(np.einsum("cenyx,dyxc->end", maps, filters))
    return anp.tensordot(anp.ravel(kernel), np.array(found), 1)


def ridge_regression(r, targets):
    return anp.linalg.solve(anp.dot(r.T, r) + 40e-3 * np.eye(3), anp.dot(targets, r))


@quickly
@given(rngs, st.integers(1, 2), st.sampled_from([np.asarray, sparse.csr_array]))
def test_the_scores_and_the_gradient_through_the_head_match_the_oracles(rng, channels, matrix):
    found, problem, images = draw(rng, channels, matrix)
    before, targets = sums(found.kernel, found.filters, images), problem.targets.ravel()

    def loss(kernel):
        """With a threshold whose slope is taken to be 1."""
        r = anp.reshape((before > 0) + sums(kernel, found.filters, images) - before, (40, 3))
        head = ridge_regression(r, targets)
        return anp.mean((anp.dot(r, head) - targets) ** 2) + 1e-3 * anp.sum(head**2)

    one, other = map(ridge_regression, 1.0 * (before > 0), problem.targets)
    close(pwb.variance(found), np.sum((one - other) ** 2) / 4)
    close(pwb.loss(found), loss(found.kernel) - np.mean(targets**2))
    close(pwb.loss_gradient(found, problem), autograd.grad(loss)(found.kernel))


@pytest.mark.parametrize("propose", [pwb.perturb, pwb.descend])
@pytest.mark.parametrize("score", [pwb.variance, pwb.loss])
def test_a_proposal_that_would_raise_the_score_leaves_no_trace(propose, score):
    first, problem, _ = draw(rng := np.random.default_rng(0))
    search = pwb.search(deepcopy(first), problem, propose, score, 0, rng)
    steps = list(pairwise([first, *map(deepcopy, islice(search, 40))]))
    assert all(score(after) <= score(before) for before, after in steps)
    refused = [(a, b) for a, b in steps if np.array_equal(a.kernel, b.kernel)]
    assert 0 < len(refused) < 40
    for before, after in refused:
        np.testing.assert_equal(after, before)


def test_a_tie_is_accepted():
    found, problem, _ = draw(rng := np.random.default_rng(0))
    doubled = next(pwb.search(found, problem, lambda x, *_: 2 * x.kernel, pwb.variance, 0, rng))
    assert np.array_equal(doubled.kernel, 2 * found.kernel)


def test_a_perturbation_changes_something_and_is_never_the_useless_kernel():
    found, problem, _ = draw(rng := np.random.default_rng(0))
    found.kernel[...] = np.eye(1, 18).reshape(9, 2)
    for kernel in (pwb.perturb(found, problem, rng) for _ in range(200)):
        assert set(kernel.flat) == {0, 1}
        assert not np.array_equal(kernel, found.kernel)


@pytest.mark.parametrize("mean", [0, 5])
def test_only_the_lowest_feature_varies_and_a_positive_weight_never_falls(mean):
    found, problem, _ = draw(rng := np.random.default_rng(1))
    problem = problem._replace(targets=problem.targets + mean)
    found, falls, changes = pwb.fit(found.kernel, found.filters, problem), [], 0
    for _ in range(100):
        filters, weights = found.filters.copy(), pwb.head(found)
        pwb.vary_feature(found, problem, rng)
        np.testing.assert_equal(found.r, (afresh := pwb.fit(*found[:2], problem)).r)
        close(found.gram, afresh.gram)
        close(found.moment, afresh.moment)
        changed = np.flatnonzero((found.filters != filters).any(axis=(1, 2, 3)))
        lowest = weights.argmin()
        assert set(changed) <= {lowest}
        changes += len(changed)
        falls.append(abs(pwb.head(found)[lowest]) < abs(weights[lowest]) - 1e-9)
    assert changes > 10
    assert any(falls) == (mean == 0)


def test_colour_and_shape_predict_the_label_as_often_as_stated():
    digits = np.arange(10)
    source = Labelled(np.ones((10, 28, 28), "float32") * (1 + digits[:, None, None]), digits)
    images, targets = coloured.environments(source, (0.1, 0.9), 4000, np.random.default_rng(0))
    assert images.shape == (2, 4000, 14, 14, 2)
    red, low = images[:, :, 0, 0, 0] > 0, images[:, :, 0, 0].sum(axis=-1) <= 5
    close(np.mean(red != (targets > 0), axis=1), np.array([0.1, 0.9]), 0.02)
    close(np.mean(low != (targets > 0), axis=1), np.array([0.25, 0.25]), 0.02)
