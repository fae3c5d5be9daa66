"""Conventions and fixed inputs: the ways in which right code may depart from a contract.

An operation's functions find the conventions in force among their inputs, and its recipes among
their values.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from reference.crosscheck import families, results
from reference.crosscheck.arrays import count_layers
from reference.crosscheck.operation import OWN, Arrays, Case, Operation, Slips
from reference.runtime import checks

MAX_RUNS = 256
CONVENTIONS = {
    "log_rule": ({"step_size"}, "The gradients are those of log γ and log ω."),
    "no_bias": ({"bias_{i}"}, "The outputs are those of a network without biases."),
    "mean_loss": ({"states", "step_size"}, "The loss is a mean over the window."),
    "shared_l1": ({"step_size"}, "One ω serves all features."),
    "inner_clip": ({"trajectory_inputs"}, "Each entry of the inner gradient is clipped to ±10."),
}
"""For each convention, the inputs that an operation must have for it to apply, and its meaning."""


def conventions_of(operation: Operation) -> list[str]:
    return [name for name, (needs, _) in CONVENTIONS.items() if needs <= set(operation.contract)]


def adapted(
    name: str, conventions: Sequence[str] = (), fixed: Any = None, runs: int | None = None
) -> Operation:
    """The operation of this name, whose answers, variants and cases follow these options."""
    operation = families.find(name)
    chosen = [conventions] if isinstance(conventions, str) else list(conventions or ())
    fixed = {} if fixed is None else fixed
    if not isinstance(fixed, Mapping):
        raise TypeError(f"fixed must be a dict of numbers, not {fixed!r}")
    vectors = [x for x in operation.contract if operation.kind(x).fixable]
    for what, given, known in (
        ("convention", chosen, conventions_of(operation)),
        ("input to fix", fixed, operation.scalars + vectors),
    ):
        if unknown := [x for x in given if x not in known]:
            raise ValueError(f"{name} has no {what} called {unknown[0]!r}; it has {known}")
    intervals = {x: operation.kind(x).interval or "(-inf, inf)" for x in fixed}
    values = {x: checks.number(x, np.asarray(fixed[x]).tolist(), intervals[x]) for x in fixed}
    if runs is not None:
        runs = int(checks.number("runs", checks.integer("runs", runs), f"[1, {MAX_RUNS}]"))
        if name not in families.OF_THESIS:
            raise ValueError(f"runs is for the thesis's operations, and {name} is not one")
    if "log_rule" in chosen and min(values.get("step_size", 1), values.get("l1", 1)) <= 0:
        raise ValueError("step_size and l1 must be above 0 under the convention log_rule")
    in_force = tuple(x for x in CONVENTIONS if x in chosen)
    recipes = [
        replace(recipe, values={**recipe.values, **values, **dict.fromkeys(in_force, 1.0)})
        for recipe in operation.recipes
        if not ((recipe.trait == "no_l1" and "log_rule" in chosen) or values.keys() & recipe.shows)
    ]
    return replace(
        operation,
        compute=partial(_under, in_force, operation.compute),
        wrong=partial(_under, in_force, operation.wrong),
        recipes=recipes,
        slips=[slip for slip in operation.slips if slip not in in_force],
        conventions=in_force,
        fixed=values,
        runs=runs,
    )


def breach(operation: Operation, inputs: Arrays) -> str | None:
    """Why these inputs do not suit the operation's options, if they do not."""
    for name, x in inputs.items():
        if name in operation.fixed and not np.allclose(x, operation.fixed[name], 2**-23, 0):
            return f"{name} is not at its fixed value, {operation.fixed[name]}"
        if "no_bias" in operation.conventions and name.startswith("bias") and x.any():
            return f"{name} must be zero under the convention no_bias"
        if "log_rule" in operation.conventions and name in ("step_size", "l1") and x.min() <= 0:
            return f"{name} must be above 0 under the convention log_rule"
        if "shared_l1" in operation.conventions and name == "l1" and np.ptp(x, axis=-1).any():
            return "l1 must have equal entries under the convention shared_l1"
    return None


def with_one_l1(case: Case) -> Case:
    """One run's case, changed if need be to suit `shared_l1`. Every ω becomes the first."""
    l1 = case.inputs["l1"]
    if not np.ptp(l1):
        return case
    inputs = case.inputs | {"l1": np.full_like(l1, l1[0])}
    return replace(case, name=f"{case.name}_one_l1", inputs=inputs)


def own_case(operation: Operation, inputs: Any) -> Case:
    """A user's arrays, from any library. What the options decide may be left out."""
    if isinstance(inputs, Mapping):
        inputs = {name: results.on_host(x) for name, x in inputs.items()}
        inputs = {x: v for x, v in operation.fixed.items() if not operation.kind(x).axes} | inputs
        for i in range(count_layers(inputs) if "no_bias" in operation.conventions else 0):
            shape = np.shape(inputs.get(f"weight_{i}", 0))
            inputs.setdefault(f"bias_{i}", np.zeros(shape[:-2] + shape[-1:]))
    arrays = {name: x.copy() for name, x in operation.clean(inputs).items()}
    if reason := breach(operation, arrays):
        raise ValueError(reason)
    return Case(OWN, "the arrays that you gave", arrays, "bfloat16")


def _under(
    conventions: Sequence[str], function: Callable[..., Arrays], inputs: Arrays, *slips: Slips
) -> Arrays:
    """An operation's outputs, or a variant's, under these conventions."""
    unbiased = "no_bias" in conventions
    given = {name: 0 * x if unbiased and "bias" in name else x for name, x in inputs.items()}
    if "shared_l1" in conventions:  # A probe may have moved the entries apart.
        given["l1"] = 0 * given["l1"] + given["l1"][0]
    outputs = function(given | dict.fromkeys(conventions, np.ones(())), *slips)
    for name, x in outputs.items():
        if "log_rule" in conventions and name in ("grad_step_size", "grad_l1"):
            x = x * given[name.removeprefix("grad_")]
        if "mean_loss" in conventions and name.startswith(("loss", "grad_")):
            x = x / len(inputs["targets"])
        if "shared_l1" in conventions and name == "grad_l1":
            x = x.sum()
        if "shared_l1" in conventions and name == "next_l1":
            x = x[0]
        outputs[name] = x
    return {name: x for name, x in outputs.items() if not (unbiased and "bias" in name)}
