"""The learner that users hold for Algorithm 1 of Javed 2020. `reference.oml` specifies it."""

from reference import oml
from reference.runtime.online_head import OnlineHeadLearner
from reference.window import Trace


class OML(OnlineHeadLearner):
    """Every k steps, move φ to lower the loss that the head incurred while it was learning."""

    def learn(self, trace: Trace) -> None:
        oml.learn(self.model, self.descent, trace, self.grad_network)
