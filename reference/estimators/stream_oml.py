"""OML for raw data, one sample at a time: the learners inside `reference.estimators`.

It is Algorithm 1 of Javed 2020 on standardised inputs, with a few heads that follow
`normalized_rule`. One head reads the network. The others are linear in the inputs, for the
streams on which a network only adds noise. The prediction is a blend that favours the head with
the least recent error. The rule is linear in the target, which therefore needs no scaling.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from reference import adam, mlp
from reference.backend import Array
from reference.estimators import discriminant, label_runs, standardizer
from reference.estimators import normalized_rule as rule
from reference.estimators import normalized_window as window
from reference.model import Optimizer

MAX_LOG_FACTOR = 7.0
"""A step size stays within e⁷, about 1,000, times its first value either way."""
LASTING, RECENT, LATEST = 1000, 100, 10
"""The samples in three moving averages: the mean weight, and a head's recent and latest losses."""
SOLVE = 40
"""The discriminant's head is solved for this often, and after each of a class's first samples."""
DOUBT = 0.5
"""The longest runs add this share to a head's loss."""
GONE = 2.3
"""An overdue class loses this much of its score in the discriminant, which leaves 1/10 the odds."""


@dataclass(frozen=True)
class Settings:
    """What does not change."""

    widths: tuple[int, ...]
    k: int
    learning_rate: float
    rule_learning_rate: float
    entropy: int  # The seed of the network's weights.
    softmax: bool


