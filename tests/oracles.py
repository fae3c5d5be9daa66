"""The thesis's equations written again, a sample at a time, for `autograd` to differentiate.

Nothing here comes from `reference`.
"""

from copy import deepcopy
from dataclasses import dataclass

import autograd.numpy as anp
import numpy as np
from autograd import grad
from autograd.tracer import getval


def features(layers, state):
    for weight, bias in layers:
        state = anp.dot(state, weight) + bias
        state = anp.where(state > 0, state, 0.0)
    return state


def window(phi, head, states, targets, clip=None):
    """The loss, the predictions and the last head, for phi = (layers, step sizes, l1 strengths)."""
    layers, step_size, l1 = phi
    loss, predictions = 0.0, []
    for state, target in zip(states, targets, strict=True):
        r = features(layers, state)
        predictions.append(anp.sum(r * head))
        loss = loss + (predictions[-1] - target) ** 2
        slope = 2 * (predictions[-1] - target) * r
        if clip is not None:
            slope = anp.clip(slope, -clip, clip)
        head = head - step_size * (slope + l1 * np.sign(getval(head)))
    return loss, predictions, head


def meta_gradient(phi, head, states, targets, clip=None):
    return grad(lambda phi: window(phi, head, states, targets, clip)[0])(phi)


def regression_loss(layers, head, states, targets):
    errors = [anp.sum(features(layers, s) * head) - y for s, y in zip(states, targets, strict=True)]
    return sum(error**2 for error in errors) / len(errors)


def flatten(tree):
    if isinstance(tree, tuple | list):
        return np.concatenate([flatten(branch) for branch in tree])
    return np.ravel(tree)


def unflatten(vector, like):
    if not isinstance(like, tuple | list):
        return vector.reshape(np.shape(like))
    ends = np.cumsum([flatten(branch).size for branch in like])
    return [unflatten(v, b) for v, b in zip(np.split(vector, ends[:-1]), like, strict=True)]


class Adam:
    """Kingma and Ba 2015, Algorithm 1, line for line."""

    def __init__(self, rate, betas=(0.9, 0.999), epsilon=1e-8):
        self.rate, self.betas, self.epsilon = rate, betas, epsilon
        self.m, self.v, self.t = 0.0, 0.0, 0

    def step(self, theta, gradient):
        g, (beta1, beta2) = flatten(gradient), self.betas
        self.t += 1
        self.m = beta1 * self.m + (1 - beta1) * g
        self.v = beta2 * self.v + (1 - beta2) * g * g
        m_hat, v_hat = self.m / (1 - beta1**self.t), self.v / (1 - beta2**self.t)
        return unflatten(flatten(theta) - self.rate * m_hat / (v_hat**0.5 + self.epsilon), theta)


class Descent:
    """Eq. 4.1, with the interface of `Adam`."""

    def __init__(self, rate, *_):
        self.rate = rate

    def step(self, theta, gradient):
        return unflatten(flatten(theta) - self.rate * flatten(gradient), theta)


@dataclass
class Learner:
    """Section 3.2. `rule` is the step sizes above the l1 strengths, (2, d)."""

    layers: list
    head: np.ndarray
    rule: np.ndarray
    optimizer: Adam | Descent
    rule_optimizer: Adam | Descent
    logarithmic: bool = True
    clip: float | None = None
    shared_l1: bool = False

    def gradient(self, states, targets):
        if self.shared_l1:  # Differentiate in the scalar, and move all its copies alike.
            phi = [self.layers, self.rule[0], self.rule[1, 0]]
            *others, of_scalar = meta_gradient(phi, self.head, states, targets, self.clip)
            return [*others, np.full(len(self.head), of_scalar)]
        return meta_gradient([self.layers, *self.rule], self.head, states, targets, self.clip)

    def track(self, states, targets):
        """Only the head learns. Returns the loss and the predictions."""
        phi = [self.layers, *self.rule]
        loss, predictions, self.head = window(phi, self.head, states, targets, self.clip)
        return loss, predictions

    def descend(self, gradient, move_network=True):
        grad_layers, *grad_rule = gradient
        if self.logarithmic:
            self.rule = np.exp(self.rule_optimizer.step(np.log(self.rule), self.rule * grad_rule))
        else:
            self.rule = np.maximum(self.rule_optimizer.step(self.rule, grad_rule), 1e-12)
        if move_network:
            self.layers = self.optimizer.step(self.layers, grad_layers)

    def weights(self):
        return flatten([self.layers, self.head, self.rule])


