"""The operations `ewc_fisher` and `ewc_penalty`."""

import numpy as np

from reference import mlp
from reference.backend import Array
from reference.continual import ewc, losses, predictor
from reference.crosscheck import margins
from reference.crosscheck.arrays import indices, named, network_of
from reference.crosscheck.guesses import Evidence, Guess, Trial
from reference.crosscheck.operation import LAYERS, LIMIT, Arrays, Contract, Input, Operation, Slips
from reference.crosscheck.recipe import DEAD, MATTERS, TASKS, Drawn, Recipe

ADVICE = {
    "batch_fisher": "the Fisher squares a batch's mean gradient. "
    "Square each sample's gradient, then take the mean.",
    "minibatch_fisher": "the Fisher averages the squares of mini-batches' mean gradients, at the "
    "labels. Avalanche does so on purpose. Square each sample's gradient, for every class.",
    "empirical_fisher": "the Fisher uses one label for each sample. "
    "Sum over all classes, weighted by the network's own probabilities.",
    "aliased_anchor": "the saved weights change with the live ones, or with each new task. "
    "Save a copy for each task, with detach().clone().",
    "doubled_penalty": "the penalty lacks its ½. Use (λ/2) Σ F (θ − θ*)².",
}
SLIPS = (
    *(f"batch_fisher/{form}" for form in ("labels", "predicted", "each_class")),
    *(f"empirical_fisher/{form}" for form in ("labels", "predicted")),
    *(f"minibatch_fisher/labels/{size}" for size in (2, 3, 4, 5, 8, 10, 16, 32, "half")),
)


def fisher(inputs: Arrays) -> Arrays:
    network = network_of(inputs)
    flat = ewc.fisher(network, inputs["inputs"])
    return named(mlp.Network(flat, network.sizes).layers, "fisher_")


def draw_fisher(recipe: Recipe, rng: np.random.Generator) -> Drawn:
    inputs = rng.normal(size=(recipe.k, recipe.n_inputs))
    layers, margin = margins.network(recipe, inputs, rng)
    layers[-1] = mlp.Layer(layers[-1].weight / 4, layers[-1].bias / 8)  # No class is near certain.
    labels = rng.integers(recipe.widths[-1], size=recipe.k).astype(float)
    return {"inputs": inputs, "labels": labels} | named(layers), margin