class StreamOML:
    """A learner with n inputs, c outputs, m heads and d = 1 + 2n + widths[-1] features.

    The first head reads the network, and the first two learn their step sizes. The methods trust
    their caller: values are of moderate size or NaN if missing, and weights are positive. They
    write only into arrays that they have just made, so a shallow copy is a snapshot.
    """

    STEP_SIZES: Array  # (m, 3), at first: of the intercept, each input, each learned feature.
    SHARPNESS: float  # A head's share in the blend goes as its recent loss to minus this power.

    def __init__(self, settings: Settings, outputs: int) -> None:
        widths, m = settings.widths, len(self.STEP_SIZES)
        rng = np.random.default_rng(settings.entropy)
        flat = np.concatenate([np.zeros(widths[0]), mlp.initialize(widths, rng).flat])
        self.settings, self.network = settings, mlp.Network(flat, (0, *widths))
        for _, bias in self.network.layers:
            bias[...] = rng.normal(0, 0.5, bias.shape)  # Or every kink would lie at the mean.
        self.log_factors = np.zeros((m, 1 + widths[-1]))  # (m, d): log(γ / its first value)
        self.moments = {"network": adam.start(flat), "rule": adam.start(self.log_factors)}
        self.heads = np.zeros((m, outputs, 1 + widths[-1]))  # (m, c, d)
        self.first_heads = self.heads  # As the open window found them.
        self.window: list[Any] = []  # Of (entries, target, weight in the step, weight in the loss).
        self.losses, self.scored = np.zeros(m), 0.0  # Recent ones, and the sum of their weights.
        self.inputs, self.steps = standardizer.start(0), 0
        self.mean_weight, self.unevenness = 1.0, 1.0  # The mean of w, and of (w / that mean)².
        self.scale = standardizer.scale(self.inputs, 0)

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
        self.window = [(np.append(row, [np.nan] * new), *rest) for row, *rest in self.window]
        added = zip(self.inputs, standardizer.start(count), strict=True)
        self.inputs = standardizer.Statistics._make(map(np.hstack, added))
        self.scale = standardizer.scale(self.inputs, self.steps)

    def _weigh(self, weight: float) -> float:
        """w E w / E w². A step cannot grow with a rare heavy weight, so the others' must shrink."""
        share = 1 / min(self.steps, LASTING)
        self.mean_weight = _smooth(self.mean_weight, weight, share)
        self.unevenness = _smooth(self.unevenness, (weight / self.mean_weight) ** 2, share)
        return weight / self.mean_weight / self.unevenness

    def _observe(self, values: Array) -> tuple[Array, Array]:
        """Update the inputs' statistics, and the heads so that their linear part is unchanged.

        Return the screened values and their entries.
        """
        values = standardizer.screen(self.inputs, values)
        entries = standardizer.read(self.inputs, values[0])
        self.inputs, self.steps = standardizer.observe(self.inputs, values), self.steps + 1
        old, self.scale = self.scale, standardizer.scale(self.inputs, self.steps)
        factor, shift = standardizer.conversion(old, self.scale)
        both = np.array([self.heads, self.first_heads])
        direct = both[..., 1 : 1 + len(shift)]
        both[..., 0] += direct @ shift
        direct *= factor
        self.heads, self.first_heads = both
        return values[0], entries

    def _features(self, entries: Array) -> Array:
        """r: (2n,) -> (d,)."""
        state = standardizer.standardize(self.scale, entries)[None]
        return window.features(mlp.forward(self.network.layers, state))[0, 0]

    def _step_sizes(self) -> Array:
        """γ: (m, d)."""
        counts = 1, len(self.scale.unit), self.settings.widths[-1]
        return self.STEP_SIZES.repeat(counts, axis=1) * np.exp(self.log_factors)

    def _blend(self, predictions: Array, losses: Array) -> Array:
        """Σⱼ aⱼ ŷⱼ, where the shares a sum to 1."""
        shares = ((losses.min() + 1e-300) / (losses + 1e-300)) ** self.SHARPNESS
        return shares @ predictions / shares.sum()

    def _score(self, losses: Array, weight: float) -> float:
        """Update the recent losses, and return this sample's share in them."""
        self.scored += weight
        share = weight / min(self.scored, RECENT - 1 + weight)
        self.losses = _smooth(self.losses, losses, share)
        return share

    def _step(self, features: Array, errors: Array, weight: float) -> None:
        """One step of every head.  errors: (m, c)."""
        direction = rule.direction(features, weight * self._step_sizes())
        self.heads = rule.update(self.heads, errors, direction)

    def _end_window(self, units: Array | float = 1.0) -> None:
        """Line 13 of Algorithm 1. The window is run again for its trace, at the latest scales."""
        settings, layers = self.settings, self.network.layers
        first_heads, lessons = self.first_heads[:2], zip(*self.window, strict=True)
        self.first_heads, self.window = self.heads, []
        if not (settings.learning_rate or settings.rule_learning_rate):
            return
        entries, targets, steps, weights = map(np.array, lessons)
        states = standardizer.standardize(self.scale, entries)
        step_sizes = steps[:, None, None] * self._step_sizes()[:2]
        trace = window.forward(layers, first_heads, step_sizes, states, targets, settings.softmax)
        grad_network, grad_logs = self.network.zeros_like(), np.zeros_like(self.log_factors)
        grad_steps = window.gradient(layers, trace, weights[:, None] / units, grad_network.layers)
        grad_logs[:2] = (step_sizes * grad_steps).sum(axis=0)
        optimizer = Optimizer(self.moments, settings.learning_rate, settings.rule_learning_rate)
        optimizer = optimizer.map(np.copy)  # It works in place.
        self.network, log_factors = self.network.map(np.copy), self.log_factors.copy()
        phi = {"network": self.network.flat, "rule": log_factors}
        optimizer.step(phi, {"network": grad_network.flat, "rule": grad_logs})
        self.moments = optimizer.moments
        self.log_factors = log_factors.clip(-MAX_LOG_FACTOR, MAX_LOG_FACTOR)


