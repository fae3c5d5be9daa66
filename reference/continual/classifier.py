"""What the methods for a sequence of classification tasks share: settings, checks and descent."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from reference import adam, mlp
from reference.backend import Array
from reference.continual import losses, predictor
from reference.runtime import checks


class Examples(NamedTuple):
    """Labelled inputs, and the task that each came from."""

    inputs: Array  # (N, n)
    labels: Array  # (N,)
    tasks: Array  # (N,)

    def take(self, rows: Array | slice) -> "Examples":
        """Some of them."""
        return Examples(*(array[rows] for array in self))


def join(parts: Sequence[Examples]) -> Examples:
    """All of them, in order."""
    return Examples(*map(np.concatenate, zip(*parts, strict=True)))


@dataclass(eq=False)
class Classifier(ABC):
    """Learns one task for each call of `learn`.

    With `separate_heads` a sample's softmax covers only the classes of its own task
    (task-incremental learning). Without, it covers every class seen so far.
    """

    n_inputs: int
    _: KW_ONLY
    n_classes: int = 10
    widths: Sequence[int] = (100, 100)
    separate_heads: bool = False
    optimizer: str = "adam"
    learning_rate: float = 1e-3
    batch_size: int = 32
    epochs: int = 1
    dtype: str = "float64"
    rng: Any = None

    def __post_init__(self) -> None:
        for name in "n_inputs", "n_classes", "batch_size", "epochs":
            checks.integer(name, getattr(self, name))
        self.widths = [checks.integer("widths", w) for w in checks.sequence("widths", self.widths)]
        if not isinstance(self.separate_heads, bool):
            raise TypeError(f"separate_heads must be True or False, not {self.separate_heads!r}")
        checks.choice("optimizer", self.optimizer, ("adam", "sgd"))
        self.learning_rate = checks.number("learning_rate", self.learning_rate)
        self.dtype = checks.float_dtype(self.dtype)
        self.sizes = self.n_inputs, *self.widths, self.n_classes
        checks.size("the network", mlp.count_parameters(self.sizes))
        (self.generator,) = checks.generators(self.rng, None)
        self.classes = np.zeros((0, self.n_classes), bool)  # Those of each task so far.
        self.start()

    def learn(self, inputs: ArrayLike, labels: ArrayLike) -> None:
        """Train on the next task. inputs: (N, n_inputs).  labels: (N,), in [0, n_classes)."""
        x, y = self._inputs(inputs), checks.finite_array("labels", labels)
        if y.shape != (len(x),) or not len(x):
            raise ValueError(f"a task needs inputs, and a label for each: {len(x)} and {y.shape}")
        if not (known := np.isin(y, np.arange(self.n_classes))).all():
            raise ValueError(f"labels must be 0 to {self.n_classes - 1}, not {y[~known][0]:g}")
        task = Examples(x, y.astype(int), np.full(len(x), len(self.classes)))
        self.classes = np.vstack([self.classes, np.isin(np.arange(self.n_classes), y)])
        with np.errstate(over="ignore", invalid="ignore"):  # `descend` reports these.
            self.train(task)

    def logits(self, inputs: ArrayLike, task: int | None = None) -> Array:
        """(N, n_inputs) -> (N, n_classes). A network that grows needs `task`, counted from 0."""
        with np.errstate(over="ignore", invalid="ignore"):
            logits = self.outputs(self._inputs(inputs), task)
        self._check_finite(logits)
        return logits

    @abstractmethod
    def start(self) -> None:
        """Check the method's own settings, and set up its state."""

    @abstractmethod
    def train(self, task: Examples) -> None:
        """The method."""

    @abstractmethod
    def outputs(self, inputs: Array, task: int | None) -> Array:
        """The logits of checked inputs."""

    @abstractmethod
    def count_parameters(self) -> int:
        """How many weights and biases it predicts with."""

    def active(self, tasks: Array) -> Array:
        """The classes in the softmax, for samples of these tasks: (...) -> (..., n_classes)."""
        if self.separate_heads:
            return self.classes[tasks]
        return np.broadcast_to(self.classes.any(axis=0), (*tasks.shape, self.n_classes))

    def logit_gradient(self, logits: Array, batch: Examples) -> Array:
        """The cross-entropy's gradient in the logits."""
        restricted = losses.restrict(logits, self.active(batch.tasks))
        return losses.cross_entropy_gradient(restricted, batch.labels)

    def loss_gradient(self, network: mlp.Network, batch: Examples) -> Array:
        """The cross-entropy's gradient in a network's parameters."""
        activations = predictor.forward(network, batch.inputs)
        return predictor.backward(network, activations, self.logit_gradient(activations[-1], batch))

    def batches(self, count: int) -> Iterator[Array]:
        """Row numbers, a batch at a time, in a fresh order for each epoch."""
        for _ in range(self.epochs):
            order = self.generator.permutation(count)
            yield from np.split(order, range(self.batch_size, count, self.batch_size))

    def sample(self, examples: Examples, most: int) -> Examples:
        """Up to `most` of the examples, drawn without replacement."""
        return examples.take(self.generator.permutation(len(examples.labels))[:most])

    def descend(self, parameters: Array, gradient: Array, moments: adam.Moments) -> None:
        """One step of the optimiser, in place."""
        self._check_finite(gradient @ gradient)
        if self.optimizer == "adam":
            adam.step(parameters, gradient, moments, self.learning_rate)
        else:
            parameters -= self.learning_rate * gradient

    def fit(self, parameters: Array, gradient: Callable[[Array], Array], count: int) -> None:
        """Train new parameters on `count` examples, given the gradient on some of their rows."""
        moments = adam.start(parameters)
        for rows in self.batches(count):
            self.descend(parameters, gradient(rows), moments)

    def learned(self, task: int | None) -> int:
        """`task`, if it is the number of one that has been learned."""
        if (number := checks.integer("task", task, least=0)) >= len(self.classes):
            raise ValueError(f"task must be below {len(self.classes)}, the number learned so far")
        return number

    def _check_finite(self, values: Array) -> None:
        if not np.isfinite(values).all():
            raise FloatingPointError(
                f"{type(self).__name__} diverged on task {len(self.classes) - 1}: "
                "lower its rates or any penalty's strength, or scale the inputs down"
            )

    def _inputs(self, inputs: ArrayLike) -> Array:
        array = checks.finite_array("inputs", inputs, self.dtype)
        if array.ndim != 2 or array.shape[1] != self.n_inputs:
            raise ValueError(f"inputs must have shape (N, {self.n_inputs}), not {array.shape}")
        return array