def wrong_fisher(inputs: Arrays, slips: Slips) -> Arrays:
    """Each slip is the mean, over batches of some size, of a batch's gradient squared."""
    mistake, form, *size = min(slips).split("/")
    network, x, k = network_of(inputs), inputs["inputs"], len(inputs["labels"])
    p = losses.softmax(predictor.outputs(network, x))
    length = {"empirical_fisher": 1, "batch_fisher": k}.get(mistake)
    length = length or ((k + 1) // 2 if size == ["half"] else int(size[0]))
    batches = [slice(begin, begin + length) for begin in range(0, k, length)]

    def squared(labels: Array) -> Array:
        each = (predictor.gradient(network, x[i], labels[i], losses.CROSS_ENTROPY) for i in batches)
        return np.asarray(sum(gradient**2 for gradient in each)) / len(batches)

    given = indices("labels", inputs, p.shape[1])
    flat = squared(p.argmax(axis=1) if form == "predicted" else given)
    if form == "each_class":
        flat = p.mean(axis=0) @ [squared(np.full(k, c)) for c in range(p.shape[1])]
    return named(mlp.Network(flat, network.sizes).layers, "fisher_")


def drawn_labels(trial: Trial) -> list[Guess]:
    """Whether the outputs are the empirical Fisher at labels of the candidate's own choosing.

    With zᵢ the one-hot label of sample i, and hᵢ its features with a 1 for the bias, the last
    layer's Fisher is the mean of hᵢ² (pᵢ² + (1 − 2 pᵢ) zᵢ)ᵀ. A few samples can be solved for.
    """
    fits = []
    for key, arrays in trial.failed:
        inputs, network = key.case.inputs, network_of(key.case.inputs)
        *_, hidden, logits = predictor.forward(network, inputs["inputs"])
        squares, i = np.insert(hidden, 0, 1, axis=1).T ** 2, len(network.layers) - 1
        last = len(hidden) * np.vstack([arrays[f"fisher_bias_{i}"], arrays[f"fisher_weight_{i}"]])
        terms, _, rank, _ = np.linalg.lstsq(squares, last - squares @ losses.softmax(logits) ** 2)
        if rank == len(hidden):
            labels = {"labels": abs(terms).argmax(axis=1)}
            wanted = trial.operation.wrong(inputs | labels, frozenset(["empirical_fisher/labels"]))
            fits.append(not Evidence(key._replace(expected=wanted), arrays).wrong(trial.precision))
    note = "Its labels are neither those given nor the likeliest. If they are drawn from the "
    note += "network's probabilities, that is a fair estimate, which an exact check cannot pass."
    return [Guess(("empirical_fisher",), note)] if fits and all(fits) else []


def penalty(inputs: Arrays) -> Arrays:
    springs = inputs["parameters"], inputs["anchors"], inputs["fishers"], float(inputs["strength"])
    return {"penalty": ewc.penalty(*springs), "gradient": ewc.penalty_gradient(*springs)}


def draw_penalty(recipe: Recipe, rng: np.random.Generator) -> Drawn:
    shape = recipe.k, recipe.widths[-1]
    parameters, fishers = rng.normal(size=shape[1]), abs(margins.near_one(rng, *shape))
    if recipe.trait == "dead":
        fishers[:, 1::2] = 0
    arrays = {"parameters": parameters, "anchors": parameters + margins.near_one(rng, *shape)}
    return arrays | {"fishers": fishers, "strength": rng.uniform(2.5, 3.5, ())}, np.inf


def wrong_penalty(inputs: Arrays, slips: Slips) -> Arrays:
    anchors = inputs["anchors"].copy()
    if slips & {"aliased_anchor", "aliased_anchor/latest"}:
        anchors[:] = inputs["parameters"] if "aliased_anchor" in slips else anchors[-1]
    strength = inputs["strength"] * (1 + ("doubled_penalty" in slips))
    return penalty(inputs | {"anchors": anchors, "strength": strength})


_SAMPLES = (
    Recipe("one_sample", "softmax regression on one sample", 2, (3,), 1),
    Recipe("two_samples", "the smallest batch whose gradients can cancel", 2, (3, 2), 2),
    Recipe("square", "equal sizes, where a transpose keeps its shape", 4, (4, 4, 4), 4),
    Recipe("ten_classes", "sizes near powers of two", 15, (33, 31, 10), 9, coarsest="float16"),
    Recipe("nine_samples", "more samples than a tiny batch", 2, (2,), 9),
    Recipe("many_samples", "more samples than a small batch", 2, (3,), 40, coarsest="float16"),
    DEAD,
)
_FISHER: Contract = {"inputs": "k n", "labels": Input("k", exact=True, whole=True), **LAYERS}
FISHER = Operation(
    "ewc_fisher", _FISHER, fisher, draw_fisher, wrong_fisher, _SAMPLES, SLIPS, symptoms=drawn_labels
)
_PENALTY: Contract = {"parameters": "d", "anchors": "k d", "fishers": "k d", "strength": LIMIT}
_FREE = Recipe("free", "parameters whose Fisher is zero", trait="dead")
_TASKS = (*TASKS, _FREE, MATTERS.showing("strength"))
_SLIPS = ("aliased_anchor", "aliased_anchor/latest", "doubled_penalty")
PENALTY = Operation("ewc_penalty", _PENALTY, penalty, draw_penalty, wrong_penalty, _TASKS, _SLIPS)
