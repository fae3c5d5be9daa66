import numpy as np
import pytest

from reference.runtime import checks
from reference.runtime.baselines import ERRLN, OnlineSGD, RandomRLN
from tests import oracles
from tests.oracles import flatten
from tests.runtime.support import BASICS, algorithm_1, outcome
from tests.support import ADAM, N_INPUTS, assert_close, data, make, one_run


@pytest.mark.parametrize("seed", range(3))
def test_random_rln_adapts_only_its_head_and_rule(seed):
    learner = RandomRLN(N_INPUTS, k=4, rng=seed, **BASICS)
    expected = algorithm_1(learner, *data(12), move_network=False)
    assert_close(outcome(learner, *data(12)), expected)


@pytest.mark.parametrize(("size", "ratio"), [(3, 1), (6, 0.3), (100, 0.5), (5, 2)])
def test_er_rln_replays_the_latest_samples_at_its_ratio(size, ratio):
    settings = {"buffer_size": size, "batch_size": 3, "update_ratio": ratio, "k": 4, **BASICS}
    learner, twin = (ERRLN(N_INPUTS, rng=1, **settings) for _ in range(2))

    def replay(now):
        latest_in_slot = {t % size: t for t in range(now)}
        due = int(ratio * now) - int(ratio * (now - 4))
        draws = twin.rngs[0].integers(len(latest_in_slot), size=(due, 3))
        return [[latest_in_slot[slot] for slot in batch] for batch in draws]

    expected = algorithm_1(learner, *data(16), move_network=False, replay=replay)
    assert_close(outcome(learner, *data(16)), expected, 1e-8)


@pytest.mark.parametrize("k", [1, 3])
def test_online_sgd_is_adam_on_the_penalised_error(k):
    learner = OnlineSGD(N_INPUTS, widths=(5, 4), k=k, l1=0.2, learning_rate=0.01, rng=0, **ADAM)
    theta = [
        [list(x) for x in one_run(learner.model.network).layers],
        learner.get_weights()["head"],
    ]
    expected, theta = oracles.online_sgd(theta, oracles.Adam(0.01, **ADAM), *data(12), k, 0.2)
    assert_close(learner.run(*data(12)), expected)
    assert_close(flatten([learner.model.network.flat, learner.model.head]), flatten(theta))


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


def test_a_checkpoint_keeps_online_sgds_unfinished_batch(tmp_path):
    learner = make("OnlineSGD", k=3, rng=0)
    learner.run(*data(2))
    learner.save(tmp_path / "sgd.npz")
    np.testing.assert_array_equal(
        OnlineSGD.load(tmp_path / "sgd.npz").run(*data(4)), learner.run(*data(4))
    )


def test_the_samples_of_an_abandoned_window_are_still_replayed():
    learner, (states, targets) = make("ERRLN", rng=0), data(3)
    learner.run(states, targets)
    learner.set_weights(learner.get_weights())
    assert learner.buffer_targets[0, :3].tolist() == targets.tolist()


def test_an_assigned_batch_size_is_held_to_the_limit():
    learner = make("ERRLN")
    with pytest.raises(ValueError, match="batch_size and update_ratio would need"):
        learner.batch_size = 10**9
    assert learner.batch_size == 3
