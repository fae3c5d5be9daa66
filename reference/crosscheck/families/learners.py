"""The operations `oml`, `lwb`, `online_sgd` and `er_rln`: whole learners, from given weights."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from reference import adam, baselines, lwb, mlp, oml, pln, proposals, window
from reference.backend import Array, namespace
from reference.crosscheck import margins
from reference.crosscheck.arrays import indices, layers_of, learned, named, network_of, with_values
from reference.crosscheck.autodiff import Node
from reference.crosscheck.families import adam as adams
from reference.crosscheck.families import kernels
from reference.crosscheck.operation import COUNT, LAYERS, SETTING, Contract, Input, Slips
from reference.crosscheck.recipe import MATTERS, THESIS, ZEROS, Drawn, Recipe
from reference.model import Arrays, Model, Optimizer

ADVICE = {
    "head_in_outer_step": "the network's optimiser also moves the head. "
    "Leave the head out of its parameters.",
    "accumulated_gradient": "gradients add up from one update to the next. "
    "Call zero_grad before each backward pass.",
    "accepts_ties": "a proposal with an equal loss is kept. Compare with <, not <=.",
    "predicts_with_proposal": "during verification the proposal predicts. "
    "Until the verdict, the predictions are the original's.",
    "shared_head": "the two networks do not each keep a head of their own. "
    "Copy the head with the network, and keep the winner's.",
    "optimizer_not_restored": "a rejected proposal leaves its mark on Adam's state. "
    "That is a fair reading of the thesis, which LwB offers as restore_optimizer=False. "
    "To match this operation, save the moments and the step count with the network, as a deep "
    "copy: state_dict() gives the live ones.",
}
_INHERITED = ("accumulated_gradient", *kernels.SLIPS, *adams.SLIPS)
_HEAD_MOVED = ("head_in_outer_step/carried", "head_in_outer_step/first")
_LOST = ("state_lost_at_boundary/head", "state_lost_at_boundary/moments")
OML_SLIPS = (*_HEAD_MOVED, *_LOST, *_INHERITED)
_SHARED = [f"shared_head/{form}" for form in ("both_update", "borrowed", "kept", "taken")]
_NOT_RESTORED = ("optimizer_not_restored", "optimizer_not_restored/live")
LWB_SLIPS = ("accepts_ties", "predicts_with_proposal", *_NOT_RESTORED, *_SHARED, *_INHERITED)
_OF_REGRESSION = ("accumulated", "half_loss/outer", "l2", "sign", "relu", "adam", "weight_decay")
SGD_SLIPS = ("loss_after_update", *(s for s in _INHERITED if s.startswith(_OF_REGRESSION)))
ER_SLIPS = ("head_in_outer_step", "accumulated_gradient/of_both_losses", *_INHERITED)

RULE = ("step_size", "l1")
EPSILON = 0.25
"""With a small ε, Adam's first step is the gradient's sign: a kink that no large case avoids."""
RUINOUS = 1e4
"""A learning rate that makes γ overflow in every format."""
VERDICTS = {
    "backtrack": ("reject", "accept", "reject", "accept"),
    "tie": ("accept", "tie"),
    "overflow": ("overflow", "accept"),
}
"""What each cycle of `lwb` is built to end in, by the recipe's trait."""
GAINS = {"epsilon_matters": 1024, "l1_matters": 256, "beta2_near_one": 0.25}
"""Factors on the learning rate, that make up for a large ε or a long run."""


@dataclass(frozen=True)
class Conventional(Optimizer):
    """Adam, on gradients that conventions have scaled.

    With `jitter`, each update also changes every weight by a random share of itself, up to that
    size. It stands for rounding when tolerances are measured.
    """

    factors: dict[str, Array | float] = field(default_factory=dict)
    jitter: tuple[float, np.random.Generator] | None = None

    def step(self, values: Arrays, gradients: Arrays) -> None:
        super().step(values, {name: g * self.factors.get(name, 1) for name, g in gradients.items()})
        if self.jitter and self.rate:
            size, rng = self.jitter
            for name in gradients:
                values[name] *= 1 + size * rng.uniform(-1, 1, values[name].shape)


def build(inputs: Arrays) -> tuple[Model, Optimizer]:
    """Copies of the given parameters, on the device and in the dtype of the inputs."""
    xp = namespace(inputs["head"])
    logs = xp.log(xp.stack([inputs["step_size"], inputs["l1"]]))
    model = Model(network_of(inputs), inputs["head"].copy(), logs, shared_l1="shared_l1" in inputs)
    return model, start_adam(model, inputs)


