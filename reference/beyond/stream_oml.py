"""OML for raw data, one sample at a time: the learner inside `reference.estimators`.

It is Algorithm 1 of Javed 2020 on standardised inputs, with a few heads that follow
`normalized_rule`. One head reads the network. The others are linear in the inputs, for the
streams on which a network only adds noise. The prediction is a blend that favours the head with
the least recent error. The rule is linear in the target, which therefore needs no scaling.
A classifier's blend also has a `discriminant`, which does not forget a class that stays away.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from reference import adam, mlp
from reference.backend import Array
from reference.beyond import discriminant, label_runs, standardizer
from reference.beyond import normalized_rule as rule
from reference.beyond import normalized_window as window
from reference.beyond.discriminant import Discriminant
from reference.beyond.label_runs import Runs
from reference.beyond.standardizer import Scale, Statistics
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
        [0.1, 0.3, 0],  # Each label near the boundary jolts a quick head,
        [0, 0, 0],  # but not its running mean, in which step t has the weight t.
    ],
    sharpness=4,
)
MAX_LOG_FACTOR = 7.0
"""A step size stays within e⁷, about 1,000, times its first value either way."""
LASTING, RECENT, LATEST = 1000, 100, 10
"""The samples in three moving averages: the mean weight, and a head's recent and latest losses."""
SOLVE = 20
"""The discriminant's head is solved for this often, and after each of a class's first samples."""
REPEAT = 4
"""In runs that are ℓ times too long, a repeated label's loss is divided by ℓ to this power."""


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


class Lesson(NamedTuple):
    """A sample in the open window."""

    entries: Array  # (2n,): from `standardizer.read`.
    target: Array  # (c,)
    step: float  # Its weight in the heads' step,
    news: float  # and in the loss.


PARTS: dict[str, Any] = {
    "inputs": Statistics,
    "scale": Scale,
    "outputs": Statistics,
    "discriminant": Discriminant,
    "runs": Runs,
}


