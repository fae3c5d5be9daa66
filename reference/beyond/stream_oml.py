"""OML for raw data, one sample at a time: the learner inside `reference.estimators`.

It is Algorithm 1 of Javed 2020 on standardised inputs, with a few heads that follow
`normalized_rule`. One head reads the network. The others are linear in the inputs, for the
streams on which a network only adds noise. The prediction is a blend that favours the head with
the least recent error. The rule is linear in the target, which therefore needs no scaling.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from reference import adam, mlp
from reference.backend import Array
from reference.beyond import normalized_rule as rule
from reference.beyond import normalized_window as window
from reference.beyond import standardizer
from reference.beyond.standardizer import Statistics
from reference.model import Optimizer


class Heads(NamedTuple):
    """The m heads. The first reads the network, and the first two learn their step sizes."""

    step_sizes: list[list[float]]  # At first: of the intercept, each input, each learned feature.
    sharpness: float  # A head's share in the blend goes as its recent loss to minus this power.


REGRESSION = Heads(
    [
        [0.1, 0.02, 0.01],
        [0.1, 0.05, 0],
        [1.0, 0.05, 0],  # A long calm makes learned step sizes small. This follows a new level,
        [0.5, 0.5, 0],  # and this new weights.
        [0.02, 0.02, 0],  # Steady in noise, where k steps are too few to show that haste is costly.
    ],
    sharpness=20,
)
SOFTMAX = Heads(
    [
        [0.02, 0.05, 0.01],
        [0.02, 0.3, 0],
        [0.1, 0.3, 0],
        [0, 0, 0],  # The running mean of the head above: see `_average`.
    ],
    sharpness=4,
)
MAX_LOG_FACTOR = 7.0
"""A step size stays within e⁷, about 1,000, times its first value either way."""
RECENT, LATEST = 100, 10
"""A head's recent and latest losses are moving averages over about this many samples."""


@dataclass(frozen=True)
class Settings:
    """What does not change."""

    widths: tuple[int, ...]
    k: int
    learning_rate: float
    rule_learning_rate: float
    entropy: int  # The seed of the network's weights.
    softmax: bool

    @property
    def heads(self) -> Heads:
        return SOFTMAX if self.softmax else REGRESSION


