"""OML as first published (Javed and White 2019): learn features on which online descent is safe.

The head follows a correlated trajectory. The outer loss is then taken on held-out samples of the
whole problem, so forgetting raises it. The thesis instead sums the losses along the way.

The network's last layer is the head W, its bias included, and the layers below give features r.
"""

import numpy as np

from reference import mlp
from reference.backend import Array
from reference.continual.losses import SQUARED_ERROR, Loss
from reference.continual.maml import Batch
from reference.mlp import Network


def features(network: Network, inputs: Array) -> tuple[Array, list[Array]]:
    """r with a 1 appended for the head's bias, (..., d + 1), and the encoder's activations."""
    activations = mlp.forward(network.layers[:-1], inputs)
    return np.insert(activations[-1], activations[-1].shape[-1], 1, axis=-1), activations


def head(network: Network) -> Array:
    """W: (d + 1, m), a view."""
    d, m = network.sizes[-2:]
    return network.flat[-(d + 1) * m :].reshape(d + 1, m)


def follow(
    first: Array,
    batches: Array,
    targets: Array,
    rate: float,
    loss: Loss = SQUARED_ERROR,
    clip: float | None = None,
) -> list[Array]:
    """[W₀, ..., Wₙ], where  Wₜ₊₁ = Wₜ − α Rₜᵀ Eₜ,  and Eₜ is the loss's gradient at Rₜ Wₜ.

    batches, R: (n, k, d).  targets: (n, k, m), or labels (n, k).  With `clip`, each entry of
    Rₜᵀ Eₜ is kept within ±clip. The authors' corrected code does so, at 10.
    """
    heads = [first]
    for r, y in zip(batches, targets, strict=True):
        step = rate * r.T @ loss.gradient(r @ heads[-1], y)
        heads.append(heads[-1] - (step if clip is None else step.clip(-rate * clip, rate * clip)))
    return heads


def through_head(
    first: Array,
    r: Array,
    targets: Array,
    held_out: Array,
    rate: float,
    loss: Loss,
    clip: float | None = None,
) -> tuple[Array, Array]:
    """The gradients of Wₙ's loss on the held-out samples: in all the features, and in W₀.

    With Λ the gradient of Wₜ₊₁, and D the loss's curvature times Rₜ Λ, each step gives, from the
    last to the first,

        R̄ₜ = −α (Eₜ Λᵀ + D Wₜᵀ)        Λ ← Λ − α Rₜᵀ D.

    An entry that was clipped passes nothing back: in D and R̄ₜ, its Λ counts as zero.

    r: (n k + N, d), the trajectory's and then the held-out samples'.  Their targets: (n, k, ...)
    and (N, ...).
    """
    n, k = targets.shape[:2]
    grad_r = np.empty_like(r)
    batches, grad_batches = (array[: n * k].reshape(n, k, -1) for array in (r, grad_r))
    *heads, last = follow(first, batches, targets, rate, loss, clip)

    grad_outputs = loss.gradient(r[n * k :] @ last, held_out)
    grad_r[n * k :], grad_head = grad_outputs @ last.T, r[n * k :].T @ grad_outputs
    for t in reversed(range(n)):
        outputs = batches[t] @ heads[t]
        errors = loss.gradient(outputs, targets[t])
        free = grad_head if clip is None else grad_head * (abs(batches[t].T @ errors) <= clip)
        moved = loss.curvature(outputs, batches[t] @ free)
        grad_batches[t] = -rate * np.hstack([errors, moved]) @ np.hstack([free, heads[t]]).T
        grad_head = grad_head - rate * batches[t].T @ moved
    return grad_r, grad_head


def gradient(
    network: Network,
    trajectory: Batch,
    held_out: Batch,
    rate: float,
    loss: Loss = SQUARED_ERROR,
    clip: float | None = None,
) -> Array:
    """The gradient (P,) of Wₙ's loss on `held_out`, in the encoder and in W₀.

    trajectory: inputs (n, k, inputs) and targets (n, k, m).  held_out: (N, inputs) and (N, m).
    """
    r, activations = features(network, np.vstack([*trajectory[0], held_out[0]]))
    grad = network.zeros_like()
    grad_r, head(grad)[...] = through_head(
        head(network), r, trajectory[1], held_out[1], rate, loss, clip
    )
    mlp.vjp(network.layers[:-1], activations, grad_r[:, :-1], grad.layers[:-1])
    return grad.flat
