"""Coloured, scaled and rotated images, a task for each combination (after Finn et al. 2019)."""

import itertools
from typing import Any

import numpy as np

from reference.backend import Array
from reference.continual import predictor
from reference.continual.ftml import Leader
from reference.continual.maml import Batch
from reference.experiments.continual import images
from reference.experiments.engine.jobs import Settings, State
from reference.mlp import Network

BACKGROUNDS = [rgb for rgb in itertools.product((0, 1), repeat=3) if rgb != (1, 1, 1)]
"""Seven corners of the colour cube. The eighth, white, is the ink."""
TEST_IMAGES = 200


def resize(pictures: Array, side: int) -> Array:
    """(N, height, width) -> (N, side, side). A new pixel is the mean of the area that it covers."""

    def weights(old: int) -> Array:
        return np.repeat(np.eye(old), side, axis=0).reshape(side, old, old).mean(axis=1)

    return weights(pictures.shape[1]) @ pictures @ weights(pictures.shape[2]).T


def paint(pictures: Array, side: int, colour: tuple[int, ...], margin: int, turns: int) -> Array:
    """White on a colour, shrunk inside a margin, and turned: (N, 3 side²), within ±½."""
    ink = np.pad(resize(pictures, side - 2 * margin), [(0, 0), (margin, margin), (margin, margin)])
    ink = np.rot90(ink, turns, axes=(1, 2))[..., None]
    return (ink + (1 - ink) * colour - 0.5).reshape(len(ink), -1).astype(np.float32)


def run(
    seed: int, data: Settings, side: int, margin: int, widths: list[int], n_tasks: int,
    arrivals: int, arrival_size: int, outer_steps: int, **settings: Any,
) -> State:  # fmt: skip
    """Each task's images arrive in lots. After each lot: some outer steps, then a test."""
    rng, own_rng = np.random.default_rng((seed, 0)), np.random.default_rng((seed, 1))
    train, test = images.load(data)
    styles = list(itertools.product(BACKGROUNDS, (0, margin), range(4)))
    order = rng.permutation(len(styles))[:n_tasks]

    def draw(source: images.Labelled, count: int, style: int) -> Batch:
        rows = rng.choice(len(source.labels), count, replace=count > len(source.labels))
        return paint(source.images[rows], side, *styles[style]), source.labels[rows]

    tests = [draw(test, min(TEST_IMAGES, len(test.labels)), style) for style in order]
    sizes = 3 * side * side, *widths, train.labels.max() + 1
    leader = Leader(predictor.initialize(sizes, own_rng, "float32"), own_rng, **settings)

    def accuracy(network: Network, task: int) -> float:
        inputs, labels = tests[task]
        return float(np.mean(predictor.outputs(network, inputs).argmax(axis=1) == labels))

    untrained = [accuracy(leader.network, task) for task in range(n_tasks)]
    curves, scores = np.zeros((n_tasks, arrivals)), np.zeros((n_tasks, n_tasks))
    seen: list[Batch] = []
    with np.errstate(over="ignore", invalid="ignore"):  # Divergence shows as chance accuracy.
        for task, style in enumerate(order):
            inputs, labels = draw(train, arrivals * arrival_size, style)
            for lot in range(arrivals):
                arrived = slice((lot + 1) * arrival_size)
                seen[task:] = [(inputs[arrived], labels[arrived])]
                for _ in range(outer_steps):
                    leader.step(seen)
                curves[task, lot] = accuracy(leader.adapted(seen[task]), task)
            for other in range(n_tasks):
                network = leader.adapted(seen[other]) if other <= task else leader.network
                scores[task, other] = accuracy(network, other)
    cost = 1 - curves.mean()
    return {"curves": curves, "scores": scores, "untrained": np.array(untrained), "cost": cost}
