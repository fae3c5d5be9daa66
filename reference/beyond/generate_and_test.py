"""Generate and test (Mahmood and Sutton 2013), as Javed 2020, Section 6.1.1 describes it."""

from dataclasses import dataclass
from math import floor

import numpy as np

from reference import baselines, mlp
from reference.backend import Array, to_host
from reference.runtime import checks
from reference.runtime.baselines import idle_without_a_network
from reference.runtime.online_head import OnlineHeadLearner
from reference.runtime.settings import adjustable
from reference.window import Trace


@dataclass(eq=False, kw_only=True)
class GenerateAndTest(OnlineHeadLearner):
    """Random-RLN, whose features with the smallest weights in the head give way to random ones.

    At each step a share `replacement_rate` of the features falls due; they go at the window's end.
    A feature is judged by a running mean of |W|, and not before it is `maturity` steps old.
    """

    replacement_rate: float = adjustable(1e-4, checks.probability)
    maturity: int = adjustable(1000, checks.integer)

    rebuilt = OnlineHeadLearner.rebuilt | {"first_rule_values"}

    def learn(self, trace: Trace) -> None:
        baselines.random_rln(self.model, self.descent, trace)

    def end_window(self, trace: Trace) -> None:
        super().end_window(trace)
        self.age += self.k
        recency = min(1.0, self.k / self.maturity)
        self.utility += recency * (abs(self.model.head) - self.utility)
        rate = self.replacement_rate * self.widths[-1]
        if due := floor(rate * self.steps) - floor(rate * (self.steps - self.k)):
            for run, utility in enumerate(to_host(self.utility)):
                weakest = np.argsort(utility, kind="stable")
                for unit in weakest[self.age[run, weakest] >= self.maturity][:due].tolist():
                    self.replace(run, unit)

    def replace(self, run: int, unit: int) -> None:
        """A new feature starts as the first ones did, but with no say in the prediction."""
        weight = self.layers()[-1].weight[run]
        incoming = mlp.he_normal(len(weight), (len(weight),), self.rngs[run])
        weight[:, unit] = self.xp.asarray(incoming, self.dtype)
        self.model.head[run, unit] = self.utility[run, unit] = self.age[run, unit] = 0
        own = slice(1 if self.shared_l1 else 2)  # Its γ, and its ω unless all features share one.
        self.model.rule_values[run, own, unit] = self.first_rule_values[own]
        self.descent.moments["rule"].first[run, own, unit] = 0

    def idle_settings(self) -> dict[str, str]:
        return super().idle_settings() | idle_without_a_network(self)

    def start(self) -> None:
        super().start()
        self.first_rule_values = self.model.rule_values[0, :, 0].copy()
        self.utility = self.xp.zeros_like(self.model.head)
        self.age = np.zeros(self.model.head.shape, np.int64)

    def arrays(self) -> dict[str, Array]:
        return super().arrays() | {"utility": self.utility, "age": self.age}