@dataclass
class StreamOML:
    """A learner with n inputs, c outputs, m heads and d = 1 + 2n + widths[-1] features.

    Its methods trust their caller: values are of moderate size, or NaN for a missing input.
    They write only into arrays that they have just made, so a shallow copy is a snapshot.
    """

    settings: Settings
    network: mlp.Network
    log_factors: Array  # (m, d): log(γ / its first value)
    moments: dict[str, adam.Moments]  # Of those two, as "network" and "rule".
    heads: Array  # (m, c, d)
    first_heads: Array  # `heads` as the open window found them.
    window: list[Lesson]  # Fewer than k.
    losses: Array  # (m,): the recent ones. A classifier's end with its discriminant's.
    inputs: Statistics
    scale: Scale
    # Only a regressor uses these.
    latest_losses: Array  # (m,)
    outputs: Statistics
    origin: Array  # (c,): the heads predict the difference from it.
    was_far: Array  # (c,): whether the latest target was far from its prediction.
    # Only a classifier uses these.
    discriminant: Discriminant
    runs: Runs
    steps: int = 0
    scored: float = 0.0  # The sum of the weights in `losses`.
    mean_weight: float = 1.0

    @classmethod
    def start(cls, settings: Settings) -> Self:
        """A learner with no inputs and no outputs yet."""
        rng, widths = np.random.default_rng(settings.entropy), settings.widths
        flat = np.concatenate([np.zeros(widths[0]), mlp.initialize(widths, rng).flat])
        for _, bias in (network := mlp.Network(flat, (0, *widths))).layers:
            bias[...] = rng.normal(0, 0.5, bias.shape)  # Or every kink would lie at the mean.
        log_factors = np.zeros((len(settings.heads.step_sizes), 1 + widths[-1]))
        heads = np.zeros((len(log_factors), 0, 1 + widths[-1]))
        return cls(
            settings,
            network=network,
            log_factors=log_factors,
            moments={"network": adam.start(flat), "rule": adam.start(log_factors)},
            heads=heads,
            first_heads=heads,
            window=[],
            losses=np.zeros(len(heads) + settings.softmax),
            inputs=standardizer.start(0),
            scale=Scale(*np.zeros((3, 0))),
            latest_losses=np.zeros(len(heads)),
            outputs=standardizer.start(0),
            origin=np.zeros(0),
            was_far=np.zeros(0, bool),
            discriminant=discriminant.start(),
            runs=Runs(np.zeros(0), np.zeros(0)),
        )

    def predict(self, values: Array) -> Array:
        """(n,) -> (c,): targets, or probabilities. It changes nothing."""
        values = standardizer.screen(self.inputs, values)[0]
        _, predictions = self._forward(standardizer.read(self.inputs, values), values)
        if not self.settings.softmax:
            return self.origin + self._blend(predictions, self.losses)
        if not self.discriminant.counts.all():  # That of an old pickle has yet to meet some class.
            return self._blend(predictions[:-1], self.losses[:-1])
        # Recent losses cannot show what a head has forgotten of the classes that stay away.
        losses = self.losses.copy()
        losses[:-1] += label_runs.absent(self.runs, self.discriminant.counts)
        return self._blend(predictions, losses)

    def learn(self, values: Array, target: Array, weight: float = 1.0) -> None:
        """One step of every head, and after k of them one of φ.  values: (n,).  target: (c,).

        The weight is positive, and counts relative to the mean of the weights.
        """
        screened = standardizer.screen(self.inputs, values)
        entries = standardizer.read(self.inputs, values := screened[0])
        self._observe(screened)
        self.mean_weight = _smooth(self.mean_weight, weight, 1 / min(self.steps, LASTING))
        step = news = weight / self.mean_weight
        features, predictions = self._forward(entries, values)
        deviation = self.outputs.deviation[0]
        if self.settings.softmax:
            step, news = self._take_label(values, predictions, target, step)
        else:
            target = self._take_number(predictions, target, step)
        direction = rule.direction(features, step * self._step_sizes())
        self.heads = rule.update(self.heads, predictions[: len(direction)] - target, direction)
        self.window = [*self.window, Lesson(entries, target, step, news)]
        if self.settings.softmax:
            self.heads[-1] += (self.heads[-2] - self.heads[-1]) * (2 / (self.steps + 1))
        elif np.count_nonzero(2 * self.outputs.deviation[0] < deviation):  # A rival took over.
            self._drop_ruined_heads()
        if len(self.window) == self.settings.k:
            self._end_window()

    def add_inputs(self, count: int) -> None:
        """Append inputs, which count as missing in the samples so far."""
        n, width = self.inputs.seen.shape[1], self.settings.widths[0]
        rng = np.random.default_rng([self.settings.entropy, n + count])
        old, new = 2 * n, 2 * count  # The standardizer makes two entries of each input.
        weights = mlp.he_normal(n + count, (new * width,), rng)
        flat = np.insert(self.network.flat, old * width, weights)
        self.network = mlp.Network(flat, (old + new, *self.settings.widths))
        self.moments = {
            "network": _widen(self.moments["network"], old * width, new * width),
            "rule": _widen(self.moments["rule"], 1 + old, new),
        }
        self.log_factors, self.heads, self.first_heads = (
            _insert_zeros(array, 1 + old, new)
            for array in (self.log_factors, self.heads, self.first_heads)
        )
        self.window = [
            Lesson(np.append(each[0], [np.nan] * new), *each[1:]) for each in self.window
        ]
        self.inputs = _extend(self.inputs, count)
        self.scale = standardizer.scale(self.inputs, self.steps)
        if self.settings.softmax:
            self.discriminant = discriminant.grow(self.discriminant, inputs=count)

    def add_output(self) -> None:
        """Append a class, or before the first sample an entry of the target."""
        if self.window:
            self._end_window()  # Its softmax was over fewer classes.
        c = self.heads.shape[1]
        self.heads = self.first_heads = np.insert(self.heads, c, 0, axis=1)
        self.origin, self.was_far, frequencies, ages = (
            _insert_zeros(array, c, 1) for array in (self.origin, self.was_far, *self.runs[:2])
        )
        self.runs = self.runs._replace(frequencies=frequencies, ages=ages)
        self.outputs = _extend(self.outputs, 1)
        self.discriminant = discriminant.grow(self.discriminant, classes=1)

    def to_plain(self) -> dict[str, Any]:
        """The whole state as built-in types and arrays; not copies."""
        return vars(self) | {
            "settings": dict(vars(self.settings)),
            "network": {"flat": self.network.flat, "sizes": self.network.sizes},
            "moments": {name: each._asdict() for name, each in self.moments.items()},
            "window": list(map(tuple, self.window)),
            **{name: getattr(self, name)._asdict() for name in PARTS},
        }

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> Self:
        """The inverse of `to_plain`."""
        parts: dict[str, Any] = {
            "moments": {name: adam.Moments(**each) for name, each in plain["moments"].items()},
            "settings": Settings(**plain["settings"]),
            "network": mlp.Network(**plain["network"]),
            "window": list(map(Lesson._make, plain["window"])),
            **{name: kind(**plain[name]) for name, kind in PARTS.items()},
        }
        return cls(**plain | parts)

    def _step_sizes(self) -> Array:
        """γ: (m, d)."""
        counts = 1, 2 * self.inputs.seen.shape[1], self.settings.widths[-1]
        return np.array(self.settings.heads.step_sizes).repeat(counts, 1) * np.exp(self.log_factors)

    def _observe(self, values: Array) -> None:
        """Update the inputs' statistics, and the heads so that their linear part is unchanged."""
        self.inputs, self.steps = standardizer.observe(self.inputs, values), self.steps + 1
        old, self.scale = self.scale, standardizer.scale(self.inputs, self.steps)
        factor, shift = standardizer.conversion(old, self.scale)
        both = np.array([self.heads, self.first_heads])
        direct = both[..., 1 : 1 + len(shift)]
        both[..., 0] += direct @ shift
        direct *= factor
        self.heads, self.first_heads = both

    def _forward(self, entries: Array, values: Array) -> tuple[Array, Array]:
        """The features, (1, d), and each head's prediction, (m, c), then a discriminant's."""
        state = standardizer.standardize(self.scale, entries)[None]
        features = window.features(mlp.forward(self.network.layers, state))[0]
        scores = self.heads @ features[0]
        if self.settings.softmax:
            scores = np.concatenate([scores, discriminant.scores(self.discriminant, values)[None]])
        return features, rule.output(scores, self.settings.softmax)

    def _blend(self, predictions: Array, losses: Array) -> Array:
        """Σⱼ aⱼ ŷⱼ, where the shares a sum to 1."""
        losses = losses + 1e-300
        shares = (losses.min() / losses) ** self.settings.heads.sharpness
        return shares @ predictions / shares.sum()

    def _take_label(
        self, values: Array, guesses: Array, target: Array, weight: float
    ) -> tuple[float, float]:
        """Score the heads and teach the discriminant. Return the `Lesson`'s two weights.

        In runs that are ℓ times too long, a sample makes 1 / ℓ of a step. A repeat hardly counts in
        the losses or in the meta-gradient, since it would reward repeating the last label.
        """
        label, excess = int(target.argmax()), self.runs.excess
        news = weight / excess**REPEAT if label == self.runs.label else weight
        if len(target) > 1:  # A wrong label counts most, or a bold head beats a correct one.
            wrong = guesses.argmax(axis=1) != label
            self._score(wrong + np.square(guesses - target).sum(axis=1) / 20, news)
        self.runs = label_runs.observe(self.runs, label)
        tamed = np.where(np.isnan(values), np.nan, self.inputs.latest[0])
        known = discriminant.learn(self.discriminant, tamed, label, weight)
        if self.steps % SOLVE == 0 or known.counts[label] < SOLVE / 2 + weight:
            known = discriminant.forget_wild(known, self.inputs.deviation[0])
            known = discriminant.solve(known, redundancy=min(max(self.runs.mean, 1), SOLVE / 2))
        self.discriminant = known
        return weight / excess, news

    def _take_number(self, predictions: Array, target: Array, weight: float) -> Array:
        """Score the heads. Return the target less the origin, tamed if it is a lone outlier."""
        if self.steps == 1:
            self.origin = target.copy()
        prediction, known = self._blend(predictions, self.losses), self.outputs
        codes = np.isnan(standardizer.screen(known, target)) & ~self.was_far
        surprise = target - (self.origin + prediction)
        surprise, self.was_far = standardizer.tame(surprise, known.deviation[0], self.was_far)
        self.outputs = standardizer.observe(known, np.where(codes, np.nan, target))
        target = prediction + np.where(codes[0], 0, surprise)
        share = self._score(losses := np.square(predictions - target).sum(axis=1), weight)
        share = max(share, weight / (LATEST - 1 + weight))  # A change's errors must not linger.
        self.latest_losses = _smooth(self.latest_losses, losses, share)
        self.losses = np.minimum(self.losses, 3 * self.latest_losses)
        return target

    def _drop_ruined_heads(self) -> None:
        """After a wild target, move the origin, and restart each head that the mean would beat."""
        variance, mean = np.square(self.outputs.deviation[0]).sum(), self.outputs.mean[0]
        rounding = np.square(1e-10 * (self.origin - mean)).sum()  # A far origin hides the errors.
        self.heads[..., 0] += self.origin - mean
        self.heads[self.losses + rounding > variance] = 0
        self.losses = self.latest_losses = np.minimum(self.losses + rounding, variance)
        self.first_heads, self.origin, self.window = self.heads, mean, []

    def _score(self, losses: Array, weight: float) -> float:
        """Update the recent losses, and return this sample's share in them."""
        self.scored += weight
        share = weight / min(self.scored, RECENT - 1 + weight)
        self.losses = _smooth(self.losses, losses, share)
        return share

    def _end_window(self) -> None:
        if self.settings.learning_rate or self.settings.rule_learning_rate:
            self._descend()
        self.first_heads, self.window = self.heads, []

    def _descend(self) -> None:
        """Line 13 of Algorithm 1, for the first two heads. It runs the window again, rescaled."""
        settings, layers = self.settings, self.network.layers
        entries, targets, steps, weights = map(np.array, zip(*self.window, strict=True))
        states = standardizer.standardize(self.scale, entries)
        step_sizes = steps[:, None, None] * self._step_sizes()[:2]
        trace = window.forward(
            layers, self.first_heads[:2], step_sizes, states, targets, settings.softmax
        )
        units = np.ones(2)
        if not settings.softmax:  # Relative to the recent loss, a squared error has no units.
            units = self.losses[:2] + 1e-12 * np.sum(self.outputs.deviation[0] ** 2) + 1e-300
        grad_network, grad_logs = self.network.zeros_like(), np.zeros_like(self.log_factors)
        grad_step_sizes = window.gradient(
            layers, trace, weights[:, None] / units, grad_network.layers
        )
        grad_logs[:2] = (step_sizes * grad_step_sizes).sum(axis=0)
        optimizer = Optimizer(self.moments, settings.learning_rate, settings.rule_learning_rate)
        optimizer = optimizer.map(np.copy)  # It works in place.
        self.network, log_factors = self.network.map(np.copy), self.log_factors.copy()
        phi = {"network": self.network.flat, "rule": log_factors}
        optimizer.step(phi, {"network": grad_network.flat, "rule": grad_logs})
        self.moments = optimizer.moments
        self.log_factors = log_factors.clip(-MAX_LOG_FACTOR, MAX_LOG_FACTOR)


def _smooth(mean: Any, value: Any, share: float) -> Any:
    return (1 - share) * mean + share * value


def _extend(known: Statistics, count: int) -> Statistics:
    return Statistics._make(map(np.hstack, zip(known, standardizer.start(count), strict=True)))


def _widen(moments: adam.Moments, at: int, count: int) -> adam.Moments:
    first, second, steps = moments
    return adam.Moments(_insert_zeros(first, at, count), _insert_zeros(second, at, count), steps)


def _insert_zeros(array: Array, at: int, count: int) -> Array:
    """Along the last axis."""
    zeros = np.zeros((*array.shape[:-1], count), array.dtype)
    return np.concatenate([array[..., :at], zeros, array[..., at:]], axis=-1)
