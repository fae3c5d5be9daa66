"""What OML is compared with: Javed 2020, Section 4.3.1.

Random-RLN and ER-RLN are `oml.run` with another function in the place of `oml.learn`. Online-SGD
has no window: at each step it calls `regression`, and then `online_sgd`.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from reference import mlp, oml, pln, reverse_mode, window
from reference.backend import Array, namespace
from reference.model import Arrays, Model, Optimizer


class Regressor(NamedTuple):
    """Online-SGD's weights, which include no γ or ω; also a gradient of them."""

    network: mlp.Network
    head: Array  # (..., d)

    def arrays(self) -> Arrays:
        """Every array, by name; not copies."""
        return self.network.arrays() | {"head": self.head}


class Fit(NamedTuple):
    """Everything that a batch of B samples computed, with a head that stands still."""

    activations: list[Array]
    errors: Array  # (..., B, 1)
    predictions: Array  # (..., B)


def regression(layers: Sequence[mlp.Layer], head: Array, states: Array, targets: Array) -> Fit:
    """e = U_φ(s) · W − y.   head: (..., d).  states: (..., B, n).  targets: (..., B)."""
    activations = mlp.forward(layers, states)
    predictions = pln.predict(head[..., None, :], activations[-1])
    return Fit(activations, predictions - targets[..., None], predictions[..., 0])


def regression_gradient(
    layers: Sequence[mlp.Layer], head: Array, fit: Fit, out: Sequence[mlp.Layer]
) -> Array:
    """Of the mean of e²: write the layers' gradient into `out`, and return the head's."""
    features, grad_errors = fit.activations[-1], fit.errors * (2 / fit.errors.shape[-2])
    grad_heads, grad_features = pln.predict_vjp(head[..., None, :], features, grad_errors)
    mlp.vjp(layers, fit.activations, grad_features, out)
    return grad_heads.sum(axis=-2)


def online_sgd(
    model: Regressor, optimizer: Optimizer, fit: Fit, l1: float, out: mlp.Network
) -> None:
    """The optimiser moves both network and head down  e² + ω ‖W‖₁.  `out` takes the gradient."""
    grad_head = regression_gradient(model.network.layers, model.head, fit, out.layers)
    grad_head += l1 * namespace(model.head).sign(model.head)
    optimizer.step(model.arrays(), Regressor(out, grad_head).arrays())


def random_rln(model: Model, optimizer: Optimizer, trace: window.Trace) -> None:
    """The network stays as it was drawn. γ and ω follow the meta-gradient, as in OML."""
    _, grad_rule = reverse_mode.through_head(trace)
    oml.descend(model, optimizer, model.rule_gradient(grad_rule))
    model.head[...] = trace.heads[-1]


def er_rln(
    model: Model,
    optimizer: Optimizer,
    trace: window.Trace,
    batches: Iterable[tuple[Array, Array]],
    out: mlp.Network,
) -> None:
    """As Random-RLN; then the network alone learns, through the current head, from each batch.

    A batch is states and targets drawn from a buffer of the latest samples. `out` takes gradients.
    """
    random_rln(model, optimizer, trace)
    for states, targets in batches:
        fit = regression(model.network.layers, model.head, states, targets)
        regression_gradient(model.network.layers, model.head, fit, out.layers)
        optimizer.step(model.network.arrays(), out.arrays())
