"""Learning with Backtracking: Javed 2020, Sections 6.1.2 and 6.1.3.

A change of φ is tried on a copy first, and kept only if the copy then does better online. The
thesis gives this algorithm in words; the comments number its steps in the order of that text.
"""

from collections.abc import Callable

from reference import _Aliases, verifier, window
from reference.backend import Array, namespace
from reference.model import Model, Optimizer

Propose = Callable[[Model, Optimizer, window.Trace, bool], None]
"""Changes a copy, given the last k steps and the last verdict. See `proposals.Proposer`."""
Verify = Callable[[Model, Array, Array, Array], tuple[window.Trace, Array]]

PIECE = 64
"""Verification goes this many steps at a time, so that its memory does not depend on m."""


def run(
    model: Model,
    optimizer: Optimizer,
    propose: Propose,
    states: Array,
    targets: Array,
    k: int,
    m: int,
    verify: Verify = verifier.verify,
) -> tuple[Array, list[bool]]:
    """It changes `model` and `optimizer`, and returns the predictions, (T,), and the verdicts.

    states: (T, n).  targets: (T,).  T is a multiple of k + m, the length of a cycle.
    """
    xp, predictions, verdicts, accepted = namespace(targets), [], [], False
    for s, y in window.split(states, targets, k + m):
        # 1. For k steps only the head learns.
        trace = model.unroll(s[:k], y[:k])
        model.head[...] = trace.heads[-1]
        predictions.append(trace.predictions)

        # 2. Copy the learner, and update the copy: the post-update network.
        proposal, its_optimizer = model.map(_copy), optimizer.map(_copy)
        propose(proposal, its_optimizer, trace, accepted)

        # 3. Both run for m steps, each head learning. The pre-update network predicts.
        before, after = xp.zeros(2, y.dtype)
        for t in range(k, k + m, PIECE):
            trace, before = verify(model, before, s[t : t + PIECE], y[t : t + PIECE])
            trial, after = verify(proposal, after, s[t : t + PIECE], y[t : t + PIECE])
            model.head[...], proposal.head[...] = trace.heads[-1], trial.heads[-1]
            predictions.append(trace.predictions)

        # 4. The copy takes over if it lost less. To backtrack is to drop it.
        accepted = bool(verifier.accepts(proposal, its_optimizer, xp.stack([before, after])))
        if accepted:
            _overwrite(model, proposal)
            _overwrite(optimizer, its_optimizer)
        verdicts.append(accepted)
    return xp.concatenate(predictions), verdicts


def _copy(array: Array) -> Array:
    return array.copy()


def _overwrite(old: Model | Optimizer, new: Model | Optimizer) -> None:
    for mine, theirs in zip(old.arrays().values(), new.arrays().values(), strict=True):
        mine[...] = theirs


__getattr__ = _Aliases(__name__)  # LwB, the class around this loop.
