"""OML and LwB as people get them wrong. With no slips, each function here is right."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from reference.backend import Array
from reference.crosscheck import wrong_kernels
from reference.crosscheck.arrays import layers_of, named
from reference.crosscheck.autodiff import Node
from reference.crosscheck.operation import Arrays, Slips
from reference.crosscheck.wrong_kernels import Moments

_INHERITED = (*wrong_kernels.WINDOW_SLIPS, *wrong_kernels.ADAM_SLIPS)
OML_SLIPS = (
    "head_in_outer_step/carried", "head_in_outer_step/first",
    "state_lost_at_boundary/head", "state_lost_at_boundary/moments", *_INHERITED,
)  # fmt: skip
LWB_SLIPS = (
    "accepts_ties", "predicts_with_proposal", "optimizer_not_restored",
    "shared_head/both_update", "shared_head/borrowed", "shared_head/kept", "shared_head/taken",
    *_INHERITED,
)  # fmt: skip
_OF_REGRESSION = ("half_loss/outer", "l2_for_l1", "sign_of_zero", "relu", "adam", "weight_decay")
SGD_SLIPS = ("loss_after_update", *(s for s in _INHERITED if s.startswith(_OF_REGRESSION)))
ER_SLIPS = ("head_in_outer_step", *_INHERITED)
RULE = ("step_size", "l1")


@dataclass(frozen=True)
class State:
    """A learner at one moment. Every method returns a new one."""

    inputs: Arrays
    slips: Slips
    values: Arrays
    moments: dict[str, Moments]

    @classmethod
    def first(cls, inputs: Arrays, slips: Slips) -> "State":
        rule = {name: inputs[name] for name in ("head", *(RULE if "step_size" in inputs else ()))}
        slips |= inputs.keys() & {"mean_loss"}  # The convention.
        return cls(inputs, slips, rule | named(layers_of(inputs)), {})

    def window(self, begin: int, length: int) -> Arrays:
        stream = {name: self.inputs[name][begin : begin + length] for name in ("states", "targets")}
        return wrong_kernels.window(self.values | stream, self.slips)

    def regression(self, batch: Array) -> Arrays:
        """The gradients of the mean of e² over these steps, with a head that stands still."""
        stream = {name: self.inputs[name][batch] for name in ("states", "targets")}
        still = dict.fromkeys(RULE, 0 * self.values["head"])
        return wrong_kernels.window(self.values | stream | still, self.slips | {"mean_loss"})

    def with_head(self, head: Array) -> "State":
        return replace(self, values=self.values | {"head": head})

    def descend(self, result: Arrays, rate: Array, spared: Collection[str] = ("head",)) -> "State":
        """Take Adam's step along the gradients in a window's result."""
        values, moments = dict(self.values), dict(self.moments)
        for name, value in self.values.items():
            if name not in spared and not ("no_bias" in self.inputs and "bias" in name):
                logarithmic = name in RULE
                gradient = result[f"grad_{name}"] * (value if logarithmic else 1)
                seen, old = np.log(value) if logarithmic else value, moments.get(name, Moments())
                way, moments[name] = wrong_kernels.adam_direction(
                    seen, gradient, old, self.inputs, self.slips
                )
                values[name] = value * np.exp(-rate * way) if logarithmic else value - rate * way
        return replace(self, values=values, moments=moments)

    def outputs(self, predictions: list[Array]) -> Arrays:
        final = {f"next_{name}": value for name, value in self.values.items()}
        return {"predictions": np.concatenate(predictions)} | final


def oml(inputs: Arrays, slips: Slips) -> Arrays:
    """The operation `oml`."""
    state, k, predictions = State.first(inputs, slips), int(inputs["k"]), []
    head_too = bool(slips & {"head_in_outer_step/carried", "head_in_outer_step/first"})
    for begin in range(0, len(inputs["targets"]), k):
        if "state_lost_at_boundary/head" in slips:
            state = state.with_head(inputs["head"])
        if "state_lost_at_boundary/moments" in slips:
            state = replace(state, moments={})
        result = state.window(begin, k)
        predictions.append(result["predictions"])
        if "head_in_outer_step/first" not in slips:
            state = state.with_head(result["next_head"])
        state = state.descend(result, inputs["learning_rate"], () if head_too else ("head",))
    return state.outputs(predictions)


def online_sgd(inputs: Arrays, slips: Slips) -> Arrays:
    """The operation `online_sgd`."""
    state, predictions = State.first(inputs, slips), []
    penalty = wrong_kernels.Rule(Node(1.0), Node(inputs["l1"]), None, slips)
    for step in np.arange(len(inputs["targets"]))[:, None]:
        result = state.regression(step)
        result["grad_head"] += penalty.decay(Node(state.values["head"])).value
        state = state.descend(result, inputs["learning_rate"], spared=())
        shown = state.regression(step) if "loss_after_update" in slips else result
        predictions.append(shown["predictions"])
    return state.outputs(predictions)


def er_rln(inputs: Arrays, slips: Slips) -> Arrays:
    """The operation `er_rln`."""
    state, k, predictions = State.first(inputs, slips), int(inputs["k"]), []
    rate, spared = (
        inputs["learning_rate"],
        RULE if "head_in_outer_step" in slips else ("head", *RULE),
    )
    for i, replay in enumerate(inputs["replay_indices"].astype(int)):
        result = state.window(i * k, k)
        predictions.append(result["predictions"])
        state = state.with_head(result["next_head"]).descend(
            result, rate, state.values.keys() - RULE
        )
        for batch in replay:
            state = state.descend(state.regression(batch), rate, spared)
    return state.outputs(predictions)


def lwb(inputs: Arrays, slips: Slips) -> Arrays:
    """The operation `lwb`."""
    state, k, m = State.first(inputs, slips), int(inputs["k"]), int(inputs["m"])
    predictions, accepted = [], []
    for cycle, rate in enumerate(inputs["learning_rates"]):
        result = state.window(cycle * (k + m), k)
        state = state.with_head(result["next_head"])
        state, proposal, old, new = _verify(state, state.descend(result, rate), cycle * (k + m) + k)
        shown = new if "predicts_with_proposal" in slips else old
        predictions += [result["predictions"], shown["predictions"]]
        tie = "accepts_ties" in slips and new["loss"] == old["loss"]
        accepted.append(new["loss"] < old["loss"] or tie)
        if "shared_head/kept" in slips:
            proposal = proposal.with_head(state.values["head"])
        if "shared_head/taken" in slips:
            state = state.with_head(proposal.values["head"])
        if "optimizer_not_restored" in slips:
            state = replace(state, moments=proposal.moments)
        state = proposal if accepted[-1] else state
    return {"accepted": np.array(accepted, float)} | state.outputs(predictions)


def _verify(state: State, proposal: State, begin: int) -> tuple[State, State, Arrays, Arrays]:
    """Both networks after the m steps, and the predictions and loss of each."""
    m = int(state.inputs["m"])
    if not state.slips & {"shared_head/both_update", "shared_head/borrowed"}:
        old, new = state.window(begin, m), proposal.window(begin, m)
        return state.with_head(old["next_head"]), proposal.with_head(new["next_head"]), old, new
    head, olds, news = state.values["head"], [], []
    both_update = "shared_head/both_update" in state.slips
    for t in range(begin, begin + m):
        olds.append(state.with_head(head).window(t, 1))
        news.append(proposal.with_head(olds[-1]["next_head"] if both_update else head).window(t, 1))
        head = (news if both_update else olds)[-1]["next_head"]
    old, new = (
        {
            "predictions": np.concatenate([step["predictions"] for step in steps]),
            "loss": np.sum([step["loss"] for step in steps]),
        }
        for steps in (olds, news)
    )
    return state.with_head(head), proposal.with_head(head), old, new