class Regressor(StreamOML):
    """Of one number."""

    SHARPNESS = 20
    STEP_SIZES = np.array(
        [
            [0.1, 0.02, 0.01],
            [0.1, 0.05, 0],
            [1.0, 0.05, 0],  # A long calm makes learned step sizes small. This follows a new level,
            [0.5, 0.5, 0],  # and this new weights.
            [0.02, 0.02, 0],  # Steady in noise, where k steps cannot show that haste is costly.
        ]
    )

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings, outputs=1)
        self.latest_losses, self.outputs = self.losses, standardizer.start(1)
        self.origin = np.zeros(1)  # The heads predict the difference from it.
        self.was_far = np.zeros(1, bool)  # Whether the latest target was far from its prediction.
        self.codes = 0  # How many targets in a row have looked like a code. Many are a real level.

    def predict(self, values: Array) -> Array:
        """(n,) -> (1,). It changes nothing."""
        entries = standardizer.read(self.inputs, standardizer.screen(self.inputs, values)[0])
        return self.origin + self._blend(self.heads @ self._features(entries), self.losses)

    def learn(self, values: Array, target: Array, weight: float = 1.0) -> None:
        """One step of every head, and after k of them one of φ.  values: (n,).  target: (1,)."""
        (_, entries), weight = self._observe(values), self._weigh(weight)
        features, old_deviation = self._features(entries), self.outputs.deviation[0, 0]
        predictions = self.heads @ features
        target = self._tame(target, self._blend(predictions, self.losses))
        self._step(features, errors := predictions - target, weight)
        share = max(self._score(errors[:, 0] ** 2, weight), weight / (LATEST - 1 + weight))
        self.latest_losses = _smooth(self.latest_losses, errors[:, 0] ** 2, share)
        self.losses = np.minimum(self.losses, 3 * self.latest_losses)  # A change must not linger.
        self.window = [*self.window, (entries, target, weight, weight)]
        if 2 * (deviation := self.outputs.deviation[0, 0]) < old_deviation:  # A rival took over.
            self._drop_ruined_heads(self.outputs.mean[0], deviation**2)
        if len(self.window) == self.settings.k:  # Over the recent loss, an error has no units.
            self._end_window(units=self.losses[:2] + 1e-12 * deviation**2 + 1e-300)

    def _tame(self, target: Array, prediction: Array) -> Array:
        """The target less the origin. An outlier is pulled in, and a code is the prediction."""
        if self.steps == 1:
            self.origin = target.copy()
        known, surprise = self.outputs, target - (self.origin + prediction)
        codes = np.isnan(standardizer.screen(known, target))
        self.codes = self.codes + 1 if codes[0] else 0
        codes &= ~self.was_far & (self.codes < LATEST)
        self.outputs = standardizer.observe(known, np.where(codes, np.nan, target))
        surprise = np.where(codes[0], 0, surprise)
        surprise, self.was_far = standardizer.tame(surprise, known.deviation[0], self.was_far)
        return prediction + surprise

    def _drop_ruined_heads(self, mean: Array, variance: float) -> None:
        """After a wild target, move the origin, and restart each head that the mean would beat."""
        rounding = np.square(1e-10 * (self.origin - mean))  # A far origin hides the errors.
        self.heads[..., 0] += self.origin - mean
        self.heads[self.losses + rounding > variance] = 0
        self.losses = self.latest_losses = np.minimum(self.losses + rounding, variance)
        self.first_heads, self.origin, self.window = self.heads, mean, []


