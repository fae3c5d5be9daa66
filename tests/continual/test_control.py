from copy import deepcopy
from itertools import islice

import numpy as np
import pytest

from reference.continual import control, grid_world
from reference.continual.clear import CLEAR
from reference.experiments.continual import acting

WORLD = grid_world.build(3, np.array([4]), goal=2)


def agent():
    return CLEAR(27, np.random.default_rng(0), widths=(4,), capacity=0)


def recorded(monkeypatch, m):
    """Some cycles, and each stretch's actor, first state, rewards and last state."""
    stretches, act = [], control.act

    def spy(actor, world, state, steps):
        unroll, end = act(actor, world, state, steps)
        stretches.append((deepcopy(actor), state, unroll.rewards, end))
        return unroll, end

    monkeypatch.setattr(control, "act", spy)
    cycles = control.run(agent(), WORLD, [0.01, 0.1], k=12, m=m, recency=0.3)
    return [deepcopy(cycle) for cycle in islice(cycles, 30)], stretches


def test_a_proposal_takes_over_only_if_it_beats_the_running_average(monkeypatch):
    cycles, stretches = recorded(monkeypatch, m=9)
    current, earned = agent(), []
    for (proposal, accepted), own, trial in zip(
        cycles, stretches[::2], stretches[1::2], strict=True
    ):
        for actor, expected in (own[0], current), (trial[0], proposal):
            assert np.array_equal(actor.network.flat, expected.network.flat)
            np.testing.assert_equal(actor.moments, expected.moments)
        assert (own[2].size, trial[2].size) == (12, 9)
        average = sum(0.3 * 0.7**age * reward for age, reward in enumerate(earned))
        assert accepted == (trial[2].mean() > average)
        current, earned = proposal if accepted else current, [own[2].mean(), *earned]
    assert {accepted for _, accepted in cycles} == {True, False}
    assert [state for _, state, *_ in stretches[1:]] == [end for *_, end in stretches[:-1]]


def test_without_verification_every_proposal_takes_over_at_no_cost(monkeypatch):
    cycles, stretches = recorded(monkeypatch, m=0)
    assert len(stretches) == len(cycles)
    assert all(accepted for _, accepted in cycles)
    assert {proposal.learning_rate for proposal, _ in cycles} == {0.01, 0.1}
    assert np.array_equal(stretches[-1][0].network.flat, cycles[-2][0].network.flat)


def test_harm_is_counted_against_the_agent_that_a_proposal_would_replace(monkeypatch):
    rewards = iter([1.0, 0.5, 0.4, 0.6, 0.55, 0.3, 0.4])  # The best, the first, five proposals.
    verdicts = False, True, False, True, False
    monkeypatch.setattr(grid_world, "reward_rate", lambda *_: next(rewards))
    monkeypatch.setattr(control, "run", lambda first, *_, **__: ((first, x) for x in verdicts))
    result = acting.run(0, 3, [4], 10, [0.1], k=1, m=1)
    shares = [result[name] for name in ("harmful proposals", "helpful proposals", "harm")]
    assert shares == pytest.approx([1 / 3, 1 / 2, 0.3 / 0.45])
    assert result["reward"][[0, 8, -1]].tolist() == [0.5, 0.6, 0.3]


def test_the_exact_reward_rate_is_what_an_agent_earns():
    actor = agent()
    actor.length = 500
    earned = actor.act(WORLD, np.resize(WORLD.starts, 200))[0].rewards.mean()
    exact = grid_world.reward_rate(WORLD, np.exp(actor.table(WORLD)[0]))
    assert earned == pytest.approx(exact, rel=0.05)
    distances = 1, 1, 2, 2, 3, 3, 4  # From the seven other open squares.
    assert grid_world.reward_rate(WORLD, None) == pytest.approx(1 / np.mean(distances))
