"""The state of LwB's test of each run's proposal, and a sequential test, which the thesis lacks.

With `look_every`, a cycle is k + look_every steps. At the end of each, a proposal falls if it is
behind, is accepted if its lead has enough evidence, and else goes on, unless it has had m steps.
"""

import numpy as np

from reference.backend import Array


def look(lead: Array, squares: Array, losses: Array) -> tuple[Array, Array]:
    """Σ dᵢ and Σ dᵢ², after one more look. Each is (...).

    dᵢ is how much less the proposal lost between looks i − 1 and i. The evidence for it is the
    paired statistic  Σ dᵢ / √(Σ dᵢ²),  which n looks can raise to √n at most.
    """
    new_lead = losses[0].astype("float64") - losses[1]
    return new_lead, squares + (new_lead - lead) ** 2


class Trials:
    """One entry for each run, on the host."""

    def __init__(self, n_runs: int) -> None:
        self.pending = np.zeros(n_runs, bool)  # Whether a proposal is being verified.
        self.verdicts = np.zeros(n_runs, bool)  # Whether the last was accepted.
        self.age = np.zeros(n_runs, np.int64)  # Steps of verification so far.
        self.lead, self.squares = np.zeros(n_runs), np.zeros(n_runs)

    def begin(self, runs: Array) -> None:
        """These runs have a new proposal."""
        self.pending[runs] = True
        self.age[runs] = self.lead[runs] = self.squares[runs] = 0

    def end(self, accepted: Array) -> None:
        """The thesis's test: one look decides."""
        self.pending[...], self.verdicts[...] = False, accepted

    def look_again(self, ahead: Array, losses: Array, evidence: float, m: int) -> None:
        """The sequential test: a proposal that is `ahead` must also convince."""
        self.lead[...], self.squares[...] = look(self.lead, self.squares, losses)
        convincing = self.lead > evidence * np.sqrt(self.squares)
        self.pending[...] = ahead & ~convincing & (self.age < m)
        self.verdicts[...] = ahead & convincing
