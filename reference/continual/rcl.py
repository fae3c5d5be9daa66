"""Reinforced continual learning (Xu and Zhu 2018).

For each task after the first, a controller chooses how many units to add to each hidden layer. Only
the new weights and a new output layer are trained. New units also feed old ones, so an old task is
answered by the slice of the network that existed when it was learned.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from reference import adam, mlp
from reference.backend import Array
from reference.continual import losses, predictor
from reference.continual.classifier import Classifier, Examples
from reference.continual.controller import Controller
from reference.mlp import Layer, Network
from reference.runtime import checks
from reference.runtime.npz import Saved
from reference.runtime.settings import adjustable

CONTROLLER_WIDTH = 32
VALIDATION_SHARE = 0.2


def corner(network: Network, sizes: Sequence[int]) -> list[Layer]:
    """Views of the part of each hidden layer that a smaller network of these sizes has."""
    hidden = zip(network.layers[:-1], sizes, sizes[1:], strict=False)
    return [Layer(weight[:m, :n], bias[:n]) for (weight, bias), m, n in hidden]


def expand(old: Network, added: Sequence[int], rng: np.random.Generator) -> tuple[Network, Array]:
    """A wider network around the old hidden layers, and a mask (P,) of what is new in it."""
    sizes = [size + more for size, more in zip(old.sizes, (0, *added, 0), strict=True)]
    wider = predictor.initialize(sizes, rng, old.flat.dtype.name)
    new = Network(np.ones(wider.flat.shape, bool), sizes)
    for kept, mask, layer in zip(*(corner(n, old.sizes) for n in (wider, new, old)), strict=True):
        kept.weight[...], kept.bias[...] = layer
        mask.weight[...] = mask.bias[...] = False
    return wider, new.flat


def reinforce(
    controller: Controller, length: int, reward: Callable[[list[int]], float],
    trials: int, rate: float, rng: np.random.Generator,
) -> Array:  # fmt: skip
    """Ascend (R − b) ∇ log π(a), a trial at a time (Williams 1992). Returns the rewards.

    The baseline b is the mean of the earlier rewards, where the paper learns it with a network.
    """
    moments = adam.start(controller.flat)
    rewards = np.zeros(trials)
    for trial in range(trials):
        steps = controller.sample(length, rng)
        rewards[trial] = reward([step.choice for step in steps])
        if trial:
            advantage = rewards[trial] - rewards[:trial].mean()
            adam.step(controller.flat, -advantage * controller.score(steps), moments, rate)
    return rewards


@dataclass(eq=False, kw_only=True)
class RCL(Classifier):
    """The reward is the validation accuracy less `unit_cost` a unit. The best trial is kept."""

    trials: int = adjustable(50, checks.integer)
    most_units: int = adjustable(29, checks.integer)
    unit_cost: float = adjustable(1e-4, checks.number)
    controller_rate: float = adjustable(0.03, checks.number)

    def start(self) -> None:
        self.check_room(self.sizes)
        self.network = predictor.initialize(self.sizes, self.generator, self.dtype)
        self.heads: list[tuple[tuple[int, ...], Layer]] = []  # Each task's sizes and last layer.
        self.rewards: list[Array] = []  # Of each search's trials.

    def check_room(self, sizes: Sequence[int]) -> None:
        """Refuse to go on if a network of these sizes could grow past the limit."""
        widest = self.n_inputs, *(width + self.most_units for width in sizes[1:-1]), self.n_classes
        checks.size("the widest network that most_units allows", mlp.count_parameters(widest))

    def train(self, task: Examples) -> None:
        if self.heads:
            self.network = self.search(task)
        else:
            self.fit_new(self.network, True, task)
        weight, bias = self.network.layers[-1]
        self.heads.append((self.network.sizes, Layer(weight.copy(), bias.copy())))

    def search(self, task: Examples) -> Network:
        """The best of the wider networks that a fresh controller tries."""
        self.check_room(self.network.sizes)
        shuffled = self.sample(task, len(task.labels))
        cut = int(np.ceil(VALIDATION_SHARE * len(task.labels)))
        held_out, rest = shuffled.take(slice(cut)), shuffled.take(slice(cut, None))
        best = -np.inf, self.network

        def reward(added: list[int]) -> float:
            nonlocal best
            child, new = expand(self.network, added, self.generator)
            self.fit_new(child, new, rest)
            logits = predictor.outputs(child, held_out.inputs)
            guesses = losses.restrict(logits, self.active(held_out.tasks)).argmax(axis=1)
            earned = float(np.mean(guesses == held_out.labels)) - self.unit_cost * sum(added)
            if earned > best[0]:
                best = earned, child
            return earned

        controller = Controller(self.most_units + 1, CONTROLLER_WIDTH, self.generator)
        schedule = self.trials, self.controller_rate, self.generator
        self.rewards.append(reinforce(controller, len(self.widths), reward, *schedule))
        return best[1]

    def fit_new(self, network: Network, new: Array | bool, task: Examples) -> None:
        """Train the parameters where `new` is true."""

        def gradient_on(rows: Array) -> Array:
            return new * self.loss_gradient(network, task.take(rows))

        self.fit(network.flat, gradient_on, len(task.labels))

    def outputs(self, inputs: Array, task: int | None) -> Array:
        sizes, head = self.heads[self.learned(task)]
        # Copies, since BLAS may round differently on a slice of a wider matrix.
        layers = [Layer(weight.copy(), bias) for weight, bias in corner(self.network, sizes)]
        return predictor.affine(head, mlp.forward(layers, inputs)[-1])

    def count_parameters(self) -> int:
        heads = sum(weight.size + bias.size for _, (weight, bias) in self.heads)
        return mlp.count_parameters(self.network.sizes[:-1]) + heads

    def state(self) -> dict[str, Any]:
        state = {"network": self.network.flat, "grown": [sizes[1:-1] for sizes, _ in self.heads]}
        state |= {f"head_{k}": np.vstack(head) for k, (_, head) in enumerate(self.heads)}
        return state | {"rewards": [rewards.tolist() for rewards in self.rewards]}

    def restore(self, saved: Saved) -> None:
        sizes, self.heads = self.sizes, []
        for k, grown in zip(range(len(self.classes)), saved.header["grown"], strict=True):
            pairs = zip(grown, sizes[1:-1], strict=True)
            widths = [checks.integer("a grown width", new, least=old) for new, old in pairs]
            sizes = self.n_inputs, *widths, self.n_classes
            head = saved.read(f"head_{k}", (widths[-1] + 1, self.n_classes), self.dtype)
            self.heads.append((sizes, Layer(head[:-1], head[-1])))
        self.network = self.read_network(saved, "network", sizes)
        self.rewards = [np.array(rewards, float) for rewards in saved.header["rewards"]]