@dataclass
class GuardedLearner(Learner):
    """A learner of logarithms, with the guard in its own words: a step at a time, γ itself cut."""

    max_gain: float = 1.0

    def window(self, phi, states, targets):
        """The loss, the predictions, the last head, and the factor that γ keeps."""
        (layers, step_size, l1), head, loss, predictions, total = phi, self.head, 0.0, [], 1.0
        for state, target in zip(states, targets, strict=True):
            r = features(layers, state)
            gain = getval(anp.sum(step_size * r * r))
            if gain > self.max_gain:
                factor = self.max_gain / 2 / gain
                step_size, total = factor * step_size, factor * total
            predictions.append(anp.sum(r * head))
            error = predictions[-1] - target
            head = head - step_size * (2 * error * r + l1 * np.sign(getval(head)))
            loss = loss + error**2
        return loss, predictions, head, total if total >= 1 / 4 else 1 / 2

    def gradient(self, states, targets):
        """`descend` multiplies it by the γ that is kept, so that is what it is of."""
        phi = [self.layers, *self.rule]
        layers, step_size, l1 = grad(lambda phi: self.window(phi, states, targets)[0])(phi)
        return [layers, step_size / self.window(phi, states, targets)[-1], l1]

    def track(self, states, targets):
        loss, predictions, self.head, kept = self.window([self.layers, *self.rule], states, targets)
        self.rule = self.rule * [[kept], [1]]
        return loss, predictions


def algorithm_1(learner, states, targets, k, move_network=True, replay=lambda now: ()):
    """The predictions. `replay` gives the batches, as indices, that follow a window."""
    predictions = []
    for t in range(0, len(targets), k):
        gradient = learner.gradient(states[t : t + k], targets[t : t + k])
        predictions += learner.track(states[t : t + k], targets[t : t + k])[1]
        learner.descend(gradient, move_network)
        for batch in replay(t + k):
            fit = grad(regression_loss)(learner.layers, learner.head, states[batch], targets[batch])
            learner.layers = learner.optimizer.step(learner.layers, fit)
    return predictions


def backtracking(learner, states, targets, k, m, rates):
    """Section 6.1.3, with a rate for each cycle: the last learner, predictions and verdicts."""
    predictions, verdicts = [], []
    for t, rate in zip(range(0, len(targets), k + m), rates, strict=True):
        tracked, verified = slice(t, t + k), slice(t + k, t + k + m)
        gradient = learner.gradient(states[tracked], targets[tracked])
        predictions += learner.track(states[tracked], targets[tracked])[1]
        proposal = deepcopy(learner)
        proposal.optimizer.rate = proposal.rule_optimizer.rate = rate
        proposal.descend(gradient)
        loss, predicted = learner.track(states[verified], targets[verified])
        predictions += predicted
        verdicts.append(bool(proposal.track(states[verified], targets[verified])[0] < loss))
        learner = proposal if verdicts[-1] else learner
    return learner, predictions, verdicts


def online_sgd(theta, optimizer, states, targets, k, l1):
    """Section 4.3.1, for theta = [layers, head]: the predictions and the last theta."""

    def objective(theta, t):
        fit = regression_loss(*theta, states[t : t + k], targets[t : t + k])
        return fit + l1 * anp.sum(anp.abs(theta[1]))

    predictions = []
    for t in range(0, len(targets), k):
        predictions += list(features(theta[0], states[t : t + k]) @ theta[1])
        theta = optimizer.step(theta, grad(objective)(theta, t))
    return predictions, theta
