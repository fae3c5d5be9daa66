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

Lesson = tuple[Array, Array, float, float]
"""A sample in the open window: its entries, its target, and its weights in the step and in L."""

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
    """The arguments of an estimator, checked."""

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
        self.settings = settings
        widths, m = settings.widths, len(self.STEP_SIZES)
        rng = np.random.default_rng(settings.entropy)
        flat = np.concatenate([np.zeros(widths[0]), mlp.initialize(widths, rng).flat])
        self.network = mlp.Network(flat, (0, *widths))
        for _, bias in self.network.layers:
            bias[...] = rng.normal(0, 0.5, bias.shape)  # Or every kink would lie at the mean.
        self.log_factors = np.zeros((m, 1 + widths[-1]))  # (m, d): log(γ / its first value)
        self.moments = {"network": adam.start(flat), "rule": adam.start(self.log_factors)}
        self.heads = np.zeros((m, outputs, 1 + widths[-1]))  # (m, c, d)
        self.first_heads = self.heads  # As the open window found them.
        self.window: list[Lesson] = []
        self.losses = np.zeros(m)  # Each head's recent loss.
        self.scored = 0.0  # The sum of the weights of the samples in those losses.
        self.steps = 0
        self.inputs = standardizer.start(0)
        self.scale = standardizer.scale(self.inputs, 0)
        self.mean_weight = 1.0
        self.unevenness = 1.0  # The mean of (w / the mean weight)².
        self.update_step_sizes()

    @property
    def n_inputs(self) -> int:
        return self.inputs.seen.shape[1]

    def add_inputs(self, count: int) -> None:
        """Append inputs, which count as missing in the samples so far. It copies every array."""
        n, width = self.n_inputs, self.settings.widths[0]
        old, new = 2 * n, 2 * count  # The standardizer makes two entries of each input.
        rng = np.random.default_rng([self.settings.entropy, n + count])
        weights = mlp.he_normal(n + count, (new * width,), rng)
        flat = np.insert(self.network.flat, old * width, weights)
        self.network = mlp.Network(flat, (old + new, *self.settings.widths))
        self.moments = {
            "network": _widen(self.moments["network"], old * width, new * width),
            "rule": _widen(self.moments["rule"], 1 + old, new),
        }
        self.log_factors = _insert_zeros(self.log_factors, 1 + old, new)
        self.heads = _insert_zeros(self.heads, 1 + old, new)
        self.first_heads = _insert_zeros(self.first_heads, 1 + old, new)
        self.window = [
            (np.append(entries, np.full(new, np.nan)), target, step_weight, loss_weight)
            for entries, target, step_weight, loss_weight in self.window
        ]
        fields = np.concatenate([self.inputs, standardizer.start(count)], axis=-1)
        self.inputs = standardizer.Statistics(*fields)
        self.scale = standardizer.scale(self.inputs, self.steps)
        self.update_step_sizes()

    def update_step_sizes(self) -> None:
        """Compute γ, (m, d), which changes only when `log_factors` does."""
        counts = 1, 2 * self.n_inputs, self.settings.widths[-1]
        self.step_sizes = self.STEP_SIZES.repeat(counts, axis=1) * np.exp(self.log_factors)

    def _weigh(self, weight: float) -> float:
        """Update the weights' means, and return the relative weight  w E[w] / E[w²].

        A step cannot grow with a rare heavy weight, so the other samples' steps must shrink.
        """
        share = 1 / min(self.steps, LASTING)
        self.mean_weight = _smooth(self.mean_weight, weight, share)
        self.unevenness = _smooth(self.unevenness, (weight / self.mean_weight) ** 2, share)
        return weight / self.mean_weight / self.unevenness

    def _observe(self, values: Array) -> tuple[Array, Array]:
        """Add n values to the inputs' statistics. Return their entries and their taming weights."""
        entries = standardizer.read(self.inputs, values)
        taming = standardizer.taming_weights(self.inputs, values)
        self.steps += 1
        self.inputs = standardizer.observe(self.inputs, values)
        self._rescale(standardizer.scale(self.inputs, self.steps), far=taming < 1)
        return entries, taming

    def _rescale(self, scale: standardizer.Scale, far: Array) -> None:
        """Adopt a new scale, and convert the heads so that their linear part is unchanged."""
        factor, shift = standardizer.conversion(self.scale, scale, far)
        both = np.array([self.heads, self.first_heads])
        intercepts, input_weights = both[..., 0], both[..., 1 : 1 + len(shift)]
        intercepts += input_weights @ shift
        input_weights *= factor
        self.heads, self.first_heads = both
        self.scale = scale

    def _features(self, entries: Array) -> Array:
        """The features r that the heads read: (2n,) -> (d,)."""
        state = standardizer.standardize(self.scale, entries)[None]
        return window.features(mlp.forward(self.network.layers, state))[0, 0]

    def _blend(self, predictions: Array, losses: Array) -> Array:
        """The mean of the heads' predictions, weighted towards the least loss."""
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
        direction = rule.direction(features, weight * self.step_sizes)
        self.heads = rule.update(self.heads, errors, direction)

    def _end_window(self, units: Array | float = 1.0) -> None:
        """Line 13 of Algorithm 1: a step of φ. The losses of the two heads are divided by `units`.

        The optimiser works in place, so it is given copies.
        """
        rates = self.settings.learning_rate, self.settings.rule_learning_rate
        if any(rates):
            phi = {"network": self.network.flat.copy(), "rule": self.log_factors.copy()}
            optimizer = Optimizer(self.moments, *rates).map(np.copy)
            optimizer.step(phi, self._gradient(units))
            self.moments = optimizer.moments
            self.network = mlp.Network(phi["network"], self.network.sizes)
            self.log_factors = phi["rule"].clip(-MAX_LOG_FACTOR, MAX_LOG_FACTOR)
            self.update_step_sizes()
        self.first_heads, self.window = self.heads, []

    def _gradient(self, units: Array | float) -> dict[str, Array]:
        """The gradient of the first two heads' loss over the window, which is run again for it."""
        entries, targets, step_weights, loss_weights = map(np.array, zip(*self.window, strict=True))
        layers, heads, softmax = self.network.layers, self.first_heads[:2], self.settings.softmax
        states = standardizer.standardize(self.scale, entries)
        step_sizes = step_weights[:, None, None] * self.step_sizes[:2]
        trace = window.forward(layers, heads, step_sizes, states, targets, softmax)
        weights = loss_weights[:, None] / units
        grad_network = self.network.map(np.empty_like)
        grad_step_sizes = window.gradient(layers, trace, weights, out=grad_network.layers)
        grad_log_factors = np.zeros_like(self.log_factors)
        grad_log_factors[:2] = (step_sizes * grad_step_sizes).sum(axis=0)
        return {"network": grad_network.flat, "rule": grad_log_factors}


