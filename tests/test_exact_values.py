"""Values at exact zeros, ties and limits, which random tests never reach.

Each test kills a mutant that once survived (docs/mutation.md).
"""

import numpy as np
import pytest

from reference import adam, forward_mode, mlp, pln, reverse_mode, verifier, window
from reference.runtime import checks
from reference.runtime.baselines import ERRLN, OnlineSGD
from reference.runtime.lwb import LwB
from tests.support import N_INPUTS, data, make


def vector(*values):
    return np.array(values, float)


def test_a_new_gradient_buffer_is_zero():
    assert not mlp.Network(np.ones(6), (2, 2)).zeros_like().flat.any()


def test_a_tangent_passes_a_relu_that_is_just_on_and_not_one_at_zero():
    layers = [mlp.Layer(np.array([[0.0, 0.25]]), np.zeros(2))]
    tangents = [mlp.Layer(np.ones((1, 2)), np.ones(2))]
    assert mlp.jvp(layers, mlp.forward(layers, np.ones((1, 1))), tangents).tolist() == [[0, 2]]


def test_the_clip_has_no_slope_exactly_at_its_bound():
    rule = pln.Rule(np.ones(3), np.ones(3), clip=1.0)
    assert pln.unclipped(vector(0.25, 0.5, -0.5), vector(1), rule).tolist() == [True, False, False]


def test_the_l1_strength_has_no_derivative_where_the_head_is_zero():
    head, zeros, rule = vector(0, -2), np.zeros(2), pln.Rule(vector(0.5, 0.5), np.ones(2))
    step = head, zeros, vector(1), rule
    d_rule = pln.Rule(zeros, np.ones(2))
    assert pln.update_jvp(*step, zeros, zeros, vector(0), d_rule).tolist() == [0, 0.5]
    assert pln.update_vjp(*step, np.ones(2))[1].l1.tolist() == [0, 0.5]


def test_the_gain_weights_squared_features_by_their_step_sizes():
    assert pln.gain(vector(2, 3), pln.Rule(vector(0.5, 0.25), np.ones(2))) == 2 + 2.25


def test_a_run_selected_from_a_trace_is_that_run_alone():
    rng = np.random.default_rng(0)
    shapes = (2, 4), (4,), (4,), (4,), (4,), (3, 2), (3,)
    batch = [rng.random((2, *shape)) for shape in shapes]

    def unroll(weight, bias, head, step_size, l1, states, targets):
        rule = pln.Rule(step_size, l1, 0.5)
        return window.forward([mlp.Layer(weight, bias)], head, rule, states, targets)

    np.testing.assert_equal(window.select(unroll(*batch), 1), unroll(*(x[1] for x in batch)))


@pytest.mark.parametrize("d", [1, 2])
def test_a_runs_rule_gradient_has_the_same_bits_alone_and_in_a_batch(d):
    rng = np.random.default_rng(0)
    states, targets = rng.random((8, 40, 1)), rng.normal(size=(8, 40))

    def gradient(runs):
        ones = np.ones((runs, d))
        layers, rule = [mlp.Layer(ones[:, None], ones)], pln.Rule(ones / 64, ones / 3)
        trace = window.forward(layers, ones, rule, states[:runs], targets[:runs])
        return np.array(reverse_mode.through_head(trace)[1][:2])[:, 0]

    np.testing.assert_array_equal(gradient(1), gradient(8))


def test_forward_mode_accepts_exactly_its_limit(monkeypatch):
    layers, ones = [mlp.Layer(np.ones((1, 2)), np.ones(2))], np.ones(2)
    monkeypatch.setattr(forward_mode, "MAX_SENSITIVITY", (4 + 4) * 2)
    carry = forward_mode.gradient(layers, ones, pln.Rule(ones, ones), [])
    assert (carry.d_head.shape, carry.d_loss.shape) == ((8, 2), (8, 1))
    monkeypatch.setattr(forward_mode, "MAX_SENSITIVITY", (4 + 4) * 2 - 1)
    with pytest.raises(ValueError, match="16 numbers"):
        forward_mode.gradient(layers, ones, pln.Rule(ones, ones), [])


def test_adam_flushes_moments_up_to_the_threshold_and_only_every_32_steps():
    limit = 1e8 * np.finfo(float).tiny
    gradient = vector(limit, -1.000000001 * limit)
    theta, moments, firsts = np.zeros(2), adam.start(np.zeros(2)), []
    for _ in range(64):
        adam.step(theta, gradient, moments, 0.1, betas=(0, 0))
        firsts.append(moments.first.copy())
    assert np.argwhere(np.array(firsts) != gradient).tolist() == [[31, 0], [63, 0]]


def test_adam_counts_steps_for_each_run():
    assert adam.start(np.ones((2, 3, 4))).steps.shape == (2, 3, 1)


