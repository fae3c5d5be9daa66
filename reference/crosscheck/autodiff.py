"""Just enough automatic differentiation to write a wrong variant as its forward pass alone."""

from collections.abc import Callable
from itertools import count
from typing import Any

import numpy as np

from reference.backend import Array

_clock = count()


class Node:
    """A scalar or a vector that remembers what it was computed from."""

    def __init__(self, value: Any, *parents: tuple["Node", Callable[[Array], Any]]) -> None:
        self.value, self.parents, self.time = value, parents, next(_clock)
        self.grad = np.zeros(np.shape(value))

    def __add__(self, other: "Node") -> "Node":
        return Node(self.value + other.value, (self, np.positive), (other, np.positive))

    def __sub__(self, other: "Node") -> "Node":
        return Node(self.value - other.value, (self, np.positive), (other, np.negative))

    def __mul__(self, other: "Node") -> "Node":
        a, b = self.value, other.value
        return Node(a * b, (self, lambda grad: grad * b), (other, lambda grad: grad * a))

    def __matmul__(self, other: "Node") -> "Node":
        product = self * other
        return Node(product.value.sum(), (product, np.positive))

    def mapped(self, value: Any, slope: Any) -> "Node":
        """An elementwise function of this, given its value and its slope."""
        return Node(value, (self, lambda grad: grad * slope))

    def times(self, factor: float) -> "Node":
        return self.mapped(factor * self.value, factor)

    def detached(self) -> "Node":
        """The same value, as a constant."""
        return Node(self.value)

    def backward(self) -> None:
        """Leave, in the `grad` of everything that this scalar depends on, its gradient."""
        nodes, waiting = {self}, [self]
        while waiting:
            new = {parent for parent, _ in waiting.pop().parents} - nodes
            nodes |= new
            waiting += new
        self.grad += 1
        for node in sorted(nodes, key=lambda node: -node.time):
            for parent, pull in node.parents:
                grad = pull(node.grad)
                parent.grad += grad if parent.grad.ndim else np.sum(grad)
