"""What is trained and measured on the ten-state ring, beside the specification's learners."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from reference import oml, pln, proposals
from reference.backend import Array, dot, to_host
from reference.experiments.engine.jobs import State
from reference.experiments.engine.measures import squared_errors
from reference.runtime import checks
from reference.runtime.learner import Learner
from reference.runtime.lwb import LwB
from reference.runtime.oml import OML
from reference.runtime.online_head import OnlineHeadLearner
from reference.runtime.settings import adjustable
from reference.runtime.streams import TenStateRing
from reference.window import Trace

WINDOWS = 200


@dataclass(eq=False, kw_only=True)
class Unverified(OnlineHeadLearner):
    """The control that the thesis lacks: OML at LwB's random learning rates, with no verifier."""

    k: int = LwB.k
    learning_rate: float | Sequence[float] = adjustable(LwB.learning_rate, checks.rates)

    def learn(self, trace: Trace) -> None:
        model, gradient = self.model, oml.meta_gradient(self.model, trace, self.grad_network)
        drawn = self.draw(lambda rng: np.array([proposals.pick(self.rates(), rng)]))
        steps = {name: self.xp.zeros_like(array) for name, array in gradient.items()}
        replace(self.descent, rate=1.0, rule_rate=None).step(steps, gradient)
        own_rate = drawn[..., None] if self.rule_learning_rate is None else self.rule_learning_rate
        for name, step in steps.items():
            model.arrays()[name] += (own_rate if name == "rule" else drawn) * step
        oml.descend(model, self.descent, {})  # With no gradient, it only keeps γ and ω positive.
        model.head[...] = trace.heads[-1]


def error_on_all_states(learner: Learner, states: Array, targets: Array) -> Array:
    """The mean squared error, (R,), over states (N, n) or (R, N, n), with nothing learned."""
    predictions = learner.predict(np.broadcast_to(states, (*learner.runs, *states.shape[-2:])))
    return squared_errors(predictions, targets).mean(axis=-1)


def surviving_gradient(learner: OML, encoding: str) -> State:
    """The `share`, (R,), of the gradient of a window's last loss that reaches its first head.

    It is ‖∂ŷₖ/∂W₁‖ / ‖∂ŷₖ/∂Wₖ‖, as a mean over windows of a new stream. Each step back through
    Eq. 4.5 turns the head's gradient λ into  λ + (λ · ∂W_next/∂e) r.
    """
    stream = TenStateRing(encoding=encoding, seeds=[(0, 2)] * len(learner.rngs))
    features = learner.features(stream.take(WINDOWS * learner.k)[0]).astype(float)
    steps = features.reshape(len(features), WINDOWS, learner.k, -1).transpose(2, 0, 1, 3)
    step_size, l1, _ = learner.model.rule()
    rule, gradient = pln.Rule(to_host(step_size)[:, None], to_host(l1)[:, None]), steps[-1]
    with np.errstate(all="ignore"):
        for r in steps[-2::-1]:
            gradient = gradient + dot(gradient, pln.error_slope(r, np.zeros(1), rule)) * r
        first, last = (np.linalg.norm(g, axis=-1).mean(axis=1) for g in (gradient, steps[-1]))
        return {"share": first / last}


def snapshot(learner: Learner, stream: TenStateRing, steps: int) -> State:
    """Run on, then take the `error` on all states and, of LwB, its statistics so far.

    `overshot` is whether any of these steps had a gain above 1, or would have but for the guard.
    """
    watched = learner.health.overshot_at if isinstance(learner, Learner) else np.zeros(learner.runs)
    first, watched[...] = watched.copy(), -1  # A learner notes only its first overshoot.
    learner.run(*stream.take(steps))
    overshot, watched[...] = watched >= 0, np.where(first >= 0, first, watched)
    counts = learner.statistics if isinstance(learner, LwB) else {}
    error = error_on_all_states(learner, stream.all_states, stream.all_targets)
    return {"error": error, "overshot": overshot} | {x: np.array(n) for x, n in counts.items()}
