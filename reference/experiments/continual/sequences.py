"""Sequences of image tasks, and the job that takes a classifier through one."""

from typing import Any, NamedTuple

import numpy as np

from reference.backend import Array
from reference.continual import losses
from reference.continual.baselines import FineTuning
from reference.continual.classifier import Classifier
from reference.continual.rcl import RCL
from reference.experiments.continual import images
from reference.experiments.continual.images import Labelled
from reference.experiments.engine.jobs import Settings, State


class Task(NamedTuple):
    """Images to learn from and to be tested on, and the order in which to read their pixels."""

    train: Labelled
    test: Labelled
    pixels: Array

    def inputs(self, part: Labelled) -> Array:
        """(N, pixels)."""
        return part.images.reshape(len(part.labels), -1).take(self.pixels, axis=1)


def permuted(
    train: Labelled, test: Labelled, n_tasks: int, samples: int | None, rng: np.random.Generator
) -> list[Task]:
    """Every task has all classes, its own draw of training images, and its own pixel order."""
    draws = [rng.permutation(len(train.labels))[:samples] for _ in range(n_tasks)]
    return [Task(train.take(rows), test, rng.permutation(train.images[0].size)) for rows in draws]


def split(
    train: Labelled, test: Labelled, n_tasks: int, samples: int | None, rng: np.random.Generator
) -> list[Task]:
    """The classes are dealt out in order, at least two to a task: 0 and 1, then 2 and 3, ..."""
    classes, tasks = np.unique(train.labels), []
    for group in np.array_split(classes, min(n_tasks, len(classes) // 2)):
        rows = rng.permutation(np.flatnonzero(np.isin(train.labels, group)))[:samples]
        own_test = test.take(np.isin(test.labels, group))
        tasks.append(Task(train.take(rows), own_test, np.arange(train.images[0].size)))
    return tasks


def shuffled_split(
    train: Labelled, test: Labelled, n_tasks: int, samples: int | None, rng: np.random.Generator
) -> list[Task]:
    """The same, after the classes have been given each other's labels at random."""
    labels = rng.permutation(train.labels.max() + 1)
    train, test = (part._replace(labels=labels[part.labels]) for part in (train, test))
    return split(train, test, n_tasks, samples, rng)


def accuracy(learner: Classifier, task: Task, number: int, rivals: Array) -> float:
    """On a task's test set, choosing among its classes and those in the mask `rivals`.

    A growing network answers a future task as it does the latest.
    """
    active = rivals | np.isin(np.arange(learner.n_classes), task.test.labels)
    logits = learner.logits(task.inputs(task.test), min(number, len(learner.classes) - 1))
    return float(np.mean(losses.restrict(logits, active).argmax(axis=1) == task.test.labels))


def run(
    seed: int, data: Settings, sequence: str, n_tasks: int, samples: int | None,
    learner: type[Classifier], **settings: Any,
) -> State:  # fmt: skip
    """Test on every task after each. From where a run diverges, its scores are 0."""
    train, test = images.load(data)
    build = {"permuted": permuted, "split": split, "shuffled split": shuffled_split}[sequence]
    tasks = build(train, test, n_tasks, samples, np.random.default_rng((seed, 0)))
    n_inputs, n_classes = train.images[0].size, train.labels.max() + 1
    settings |= {"n_classes": n_classes, "dtype": "float32", "rng": (seed, 1)}
    model = learner(n_inputs, **settings)
    blank = FineTuning(
        n_inputs, n_classes=n_classes, widths=model.widths, dtype=model.dtype, rng=model.rng
    )
    rivals, untrained = np.zeros(n_classes, bool), np.zeros(len(tasks))
    scores, parameters = np.zeros((len(tasks), len(tasks))), np.zeros(len(tasks), int)
    diverged = False
    try:
        for j, task in enumerate(tasks):
            untrained[j] = accuracy(blank, task, j, rivals)  # The same choice as in R[j − 1, j].
            model.learn(task.inputs(task.train), task.train.labels)
            if not model.separate_heads:
                rivals = np.any(model.classes, axis=0)
            scores[j] = [accuracy(model, each, i, rivals) for i, each in enumerate(tasks)]
            parameters[j] = model.count_parameters()
    except FloatingPointError:
        diverged = True
    result = {"scores": scores, "untrained": untrained, "parameters": parameters}
    if isinstance(model, RCL):
        result["rewards"] = np.zeros((len(tasks) - 1, model.trials))
        result["rewards"][: len(model.rewards)] = np.reshape(model.rewards, (-1, model.trials))
    return result | {"diverged": np.array(diverged), "cost": 1 - scores[-1].mean()}
