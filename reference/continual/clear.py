"""CLEAR (Rolnick et al. 2019): a V-trace actor-critic that learns from new and replayed unrolls.

On replayed ones it also clones its past self. It is never told that the task has changed.
The network's outputs are the policy's logits and, last, the value.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from reference import adam
from reference.backend import Array, dot
from reference.continual import losses, predictor
from reference.continual.grid_world import MOVES, World
from reference.continual.vtrace import vtrace


class Unrolls(NamedTuple):
    """B stretches of T steps, with what the network put out when it acted."""

    observations: Array  # (B, T + 1, n)
    actions: Array  # (B, T)
    rewards: Array  # (B, T)
    discounts: Array  # (B, T): 0 where an episode ends.
    log_behaviour: Array  # log μ: (B, T, actions)
    old_values: Array  # (B, T)


class Weights(NamedTuple):
    """Of the loss's terms, beside the policy gradient's 1.

    IMPALA's 0.5 multiplies ½ (V − v)², and ours (V − v)², so the value counts twice as much here.
    """

    value: float = 0.5
    entropy: float = 0.01
    policy_cloning: float = 0.01
    value_cloning: float = 0.005


def output_gradient(outputs: Array, batch: Unrolls, replayed: Array, weights: Weights) -> Array:
    """The gradient in the outputs, (B, T + 1, actions + 1), of the sum over all steps of

        −A log π(a) + w₁ (V − v)² + w₂ Σ π log π + [replayed] (w₃ KL(μ‖π) + w₄ (V − V_old)²).

    V-trace gives A and v, which are constants here.  replayed: (B,), booleans.
    """
    log_pi, values = losses.log_softmax(outputs[:, :-1, :-1]), outputs[..., -1]
    pi, taken = np.exp(log_pi), losses.one_hot(batch.actions, log_pi.shape[-1])
    ratios = np.exp((log_pi - batch.log_behaviour)[taken]).reshape(batch.actions.shape)
    targets, advantages = vtrace(values, batch.rewards, batch.discounts, ratios)

    gradient = np.zeros_like(outputs)
    grad_logits, grad_values = gradient[:, :-1, :-1], gradient[:, :-1, -1]
    grad_logits += advantages[..., None] * (pi - taken)
    grad_logits += weights.entropy * pi * (log_pi - dot(pi, log_pi))
    grad_values += weights.value * 2 * (values[:, :-1] - targets)
    grad_logits[replayed] += weights.policy_cloning * (pi - np.exp(batch.log_behaviour))[replayed]
    grad_values[replayed] += (
        weights.value_cloning * 2 * (values[:, :-1] - batch.old_values)[replayed]
    )
    return gradient


class Reservoir:
    """A uniform sample of at most `capacity` of all the unrolls offered (Vitter 1985)."""

    def __init__(self, capacity: int, rng: np.random.Generator) -> None:
        self.capacity, self.rng = capacity, rng
        self.kept: list[tuple[Array, ...]] = []
        self.offered = 0

    def offer(self, unrolls: Unrolls) -> None:
        """The n-th is kept with probability capacity / n, in place of a random one."""
        for unroll in zip(*unrolls, strict=True):
            self.offered += 1
            if len(self.kept) < self.capacity:
                self.kept.append(unroll)
            elif (slot := self.rng.integers(self.offered)) < self.capacity:
                self.kept[slot] = unroll

    def extend(self, new: Unrolls) -> Unrolls:
        """The new unrolls, followed by as many drawn from the reservoir if it holds any."""
        if not self.kept:
            return new
        old = [self.kept[i] for i in self.rng.integers(len(self.kept), size=len(new.actions))]
        pairs = zip(new, zip(*old, strict=True), strict=True)
        return Unrolls(*(np.concatenate([fresh, np.array(drawn)]) for fresh, drawn in pairs))


@dataclass(eq=False)
class CLEAR:
    """With `capacity=0` there is no replay, which leaves the plain actor-critic."""

    n_inputs: int
    rng: np.random.Generator
    widths: tuple[int, ...] = (64,)
    learning_rate: float = 3e-3
    weights: Weights = Weights()  # noqa: RUF009 (it is immutable)
    capacity: int = 1000
    discount: float = 0.9
    length: int = 10

    def __post_init__(self) -> None:
        self.network = predictor.initialize((self.n_inputs, *self.widths, len(MOVES) + 1), self.rng)
        self.moments = adam.start(self.network.flat)
        self.reservoir = Reservoir(self.capacity, self.rng)

    def table(self, world: World) -> tuple[Array, Array]:
        """log π (S, actions) and V (S,), in every state."""
        outputs = predictor.outputs(self.network, world.observations)
        return losses.log_softmax(outputs[:, :-1]), outputs[:, -1]

    def act(self, world: World, states: Array) -> tuple[Unrolls, Array]:
        """An unroll from each of the states (B,), and the states where they stop."""
        log_pi, values = self.table(world)
        noise = self.rng.gumbel(size=(self.length, len(states), len(MOVES)))
        restarts = self.rng.choice(world.starts, (self.length, len(states)))
        visits, moves = [states], []
        for t in range(self.length):
            moves.append((log_pi[visits[t]] + noise[t]).argmax(axis=1))  # A draw from π.
            reached = world.successors[visits[t], moves[t]]
            visits.append(np.where(reached == world.goal, restarts[t], reached))
        path, actions = np.stack(visits, axis=1), np.stack(moves, axis=1)
        before = path[:, :-1]
        ended = world.successors[before, actions] == world.goal
        outcome = ended.astype(float), self.discount * ~ended
        seen = world.observations[path]
        return Unrolls(seen, actions, *outcome, log_pi[before], values[before]), path[:, -1]

    def learn(self, new: Unrolls) -> None:
        """One step on a batch that is half new and half replayed."""
        batch = self.reservoir.extend(new)
        self.reservoir.offer(new)
        replayed = np.arange(len(batch.actions)) >= len(new.actions)
        activations = predictor.forward(self.network, batch.observations.reshape(-1, self.n_inputs))
        outputs = activations[-1].reshape(len(replayed), self.length + 1, -1)
        grad_outputs = output_gradient(outputs, batch, replayed, self.weights)
        flat = grad_outputs.reshape(activations[-1].shape)
        gradient = predictor.backward(self.network, activations, flat)
        adam.step(self.network.flat, gradient, self.moments, self.learning_rate)