class Regressor(StreamOML):
    """A regressor with one output."""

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
        self.latest_losses = self.losses
        self.outputs = standardizer.start(1)  # The target's statistics.
        self.origin = np.zeros(1)  # The heads predict the difference from it.

    def predict(self, values: Array) -> Array:
        """The predicted target: (n,) -> (1,). It changes nothing."""
        features = self._features(standardizer.read(self.inputs, values))
        return self.origin + self._blend(self.heads @ features, self.losses)

    def learn(self, values: Array, target: Array, weight: float = 1.0) -> None:
        """One step of every head, and after k of them one of φ.  values: (n,).  target: (1,)."""
        entries, _ = self._observe(values)
        weight = self._weigh(weight)
        if self.steps == 1:
            self.origin = target.copy()
        features, difference = self._features(entries), target - self.origin
        errors = self.heads @ features - difference
        self._judge_heads(errors[:, 0] ** 2, weight)
        self._step(features, errors, weight)
        self.window = [*self.window, (entries, difference, weight, weight)]
        self._observe_target(target)
        if len(self.window) == self.settings.k:
            self._end_window(units=self.losses[:2] + 1e-300)  # So the target needs no scaling.

    def _judge_heads(self, losses: Array, weight: float) -> None:
        """Update the recent losses. The latest ones cap them, so that a change does not linger."""
        recent_share = self._score(losses, weight)
        share = max(recent_share, weight / (LATEST - 1 + weight))
        self.latest_losses = _smooth(self.latest_losses, losses, share)
        self.losses = np.minimum(self.losses, 3 * self.latest_losses)

    def _observe_target(self, target: Array) -> None:
        """Add the target to its statistics. A takeover by their rival hints that one was wild."""
        before = self.outputs.deviation[0, 0]
        self.outputs = standardizer.observe(self.outputs, target, is_target=True)
        deviation = self.outputs.deviation[0, 0]
        if 2 * deviation < before:  # Only a takeover can halve it.
            self._restart_ruined_heads(self.outputs.mean[0], deviation**2)

    def _restart_ruined_heads(self, mean: Array, variance: float) -> None:
        """Move the origin to the target's mean, and restart each head that is far worse than it."""
        ruinous_loss = standardizer.NARROWER * variance
        self.heads[..., 0] += self.origin - mean
        self.heads[self.losses > ruinous_loss] = 0
        self.origin = mean
        self.losses = self.latest_losses = np.minimum(self.losses, ruinous_loss)
        self.first_heads, self.window = self.heads, []


