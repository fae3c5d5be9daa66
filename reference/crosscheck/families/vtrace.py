"""The operations `vtrace` and `vtrace_episodes`."""

from dataclasses import replace

import numpy as np

from reference.continual.vtrace import vtrace
from reference.crosscheck.operation import LIMIT, Arrays, Contract, Input, Operation, Slips
from reference.crosscheck.recipe import MATTERS, Drawn, Recipe

ADVICE = {
    "untruncated_ratio": "an importance ratio is not truncated. Use min(ρ̄, π/μ) and min(c̄, π/μ).",
    "one_step_advantage": "the advantage looks ahead to the value V. Use the V-trace target v.",
    "bootstraps_across_reset": "a step that hits a time limit looks into the next episode. "
    "Bootstrap its target and its advantage from next_values, and cut the trace.",
    "time_limit_as_termination": "a time limit is treated as the end of all reward. "
    "Cut the trace there, but still bootstrap from next_values.",
}


def compute(inputs: Arrays) -> Arrays:
    if len(inputs["values"]) != len(inputs["rewards"]) + 1:
        raise ValueError("values must have one more entry than rewards")
    steps = inputs["values"], inputs["rewards"], inputs["discounts"], inputs["ratios"]
    targets, advantages = vtrace(*steps, float(inputs["max_rho"]), float(inputs["max_c"]))
    return {"targets": targets, "advantages": advantages}


def draw(recipe: Recipe, rng: np.random.Generator) -> Drawn:
    k, ratios = recipe.k, rng.uniform(0.25, 1, recipe.k)
    ratios[::2] += 1.5
    discounts, limits = np.full(k, 0.99), (1.5, 0.75) if recipe.trait == "limits" else (1.0, 1.0)
    if recipe.trait == "terminal":
        discounts[1::3] = 0
    arrays = {"values": rng.normal(size=k + 1), "rewards": rng.normal(size=k), "ratios": ratios}
    arrays |= {"discounts": discounts, "max_rho": np.array(limits[0]), "max_c": np.array(limits[1])}
    return arrays, np.inf


def wrong(inputs: Arrays, slips: Slips) -> Arrays:
    unlimited = [f"max_{x}" for x in ("rho", "c") if f"untruncated_ratio/{x}" in slips]
    inputs = inputs | dict.fromkeys(unlimited, np.array(np.inf))
    outputs = compute(inputs)
    if "one_step_advantage" in slips:  # With c = 0, v − V is ρ (r + γ V′ − V).
        one_step = compute(inputs | {"max_c": np.zeros(())})["targets"]
        outputs["advantages"] = one_step - inputs["values"][:-1]
    return outputs


def joined(inputs: Arrays, slips: Slips = frozenset()) -> Arrays:
    """The inputs of `vtrace_episodes` as those of `vtrace`.

    Where the trace is cut, the discount is 0, and the bootstrap is added to the reward.
    """
    forms = {slip.removeprefix("bootstraps_across_reset/") for slip in slips}
    ended, limited = inputs["terminated"] == 1, inputs["truncated"] == 1
    ended |= limited & ("time_limit_as_termination" in slips)
    values = np.append(inputs["values"], inputs["next_values"][-1])
    ahead = values[1:] if forms & {"value", "both"} else inputs["next_values"]
    carried = ~limited | bool(forms & {"trace", "both"})
    discounts = inputs["discount"] * ~ended
    rewards = inputs["rewards"] + discounts * (ahead - carried * values[1:])
    return inputs | {"values": values, "rewards": rewards, "discounts": discounts * carried}


def draw_episodes(recipe: Recipe, rng: np.random.Generator) -> Drawn:
    inputs, _ = draw(recipe, rng)
    values, ends = inputs["values"], np.zeros((2, recipe.k))
    ends[0], ends[1, 1::4] = inputs.pop("discounts") == 0, 1
    ahead = np.where(ends.any(axis=0), rng.normal(size=recipe.k), values[1:])
    if recipe.trait == "time_limit":
        ends[1] = np.arange(recipe.k) == 1
        ahead = np.where(np.arange(recipe.k) < 2, 1.0, 100.0)
        values = np.append(ahead, 100)
    inputs |= {"values": values[:-1], "next_values": ahead, "discount": np.array(0.99)}
    return inputs | {"terminated": ends[0], "truncated": ends[1]}, np.inf


def wrong_episodes(inputs: Arrays, slips: Slips) -> Arrays:
    outputs = wrong(joined(inputs, slips), slips)
    if "bootstraps_across_reset/advantage" in slips:
        ahead = np.append(outputs["targets"][1:], inputs["next_values"][-1])
        returns = inputs["rewards"] + inputs["discount"] * (1 - inputs["terminated"]) * ahead
        rho = np.minimum(inputs["ratios"], inputs["max_rho"])
        outputs["advantages"] = rho * (returns - inputs["values"])
    return outputs


_RECIPES = (
    Recipe("k1", "one step", k=1),
    Recipe("k3", "ratios on both sides of the limits"),
    Recipe("k100", "a long trajectory", k=100, coarsest="float16"),
    Recipe("terminal", "episodes that end", k=6, trait="terminal"),
    Recipe("on_policy", "ratios of 1, for the n-step return", trait="on", values={"ratios": 1}),
    Recipe("unequal_limits", "a limit on ρ that is not the limit on c", k=4, trait="limits"),
    MATTERS.showing("max_rho", max_rho=1.25, ratios=4),
    replace(MATTERS, k=2).showing("max_c", max_rho=4, max_c=3, ratios=8),
)
_STEPS: Contract = {"rewards": "k", "ratios": "k", "max_rho": LIMIT, "max_c": LIMIT}
_VTRACE: Contract = {"values": "k+1", **_STEPS, "discounts": Input("k", own=False, fixable=True)}
_IN_TIME = ("targets", "advantages")
_SLIPS = ("untruncated_ratio/rho", "untruncated_ratio/c", "one_step_advantage")
VTRACE = Operation(
    "vtrace", _VTRACE, compute, draw, wrong, _RECIPES, _SLIPS, _IN_TIME, backward=True
)

_FLAGS = Input("k", exact=True, whole=True, interval="[0, 1]")
_ENDS: Contract = {"terminated": _FLAGS, "truncated": _FLAGS}
_RESETS = [f"bootstraps_across_reset/{x}" for x in ("value", "trace", "both", "advantage")]
_LIMIT = Recipe("time_limit", "two episodes; the first hits a time limit", k=4, trait="time_limit")
_PLAIN = {"rewards": 0.0, "ratios": 1.0, "discount": 1.0}
EPISODES = replace(
    VTRACE,
    name="vtrace_episodes",
    contract={"values": "k", "next_values": "k", "discount": LIMIT, **_STEPS, **_ENDS},
    compute=lambda inputs: compute(joined(inputs)),
    draw=draw_episodes,
    wrong=wrong_episodes,
    recipes=(*_RECIPES, replace(_LIMIT, values=_PLAIN), MATTERS.showing("discount", discount=0.75)),
    slips=(*_SLIPS, *_RESETS, "time_limit_as_termination"),
)
