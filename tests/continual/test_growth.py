import itertools
from types import SimpleNamespace

import autograd.numpy as anp
import numpy as np
import pytest
from hypothesis import given

from reference.continual import progressive, rcl
from reference.continual.controller import Controller
from tests.continual import oracle
from tests.continual.oracle import blobs, check_gradient, close, quickly, rngs, sizes


@quickly
@given(sizes, rngs)
def test_a_third_columns_outputs_and_gradient_match_the_oracles(sizes, rng):
    columns = [
        progressive.Column(0.7 * rng.normal(size=progressive.column_size(sizes, k)), sizes, k)
        for k in (0, 1, 2, 2)
    ]
    *earlier, column, gradient = columns
    x, weights = rng.normal(size=(3, sizes[0])), rng.normal(size=(3, sizes[-1]))

    def outputs(last):
        flats, below = [earlier[0].flat, earlier[1].flat, last], [x] * 3
        own, lateral = 0, [len(earlier[0].flat)] * 3
        for i, (m, n) in enumerate(itertools.pairwise(sizes)):
            sums = [oracle.outputs(f[own:], (m, n), h) for f, h in zip(flats, below, strict=True)]
            for j, k in itertools.combinations(range(3 * (i > 0)), 2):
                sums[k] += anp.dot(below[j], flats[k][lateral[k] :][: m * n].reshape(m, n))
                lateral[k] += m * n
            own, below = own + (m + 1) * n, [oracle.relu(s) for s in sums]
        return sums[2]

    beside = progressive.side_by_side(earlier, x, len(sizes) - 1)
    activations = progressive.forward(column, x, beside)
    close(activations[-1], outputs(column.flat))
    progressive.backward(column, activations, beside, weights, gradient)
    check_gradient(gradient.flat, lambda flat: anp.sum(weights * outputs(flat)), column.flat, rng)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(("kind", "own"), [(progressive.Progressive, {}), (rcl.RCL, {"trials": 2})])
def test_old_outputs_stay_bit_identical(kind, own, dtype):
    rng, learner = np.random.default_rng(0), kind(6, widths=(7, 5), dtype=dtype, rng=0, **own)
    probe, recorded = rng.normal(size=(9, 6)), []
    for task in range(3):
        learner.learn(*blobs(rng, [task, task + 1]))
        recorded.append(learner.logits(probe, task))
    assert np.array_equal(recorded, [learner.logits(probe, task) for task in range(3)])
    assert not np.array_equal(recorded[0], recorded[1])
    with pytest.raises(ValueError, match="task must be below 3"):
        learner.logits(probe, 3)
    with pytest.raises(TypeError, match="task must be an integer"):
        learner.logits(probe)


def test_a_progressive_network_grows_quadratically():
    rng, learner = np.random.default_rng(0), progressive.Progressive(6, widths=(7, 5), rng=0)
    for n in range(1, 5):
        learner.learn(*blobs(rng, [0, 1]))
        assert learner.count_parameters() == n * (49 + 40 + 60) + n * (n - 1) // 2 * (35 + 50)


def test_expansion_keeps_the_old_hidden_weights_and_frees_the_rest():
    rng = np.random.default_rng(0)
    old = oracle.random_network((3, 4, 5, 2), rng)
    wider, new = rcl.expand(old, [2, 0], rng)
    assert wider.sizes == (3, 6, 5, 2)
    assert np.array_equal(wider.flat[~new], old.flat[: 16 + 25])


def test_rcl_keeps_the_trial_with_the_best_reward():
    rng, learner = np.random.default_rng(0), rcl.RCL(6, trials=8, unit_cost=10, rng=0)
    for classes in [0, 1], [2, 3]:
        learner.learn(*blobs(rng, classes))
    added = sum(learner.network.sizes[1:-1]) - 200
    assert 0 <= learner.rewards[0].max() + 10 * added <= 1


def random_controller(rng):
    controller = Controller(3, 2, rng)
    controller.flat[...] = rng.normal(size=controller.flat.shape)
    return controller


@quickly
@given(rngs)
def test_the_controllers_score_matches_the_oracles(rng):
    controller = random_controller(rng)
    steps = controller.sample(3, rng)

    def log_probability(flat):
        last, h, c, total = np.zeros(3), np.zeros(2), np.zeros(2), 0
        for step in steps:
            s = oracle.outputs(flat, (5, 8), anp.concatenate([last, h]))
            opened = 1 / (1 + anp.exp(-s))
            c = opened[2:4] * c + opened[:2] * anp.tanh(s[6:])
            h, last = opened[4:6] * anp.tanh(c), np.eye(3)[step.choice]
            total += oracle.log_probabilities(oracle.outputs(flat[48:], (2, 3), h))[step.choice]
        return total

    close(sum(np.log(step.policy[step.choice]) for step in steps), log_probability(controller.flat))
    check_gradient(controller.score(steps), log_probability, controller.flat, rng)


def test_the_expected_score_is_zero():
    controller, total = random_controller(np.random.default_rng(0)), 0
    for choices in map(list, itertools.product(range(3), repeat=2)):
        steps = controller.sample(2, SimpleNamespace(choice=lambda n, p, left=choices: left.pop()))
        total += np.prod([step.policy[step.choice] for step in steps]) * controller.score(steps)
    close(total, np.zeros_like(controller.flat))


def test_reinforce_finds_the_best_pair_of_choices():
    rng = np.random.default_rng(0)
    rewards = rcl.reinforce(
        Controller(4, 8, rng), 2, lambda a: -abs(a[0] - 3) - abs(a[1] - 1), 200, 0.03, rng
    )
    assert rewards[:20].mean() < -1 < -0.2 < rewards[-20:].mean()