class Classifier(StreamOML):
    """A classifier whose blend also has a `discriminant`, which forgets no class that stays away.

    Where labels come in runs, a head that only repeats the last label has a small loss, and must
    not be rewarded for it. If the runs are ℓ times as long as by chance, only a share 1 / ℓ² of a
    repeated label counts as *news*.
    """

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
        self.discriminant = discriminant.start()
        self.losses = np.append(self.losses, 0)  # The last is the discriminant's.
        self.runs = label_runs.start()
        self.earlier_heads = self.heads  # As the present run of one label found them.

    def add_inputs(self, count: int) -> None:
        self.earlier_heads = _insert_zeros(self.earlier_heads, 1 + 2 * self.n_inputs, 2 * count)
        self.discriminant = discriminant.add_inputs(self.discriminant, count)
        super().add_inputs(count)

    def add_class(self) -> None:
        """Append a class that has not come yet."""
        if self.window:
            self._end_window()  # Its softmax was over fewer classes.
        self.heads = np.pad(self.heads, [(0, 0), (0, 1), (0, 0)])
        self.first_heads = self.earlier_heads = self.heads
        self.discriminant = discriminant.add_class(self.discriminant)
        self.runs = label_runs.add_class(self.runs)

    def predict(self, values: Array) -> Array:
        """Each class's probability: (n,) -> (c,). It changes nothing."""
        features = self._features(standardizer.read(self.inputs, values))
        scores = np.vstack([self.heads @ features, discriminant.scores(self.discriminant, values)])
        runs, losses = self.runs, self.losses.copy()
        if not runs.counts.all():  # The discriminant of an old pickle has yet to meet some class.
            losses[-1] = np.inf
        elif not runs.returns:  # So far the data are sorted.
            losses[:-1] = np.inf
        else:
            overdue, overdue_share = label_runs.overdue(runs)
            scores[-1] -= GONE * overdue
            losses[:-1] *= 1 + DOUBT * (1 - 1 / runs.excess)  # Runs leave little to judge them by.
            losses[:-1] += overdue_share  # A head may have forgotten those classes.
        return self._blend(rule.output(scores, softmax=True), losses)

    def learn(self, values: Array, label: int, weight: float = 1.0) -> None:
        """One step of every head and of the discriminant, and after k of them one of φ."""
        entries, taming = self._observe(values)
        weight = self._weigh(weight)
        features = self._features(entries)
        target = np.arange(len(self.runs.counts)) == label

        if label == self.runs.label:
            loss_weight = weight * self._news
        else:
            loss_weight = weight
            self.earlier_heads = self.heads

        self._judge_heads(features, values, label, weight)
        self._teach_heads(features, target, weight)
        self.runs = label_runs.observe(self.runs, label)
        self._teach_discriminant(values, label, weight, taming)

        self.window = [*self.window, (entries, target, weight, loss_weight)]
        if len(self.window) == self.settings.k:
            self._end_window()

    @property
    def _news(self) -> float:
        """1 / ℓ², which is 1 for shuffled labels and near 0 for sorted ones."""
        return self.runs.excess**-2

    def _judge_heads(self, features: Array, values: Array, label: int, weight: float) -> None:
        """Update the recent losses. But for the news, a head is judged as it was before the run."""
        last = discriminant.scores(self.discriminant, values)[None]
        scores = np.concatenate([self.heads @ features, last, self.earlier_heads @ features, last])
        now, earlier = _label_losses(scores, label).reshape(2, -1)
        self._score(_smooth(earlier, now, self._news), weight)

    def _teach_heads(self, features: Array, target: Array, weight: float) -> None:
        """Step the heads, and move the last one, which is the running mean of its neighbour."""
        errors = rule.output(self.heads @ features, softmax=True) - target
        self._step(features, errors, weight)
        self.heads[-1] += (self.heads[-2] - self.heads[-1]) * (2 / (self.steps + 1))

    def _teach_discriminant(self, values: Array, label: int, weight: float, taming: Array) -> None:
        """Add the sample to the discriminant, and solve for its head if that is due."""
        count = weight * self.unevenness  # w / E[w]: a mean can take a heavy weight in full.
        known = discriminant.learn(self.discriminant, values, label, count, taming)
        if self.steps % SOLVE == 0 or self.runs.counts[label] <= SOLVE / 2:
            of_every_class = self.inputs.size[0] > self.runs.ages.max()
            deviations = np.where(of_every_class, self.inputs.deviation[0], np.inf)
            known = discriminant.solve(discriminant.forget_wild(known, deviations))
        self.discriminant = known


def _label_losses(scores: Array, label: int) -> Array:
    """1 for a wrong label, plus a twentieth of the probabilities' squared error: (m, c) -> (m,).

    The label counts most, or a bold head would beat a correct one.
    """
    errors = rule.output(scores, softmax=True)
    wrong = errors.argmax(axis=-1) != label
    errors[:, label] -= 1
    return wrong + np.vecdot(errors, errors) / 20


def _smooth(mean: Any, value: Any, share: float) -> Any:
    """A moving average, after a value that has this share in it."""
    return (1 - share) * mean + share * value


def _widen(moments: adam.Moments, at: int, count: int) -> adam.Moments:
    first, second, steps = moments
    return adam.Moments(_insert_zeros(first, at, count), _insert_zeros(second, at, count), steps)


def _insert_zeros(array: Array, at: int, count: int) -> Array:
    """Insert `count` zeros before position `at` of the last axis."""
    zeros = np.zeros((*array.shape[:-1], count))
    return np.concatenate([array[..., :at], zeros, array[..., at:]], axis=-1)
