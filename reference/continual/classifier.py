"""What the methods for a sequence of classification tasks share: settings, descent and saving."""

import copy
import io
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import KW_ONLY, MISSING, dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self, cast

import numpy as np
from numpy.typing import ArrayLike

from reference import adam, mlp
from reference.backend import Array
from reference.continual import losses, predictor
from reference.runtime import checks, columns, npz, settings
from reference.runtime.columns import Names
from reference.runtime.npz import File, Saved
from reference.runtime.settings import adjustable, fixed

VERSION = 1
"""Of a classifier's file, which docs/continual.md describes."""
CHANGED_IN_PLACE = "network", "moments", "generator"
"""Training only replaces a classifier's other attributes, or appends to them."""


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

    n_inputs: int = fixed(MISSING, checks.integer)
    _: KW_ONLY
    n_classes: int = fixed(10, checks.integer)
    widths: Sequence[int] = fixed((100, 100), checks.tuple_of(checks.integer))
    separate_heads: bool = adjustable(False, checks.flag)
    optimizer: str = adjustable("adam", checks.one_of("adam", "sgd"))
    learning_rate: float = adjustable(1e-3, checks.number)
    batch_size: int = adjustable(32, checks.integer)
    epochs: int = adjustable(1, checks.integer)
    dtype: str = adjustable("float64", lambda _, value: checks.float_dtype(value))
    rng: Any = fixed(None, lambda _, value: value)

    _columns = cast(Names, None)  # Their names, once it has learned from a data frame.

    def __post_init__(self) -> None:
        checks.size("the network", mlp.count_parameters(self.sizes))
        (self.generator,) = checks.generators(self.rng, None)
        self.start()
        self.classes: Array = np.zeros((0, self.n_classes), bool)  # Those of each task so far.

    def __setattr__(self, name: str, value: Any) -> None:
        settings.assign(self, name, value, built="classes" in vars(self))

    def adjust(self, name: str, old: Any) -> None:
        """Bring the state up to date with a setting's new value."""
        if name == "dtype":
            self._convert()

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(settings.from_file(type(self), state))

    def __copy__(self) -> Self:
        """Even a shallow copy must learn apart from its original."""
        return copy.deepcopy(self)

    @cached_property
    def sizes(self) -> tuple[int, ...]:
        """The network's, from its inputs to its outputs."""
        return self.n_inputs, *self.widths, self.n_classes

    def learn(self, inputs: ArrayLike, labels: ArrayLike) -> None:
        """Train on the next task. inputs: (N, n_inputs).  labels: (N,), in [0, n_classes).

        After an error or Ctrl-C, the classifier is as it was before the call.
        """
        (x, names), y = self._inputs(inputs), checks.finite_array("labels", labels)
        if y.shape != (len(x),) or not len(x):
            raise ValueError(f"a task needs inputs, and a label for each: {len(x)} and {y.shape}")
        if not (known := np.isin(y, np.arange(self.n_classes))).all():
            raise ValueError(f"labels must be 0 to {self.n_classes - 1}, not {y[~known][0]:g}")
        task = Examples(x, y.astype(int), np.full(len(x), len(self.classes)))
        before = {k: v.copy() if isinstance(v, list) else v for k, v in vars(self).items()}
        before |= {name: copy.deepcopy(before[name]) for name in CHANGED_IN_PLACE if name in before}
        try:
            self.classes = np.vstack([self.classes, np.isin(np.arange(self.n_classes), y)])
            with np.errstate(over="ignore", invalid="ignore"):  # `descend` reports these.
                self.train(task)
                self._check_weights()
            self._columns = names
        except BaseException:
            self.__dict__ = before
            raise

    def logits(self, inputs: ArrayLike, task: int | None = None) -> Array:
        """(N, n_inputs) -> (N, n_classes). A network that grows needs `task`, counted from 0."""
        with np.errstate(over="ignore", invalid="ignore"):
            logits = self.outputs(self._inputs(inputs)[0], task)
        self._check_finite(logits)
        return logits

    def save(self, file: File) -> None:
        """Write everything to a .npz file. An earlier file is replaced whole or not at all."""
        shared = {
            "settings": {k: check(k, getattr(self, k)) for k, check in self._checks().items()},
            "generator": self.generator.bit_generator.state,
            "columns": self._columns,
            "classes": self.classes,
        }
        npz.write(file, type(self).__name__, VERSION, shared | self.state())

    @classmethod
    def load(cls, file: File) -> Self:
        """What `save` wrote, ready to go on bit for bit."""
        loaded = cls.__new__(cls)  # Without `start`, which would allocate on the header's word.
        with npz.reading(file, cls.__name__, VERSION) as saved:
            stored = settings.from_file(cls, saved.header["settings"])
            for name in cls._checks():
                setattr(loaded, name, stored[name])
            loaded.rng, loaded.generator = None, np.random.default_rng()
            loaded.generator.bit_generator.state = saved.header["generator"]
            loaded._columns = columns.stored(saved.header.get("columns"), loaded.n_inputs)
            loaded.classes = saved.read("classes", (None, loaded.n_classes), "bool")
            loaded.restore(saved)
        return loaded

    @abstractmethod
    def start(self) -> None:
        """Set up the method's own state."""

    @abstractmethod
    def state(self) -> dict[str, Any]:
        """That state, as arrays and values that JSON can hold."""

    @abstractmethod
    def restore(self, saved: Saved) -> None:
        """Set it up from a file."""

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

    def read_network(self, saved: Saved, name: str, sizes: Sequence[int]) -> mlp.Network:
        """A network of these sizes, from a file."""
        return mlp.Network(saved.read(name, (mlp.count_parameters(sizes),), self.dtype), sizes)

    def read_examples(self, saved: Saved, of_each_task: bool = True) -> Examples:
        """The examples in a file, which are of the tasks that have been learned."""
        inputs = saved.read("inputs", (None, self.n_inputs), self.dtype)
        labels, tasks = (saved.read(name, (len(inputs),), "int64") for name in ("labels", "tasks"))
        lacking = of_each_task and set(range(len(self.classes))) - set(tasks.tolist())
        if lacking or np.any([tasks < 0, labels < 0]) or not self.classes[tasks, labels].all():
            raise ValueError("its examples do not belong to its tasks")
        return Examples(inputs, labels, tasks)

    @classmethod
    def _checks(cls) -> dict[str, checks.Check]:
        """Of the settings that a file holds."""
        return {name: s.check for name, s in settings.declared(cls).items() if name != "rng"}

    def _convert(self) -> None:
        """Bring every real array to `dtype`, by way of a file in memory."""
        state = self.state()
        real = [k for k, v in state.items() if isinstance(v, np.ndarray) and v.dtype.kind == "f"]
        state |= {name: state[name].astype(self.dtype) for name in real}
        npz.write(file := io.BytesIO(), type(self).__name__, VERSION, state)
        with npz.reading(file, type(self).__name__, VERSION) as saved:
            self.restore(saved)

    def _check_weights(self) -> None:
        """The last step can ruin them, with no later gradient to show it."""
        for name, value in self.state().items():
            if isinstance(value, np.ndarray) and value.dtype.kind == "f" and name != "second":
                self._check_finite(np.vdot(value, value))  # Adam's second moments are squares.

    def _check_finite(self, values: ArrayLike) -> None:
        if not np.isfinite(values).all():
            raise FloatingPointError(
                f"{type(self).__name__} diverged on task {len(self.classes) - 1}: "
                "lower its rates or any penalty's strength, or scale the inputs down"
            )

    def _inputs(self, inputs: ArrayLike) -> tuple[Array, Names]:
        inputs, names = columns.by_name("inputs", inputs, self._columns, self.n_inputs, self.dtype)
        array = checks.finite_array("inputs", inputs, self.dtype)
        if array.ndim != 2 or array.shape[1] != self.n_inputs:
            raise ValueError(f"inputs must have shape (N, {self.n_inputs}), not {array.shape}")
        return np.ascontiguousarray(array), names  # BLAS rounds differently on other layouts.
