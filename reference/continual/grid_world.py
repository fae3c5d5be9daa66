"""Small mazes for CLEAR. A move costs nothing, and reaching the goal pays 1 and ends the episode.

The agent sees three planes: where it is, the walls, and the goal. So one network can tell the
worlds apart, but nothing makes it.
"""

from typing import NamedTuple

import numpy as np

from reference.backend import Array

MOVES = np.array([(-1, 0), (0, 1), (1, 0), (0, -1)])


class World(NamedTuple):
    """Its S states are the cells, row by row."""

    observations: Array  # (S, 3 S)
    successors: Array  # (S, 4): a move into a wall or off the grid stays put.
    starts: Array  # The free cells but the goal. An episode begins at any of them.
    goal: int


def build(side: int, walls: Array, goal: int) -> World:
    """The world with walls on these cells."""
    cells = np.arange(side * side)
    moved = np.clip(np.stack(np.divmod(cells, side), axis=1)[:, None] + MOVES, 0, side - 1)
    reached, is_wall = moved @ (side, 1), np.isin(cells, walls)
    scenery = np.tile(np.concatenate([is_wall, cells == goal]), (len(cells), 1))
    return World(
        observations=np.hstack([np.eye(len(cells)), scenery]),
        successors=np.where(is_wall[reached], cells[:, None], reached),
        starts=cells[~is_wall & (cells != goal)],
        goal=goal,
    )


def corner_worlds(side: int, n_walls: int, rng: np.random.Generator) -> list[World]:
    """Four worlds with random walls, each with its goal in another corner, and none cut in two."""
    worlds = []
    for goal in 0, side * side - 1, side - 1, side * (side - 1):
        others = np.delete(np.arange(side * side), goal)
        while True:
            world = build(side, rng.choice(others, n_walls, replace=False), goal)
            if values(world, None, 0.9).min() > 0:
                break
        worlds.append(world)
    return worlds


def reward_rate(world: World, policy: Array | None) -> float:
    """The reward a step in the long run, which is 1 / T for episodes of mean length T.

    As γ nears 1, the mean return v has  1 − γ v = (1 − γ) T.
    """
    discount = 1 - 1e-8
    return float((1 - discount) / (1 - discount * values(world, policy, discount).mean()))


def values(world: World, policy: Array | None, discount: float) -> Array:
    """The exact discounted return from each start, of a policy (S, 4) or else of the best one."""
    ends = world.successors == world.goal
    if policy is None:
        value = np.zeros(len(ends))
        for _ in range(len(ends)):  # No shortest path is longer than this.
            value = np.where(ends, 1, discount * value[world.successors]).max(axis=1)
    else:
        moves = np.einsum("sa,sat->st", policy * ~ends, np.eye(len(ends))[world.successors])
        value = np.linalg.solve(np.eye(len(ends)) - discount * moves, (policy * ends).sum(axis=1))
    return value[world.starts]
