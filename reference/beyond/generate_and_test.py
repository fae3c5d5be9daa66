"""Generate and test (Mahmood and Sutton 2013), as Javed 2020, Section 6.1.1 describes it."""

from dataclasses import dataclass
from math import floor

import numpy as np

from reference import mlp
from reference.backend import Array, to_host
from reference.runtime import checks
from reference.runtime.baselines import RandomRLN
from reference.window import Trace


@dataclass(eq=False, kw_only=True)
class GenerateAndTest(RandomRLN):
    """Random-RLN, whose features with the smallest weights in the head give way to random ones.

    At each step a share `replacement_rate` of the features falls due; they go at the window's end.
    A feature is judged by a running mean of |W|, and not before it is `maturity` steps old.
    """

    replacement_rate: float = 1e-4
    maturity: int = 1000

    adjustable = (*RandomRLN.adjustable, "replacement_rate", "maturity")

    def learn(self, trace: Trace) -> None:
        super().learn(trace)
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
        self.model.rule_values[run, :, unit] = self.first_rule_values
        self.descent.moments["rule"].first[run, :, unit] = 0

    def check(self) -> None:
        super().check()
        self.replacement_rate = checks.number("replacement_rate", self.replacement_rate, "[0, 1]")
        self.maturity = checks.integer("maturity", self.maturity)

    def start(self) -> None:
        super().start()
        self.first_rule_values = self.model.rule_values[0, :, 0].copy()
        self.utility = self.xp.zeros_like(self.model.head)
        self.age = np.zeros(self.model.head.shape, np.int64)

    def arrays(self) -> dict[str, Array]:
        return super().arrays() | {"utility": self.utility, "age": self.age}
