"""The operations `oml` and `lwb`: the specification's loops, started from given parameters."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from reference import lwb, mlp, oml, pln, proposals
from reference.backend import Array, namespace
from reference.crosscheck import margins, wrong_learners
from reference.crosscheck.kernels import ADAM_SETTINGS, RULE, THESIS, ZEROS
from reference.crosscheck.operation import (
    LAYERS,
    Arrays,
    Operation,
    Recipe,
    layers_of,
    named,
    whole,
)
from reference.model import Model, Optimizer, start_moments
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


def build(inputs: Arrays) -> tuple[Model, Optimizer]:
    """Copies of the given parameters, on the device and in the dtype of the inputs."""
    layers, xp = layers_of(inputs), namespace(inputs["head"])
    if not (inputs["step_size"].min() > 0 and inputs["l1"].min() >= 0):
        raise ValueError(
            "step_size must be above 0, and l1 at least 0: Adam moves their logarithms"
        )
    flat = xp.concatenate([array.reshape(-1) for layer in layers for array in layer])
    network = mlp.Network(flat, [len(layers[0].weight), *(len(bias) for _, bias in layers)])
    logs = xp.log(xp.stack([inputs["step_size"], inputs["l1"]]))
    model = Model(network, inputs["head"].copy(), logs)
    beta1, beta2 = (checks.number(x, float(inputs[x]), "[0, 1)") for x in ("beta1", "beta2"))
    rate = checks.number("learning_rate", float(inputs.get("learning_rate", 0)))
    epsilon = checks.number("epsilon", float(inputs["epsilon"]), "[1e-37, inf)")
    return model, Optimizer(start_moments(model), rate, None, (beta1, beta2), epsilon)


def at_rates(rates: Sequence[float]) -> lwb.Propose:
    """Gradient proposals at each of these rates in turn."""
    remaining = iter(rates)
    unused_rng = np.random.default_rng(0)
    return proposals.Proposer(lambda draft: draft.descend(next(remaining)), (), unused_rng)


def final_state(model: Model) -> Arrays:
    rule = model.rule()
    arrays = {"next_head": model.head, "next_step_size": rule.step_size, "next_l1": rule.l1}
    return arrays | named(model.network.layers, "next_")


@np.errstate(all="ignore")
def compute_oml(inputs: Arrays) -> Arrays:
    (model, optimizer), k = build(inputs), whole("k", inputs)
    if len(inputs["targets"]) % k:
        raise ValueError(f"states must hold whole windows of k = {k} steps")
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
        self.rate = 0.5 / max(sum(recipe.sizes[:-1]), 8)
        self.start = named(layers) | {name: np.array(float(x)) for name, x in settings.items()}
        self.start["head"] = margins.first_head(recipe, rng)
        self.start |= {"step_size": rule.step_size, "l1": rule.l1}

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


@np.errstate(all="ignore")
def draw_oml(recipe: Recipe, rng: np.random.Generator) -> tuple[Arrays, float]:
    n_windows = 2 if recipe.k > 10 else 3
    stream = Stream(recipe, length := n_windows * recipe.k, rng)
    cuts = sorted({1, recipe.k, length - 1}) if recipe.trait == "cut" else []
    stream.start |= {"learning_rate": np.array(stream.rate), "cuts": np.array(cuts, float)}
    model, optimizer = build(stream.start)
    for _ in range(n_windows):
        oml.run(model, optimizer, *stream.track(model), recipe.k)
    return stream.inputs()


@np.errstate(all="ignore")
def draw_lwb(recipe: Recipe, rng: np.random.Generator) -> tuple[Arrays, float]:
    verdicts = VERDICTS.get(recipe.trait, ("reject", "accept"))
    stream = Stream(recipe, len(verdicts) * (recipe.k + recipe.m), rng)
    special = {"tie": 0.0, "overflow": RUINOUS}
    rates = [special.get(verdict, stream.rate * rng.uniform(1, 2)) for verdict in verdicts]
    stream.start |= {"m": np.array(float(recipe.m)), "learning_rates": np.array(rates)}
    model, optimizer = build(stream.start)
    for verdict, rate in zip(verdicts, rates, strict=True):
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
_CAVEAT = "a wrong gradient or optimiser can pass. Check window and adam too, or use float32."
_FINE = partial(Recipe, coarsest="float32")

OML_OPERATION = Operation(
    "oml", _CONTRACT | {"learning_rate": "", "cuts": "c"}, compute_oml, draw_oml,
    (
        Recipe("k1", "an outer step after every sample", 2, (3,), 1),
        Recipe("k2", "the shortest window with a second-order term", 2, (3,), 2),
        Recipe("stream", "three windows in one piece", 3, (4, 4), trait="whole"),
        Recipe("stream_cut", "the same stream, cut in and between windows", 3, (4, 4), trait="cut"),
        _ZEROS,
        _FINE("k25", "the thesis's window; sizes beside powers of two", 7, (17, 31, 9), 25),
        replace(THESIS, coarsest="float32"),
    ),
    ("n_inputs", "widths", "k"), wrong_learners.oml, wrong_learners.OML_SLIPS, ("predictions",),
    _CAVEAT,
)  # fmt: skip

LWB_OPERATION = Operation(
    "lwb", _CONTRACT | {"m": "", "learning_rates": "cycles"}, compute_lwb, draw_lwb,
    (
        Recipe("short", "one proposal falls, and the next stands", 2, (3,), 2, 2),
        Recipe("tie", "a proposal that changes nothing", 2, (3,), 2, 1, "tie"),
        Recipe("overflow", "a proposal whose loss is not finite", 2, (3,), 2, 2, "overflow"),
        _FINE("backtrack", "Adam's state must be restored twice", trait="backtrack"),
        _ZEROS,
        replace(THESIS, k=5, coarsest="float32"),
    ),
    ("n_inputs", "widths", "k", "m"), wrong_learners.lwb, wrong_learners.LWB_SLIPS,
    ("predictions",), _CAVEAT,
)  # fmt: skip