@dataclass
class StreamOML:
    """A learner with n inputs, c outputs, m heads and d = 1 + 2n + widths[-1] features.

    Its methods trust their caller: values are of moderate size, or NaN for a missing input.
    They replace fields and never write into them, so a shallow copy is a snapshot.
    """

    settings: Settings
    network: Array  # The `flat` of an `mlp.Network`.
    log_factors: Array  # (m, d): log(γ / its first value)
    moments: dict[str, adam.Moments]  # Of those two, as "network" and "rule".
    heads: Array  # (m, c, d)
    losses: Array  # (m,): the recent ones.
    latest_losses: Array  # (m,)
    inputs: Statistics
    outputs: Statistics  # Like the next two, of no use to a softmax.
    origin: Array  # (c,): the first target. The heads predict the difference from it.
    was_far: Array  # (c,): whether the latest target was far from its prediction.
    first_heads: Array  # `heads` as the open window found them.
    values: Array  # (less than k, n): the open window's inputs, as they came.
    targets: Array  # (less than k, c)
    steps: int = 0

    @classmethod
    def start(cls, settings: Settings) -> Self:
        """A learner with no inputs and no outputs yet."""
        rng, widths = np.random.default_rng(settings.entropy), settings.widths
        flat = np.concatenate([np.zeros(widths[0]), mlp.initialize(widths, rng).flat])
        for _, bias in mlp.Network(flat, (0, *widths)).layers:
            bias[...] = rng.normal(0, 0.5, bias.shape)  # Or every kink would lie at the mean.
        log_factors = np.zeros((len(settings.heads.step_sizes), 1 + widths[-1]))
        heads = np.zeros((len(log_factors), 0, 1 + widths[-1]))
        return cls(
            settings,
            network=flat,
            log_factors=log_factors,
            moments={"network": adam.start(flat), "rule": adam.start(log_factors)},
            heads=heads,
            losses=np.zeros(len(heads)),
            latest_losses=np.zeros(len(heads)),
            inputs=standardizer.start(0),
            outputs=standardizer.start(0),
            origin=np.zeros(0),
            was_far=np.zeros(0, bool),
            first_heads=heads,
            values=np.zeros((0, 0)),
            targets=np.zeros((0, 0)),
        )

    def predict(self, values: Array) -> Array:
        """(n,) -> (c,): targets, or probabilities. It changes nothing."""
        _, predictions = self._forward(values)
        return self.origin + self._blend(predictions)

    def learn(self, values: Array, target: Array) -> None:
        """One step of every head, and after k of them one of φ.  values: (n,).  target: (c,)."""
        self.steps += 1
        self._observe(values)
        features, predictions = self._forward(values)
        if not self.settings.softmax:
            target = self._tame(target, self._blend(predictions))
        direction = rule.direction(features, self._step_sizes())
        self.heads = rule.update(self.heads, predictions - target, direction)
        if self.settings.softmax:
            self._average()
        self._score(predictions, target)
        self.values = np.concatenate([self.values, values[None]])
        self.targets = np.concatenate([self.targets, target[None]])
        if len(self.values) == self.settings.k:
            self._end_window()

    def add_inputs(self, count: int) -> None:
        """Append inputs, which count as missing in the samples so far."""
        n, width = self.values.shape[1], self.settings.widths[0]
        rng = np.random.default_rng([self.settings.entropy, n + count])
        old, new = 2 * n, 2 * count  # The standardizer makes two entries of each input.
        weights = mlp.he_normal(n + count, (new * width,), rng)
        self.network = np.insert(self.network, old * width, weights)
        self.moments = {
            "network": _widen(self.moments["network"], old * width, new * width),
            "rule": _widen(self.moments["rule"], 1 + old, new),
        }
        self.log_factors, self.heads, self.first_heads = (
            _insert_zeros(array, 1 + old, new)
            for array in (self.log_factors, self.heads, self.first_heads)
        )
        self.values = np.pad(self.values, [(0, 0), (0, count)], constant_values=np.nan)
        self.inputs = Statistics(*(_insert_zeros(array, n, count) for array in self.inputs))

    def add_output(self) -> None:
        """Append a class, or before the first sample an entry of the target."""
        if len(self.values):
            self._end_window()  # Its softmax was over fewer classes.
        c = len(self.origin)
        self.heads = self.first_heads = np.insert(self.heads, c, 0, axis=1)
        self.origin, self.was_far, self.targets = (
            _insert_zeros(array, c, 1) for array in (self.origin, self.was_far, self.targets)
        )
        self.outputs = Statistics(*(_insert_zeros(array, c, 1) for array in self.outputs))

    def to_plain(self) -> dict[str, Any]:
        """The whole state as built-in types and arrays; not copies."""
        return vars(self) | {
            "settings": dict(vars(self.settings)),
            "moments": {name: each._asdict() for name, each in self.moments.items()},
            "inputs": self.inputs._asdict(),
            "outputs": self.outputs._asdict(),
        }

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> Self:
        """The inverse of `to_plain`."""
        parts: dict[str, Any] = {
            "settings": Settings(**plain["settings"]),
            "moments": {name: adam.Moments(**each) for name, each in plain["moments"].items()},
            "inputs": Statistics(**plain["inputs"]),
            "outputs": Statistics(**plain["outputs"]),
        }
        return cls(**plain | parts)

    def _network(self) -> mlp.Network:
        return mlp.Network(self.network, (2 * self.values.shape[1], *self.settings.widths))

    def _step_sizes(self) -> Array:
        """γ: (m, d)."""
        counts = 1, 2 * self.values.shape[1], self.settings.widths[-1]
        return np.repeat(self.settings.heads.step_sizes, counts, axis=1) * np.exp(self.log_factors)

    def _observe(self, values: Array) -> None:
        """Update the inputs' statistics, and the heads so that their linear part is unchanged."""
        old, self.inputs = self.inputs, standardizer.observe(self.inputs, values)
        scale, shift = standardizer.conversion(old, self.inputs)
        both = np.array([self.heads, self.first_heads])
        direct = both[..., 1 : 1 + 2 * len(values) : 2]
        both[..., 0] += direct @ shift
        direct *= scale
        self.heads, self.first_heads = both

    def _forward(self, values: Array) -> tuple[Array, Array]:
        """The features, (1, d), and each head's prediction, (m, c)."""
        state = standardizer.standardize(self.inputs, values, self.steps)[None]
        features = window.features(mlp.forward(self._network().layers, state))[0]
        return features, rule.predict(self.heads, features, self.settings.softmax)

    def _average(self) -> None:
        """Make the last head the mean of its neighbour so far, with weight t for step t.

        Each label near the boundary jolts a quick head. The mean keeps its progress without them.
        """
        quick, mean = self.heads[-2:]
        self.heads = np.array([*self.heads[:-1], mean + (quick - mean) * 2 / (self.steps + 1)])

    def _score(self, predictions: Array, target: Array) -> None:
        """Update each head's recent loss."""
        losses = np.square(predictions - target).sum(axis=1)
        if self.settings.softmax:  # A wrong label counts most, or a bold head beats a correct one.
            losses = (predictions.argmax(axis=1) != target.argmax()) + losses / 20
        self.losses = self._smooth(self.losses, losses, RECENT)
        if not self.settings.softmax:  # The huge errors of a start or a change must not linger.
            self.latest_losses = self._smooth(self.latest_losses, losses, LATEST)
            self.losses = np.minimum(self.losses, 3 * self.latest_losses)

    def _smooth(self, mean: Array, value: Array, span: int) -> Array:
        return mean + (value - mean) / min(self.steps, span)

    def _blend(self, predictions: Array) -> Array:
        """Σⱼ aⱼ ŷⱼ, where the shares a sum to 1."""
        losses = self.losses + 1e-300
        shares = (losses.min() / losses) ** self.settings.heads.sharpness
        return shares @ predictions / shares.sum()

    def _tame(self, target: Array, prediction: Array) -> Array:
        """The target less the origin, pulled towards the prediction if it is a lone outlier."""
        if self.steps == 1:
            self.origin = target.copy()
        surprise = target - self.origin - prediction
        surprise, self.was_far = standardizer.tame(surprise, self.outputs.deviation, self.was_far)
        self.outputs = standardizer.observe(self.outputs, target)
        return prediction + surprise

    def _end_window(self) -> None:
        if self.settings.learning_rate or self.settings.rule_learning_rate:
            self._descend()
        self.first_heads = self.heads
        self.values, self.targets = self.values[:0], self.targets[:0]

    def _descend(self) -> None:
        """Line 13 of Algorithm 1. The window is run again for its trace, at the latest scales."""
        settings, network, step_sizes = self.settings, self._network(), self._step_sizes()
        states = standardizer.standardize(self.inputs, self.values, self.steps)
        trace = window.forward(
            network.layers, self.first_heads, step_sizes, states, self.targets, settings.softmax
        )
        weights = np.ones(len(self.heads))
        if not settings.softmax:  # Relative to the recent loss, a squared error has no units.
            weights /= self.losses + 1e-12 * np.sum(self.outputs.deviation**2) + 1e-300
        grad_network = network.zeros_like()
        grad_step_sizes = window.gradient(network.layers, trace, weights, grad_network.layers)
        grad_logs = step_sizes * grad_step_sizes
        grad_logs[2:] = 0  # Those heads' step sizes are fixed.
        optimizer = Optimizer(self.moments, settings.learning_rate, settings.rule_learning_rate)
        optimizer = optimizer.map(np.copy)  # It works in place.
        phi = {"network": self.network.copy(), "rule": self.log_factors.copy()}
        optimizer.step(phi, {"network": grad_network.flat, "rule": grad_logs})
        self.network, self.moments = phi["network"], optimizer.moments
        self.log_factors = phi["rule"].clip(-MAX_LOG_FACTOR, MAX_LOG_FACTOR)


def _widen(moments: adam.Moments, at: int, count: int) -> adam.Moments:
    first, second, steps = moments
    return adam.Moments(_insert_zeros(first, at, count), _insert_zeros(second, at, count), steps)


def _insert_zeros(array: Array, at: int, count: int) -> Array:
    """Along the last axis."""
    zeros = np.zeros((*array.shape[:-1], count), array.dtype)
    return np.concatenate([array[..., :at], zeros, array[..., at:]], axis=-1)
