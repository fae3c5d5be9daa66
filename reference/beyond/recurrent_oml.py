"""OML for a partially observable world: Javed 2020, Section A.3. `gvf` specifies the window."""

from dataclasses import dataclass
from functools import partial

from reference import adam, oml, pln, window
from reference.backend import Array, dot
from reference.beyond import gvf
from reference.model import Arrays
from reference.runtime import checks, guard
from reference.runtime.online_head import OnlineHeadLearner
from reference.runtime.preview import Previewed, PreviewStep
from reference.runtime.settings import fixed, reloadable
from reference.window import runs_first


@dataclass(eq=False, kw_only=True)
class RecurrentOML(OnlineHeadLearner):
    """`run(states, cumulants)` predicts returns. docs/appendix-a.md explains the settings."""

    n_actions: int = fixed(1, checks.integer)
    recurrent: bool = reloadable(True, checks.flag)
    widths: tuple[int, ...] = (32,)
    l1: float = 0.0

    rebuilt = OnlineHeadLearner.rebuilt | {"before"}

    def unroll(self, states: Array, targets: Array) -> gvf.Trace:
        return self._forward(self.before, states, targets)

    def learn(self, trace: gvf.Trace) -> None:
        """The head and the agent state carry over; their dependence on φ does not."""
        model, grad_network = self.model, self.grad_network
        grad_rule = gvf.gradient(model.network.layers[0], trace, grad_network.layers[0])
        oml.descend(model, self.descent, grad_network.arrays() | model.rule_gradient(grad_rule))
        model.head[...] = trace.head.heads[-1]
        for kept, history in zip(self.before, trace.befores, strict=True):
            kept[...] = history[-1]

    def head_trace(self, trace: gvf.Trace) -> window.Trace:
        return trace.head

    def expected(self, first_step: int, states: Array, targets: Array) -> Array:
        """The return C / (1 − β) if C and β stayed, but of no more steps than there have been."""
        continuations = gvf.split(states, self.n_actions)[2][..., 0]
        steps = self.xp.arange(1, 1 + targets.shape[1], dtype=targets.dtype) + first_step
        return targets / self.xp.maximum(1 - continuations, 1 / steps)

    def features_checked(self, states: Array) -> Array:
        """The agent states, if these states came next."""
        return runs_first(self._imagine(states).agent_state)

    def predict_checked(self, states: Array) -> Array:
        """The predictions if these states came next, one after another."""
        agent_states, actions, _ = self._imagine(states)
        predictions = dot(gvf.by_action(actions, agent_states), self.head_weights()["head"])
        return runs_first(predictions)[..., 0]

    def first_preview_step(self) -> PreviewStep:
        layer, how = self.layers()[0], (float(self.recurrent), self.max_gain)

        def step(head: Array, rule: pln.Rule, before: gvf.Before, state: Array) -> Previewed:
            trace = gvf.forward(layer, head, rule, before, state[:, None], state[:, :1], *how)
            agent_state, action, _ = (history[1] for history in trace.befores)
            then = partial(step, trace.head.heads[1], guard.rule_at(trace.head, 0))
            return trace.predictions, lambda y: partial(then, gvf.Before(agent_state, action, y))

        return partial(step, self.model.head, self.model.rule(), self.before)

    def head_weights(self) -> Arrays:
        """With what the last step left behind, on which the next prediction depends too."""
        return super().head_weights() | _name_last(self._last_step())

    def set_head_weights(self, new: Arrays) -> None:
        super().set_head_weights(new)
        for name, array in _name_last(self.before).items():
            array[...] = new[name]

    def check(self) -> None:
        checks.integer(
            "n_inputs (observation, actions, continuation)", self.n_inputs, least=self.n_actions + 2
        )
        checks.sequence("widths (of the one recurrent layer)", self.widths, length=1)

    def sizes(self) -> tuple[int, ...]:
        """The layer sees the agent state, the observation and the action, but no continuation."""
        return self.widths[0] + self.n_inputs - 1, self.widths[0]

    def draw_head(self) -> Array:
        """A head of zeros for each action."""
        return self.xp.zeros((len(self.rngs), self.n_actions * self.widths[0]), self.dtype)

    def start_weights(self) -> dict[str, adam.Moments]:
        n_runs, (fan_in, d) = len(self.rngs), self.sizes()
        checks.size("widths, n_actions, k and seeds", n_runs, d, fan_in + self.n_actions * self.k)
        zeros = (self.xp.zeros((n_runs, length), self.dtype) for length in (d, self.n_actions, 1))
        self.before = gvf.Before(*zeros)
        return super().start_weights()

    def shapes_to_check(self, n_runs: int) -> dict[str, tuple[int, ...]]:
        return super().shapes_to_check(n_runs) | {"head": (n_runs, self.n_actions * self.widths[0])}

    def arrays(self) -> Arrays:
        return super().arrays() | _name_last(self.before)

    def _forward(self, before: gvf.Before, states: Array, cumulants: Array) -> gvf.Trace:
        start = self.layers()[0], self.model.head, self.model.rule(), before
        return gvf.forward(*start, states, cumulants, float(self.recurrent), self.max_gain)

    def _last_step(self) -> gvf.Before:
        """What the latest step left behind, also in the middle of a window."""
        return gvf.Before(*(history[self.filled] for history in self.unroll_open_window().befores))

    def _imagine(self, states: Array) -> gvf.Before:
        """What would follow each of these states."""
        future = self._forward(self._last_step(), states, states[..., 0]).befores
        return gvf.Before(*(history[1:] for history in future))

    def check_states(self, states: Array) -> None:
        _, actions, continuations = gvf.split(states, self.n_actions)
        if (actions * (1 - actions)).any() or (actions.sum(axis=-1) != 1).any():
            raise ValueError(
                f"states must hold a one-hot action in the {self.n_actions} columns before the last"
            )
        if ((continuations < 0) | (continuations > 1)).any():
            raise ValueError("states must end with a continuation in [0, 1]")


def _name_last(before: gvf.Before) -> Arrays:
    return {f"last_{name}": array for name, array in before._asdict().items()}
