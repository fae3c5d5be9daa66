"""The learner that users hold for Algorithm 1 of Javed 2020. `reference.oml` specifies it."""

from reference import oml
from reference.backend import Array
from reference.runtime.online_head import OnlineHeadLearner
from reference.window import Trace


class Algorithm1(OnlineHeadLearner[Trace]):
    """Lines 4 to 12. Line 13, `learn`, is where OML and its baselines differ."""

    def unroll(self, states: Array, targets: Array) -> Trace:
        return self.model.unroll(states, targets)

    def head_trace(self, trace: Trace) -> Trace:
        return trace


class OML(Algorithm1):
    """Every k steps, move φ to lower the loss that the head incurred while it was learning."""

    def learn(self, trace: Trace) -> None:
        oml.learn(self.model, self.descent, trace, self.grad_network)
