"""river's interface to `beyond.stream_oml`: from names and labels to positions in arrays."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from river import base

from reference import mlp
from reference.backend import Array
from reference.beyond.stream_oml import Settings, StreamOML
from reference.estimators import samples
from reference.runtime import checks

FORMAT = 1
"""The version of a pickle's content."""
LIMITS = {"features": 10_000, "classes": 1_000, "features times classes": 1_000_000}


class _Adapter:
    """What both estimators share. A sample is checked whole before anything changes."""

    def __init__(
        self,
        widths: Sequence[int] = (64, 64),
        k: int = 10,
        learning_rate: float = 0.01,
        rule_learning_rate: float = 0.05,
        seed: int | None = 0,
    ) -> None:
        widths = tuple(checks.integer("widths", each) for each in checks.sequence("widths", widths))
        checks.size("widths", mlp.count_parameters((LIMITS["features"], *widths)))
        self._seed = None if seed is None else checks.integer("seed", seed, least=0)
        settings = Settings(
            widths,
            checks.integer("k", k),
            checks.number("learning_rate", learning_rate, "[0, 1]"),
            checks.number("rule_learning_rate", rule_learning_rate, "[0, 1]"),
            entropy=int(np.random.default_rng(self._seed).integers(2**63)),
            softmax=isinstance(self, base.Classifier),
        )
        self._learner = StreamOML.start(settings)
        if not settings.softmax:
            self._learner.add_output()
        self._columns: dict[Hashable, int] = {}
        self._labels: dict[Hashable, int] = {}

    # river reads the arguments back by name. To change one, clone: `model.clone({"k": 5})`.
    widths = property(lambda self: self._learner.settings.widths)
    k = property(lambda self: self._learner.settings.k)
    learning_rate = property(lambda self: self._learner.settings.learning_rate)
    rule_learning_rate = property(lambda self: self._learner.settings.rule_learning_rate)
    seed = property(lambda self: self._seed)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"format": FORMAT, "_learner": self._learner.to_plain()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["format"] != FORMAT:
            raise ValueError(
                f"this estimator was pickled in format {state['format']}, and this release reads "
                f"format {FORMAT}: upgrade oml-reference"
            )
        vars(self).update(state, _learner=StreamOML.from_plain(state["_learner"]))
        del vars(self)["format"]

    def _values(self, features: dict[Hashable, float]) -> Array:
        """The known features in order, with NaN for the missing ones."""
        return np.array([features.get(name, np.nan) for name in self._columns], float)

    def _admit(self, features: dict[Hashable, float], n_classes: int = 1) -> None:
        """Give each new feature a column, if the model would then be within the limits."""
        new = [name for name in features if name not in self._columns]
        n = len(self._columns) + len(new)
        for (what, limit), size in zip(LIMITS.items(), (n, n_classes, n * n_classes), strict=True):
            if size > limit:
                raise ValueError(
                    f"this sample would make {size:,} {what}; the limit is {limit:,}. "
                    "To have fewer features, use preprocessing.FeatureHasher; "
                    "to predict a number, use OMLRegressor."
                )
        if new:
            self._learner.add_inputs(len(new))
            for name in sorted(new, key=repr):  # The order within a dict must not matter.
                self._columns[name] = len(self._columns)


class OMLRegressor(_Adapter, base.Regressor):
    """Online-aware meta-learning (Javed 2020) of a number, from raw numeric features.

    Parameters
    ----------
    widths
        The number of units in each layer of the network.
    k
        The number of samples between steps of the meta-gradient.
    learning_rate
        Adam's rate for the network. 0 freezes it.
    rule_learning_rate
        Adam's rate for the logarithms of the heads' step sizes. 0 freezes them.
    seed
        Of the network's first weights. None draws new ones for each model.
    """

    def learn_one(self, x: dict[Hashable, Any], y: float) -> None:
        """Learn from one sample."""
        features, target = samples.features(x), samples.target(y)
        self._admit(features)
        self._learner.learn(self._values(features), np.array([target]))

    def predict_one(self, x: dict[Hashable, Any]) -> float:
        """The predicted target, which is 0 before anything is learned."""
        return self._learner.predict(self._values(samples.features(x))).item()


class OMLClassifier(_Adapter, base.Classifier):
    """Online-aware meta-learning (Javed 2020) of a label, from raw numeric features.

    Any hashable value is a label, and new ones may come at any time. The parameters are those of
    `OMLRegressor`.
    """

    @property
    def _multiclass(self) -> bool:
        return True

    def learn_one(self, x: dict[Hashable, Any], y: Hashable) -> None:
        """Learn from one sample."""
        features, label = samples.features(x), samples.label(y)
        is_new = label not in self._labels
        self._admit(features, len(self._labels) + is_new)
        if is_new:
            self._learner.add_output()
            self._labels[label] = len(self._labels)
        target = np.zeros(len(self._labels))
        target[self._labels[label]] = 1
        self._learner.learn(self._values(features), target)

    def predict_proba_one(self, x: dict[Hashable, Any], **kwargs: Any) -> dict[Any, float]:
        """The probability of each label seen so far."""
        values = self._values(samples.features(x))
        if not self._labels:
            return {}
        return dict(zip(self._labels, self._learner.predict(values).tolist(), strict=True))
