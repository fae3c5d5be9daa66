"""The gradient through an inner loop of plain descent, for MAML and for OML as first published.

With no slips it is right. The two differ in the batches, and in which parameters adapt:

    θⱼ₊₁ = θⱼ − α M ⊙ ∇Lⱼ(θⱼ)        λⱼ = λⱼ₊₁ − α ∇²Lⱼ(θⱼ) (M ⊙ λⱼ₊₁)

where M is 1 for a parameter that adapts, and λⱼ is the outer loss's gradient in θⱼ.
"""

import numpy as np

from reference.backend import Array
from reference.continual import losses, predictor
from reference.continual.maml import Batch
from reference.crosscheck.arrays import indices, learned, named, network_of, whole
from reference.crosscheck.operation import Arrays, Slips
from reference.crosscheck.wrong_kernels import MLP_SLIPS
from reference.mlp import Network

_GRAPH = ("first_order", "truncated", "stale_prediction/first", "stale_prediction/previous")
SQUARED_SLIPS = ("half_loss/inner", "half_loss/outer", "half_loss/both", "mean_loss/outputs")
MAML_SLIPS = (*_GRAPH, *SQUARED_SLIPS)
HEAD_SLIPS = (
    *_GRAPH,
    *MLP_SLIPS,
    *("first_order/head", "truncated/carry", "truncated/last", "detached_features"),
    *("head_partly_adapted/bias", "head_partly_adapted/weight", "encoder_adapted"),
    *("batched_head_step/mean", "batched_head_step/sum"),
)


def outputs(inputs: Arrays, slips: Slips = frozenset()) -> Arrays:
    """The operations `maml_gradient`, `oml_2019` and `oml_2019_classes`."""
    if slips & set(MLP_SLIPS):  # A sum that is just above zero has the slope 1.
        lifted = {name: x + 1e-100 * name.startswith("bias") for name, x in inputs.items()}
        on, off = (outputs(x, slips - set(MLP_SLIPS)) for x in (lifted, inputs))
        return {n: (x + off[n]) / 2 if MLP_SLIPS[1] in slips else x for n, x in on.items()}
    path, rate = [network_of(inputs)], float(inputs["learning_rate"])
    loss, batches, held_out = _problem(inputs, path[0].sizes[-1])
    mask, weight = _adapting(path[0], inputs, slips), 1.0
    if "mean_loss/outputs" in slips:
        rate, weight = rate / path[0].sizes[-1], 1 / path[0].sizes[-1]
    rate /= 2 if slips & {"half_loss/inner", "half_loss/both"} else 1
    weight /= 2 if slips & {"half_loss/outer", "half_loss/both"} else 1
    if slips & {"batched_head_step/mean", "batched_head_step/sum"}:
        rate *= len(batches) if "batched_head_step/sum" in slips else 1
        xs, ys = zip(*batches, strict=True)
        batches = [(np.concatenate(xs), np.concatenate(ys))]
    last = (
        0
        if "stale_prediction/first" in slips
        else -1
        if "stale_prediction/previous" in slips
        else None
    )
    for batch in batches[:last]:
        step = rate * mask * predictor.gradient(path[-1], *batch, loss)
        path.append(Network(path[-1].flat - step, path[-1].sizes))

    grad = weight * predictor.gradient(path[-1], *held_out, loss)
    depth = 0 if slips & {"first_order", "first_order/head"} else len(path) - 1
    for j in range(depth)[::-1][: 1 if slips & {"truncated", "truncated/last"} else None]:
        moved = rate * predictor.hessian_vector(path[j], *batches[j], loss, mask * grad)
        grad = grad * (1 - mask) if "truncated/carry" in slips else grad
        grad = grad - (mask * moved if "detached_features" in slips else moved)
    if "first_order/head" in slips or ("truncated/last" in slips and depth > 1):
        grad = grad * (1 - mask)
    value = weight * loss.value(predictor.outputs(path[-1], held_out[0]), held_out[1])
    return {"loss": value} | named(Network(grad, path[0].sizes).layers, "grad_")


def _problem(inputs: Arrays, n_outputs: int) -> tuple[losses.Loss, list[Batch], Batch]:
    """The loss, the batch of each inner step, and the batch of the outer loss."""

    def part(name: str) -> Batch:
        if f"{name}_labels" in inputs:
            return inputs[f"{name}_inputs"], indices(f"{name}_labels", inputs, n_outputs)
        return inputs[f"{name}_inputs"], inputs[f"{name}_targets"]

    loss = losses.CROSS_ENTROPY if "held_out_labels" in inputs else losses.SQUARED_ERROR
    if "train_inputs" in inputs:
        return loss, [part("train")] * whole("k", inputs), part("validation")
    return loss, list(zip(*part("trajectory"), strict=True)), part("held_out")


def _adapting(network: Network, inputs: Arrays, slips: Slips) -> Array:
    """M, as one vector."""
    mask = learned(network, inputs)
    for weight, bias in mask.layers[:-1]:
        if "train_inputs" not in inputs and "encoder_adapted" not in slips:
            weight[...] = bias[...] = 0
    for part, array in mask.layers[-1]._asdict().items():
        array *= f"head_partly_adapted/{part}" not in slips
    return mask.flat
