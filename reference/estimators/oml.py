"""river's interface to `stream_oml`: from names and labels to positions in arrays."""

import copy
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np
from river import base

from reference import mlp
from reference.backend import Array
from reference.estimators import pickles, samples
from reference.estimators.stream_oml import Classifier, Regressor, Settings
from reference.runtime import checks

FORMAT = 3
"""The version of a pickle's content."""
LIMITS = {"features": 10_000, "classes": 1_000, "features times classes": 1_000_000}


def _rate(name: str) -> property:
    """A learning rate, which may be changed at any time."""

    def assign(self: "_Adapter", value: float) -> None:
        changed = {name: checks.number(name, value, "[0, 1]")}
        self._learner.settings = replace(self._learner.settings, **changed)

    return property(lambda self: getattr(self._learner.settings, name), assign)


class _Adapter(base.Estimator):
    """What both estimators share. A sample is learned whole or not at all."""

    def __init__(
        self,
        widths: Sequence[int] = (64, 64),
        k: int = 10,
        learning_rate: float = 0.01,
        rule_learning_rate: float = 0.05,
        seed: int | Literal["auto"] | None = "auto",
    ) -> None:
        widths = tuple(checks.integer("widths", each) for each in checks.sequence("widths", widths))
        checks.size("widths", mlp.count_parameters((2 * LIMITS["features"], *widths)))
        self._seed = seed if seed in (None, "auto") else checks.integer("seed", seed, least=0)
        settings = Settings(
            widths,
            checks.integer("k", k),
            checks.number("learning_rate", learning_rate, "[0, 1]"),
            checks.number("rule_learning_rate", rule_learning_rate, "[0, 1]"),
            entropy=_entropy(0 if self._seed == "auto" else self._seed),
            softmax=isinstance(self, base.Classifier),
        )
        self._start(settings)

    def _start(self, settings: Settings) -> None:
        self._learner: Any = (Classifier if settings.softmax else Regressor)(settings)
        self._clones = 0
        self._columns: dict[Hashable, int] = {}
        self._labels: dict[Hashable, int] = {}

    # river reads the arguments back by name.
    widths = property(lambda self: self._learner.settings.widths)
    k = property(lambda self: self._learner.settings.k)
    learning_rate = _rate("learning_rate")
    rule_learning_rate = _rate("rule_learning_rate")
    seed = property(lambda self: self._seed)

    @property
    def _mutable_attributes(self) -> set[str]:
        return {"learning_rate", "rule_learning_rate"}

    def clone(
        self, new_params: dict[str, Any] | None = None, include_attributes: bool = False
    ) -> Self:
        """As in river, but a copy that keeps what was learned can only change the two rates."""
        if include_attributes:
            twin = copy.deepcopy(self)
            twin.mutate(new_params or {})
            return twin
        twin = super().clone(new_params)
        if twin.seed == "auto":  # An ensemble's members are clones, and must differ.
            self._clones += 1
            entropy = _entropy([self._learner.settings.entropy, self._clones])
            twin._start(replace(twin._learner.settings, entropy=entropy))
        return twin

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"format": FORMAT, "_learner": pickles.to_plain(self._learner)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["format"] > FORMAT:
            raise ValueError(
                f"this estimator was pickled in format {state['format']}, and this release reads "
                f"formats up to {FORMAT}: upgrade oml-reference"
            )
        vars(self).update({"_clones": 0} | state)
        self._learner = pickles.from_plain(state["_learner"], vars(self).pop("format"))

    def _predict(self, features: dict[Hashable, float]) -> Array:
        return self._learner.predict(_values(features, self._columns, self._learner.n_inputs))

    def _learn(
        self, features: dict[Hashable, float], target: Any, labels: dict[Hashable, int], w: float
    ) -> None:
        """Learn on a copy and then swap it in, so that an error or a Ctrl-C changes nothing."""
        if not (weight := samples.weight(w)):
            return
        learner, columns = copy.copy(self._learner), self._columns
        new = [name for name in features if name not in columns]
        _check_limits(len(columns) + len(new), len(labels))
        if new:
            new.sort(key=repr)  # The order within a dict must not matter.
            columns = columns | {name: i for i, name in enumerate(new, len(columns))}
        if (lacking := len(columns) - learner.n_inputs) > 0:
            # Adding inputs copies every array, so a wide learner takes 3% more at once.
            learner.add_inputs(max(lacking, learner.n_inputs // 32))
        if len(labels) > len(self._labels):
            learner.add_class()
        learner.learn(_values(features, columns, learner.n_inputs), target, weight)
        vars(self).update(_learner=learner, _columns=columns, _labels=labels)


def _entropy(seed: Any) -> int:
    return int(np.random.default_rng(seed).integers(2**63))


def _values(features: dict[Hashable, float], columns: dict[Hashable, int], n: int) -> Array:
    """The learner's n inputs, with NaN for those that are missing or have no name yet."""
    values = np.full(n, np.nan)
    for name, value in features.items():
        if name in columns:
            values[columns[name]] = value
    return values


def _check_limits(n_features: int, n_classes: int) -> None:
    sizes = n_features, n_classes, n_features * n_classes
    for (what, limit), size in zip(LIMITS.items(), sizes, strict=True):
        if size > limit:
            raise ValueError(
                f"this sample would make {size:,} {what}; the limit is {limit:,}. "
                "To have fewer features, use preprocessing.FeatureHasher(n_features=1000); "
                "to predict a number, use OMLRegressor."
            )


class OMLRegressor(_Adapter, base.Regressor):
    """Online-aware meta-learning (Javed 2020) of a number, from raw numeric features.

    Parameters
    ----------
    widths
        A list of the number of units in each layer of the network.
    k
        The number of samples between steps of the meta-gradient.
    learning_rate
        Adam's rate for the network. 0 freezes it.
    rule_learning_rate
        Adam's rate for the logarithms of the heads' step sizes. 0 freezes them.
    seed
        Of the network's first weights. "auto" is 0, but gives each clone a new one that is the same
        in every run of a program. None draws new weights for each model in each run.
    """

    def learn_one(self, x: dict[Hashable, Any], y: float, w: float = 1.0) -> None:
        """Learn from one sample, whose weight `w` counts relative to those of the others."""
        self._learn(samples.features(x), np.array([samples.target(y)]), {}, w)

    def predict_one(self, x: dict[Hashable, Any]) -> float:
        """The predicted target, which is 0 before anything is learned."""
        return self._predict(samples.features(x)).item()


class OMLClassifier(_Adapter, base.Classifier):
    """Online-aware meta-learning (Javed 2020) of a label, from raw numeric features.

    Any hashable value is a label, and new ones may come at any time. The parameters are those of
    `OMLRegressor`.
    """

    @property
    def _multiclass(self) -> bool:
        return True

    def learn_one(self, x: dict[Hashable, Any], y: Hashable, w: float = 1.0) -> None:
        """Learn from one sample, whose weight `w` counts relative to those of the others."""
        features, label = samples.features(x), samples.label(y)
        labels = self._labels
        if label not in labels:
            labels = labels | {label: len(labels)}
        self._learn(features, labels[label], labels, w)

    def predict_proba_one(self, x: dict[Hashable, Any], **kwargs: Any) -> dict[Any, float]:
        """The probability of each label seen so far."""
        features = samples.features(x)
        if not self._labels:
            return {}
        return dict(zip(self._labels, self._predict(features).tolist(), strict=True))
