"""EWC, GEM and V-trace as people get them wrong. With no slips, each function is right."""

import numpy as np

from reference.backend import Array
from reference.continual import ewc, gem, losses, predictor
from reference.crosscheck.arrays import indices, named, network_of
from reference.crosscheck.operation import Arrays, Slips
from reference.mlp import Network

FISHER_SLIPS = (
    "batch_fisher/labels", "batch_fisher/predicted", "batch_fisher/each_class",
    "empirical_fisher/labels", "empirical_fisher/predicted",
    *(f"minibatch_fisher/labels/{size}" for size in (2, 3, 4, 5, 8, 10, 16, 32, "half")),
)  # fmt: skip
PENALTY_SLIPS = ("aliased_anchor", "aliased_anchor/latest", "doubled_penalty")
PROJECTION_SLIPS = (
    "projects_without_conflict/programme", "projects_without_conflict/every_memory",
    "projects_without_conflict/mean_memory",
)  # fmt: skip
VTRACE_SLIPS = ("untruncated_ratio/rho", "untruncated_ratio/c", "one_step_advantage")
RESET_SLIPS = [f"bootstraps_across_reset/{x}" for x in ("value", "trace", "both", "advantage")]


def fisher(inputs: Arrays, slips: Slips) -> Arrays:
    """The operation `ewc_fisher`."""
    for size in (slip.split("/")[2] for slip in slips if slip.startswith("minibatch_fisher")):
        k = len(inputs["labels"])
        starts = range(0, k, b := (k + 1) // 2 if size == "half" else int(size))
        batches = ({x: inputs[x][i : i + b] for x in ("inputs", "labels")} for i in starts)
        each = [fisher(inputs | batch, frozenset(["batch_fisher/labels"])) for batch in batches]
        return {name: np.mean([part[name] for part in each], axis=0) for name in each[0]}
    network, forms = network_of(inputs), {slip.split("/")[1] for slip in slips}
    activations = predictor.forward(network, inputs["inputs"])
    weights = p = losses.softmax(activations[-1])
    if "labels" in forms or "predicted" in forms:
        labels = inputs["labels"] if "labels" in forms else p.argmax(axis=1)
        weights = losses.one_hot(labels, p.shape[1]).astype(float)

    def squared(scores: Array) -> Array:
        return predictor.backward(network, activations, scores / len(p)) ** 2

    classes = np.eye(p.shape[1])
    if "batch_fisher/each_class" in slips:
        total = sum(
            share * squared(c - p) for c, share in zip(classes, p.mean(axis=0), strict=True)
        )
    elif any(slip.startswith("batch_fisher") for slip in slips):
        total = squared(weights - p)
    else:
        squares = [h**2 for h in activations]
        total = 0
        for c, weight in zip(classes, weights.T, strict=True):
            deltas = predictor.deltas(network, activations, c - p)
            weighted = [weight[:, None] / len(p) * delta**2 for delta in deltas]
            total += predictor.collect(network.sizes, squares, weighted)
    return named(Network(np.asarray(total), network.sizes).layers, "fisher_")


def penalty(inputs: Arrays, slips: Slips) -> Arrays:
    """The operation `ewc_penalty`."""
    parameters, anchors = inputs["parameters"], inputs["anchors"].copy()
    if "aliased_anchor" in slips:
        anchors[:] = parameters
    if "aliased_anchor/latest" in slips:
        anchors[:] = anchors[-1]
    strength = float(inputs["strength"]) * (1 + ("doubled_penalty" in slips))
    springs = parameters, anchors, inputs["fishers"], strength
    return {"penalty": ewc.penalty(*springs), "gradient": ewc.penalty_gradient(*springs)}


def projection(inputs: Arrays, slips: Slips) -> Arrays:
    """The operation `gem_projection`."""
    gradient, memories = inputs["gradient"], inputs["memory_gradients"]
    settings = float(inputs["margin"]), float(inputs["ridge"])
    if "projects_without_conflict/programme" in slips:
        return {"projected": gradient + gem.multipliers(gradient, memories, *settings) @ memories}
    if "projects_without_conflict/mean_memory" in slips:
        memories = memories.mean(axis=0, keepdims=True)
    if slips:
        return {"projected": gradient - np.linalg.lstsq(memories.T, gradient)[0] @ memories}
    return {"projected": gem.project(gradient, memories, *settings)}


def vtrace(inputs: Arrays, slips: Slips) -> Arrays:
    """The operation `vtrace`."""
    values, rewards, discounts = inputs["values"], inputs["rewards"], inputs["discounts"]
    rho, c = (
        np.minimum(
            inputs["ratios"], np.inf if f"untruncated_ratio/{x}" in slips else inputs[f"max_{x}"]
        )
        for x in ("rho", "c")
    )
    targets = values.copy()
    for t in reversed(range(len(rewards))):
        targets[t] += rho[t] * (rewards[t] + discounts[t] * values[t + 1] - values[t])
        targets[t] += discounts[t] * c[t] * (targets[t + 1] - values[t + 1])
    ahead = values[1:] if "one_step_advantage" in slips else targets[1:]
    return {
        "targets": targets[:-1],
        "advantages": rho * (rewards + discounts * ahead - values[:-1]),
    }


def joined(inputs: Arrays, slips: Slips = frozenset()) -> Arrays:
    """The inputs of `vtrace_episodes` as those of `vtrace`.

    Where the trace is cut, the discount is 0, and the bootstrap is added to the reward.
    """
    forms = {slip.removeprefix("bootstraps_across_reset/") for slip in slips}
    ended, limited = (indices(name, inputs, 2) == 1 for name in ("terminated", "truncated"))
    ended |= limited & ("time_limit_as_termination" in slips)
    values = np.append(inputs["values"], inputs["next_values"][-1])
    ahead = values[1:] if forms & {"value", "both"} else inputs["next_values"]
    carried = ~limited | bool(forms & {"trace", "both"})
    discounts = inputs["discount"] * ~ended
    rewards = inputs["rewards"] + discounts * (ahead - carried * values[1:])
    return inputs | {"values": values, "rewards": rewards, "discounts": discounts * carried}


def vtrace_episodes(inputs: Arrays, slips: Slips) -> Arrays:
    """The operation `vtrace_episodes`."""
    outputs = vtrace(joined(inputs, slips), slips)
    if "bootstraps_across_reset/advantage" in slips:
        ahead = np.append(outputs["targets"][1:], inputs["next_values"][-1])
        returns = inputs["rewards"] + inputs["discount"] * (1 - inputs["terminated"]) * ahead
        rho = np.minimum(inputs["ratios"], inputs["max_rho"])
        outputs["advantages"] = rho * (returns - inputs["values"])
    return outputs