def start_adam(model: Model | baselines.Regressor, inputs: Arrays) -> Optimizer:
    beta1, beta2, epsilon = (float(inputs[name]) for name in adams.SETTINGS)
    rate = float(inputs.get("learning_rate", 0))
    share = 1 / int(inputs["k"]) if "mean_loss" in inputs else 1
    of_network = learned(model.network, inputs).flat * (1 if "replay_indices" in inputs else share)
    moments = {name: adam.start(array) for name, array in model.arrays().items()}
    factors: dict[str, Array | float] = {"network": of_network, "rule": share}
    optimizer = Conventional(moments, rate, None, (beta1, beta2), epsilon, factors=factors)
    if "jitter" in inputs:
        size, seed = inputs["jitter"]
        return replace(optimizer, jitter=(size, np.random.default_rng(int(seed))))
    return optimizer


def at_rates(rates: Sequence[float]) -> lwb.Propose:
    """Gradient proposals at each of these rates in turn."""
    remaining, unused_rng = iter(rates), np.random.default_rng(0)
    return proposals.Proposer(lambda draft: draft.descend(next(remaining)), (), unused_rng)


def final_state(model: Model | baselines.Regressor) -> Arrays:
    arrays = {"next_head": model.head}
    if isinstance(model, Model):
        arrays |= {"next_step_size": model.rule().step_size, "next_l1": model.rule().l1}
    return arrays | named(model.network.layers, "next_")


def window_length(inputs: Arrays) -> int:
    k = int(inputs["k"])
    if len(inputs["targets"]) % k:
        raise ValueError(f"states must hold whole windows of k = {k} steps")
    return k


def compute_oml(inputs: Arrays) -> Arrays:
    (model, optimizer), k = build(inputs), window_length(inputs)
    predictions = oml.run(model, optimizer, inputs["states"], inputs["targets"], k)
    return {"predictions": predictions} | final_state(model)


def compute_lwb(inputs: Arrays) -> Arrays:
    (model, optimizer), rates = build(inputs), inputs["learning_rates"].tolist()
    k, m, stream = int(inputs["k"]), int(inputs["m"]), (inputs["states"], inputs["targets"])
    if len(inputs["targets"]) != len(rates) * (k + m):
        raise ValueError("states must hold k + m steps for each of the learning_rates")
    predictions, accepted = lwb.run(model, optimizer, at_rates(rates), *stream, k, m)
    return {"predictions": predictions, "accepted": np.array(accepted)} | final_state(model)


def compute_sgd(inputs: Arrays) -> Arrays:
    model, predictions = baselines.Regressor(network_of(inputs), inputs["head"].copy()), []
    optimizer, out = start_adam(model, inputs), model.network.zeros_like()
    for sample in window.split(inputs["states"], inputs["targets"], 1):
        fit = baselines.regression(model.network.layers, model.head, *sample)
        baselines.online_sgd(model, optimizer, fit, float(inputs["l1"]), out)
        predictions.append(fit.predictions)
    return {"predictions": namespace(model.head).concatenate(predictions)} | final_state(model)


def compute_er(inputs: Arrays) -> Arrays:
    (model, optimizer), k = build(inputs), window_length(inputs)
    states, targets, predictions = inputs["states"], inputs["targets"], []
    seen = np.arange(k, len(targets) + 1, k)
    if len(inputs["replay_indices"]) != len(seen) or not inputs["replay_indices"].shape[-1]:
        raise ValueError("replay_indices must hold batches, none empty, for each window")
    replays = indices("replay_indices", inputs, seen[:, None, None])
    for steps, replay in zip(window.split(states, targets, k), replays, strict=True):
        trace, batches = model.unroll(*steps), [(states[i], targets[i]) for i in replay]
        baselines.er_rln(model, optimizer, trace, batches, model.network.zeros_like())
        predictions.append(trace.predictions)
    return {"predictions": namespace(targets).concatenate(predictions)} | final_state(model)


