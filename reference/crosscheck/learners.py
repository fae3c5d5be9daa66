"""The operations `oml` and `lwb`: the specification's loops, started from given parameters."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from reference import adam, baselines, lwb, mlp, oml, pln, proposals
from reference.backend import Array, namespace
from reference.crosscheck import margins, wrong_learners
from reference.crosscheck.arrays import LAYERS, learned, named, network_of, whole, with_values
from reference.crosscheck.kernels import ADAM_MATTERS, ADAM_SETTINGS, NEAR_ONE, RULE, THESIS, ZEROS
from reference.crosscheck.operation import Arrays, Operation, Recipe
from reference.model import Model, Optimizer
from reference.runtime import checks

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
    """Adam, on gradients that conventions have scaled."""

    factors: dict[str, Array | float] = field(default_factory=dict)

    def step(self, values: Arrays, gradients: Arrays) -> None:
        super().step(values, {name: g * self.factors.get(name, 1) for name, g in gradients.items()})


def build(inputs: Arrays) -> tuple[Model, Optimizer]:
    """Copies of the given parameters, on the device and in the dtype of the inputs."""
    if not (inputs["step_size"].min() > 0 and inputs["l1"].min() >= 0):
        raise ValueError(
            "step_size must be above 0, and l1 at least 0: Adam moves their logarithms"
        )
    xp = namespace(inputs["head"])
    logs = xp.log(xp.stack([inputs["step_size"], inputs["l1"]]))
    model = Model(network_of(inputs), inputs["head"].copy(), logs)
    return model, start_adam(model, inputs)


def start_adam(model: Model | baselines.Regressor, inputs: Arrays) -> Optimizer:
    beta1, beta2 = (checks.number(x, float(inputs[x]), "[0, 1)") for x in ("beta1", "beta2"))
    rate = checks.number("learning_rate", float(inputs.get("learning_rate", 0)))
    epsilon = checks.number("epsilon", float(inputs["epsilon"]), "[1e-37, inf)")
    share = 1 / whole("k", inputs) if "mean_loss" in inputs else 1
    of_network = learned(model.network, inputs).flat * (1 if "replay_indices" in inputs else share)
    moments = {name: adam.start(array) for name, array in model.arrays().items()}
    factors: dict[str, Array | float] = {"network": of_network, "rule": share}
    return Conventional(moments, rate, None, (beta1, beta2), epsilon, factors=factors)


def at_rates(rates: Sequence[float]) -> lwb.Propose:
    """Gradient proposals at each of these rates in turn."""
    remaining = iter(rates)
    unused_rng = np.random.default_rng(0)
    return proposals.Proposer(lambda draft: draft.descend(next(remaining)), (), unused_rng)


def final_state(model: Model | baselines.Regressor) -> Arrays:
    arrays = {"next_head": model.head}
    if isinstance(model, Model):
        arrays |= {"next_step_size": model.rule().step_size, "next_l1": model.rule().l1}
    return arrays | named(model.network.layers, "next_")


def window_length(inputs: Arrays) -> int:
    if len(inputs["targets"]) % (k := whole("k", inputs)):
        raise ValueError(f"states must hold whole windows of k = {k} steps")
    return k


@np.errstate(all="ignore")
def compute_oml(inputs: Arrays) -> Arrays:
    (model, optimizer), k = build(inputs), window_length(inputs)
    predictions = oml.run(model, optimizer, inputs["states"], inputs["targets"], k)
    return {"predictions": predictions} | final_state(model)


@np.errstate(all="ignore")
def compute_lwb(inputs: Arrays) -> Arrays:
    (model, optimizer), rates = build(inputs), inputs["learning_rates"].tolist()
    k, m, stream = whole("k", inputs), whole("m", inputs), (inputs["states"], inputs["targets"])
    if len(inputs["targets"]) != len(rates) * (k + m):
        raise ValueError("states must hold k + m steps for each of the learning_rates")
    predictions, accepted = lwb.run(model, optimizer, at_rates(rates), *stream, k, m)
    return {"predictions": predictions, "accepted": np.array(accepted)} | final_state(model)


class Stream:
    """A stream that is written as a learner reads it, since the kinks move as it learns."""

    def __init__(self, recipe: Recipe, length: int, rng: np.random.Generator) -> None:
        self.recipe, self.length, self.rng = recipe, length, rng
        self.states: list[Array] = []
        self.targets: list[Array] = []
        self.margin = np.inf
        sample = rng.normal(size=(32, recipe.n_inputs))
        layers, _ = margins.network(replace(recipe, coarsest="float32"), sample, rng)
        rule = margins.rule(mlp.forward(layers, sample)[-1], 2 * length, 0.4, rng)
        settings = {"k": recipe.k, "beta1": 0.9, "beta2": 0.999, "epsilon": EPSILON}
        self.rate = GAINS.get(recipe.trait, 1) * 0.5 / max(sum(recipe.sizes[:-1]), 8)
        self.start = named(layers) | {name: np.array(float(x)) for name, x in settings.items()}
        self.start["head"] = margins.first_head(recipe, rng)
        self.start |= {"step_size": rule.step_size, "l1": rule.l1}

    def begin(self, **more: ArrayLike) -> tuple[Model, Optimizer]:
        """Add inputs, and return the learner that they describe."""
        self.start |= {name: np.array(x, float) for name, x in more.items()}
        self.start = with_values(self.start, self.recipe.values)
        return build({name: np.array(x) for name, x in self.recipe.values.items()} | self.start)

    def track(self, model: Model) -> tuple[Array, Array]:
        """Add a window whose gradient will be taken, and return it."""
        draw = partial(margins.normal, self.rng, self.recipe.k, self.recipe.n_inputs)
        of_states = partial(margins.margins_of_states, model.network.layers)
        states, margin = margins.safest(draw, of_states, self.recipe)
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

    def inputs(self) -> tuple[Arrays, float]:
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


def draw_oml(recipe: Recipe, rng: np.random.Generator) -> tuple[Arrays, float]:
    n_windows = count_updates(recipe)
    stream = Stream(recipe, length := n_windows * recipe.k, rng)
    cuts = sorted({1, recipe.k, length - 1}) if recipe.trait == "cut" else []
    model, optimizer = stream.begin(learning_rate=stream.rate, cuts=cuts)
    for _ in range(n_windows):
        oml.run(model, optimizer, *stream.track(model), recipe.k)
    return stream.inputs()


def draw_lwb(recipe: Recipe, rng: np.random.Generator) -> tuple[Arrays, float]:
    usual = ("accept",) * count_updates(recipe) if recipe.shows else ("reject", "accept")
    verdicts = VERDICTS.get(recipe.trait, usual)
    stream = Stream(recipe, len(verdicts) * (recipe.k + recipe.m), rng)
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


_CONTRACT = {"states": "T n", "targets": "T", **LAYERS, **RULE, "k": "", **ADAM_SETTINGS}
_ZEROS = replace(ZEROS, purpose="exact zeros in the head, ReLUs and gradients", coarsest="float32")
_FINE = partial(Recipe, coarsest="float32")
_MATTERS = (*ADAM_MATTERS, replace(NEAR_ONE, n_inputs=6, widths=(16,), coarsest="float32", tries=3))

OML_OPERATION = Operation(
    "oml", _CONTRACT | {"learning_rate": "", "cuts": "c"}, compute_oml, draw_oml,
    (
        Recipe("k1", "a step of Adam after every sample", 2, (3,), 1),
        Recipe("k2", "the shortest window with a second-order term", 2, (3,), 2),
        Recipe("stream", "three windows in one piece", 3, (4, 4), trait="whole"),
        Recipe("stream_cut", "the same stream, cut in and between windows", 3, (4, 4), trait="cut"),
        _ZEROS,
        _FINE("k25", "the thesis's window; sizes beside powers of two", 7, (17, 31, 9), 25),
        replace(THESIS, coarsest="float32"), *_MATTERS,
    ),
    ("n_inputs", "widths", "k"), wrong_learners.oml, wrong_learners.OML_SLIPS, ("predictions",),
)  # fmt: skip

LWB_OPERATION = Operation(
    "lwb", _CONTRACT | {"m": "", "learning_rates": "cycles"}, compute_lwb, draw_lwb,
    (
        Recipe("short", "one proposal falls, and the next stands", 2, (3,), 2, 2),
        Recipe("tie", "a proposal that changes nothing", 2, (3,), 2, 1, "tie"),
        Recipe("overflow", "a proposal whose loss is not finite", 2, (3,), 2, 2, "overflow"),
        _FINE("backtrack", "Adam's state must be restored twice", trait="backtrack"),
        _ZEROS,
        replace(THESIS, k=5, coarsest="float32"), *_MATTERS,
    ),
    ("n_inputs", "widths", "k", "m"), wrong_learners.lwb, wrong_learners.LWB_SLIPS,
    ("predictions",),
)  # fmt: skip