def test_online_sgds_l1_term_leaves_a_zero_head_alone():
    learner = OnlineSGD(1, widths=[2], l1=1.0, optimizer="sgd", rng=0)
    learner.model.head[...] = 0
    learner.run([[0.0]], [1.0])
    assert not learner.model.head.any()


def test_replay_counts_the_numbers_that_its_batches_need(monkeypatch):
    numbers = 16 * (8 * 3 + 2 + 1)  # For each of a batch, up to 8 updates' states, and one's units.
    settings = {"widths": (2, 1), "k": 3, "update_ratio": 2.5, "buffer_size": 4}
    monkeypatch.setattr(checks, "MAX_NUMBERS", numbers - 1)
    with pytest.raises(ValueError, match=f"would need {numbers} numbers"):
        ERRLN(3, **settings)


def test_a_proposal_starts_from_the_original_and_not_from_the_rejected_one():
    starts = []

    def ruin(draft):
        starts.append(draft.layers[0].bias.copy())
        draft.layers[0].bias[...] = np.inf

    make("LwB", proposal=ruin, rng=0).run(*data(2 * 7))
    np.testing.assert_array_equal(starts, np.zeros((2, 6)))


def test_finiteness_is_judged_for_each_network_of_each_run():
    learner = make("LwB", seeds=[0, 1, 2])
    learner.model.head[1, 2, 0] = np.nan
    assert verifier.is_finite(learner.model, learner.descent).tolist() == [
        [True] * 3,
        [True, True, False],
    ]


def test_a_look_adds_the_square_of_the_latest_gain():
    assert verifier.look(vector(1), vector(5), np.array([[7.0], [3.0]])) == (4, 5 + 3**2)


def predict_more(draft):
    draft.head[...] += 0.01


def sequential(**settings):
    return make("LwB", proposal=predict_more, step_size=1e-12, **settings)


@pytest.mark.parametrize(("evidence", "accepted"), [(0.999, 1), (1.0, 0)])
def test_the_evidence_must_be_strictly_exceeded(evidence, accepted):
    learner = sequential(k=1, m=1, look_every=1, evidence=evidence, rng=0)
    learner.run(np.ones((2, N_INPUTS)), [9, 9])
    assert learner.statistics["accepted"] == accepted  # One look gives evidence of exactly 1.


def test_a_new_proposal_is_judged_on_its_own_steps_alone():
    learner = sequential(k=1, m=1, look_every=1, rng=0)
    learner.run(np.ones((3, N_INPUTS)), [9, 9, 9])
    assert not np.any(
        [*learner.losses, learner.trials.lead, learner.trials.squares, learner.trials.age]
    )


def test_verification_steps_are_counted_in_the_middle_of_a_window():
    learner, counts = make("LwB", k=3, m=4, seeds=[0, 1]), []
    for _ in range(11):
        learner.run(*data(1, runs=(2,)))
        counts.append(learner.statistics["verification_steps"])
    assert counts == [[n, n] for n in (0, 0, 0, 1, 2, 3, 4, 4, 4, 4, 5)]


def test_a_run_that_waits_for_the_next_proposal_counts_no_verification_steps():
    learner = sequential(k=2, m=9, look_every=3, evidence=9.0, seeds=[0, 1])
    learner.run(np.ones((2, 6, N_INPUTS)), [[9] * 6, [-9] * 6])  # Run 0 is ahead, and goes on.
    assert learner.statistics["verification_steps"] == [4, 3]
    learner.run(np.ones((2, 1, N_INPUTS)), [[9], [-9]])
    assert learner.statistics["verification_steps"] == [5, 3]


def test_an_unconvincing_proposal_falls_after_m_steps_and_not_m_looks():
    learner = sequential(k=1, m=3, look_every=3, rng=0)
    learner.run(np.ones((4, N_INPUTS)), [9] * 4)
    assert learner.statistics == {"decided": 1, "accepted": 0, "verification_steps": 3}


def test_a_checkpoint_keeps_lwbs_counts(tmp_path):
    learner = make("LwB", rng=0)
    learner.run(*data(7))
    learner.save(tmp_path / "lwb.npz")
    assert LwB.load(tmp_path / "lwb.npz").statistics["decided"] == 1


def test_a_checkpoint_keeps_online_sgds_unfinished_batch(tmp_path):
    learner = make("OnlineSGD", k=3, rng=0)
    learner.run(*data(2))
    learner.save(tmp_path / "sgd.npz")
    np.testing.assert_array_equal(
        OnlineSGD.load(tmp_path / "sgd.npz").run(*data(4)), learner.run(*data(4))
    )


def test_lwb_holds_no_more_of_the_stream_than_its_longest_window():
    assert LwB(1, widths=[1], k=2, m=5).window_targets.shape == (1, 5)
