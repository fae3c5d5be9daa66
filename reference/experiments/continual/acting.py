"""The job that lets an actor-critic learn one grid world, with or without a verifier."""

from itertools import islice

import numpy as np

from reference.continual import control, grid_world
from reference.continual.clear import CLEAR
from reference.experiments.engine.jobs import State

POINTS = 20


def run(
    seed: int, side: int, widths: list[int], steps: int, rates: list[float], k: int, **verifier: int
) -> State:
    """The agent's exact `reward` a step as it learns, as a share of the best: (POINTS,).

    A proposal is harmful if its exact reward is lower than the agent's. The other results are the
    shares that were accepted: of the harmful proposals, of the helpful ones, and of all the harm.
    """
    world = grid_world.corner_worlds(side, side, np.random.default_rng((seed, 0)))[0]
    first = CLEAR(3 * side * side, np.random.default_rng((seed, 1)), tuple(widths), capacity=0)
    best = grid_world.reward_rate(world, None)

    def reward(agent: CLEAR) -> float:
        return grid_world.reward_rate(world, np.exp(agent.table(world)[0])) / best

    rewards, verdicts, gains = [reward(first)], [], []
    cycles = control.run(first, world, rates, k, **verifier)
    for proposal, accepted in islice(cycles, steps // (k + verifier["m"])):
        its_reward = reward(proposal)
        verdicts.append(accepted)
        gains.append(its_reward - rewards[-1])
        rewards.append(its_reward if accepted else rewards[-1])
    harm, helps = np.maximum(np.negative(gains), 0), np.greater(gains, 0)
    kinds = {"harmful proposals": harm > 0, "helpful proposals": helps, "harm": harm}
    shares = {name: x @ np.array(verdicts, float) / (x.sum() or 1) for name, x in kinds.items()}
    curve = np.take(rewards, np.arange(1, 1 + POINTS) * len(verdicts) // POINTS)
    return shares | {"reward": curve, "cost": 1 - curve.mean()}