class Classifier(StreamOML):
    """Its blend ends with a `discriminant`, which does not forget a class that stays away."""

    SHARPNESS = 4
    STEP_SIZES = np.array(
        [
            [0.02, 0.05, 0.01],
            [0.02, 0.3, 0],
            [0.1, 0.3, 0],  # Each label near the boundary jolts a quick head,
            [0, 0, 0],  # but not its running mean, in which step t has the weight t.
        ]
    )

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings, outputs=0)
        self.losses, self.discriminant = np.append(self.losses, 0), discriminant.start()
        self.runs = label_runs.Runs(np.zeros(0), np.zeros(0), np.zeros(0))
        self.earlier_heads = self.heads  # As the present run of one label found them.

    def add_inputs(self, count: int) -> None:
        self.earlier_heads = _insert_zeros(self.earlier_heads, 1 + len(self.scale.unit), 2 * count)
        super().add_inputs(count)
        self.discriminant = discriminant.grow(self.discriminant, inputs=count)

    def add_class(self) -> None:
        if self.window:
            self._end_window()  # Its softmax was over fewer classes.
        self.heads = np.pad(self.heads, [(0, 0), (0, 1), (0, 0)])
        self.first_heads = self.earlier_heads = self.heads
        self.discriminant = discriminant.grow(self.discriminant, classes=1)
        self.runs = label_runs.add_class(self.runs)

    def predict(self, values: Array) -> Array:
        """Probabilities: (n,) -> (c,). It changes nothing."""
        values = standardizer.screen(self.inputs, values)[0]
        scores = self._scores(self._features(standardizer.read(self.inputs, values)), values)
        runs, losses = self.runs, self.losses.copy()
        if not runs.counts.all():  # The discriminant of an old pickle has yet to meet some class.
            losses[-1] = np.inf
        elif not runs.returns:  # So far the data are sorted.
            losses[:-1] = np.inf
        else:
            overdue, share = label_runs.overdue(runs)
            scores[-1] -= GONE * overdue
            doubt = 1 + DOUBT * (1 - 1 / runs.excess)  # Runs leave few samples to judge a head by,
            losses[:-1] = doubt * losses[:-1] + share  # and it may have forgotten the overdue.
        return self._blend(rule.output(scores, softmax=True), losses)

    def learn(self, values: Array, label: int, weight: float = 1.0) -> None:
        """One step of every head, and after k of them one of φ.

        Repeating the last label must not pay. So in runs that are ℓ times too long, all but 1 / ℓ²
        of a head's loss is that of its earlier self, and φ learns from 1 / ℓ² of a repeat.
        """
        (values, entries), weight = self._observe(values), self._weigh(weight)
        if label != self.runs.label:
            self.earlier_heads = self.heads
        features, fresh = self._features(entries), self.runs.excess**-2
        scores = np.array([self._scores(features, values)] * 2)  # Now, and earlier.
        scores[1, :-1] = self.earlier_heads @ features
        guesses = rule.output(scores, softmax=True)
        errors = guesses - (target := np.arange(guesses.shape[-1]) == label)
        if len(target) > 1:  # A wrong label counts most, or a bold head beats a correct one.
            now, earlier = (guesses.argmax(axis=-1) != label) + np.vecdot(errors, errors) / 20
            self._score(_smooth(earlier, now, fresh), weight / self.runs.excess)
        self._step(features, errors[0, :-1], weight)
        self.heads[-1] += (self.heads[-2] - self.heads[-1]) * (2 / (self.steps + 1))
        news = weight * fresh if label == self.runs.label else weight
        self.window = [*self.window, (entries, target, weight, news)]
        self.runs = label_runs.observe(self.runs, label)
        self._teach_discriminant(values, label, weight * self.unevenness)
        if len(self.window) == self.settings.k:
            self._end_window()

    def _teach_discriminant(self, values: Array, label: int, weight: float) -> None:
        tamed = np.where(np.isnan(values), np.nan, self.inputs.latest[0])
        known = discriminant.learn(self.discriminant, tamed, label, weight)
        if self.steps % SOLVE == 0 or self.runs.counts[label] <= SOLVE / 2:
            fair = self.inputs.size[0] > self.runs.ages.max()  # The deviation is of every class.
            deviations = np.where(fair, self.inputs.deviation[0], np.inf)
            known = discriminant.forget_wild(known, deviations)
            known = discriminant.solve(known, redundancy=min(max(self.runs.mean, 1), SOLVE / 2))
        self.discriminant = known

    def _scores(self, features: Array, values: Array) -> Array:
        """Each head's, then the discriminant's: (m + 1, c)."""
        last = discriminant.scores(self.discriminant, values)
        return np.concatenate([self.heads @ features, last[None]])


def _smooth(mean: Any, value: Any, share: float) -> Any:
    return (1 - share) * mean + share * value


def _widen(moments: adam.Moments, at: int, count: int) -> adam.Moments:
    first, second, steps = moments
    return adam.Moments(_insert_zeros(first, at, count), _insert_zeros(second, at, count), steps)


def _insert_zeros(array: Array, at: int, count: int) -> Array:
    """Along the last axis."""
    zeros = np.zeros((*array.shape[:-1], count))
    return np.concatenate([array[..., :at], zeros, array[..., at:]], axis=-1)