class StreamWriter:
    """Writes a stream as a learner reads it, since the kinks move as it learns."""

    def __init__(self, recipe: Recipe, length: int, rng: np.random.Generator) -> None:
        self.recipe, self.length, self.rng = recipe, length, rng
        self.states: list[Array] = []
        self.targets: list[Array] = []
        self.margin = np.inf
        sample = rng.normal(size=(32, recipe.n_inputs))
        layers, _ = margins.network(replace(recipe, coarsest="float32"), sample, rng)
        rule = margins.rule(recipe, mlp.forward(layers, sample)[-1], 2 * length, 0.4, rng)
        settings = {"k": recipe.k, "beta1": 0.9, "beta2": 0.999, "epsilon": EPSILON}
        self.rate = GAINS.get(recipe.trait, 1) * 0.5 / max(sum(recipe.sizes[:-1]), 8)
        self.start = named(layers) | {name: np.array(float(x)) for name, x in settings.items()}
        self.start["head"] = margins.first_head(recipe, rng)
        self.start |= {"step_size": rule.step_size, "l1": rule.l1}

    def begin(self, **more: Any) -> tuple[Model, Optimizer]:
        """Add inputs, and return the learner that they describe."""
        self.start |= {name: np.array(x, float) for name, x in more.items()}
        self.start = with_values(self.start, self.recipe.values)
        return build({name: np.array(x) for name, x in self.recipe.values.items()} | self.start)

    def track(self, model: Model) -> tuple[Array, Array]:
        """Add a window whose gradient will be taken, and return it."""
        shape = self.recipe.k, self.recipe.n_inputs
        of_states = partial(margins.margins_of_states, model.network.layers)
        states, margin = margins.safest(lambda: self.rng.normal(size=shape), of_states, self.recipe)
        self.margin = min(self.margin, margin)
        return self.extend(states, [model])

    def extend(self, states: Array, models: Sequence[Model]) -> tuple[Array, Array]:
        """Add the states, with targets on which the first model beats the second, if any."""
        features = np.stack([mlp.forward(m.network.layers, states)[-1] for m in models], axis=1)
        rule = pln.Rule(*np.stack([model.rule()[:2] for model in models], axis=1))
        heads, targets, lead = np.stack([model.head for model in models]), [], 0.0
        for feature in features:
            predictions = pln.predict(heads, feature)
            targets.append(self._target(heads, feature, predictions, rule))
            heads = pln.update(heads, feature, predictions - targets[-1], rule)
            lead += abs(predictions[0] - predictions[-1]).item() / len(states)
        if len(models) > 1:
            self.margin = min(self.margin, lead)
        self.states.append(states)
        self.targets += targets
        return states, np.concatenate(targets)

    def inputs(self) -> Drawn:
        stream = {"states": np.concatenate(self.states), "targets": np.concatenate(self.targets)}
        return stream | self.start, self.margin

    def _target(self, heads: Array, features: Array, predictions: Array, rule: pln.Rule) -> Array:
        side = np.sign(predictions[0] - predictions[-1])

        def draw() -> Array:
            miss = margins.near_one(self.rng, 1)
            return predictions[0] + (side * abs(miss) if side else miss)

        def of_target(target: Array) -> Array:
            after = pln.update(heads, features, predictions - target, rule)
            return margins.margins_of_heads(after, self.length).min().reshape(1)

        target, margin = margins.safest(draw, of_target, self.recipe)
        self.margin = min(self.margin, margin)
        return target


