"""The operations `online_sgd` and `er_rln`: the steps of `reference.baselines`, in loops."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from reference import baselines, window
from reference.backend import Array, namespace
from reference.crosscheck import learners, margins, wrong_learners
from reference.crosscheck.arrays import LAYERS, indices, network_of
from reference.crosscheck.kernels import ADAM_SETTINGS, RULE
from reference.crosscheck.learners import OML_OPERATION, Stream, final_state
from reference.crosscheck.operation import MATTERS, Arrays, Recipe


def compute_online_sgd(inputs: Arrays) -> Arrays:
    model, predictions = baselines.Regressor(network_of(inputs), inputs["head"].copy()), []
    optimizer, out = learners.start_adam(model, inputs), model.network.zeros_like()
    for sample in window.split(inputs["states"], inputs["targets"], 1):
        fit = baselines.regression(model.network.layers, model.head, *sample)
        baselines.online_sgd(model, optimizer, fit, float(inputs["l1"]), out)
        predictions.append(fit.predictions)
    return {"predictions": namespace(model.head).concatenate(predictions)} | final_state(model)


def draw_online_sgd(recipe: Recipe, rng: np.random.Generator) -> tuple[Arrays, float]:
    steps = learners.count_updates(replace(recipe, k=1)) if recipe.shows else min(recipe.k, 8)
    stream, l1 = Stream(replace(recipe, k=1), steps, rng), recipe.values.get("l1", 0.25)
    model, optimizer = stream.begin(learning_rate=stream.rate)
    model.rule_values[...] = -np.inf  # To the stream, this is a learner with γ = 0.
    regressor, out = baselines.Regressor(model.network, model.head), model.network.zeros_like()
    for _ in range(steps):
        fit = baselines.regression(model.network.layers, model.head, *stream.track(model))
        baselines.online_sgd(regressor, optimizer, fit, l1, out)
    del stream.start["step_size"], stream.start["k"]
    stream.start["l1"] = np.array(l1)
    return stream.inputs()


@np.errstate(all="ignore")
def compute_er_rln(inputs: Arrays) -> Arrays:
    (model, optimizer), k = learners.build(inputs), learners.window_length(inputs)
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


def draw_er_rln(recipe: Recipe, rng: np.random.Generator) -> tuple[Arrays, float]:
    shape = learners.count_updates(recipe), 1 if recipe.shows else 2, recipe.m
    stream = Stream(recipe, shape[0] * recipe.k, rng)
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


_CONTRACT = {"states": "T n", "targets": "T", **LAYERS, "learning_rate": "", **ADAM_SETTINGS}
_RECIPES = [recipe for recipe in OML_OPERATION.recipes if recipe.trait != "cut"]

ONLINE_SGD = replace(
    OML_OPERATION,
    name="online_sgd",
    contract=_CONTRACT | {"head": "d", "l1": ""},
    compute=compute_online_sgd,
    draw=draw_online_sgd,
    recipes=(*_RECIPES, MATTERS.showing("l1", l1=8, epsilon=64)),
    adjustable=("n_inputs", "widths"),
    wrong=wrong_learners.online_sgd,
    slips=wrong_learners.SGD_SLIPS,
)

ER_RLN = replace(
    OML_OPERATION,
    name="er_rln",
    contract=_CONTRACT | RULE | {"k": "", "replay_indices": "windows updates m"},
    compute=compute_er_rln,
    draw=draw_er_rln,
    recipes=_RECIPES,
    adjustable=("n_inputs", "widths", "k", "m"),
    wrong=wrong_learners.er_rln,
    slips=wrong_learners.ER_SLIPS,
)
