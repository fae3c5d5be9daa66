"""LwB for control, as Javed 2020, Section 6.1.2 sketches it for future work.

Only one network can act, so there is no pre-update network to compare with. A proposal acts for m
steps, and is kept if it earns more than a running average of the reward.
"""

from collections.abc import Iterator, Sequence
from copy import copy, deepcopy

from reference import proposals
from reference.backend import Array
from reference.continual.clear import CLEAR, Unrolls
from reference.continual.grid_world import World


def run(
    agent: CLEAR,
    world: World,
    rates: Sequence[float],
    k: int,
    m: int,
    recency: float = 0.0,
) -> Iterator[tuple[CLEAR, bool]]:
    """Cycles of k + m steps, without end. Each yields its proposal and the verdict.

    `agent` is an actor-critic with no replay. `recency` is the weight in the running average of
    the latest k steps. A proposal's own steps do not enter it. With m = 0 nothing is verified, and
    every proposal is accepted.
    """
    state, average = agent.rng.choice(world.starts, 1), 0.0
    while True:
        # 1. The agent acts for k steps. A copy learns from them, at a rate drawn at random.
        unroll, state = act(agent, world, state, k)
        proposal = copy(agent)
        proposal.network, proposal.moments = deepcopy((agent.network, agent.moments))
        proposal.learning_rate = proposals.pick(rates, agent.rng)
        proposal.learn(unroll)

        # 2. The copy acts for m steps, and takes over if it earned more than the average.
        accepted = True
        if m:
            trial, state = act(proposal, world, state, m)
            accepted = bool(trial.rewards.mean() > average)
            average += recency * (unroll.rewards.mean() - average)
        yield proposal, accepted
        if accepted:
            agent = proposal


def act(agent: CLEAR, world: World, state: Array, steps: int) -> tuple[Unrolls, Array]:
    """One unroll from the state, (1,), and where it ends."""
    agent.length = steps
    return agent.act(world, state)