def count_updates(recipe: Recipe) -> int:
    """How many windows or cycles a case has."""
    special = {"epsilon_matters": 1, "l1_matters": 1, "beta2_near_one": max(2, 48 // recipe.k)}
    return special.get(recipe.trait, 2 if recipe.k > 10 or recipe.shows else 3)


def draw_oml(recipe: Recipe, rng: np.random.Generator) -> Drawn:
    n_windows = count_updates(recipe)
    length = n_windows * recipe.k
    stream = StreamWriter(recipe, length, rng)
    cuts = sorted({1, recipe.k, length - 1}) if recipe.trait == "cut" else []
    model, optimizer = stream.begin(learning_rate=stream.rate, cuts=cuts)
    for _ in range(n_windows):
        oml.run(model, optimizer, *stream.track(model), recipe.k)
    return stream.inputs()


def draw_lwb(recipe: Recipe, rng: np.random.Generator) -> Drawn:
    usual = ("accept",) * count_updates(recipe) if recipe.shows else ("reject", "accept")
    verdicts = VERDICTS.get(recipe.trait, usual)
    if recipe.run % 2:  # Runs that always agreed would hide one verdict for all.
        verdicts = tuple({"accept": "reject", "reject": "accept"}.get(x, x) for x in verdicts)
    stream = StreamWriter(recipe, len(verdicts) * (recipe.k + recipe.m), rng)
    special = {"tie": 0.0, "overflow": RUINOUS}
    rates = [special.get(verdict, stream.rate * rng.uniform(1, 2)) for verdict in verdicts]
    model, optimizer = stream.begin(m=recipe.m, learning_rates=rates)
    for verdict, rate in zip(verdicts, stream.start["learning_rates"], strict=True):
        tracked = stream.track(model)
        trace = model.unroll(*tracked)
        before = replace(model, head=trace.heads[-1])
        after = before.map(np.copy)
        at_rates([rate])(after, optimizer.map(np.copy), trace, False)
        models = {"reject": [before, after], "accept": [after, before]}.get(verdict, [before])
        verified = stream.extend(rng.normal(size=(recipe.m, recipe.n_inputs)), models)
        states, targets = map(np.concatenate, zip(tracked, verified, strict=True))
        lwb.run(model, optimizer, at_rates([rate]), states, targets, recipe.k, recipe.m)
    return stream.inputs()


def draw_sgd(recipe: Recipe, rng: np.random.Generator) -> Drawn:
    steps = count_updates(replace(recipe, k=1)) if recipe.shows else min(recipe.k, 8)
    stream, l1 = StreamWriter(replace(recipe, k=1), steps, rng), recipe.values.get("l1", 0.25)
    model, optimizer = stream.begin(learning_rate=stream.rate)
    model.rule_values[...] = -np.inf  # To the stream, this is a learner with γ = 0.
    regressor, out = baselines.Regressor(model.network, model.head), model.network.zeros_like()
    for _ in range(steps):
        fit = baselines.regression(model.network.layers, model.head, *stream.track(model))
        baselines.online_sgd(regressor, optimizer, fit, l1, out)
    del stream.start["step_size"], stream.start["k"]
    stream.start["l1"] = np.array(l1)
    return stream.inputs()


def draw_er(recipe: Recipe, rng: np.random.Generator) -> Drawn:
    shape = count_updates(recipe), 1 if recipe.shows else 2, recipe.m
    stream = StreamWriter(recipe, shape[0] * recipe.k, rng)
    model, optimizer = stream.begin(learning_rate=stream.rate, replay_indices=np.zeros(shape))

    def batches(replay: Array) -> Iterator[tuple[Array, Array]]:
        """Each is chosen when it is due, from the samples that are then clear of the kinks."""
        states, targets = np.concatenate(stream.states), np.concatenate(stream.targets)
        draw: Callable[[], Any] = partial(rng.integers, len(states), size=recipe.m)
        for batch in replay:
            clear = margins.margins_of_states(model.network.layers, states)
            batch[:], margin = margins.safest(draw, clear.take, recipe)
            stream.margin = min(stream.margin, margin)
            yield states[batch.astype(int)], targets[batch.astype(int)]

    for replay in stream.start["replay_indices"]:
        trace = model.unroll(*stream.track(model))
        baselines.er_rln(model, optimizer, trace, batches(replay), model.network.zeros_like())
    return stream.inputs()


@dataclass(frozen=True)
class State:
    """A learner at one moment. Every method returns a new one."""

    inputs: Arrays
    slips: Slips
    values: Arrays
    moments: dict[str, adams.Moments]
    stale: Arrays  # What earlier backward passes left in the gradients.

    @classmethod
    def first(cls, inputs: Arrays, slips: Slips) -> "State":
        rule = {name: inputs[name] for name in ("head", *(RULE if "step_size" in inputs else ()))}
        slips |= inputs.keys() & {"mean_loss"}  # The convention.
        return cls(inputs, slips, rule | named(layers_of(inputs)), {}, {})

    def window(self, begin: int, length: int) -> Arrays:
        stream = {name: self.inputs[name][begin : begin + length] for name in ("states", "targets")}
        return kernels.wrong_window(self.values | stream, self.slips)

    def regression(self, batch: Array) -> Arrays:
        """The gradients of the mean of e² over these steps, with a head that stands still."""
        stream = {name: self.inputs[name][batch] for name in ("states", "targets")}
        still = dict.fromkeys(RULE, 0 * self.values["head"])
        result = kernels.wrong_window(self.values | stream | still, self.slips | {"mean_loss"})
        return result | {f"grad_{name}": zeros for name, zeros in still.items()}

    def with_head(self, head: Array) -> "State":
        return replace(self, values=self.values | {"head": head})

    def descend(self, result: Arrays, rate: Array, spared: Collection[str] = ("head",)) -> "State":
        """Take Adam's step along the gradients in a window's result."""
        values, moments, stale = dict(self.values), dict(self.moments), dict(self.stale)
        if "shared_l1" in self.inputs:
            result = result | {"grad_l1": result["grad_l1"].sum()}
        for name, value in self.values.items():
            gradient = stale.get(name, 0) + result[f"grad_{name}"] * (value if name in RULE else 1)
            moves = name not in spared and not ("no_bias" in self.inputs and "bias" in name)
            piles_up = moves and "accumulated_gradient" in self.slips
            if piles_up or "accumulated_gradient/of_both_losses" in self.slips:
                stale[name] = gradient
            if moves:
                seen = np.log(value) if name in RULE else value
                old = moments.get(name, adams.Moments())
                way, moments[name] = adams.direction(
                    name, seen, gradient, old, self.inputs, self.slips
                )
                values[name] = value * np.exp(-rate * way) if name in RULE else value - rate * way
        return replace(self, values=values, moments=moments, stale=stale)

    def outputs(self, predictions: list[Array]) -> Arrays:
        final = {f"next_{name}": value for name, value in self.values.items()}
        return {"predictions": np.concatenate(predictions)} | final


def wrong_oml(inputs: Arrays, slips: Slips) -> Arrays:
    state, k, predictions = State.first(inputs, slips), int(inputs["k"]), []
    spared = () if slips.intersection(_HEAD_MOVED) else ("head",)
    for begin in range(0, len(inputs["targets"]), k):
        if "state_lost_at_boundary/head" in slips:
            state = state.with_head(inputs["head"])
        if "state_lost_at_boundary/moments" in slips:
            state = replace(state, moments={})
        result = state.window(begin, k)
        predictions.append(result["predictions"])
        if "head_in_outer_step/first" not in slips:
            state = state.with_head(result["next_head"])
        state = state.descend(result, inputs["learning_rate"], spared)
    return state.outputs(predictions)


def wrong_sgd(inputs: Arrays, slips: Slips) -> Arrays:
    state, predictions = State.first(inputs, slips), []
    penalty = kernels.Rule(Node(1.0), Node(inputs["l1"]), slips)
    for step in np.arange(len(inputs["targets"]))[:, None]:
        result = state.regression(step)
        result["grad_head"] += penalty.decay(Node(state.values["head"])).value
        state = state.descend(result, inputs["learning_rate"], spared=())
        shown = state.regression(step) if "loss_after_update" in slips else result
        predictions.append(shown["predictions"])
    return state.outputs(predictions)


def wrong_er(inputs: Arrays, slips: Slips) -> Arrays:
    state, k, predictions = State.first(inputs, slips), int(inputs["k"]), []
    rate = inputs["learning_rate"]
    spared = RULE if "head_in_outer_step" in slips else (*RULE, "head")
    for i, replay in enumerate(inputs["replay_indices"].astype(int)):
        result = state.window(i * k, k)
        predictions.append(result["predictions"])
        state = state.with_head(result["next_head"])
        state = state.descend(result, rate, spared=state.values.keys() - RULE)
        for batch in replay:
            state = state.descend(state.regression(batch), rate, spared)
    return state.outputs(predictions)


def wrong_lwb(inputs: Arrays, slips: Slips) -> Arrays:
    state, k, m = State.first(inputs, slips), int(inputs["k"]), int(inputs["m"])
    predictions, accepted = [], []
    for cycle, rate in enumerate(inputs["learning_rates"]):
        begin = cycle * (k + m)
        result = state.window(begin, k)
        state = state.with_head(result["next_head"])
        state, proposal, both = _verify(state, state.descend(result, rate), begin + k)
        predictions += [result["predictions"], both[int("predicts_with_proposal" in slips)]]
        old, new = np.sum((both - inputs["targets"][begin + k : begin + k + m]) ** 2, axis=1)
        accepted.append(new < old or ("accepts_ties" in slips and new == old))
        if "shared_head/kept" in slips:
            proposal = proposal.with_head(state.values["head"])
        if "shared_head/taken" in slips:
            state = state.with_head(proposal.values["head"])
        live = "optimizer_not_restored/live" in slips and state.moments  # It starts with none.
        if live or "optimizer_not_restored" in slips:
            state = replace(state, moments=proposal.moments)
        state = proposal if accepted[-1] else replace(state, stale=proposal.stale)
    return {"accepted": np.array(accepted, float)} | state.outputs(predictions)


def _verify(state: State, proposal: State, begin: int) -> tuple[State, State, Array]:
    """Both networks after the m steps, and their predictions: (2, m)."""
    slips, predictions = state.slips, []
    for t in range(begin, begin + int(state.inputs["m"])):
        old = state.window(t, 1)
        if "shared_head/both_update" in slips:
            proposal = proposal.with_head(old["next_head"])
        new = proposal.window(t, 1)
        state = state.with_head((new if "shared_head/both_update" in slips else old)["next_head"])
        own = old if "shared_head/borrowed" in slips else new
        proposal = proposal.with_head(own["next_head"])
        predictions.append([old["predictions"][0], new["predictions"][0]])
    return state, proposal, np.transpose(predictions)


_ADAM = adams.SETTINGS | {"epsilon": SETTING.within("[1e-37, inf)")}
_STREAM: Contract = {"states": "T n", "targets": "T", **LAYERS, "head": "d", **_ADAM}
_GAMMA, _OMEGA = (Input("d", fixable=True, interval=x) for x in ("(0, inf)", "[0, inf)"))
_WINDOWS = _STREAM | {"step_size": _GAMMA, "l1": _OMEGA, "k": COUNT}
_RATE: Contract = {"learning_rate": SETTING.within("[0, inf)")}
_ZEROS = replace(ZEROS, purpose="exact zeros in the head, ReLUs and gradients", coarsest="float32")
_FINE = partial(Recipe, coarsest="float32")
_NEAR_ONE = replace(adams.NEAR_ONE, n_inputs=6, widths=(16,), coarsest="float32", tries=3)
_COARSE = "So a wrong gradient or optimiser can pass. Check window and adam too."
_LEARNER = partial(adams.WITH_ADAM, stepwise=("predictions",), coarse_pass=_COARSE)

_RECIPES = (
    Recipe("k1", "a step of Adam after every sample", 2, (3,), 1),
    Recipe("k2", "the shortest window with a second-order term", 2, (3,), 2),
    Recipe("stream", "three windows in one piece", 3, (4, 4), trait="whole"),
    Recipe("stream_cut", "the same stream, cut in and between windows", 3, (4, 4), trait="cut"),
    _ZEROS,
    _FINE("k25", "the thesis's window; sizes beside powers of two", 7, (17, 31, 9), 25),
    *(replace(THESIS, coarsest="float32"), *adams.ADAM_MATTERS, _NEAR_ONE),
)
_OML = _WINDOWS | _RATE | {"cuts": replace(SETTING, axes="c", whole=True)}
OML = _LEARNER("oml", _OML, compute_oml, draw_oml, wrong_oml, _RECIPES, OML_SLIPS)

_CYCLES = (
    Recipe("short", "one proposal falls, and the next stands", 2, (3,), 2, 2),
    Recipe("tie", "a proposal that changes nothing", 2, (3,), 2, 1, "tie"),
    Recipe("overflow", "a proposal whose loss is not finite", 2, (3,), 2, 2, "overflow"),
    _FINE("backtrack", "Adam's state must be restored twice", trait="backtrack"),
    *(_ZEROS, replace(THESIS, k=5, coarsest="float32"), *adams.ADAM_MATTERS, _NEAR_ONE),
)
_LWB = _WINDOWS | {"m": COUNT, "learning_rates": replace(SETTING, axes="cycles")}
_NAN = f"{adams.OVERFLOWS} A proposal whose loss is NaN must be dropped."
LWB = _LEARNER("lwb", _LWB, compute_lwb, draw_lwb, wrong_lwb, _CYCLES, LWB_SLIPS, overflows=_NAN)

_UNCUT = [recipe for recipe in _RECIPES if recipe.trait != "cut"]
_SGD, _L1 = _STREAM | _RATE | {"l1": Input(own=False)}, MATTERS.showing("l1", l1=8, epsilon=64)
SGD = _LEARNER("online_sgd", _SGD, compute_sgd, draw_sgd, wrong_sgd, (*_UNCUT, _L1), SGD_SLIPS)
_ER = _WINDOWS | _RATE | {"replay_indices": Input("windows updates m", exact=True, whole=True)}
ER = _LEARNER("er_rln", _ER, compute_er, draw_er, wrong_er, _UNCUT, ER_SLIPS)
