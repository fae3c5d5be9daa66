"""The job that takes CLEAR through a sequence of grid worlds."""

import numpy as np

from reference.continual import grid_world
from reference.continual.clear import CLEAR, Weights
from reference.experiments.engine.jobs import State

ACTORS, TESTS_PER_WORLD = 8, 10


def run(
    seed: int, side: int, widths: list[int], updates: int, capacity: int,
    learning_rate: float, cloning: bool = False, joint: bool = False,
) -> State:  # fmt: skip
    """Each of four worlds in turn, or with `joint` all of them by turns from the start.

    `updates` is for each world. A score is the exact return, as a share of the best possible.
    """
    worlds = grid_world.corner_worlds(side, side, np.random.default_rng((seed, 0)))
    rng = np.random.default_rng((seed, 1))
    weights = Weights() if cloning else Weights(policy_cloning=0, value_cloning=0)
    agent = CLEAR(3 * side * side, rng, tuple(widths), learning_rate, weights, capacity)
    best = [grid_world.values(world, None, agent.discount).mean() for world in worlds]

    def test() -> list[float]:
        returns = [grid_world.values(w, np.exp(agent.table(w)[0]), agent.discount) for w in worlds]
        return [value.mean() / most for value, most in zip(returns, best, strict=True)]

    states = [rng.choice(world.starts, ACTORS) for world in worlds]
    curve = [test()]
    for piece in np.array_split(np.arange(len(worlds) * updates), len(worlds) * TESTS_PER_WORLD):
        for update in piece:
            now = update % len(worlds) if joint else update // updates
            unrolls, states[now] = agent.act(worlds[now], states[now])
            agent.learn(unrolls)
        curve.append(test())
    tests = np.array(curve)
    scores = tests[TESTS_PER_WORLD::TESTS_PER_WORLD]
    return {"curve": tests, "scores": scores, "untrained": tests[0], "cost": 1 - scores[-1].mean()}
