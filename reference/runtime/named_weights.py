"""Weights as users see them: weight_0, bias_0, …, head, step_size and l1, the last two γ and ω."""

from collections.abc import Mapping, Sequence
from itertools import count, pairwise, takewhile

import numpy as np
from numpy.typing import ArrayLike

from reference import forward_mode, mlp, pln, reverse_mode, window
from reference.backend import Array, to_host
from reference.model import Arrays
from reference.runtime import checks


def meta_gradient(
    weights: Mapping[str, ArrayLike], states: ArrayLike, targets: ArrayLike, mode: str = "reverse"
) -> tuple[float | Array, Arrays]:
    """One window's loss, and its gradient in every weight but the head (Javed 2020, Eq. 4.1).

    states: (k, n).  targets: (k,).  If the weights have a first axis of runs, so have the results.
    It is computed in float64, in "reverse" or "forward" mode.
    """
    checks.choice("mode", mode, ("reverse", "forward"))
    given = checked(weights, _shapes_implied(weights), "float64")
    head, rule = given["head"], pln.Rule(given["step_size"], given["l1"])
    layers = [mlp.Layer(given[f"weight_{i}"], given[f"bias_{i}"]) for i in _layer_numbers(given)]
    runs, sizes = head.shape[:-1], [*(layer.weight.shape[-2] for layer in layers), head.shape[-1]]
    targets = checks.finite_array("targets", targets)
    states = to_host(checks.states_of_runs(states, runs, sizes[0], "float64", targets.ndim == 1))
    targets = to_host(checks.targets(targets, states.shape[:-1], "float64"))
    states = np.broadcast_to(states, (*runs, *states.shape[-2:]))
    targets = np.broadcast_to(targets, states.shape[:-1])
    if not targets.size:
        raise ValueError("states must hold at least one step")

    trace = window.forward(layers, head, rule, states, targets)
    gradient = mlp.Network(np.zeros((*runs, mlp.count_parameters(sizes))), sizes)
    if mode == "reverse":
        step_size, l1, _ = reverse_mode.gradient(layers, trace, gradient.layers)
    else:
        steps = zip(np.moveaxis(states, -2, 0), np.moveaxis(targets, -1, 0), strict=True)
        whole = forward_mode.gradient(layers, head, rule, steps).d_loss[..., 0].T
        gradient.flat[...], step_size, l1 = np.split(whole, [-2 * sizes[-1], -sizes[-1]], axis=-1)
    loss = window.loss(trace)
    gradients = name_layers(gradient.layers) | {"step_size": step_size, "l1": l1}
    return loss if runs else float(loss), gradients


def name_layers(layers: Sequence[mlp.Layer]) -> Arrays:
    """weight_0, bias_0, weight_1 and so on; not copies."""
    return {
        f"{part}_{i}": array
        for i, layer in enumerate(layers)
        for part, array in layer._asdict().items()
    }


def checked(
    weights: Mapping[str, ArrayLike], shapes: Mapping[str, tuple[int, ...]], dtype: str
) -> Arrays:
    """Weights on the host, if they have just these names and shapes, and can be learned from."""
    _check_mapping(weights)
    if weights.keys() != shapes.keys():
        missing = ", ".join(name for name in shapes if name not in weights)
        extra = ", ".join(str(name) for name in weights if name not in shapes)
        faults = []
        if missing:
            faults.append(f"lacks {missing}")
        if extra:
            faults.append(f"has no use for {extra}")
        raise ValueError(f"weights {' and '.join(faults)}; it needs {', '.join(shapes)}")
    arrays = {name: to_host(checks.finite_array(name, weights[name], dtype)) for name in shapes}
    for name, array in arrays.items():
        if array.shape != shapes[name]:
            is_of_layer = name.startswith(("weight_", "bias_"))
            hint = "; a weight is (fan_in, fan_out)" if is_of_layer else ""
            raise ValueError(f"{name} must have shape {shapes[name]}, not {array.shape}{hint}")
    for name, allowed in ("step_size", "(0, inf)"), ("l1", "[0, inf)"), ("mean_square", "(0, inf)"):
        if name in arrays:
            checks.number(f"every entry of {name}", arrays[name].min(), allowed)
    return arrays


def like(weights: Mapping[str, ArrayLike], now: Arrays, batched: bool) -> Arrays:
    """Checked weights to replace those there `now`. A batch takes one run's weights for all."""
    _check_mapping(weights)
    for_all = batched and checks.finite_array("bias_0", weights.get("bias_0", 0)).ndim == 1
    shapes = {name: array.shape[for_all:] for name, array in now.items()}
    clean = checked(weights, shapes, now["bias_0"].dtype.name)
    return {name: np.broadcast_to(array, now[name].shape) for name, array in clean.items()}


def _check_mapping(weights: object) -> None:
    if not isinstance(weights, Mapping):
        raise TypeError(f"weights must be a dict of arrays by name, not {type(weights).__name__}")


def _layer_numbers(weights: Mapping[str, object]) -> list[int]:
    return list(takewhile(lambda i: f"weight_{i}" in weights, count()))


def _shapes_implied(weights: Mapping[str, ArrayLike]) -> dict[str, tuple[int, ...]]:
    """What every shape must be, given the first matrix and the width of each."""
    _check_mapping(weights)
    names = [f"weight_{i}" for i in _layer_numbers(weights)]
    matrices = [checks.finite_array(name, weights[name]).shape for name in names]
    if not matrices or any(len(shape) not in (2, 3) or 0 in shape for shape in matrices):
        raise ValueError("weights must hold matrices weight_0, weight_1, …, each (fan_in, fan_out)")
    runs, sizes = matrices[0][:-2], [matrices[0][-2], *(shape[-1] for shape in matrices)]
    shapes: dict[str, tuple[int, ...]] = {}
    for i, (fan_in, fan_out) in enumerate(pairwise(sizes)):
        shapes |= {f"weight_{i}": (*runs, fan_in, fan_out), f"bias_{i}": (*runs, fan_out)}
    return shapes | dict.fromkeys(("head", "step_size", "l1"), (*runs, sizes[-1]))
