"""Learning with Backtracking: Javed 2020, Sections 6.1.2 and 6.1.3.

A change of φ is tried on a copy first, and kept only if the copy then does better online. The
thesis gives this algorithm in words, so the numbers of its steps are ours.
"""

from collections.abc import Callable

from reference import verifier, window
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
    """LwB. It changes `model` and `optimizer`, and returns the predictions, (T,), and verdicts.

    states: (T, n).  targets: (T,).  T is a multiple of k + m, the length of a cycle.
    """
    xp, predictions, verdicts, accepted = namespace(targets), [], [], False
    for s, y in window.split(states, targets, k + m):
        # 1. For k steps only the head learns, as in a window of OML (Section 6.1.3).
        trace = model.unroll(s[:k], y[:k])
        model.head[...] = trace.heads[-1]
        predictions.append(trace.predictions)

        # 2. Copy the learner, and change the copy: the post-update network. In the thesis the
        #    change is OML's step for those k steps, at a learning rate that is drawn at random.
        proposal, its_optimizer = model.map(_copy), optimizer.map(_copy)
        propose(proposal, its_optimizer, trace, accepted)

        # 3. Both run for m steps, each head learning. The pre-update network predicts.
        predicted, pre_update_loss = track(model, s[k:], y[k:], verify)
        _, post_update_loss = track(proposal, s[k:], y[k:], verify)
        predictions.append(predicted)

        # 4. The copy takes over if it lost less. To backtrack is to drop it.
        losses = xp.stack([pre_update_loss, post_update_loss])
        accepted = bool(verifier.accepts(proposal, its_optimizer, losses))
        if accepted:
            _overwrite(model, proposal)
            _overwrite(optimizer, its_optimizer)
        verdicts.append(accepted)
    return xp.concatenate(predictions), verdicts


def track(model: Model, states: Array, targets: Array, verify: Verify) -> tuple[Array, Array]:
    """Let only the head learn from these steps. Returns the predictions, and their total loss."""
    xp = namespace(targets)
    predictions, loss = [], xp.zeros((), targets.dtype)
    for t in range(0, len(targets), PIECE):
        trace, loss = verify(model, loss, states[t : t + PIECE], targets[t : t + PIECE])
        model.head[...] = trace.heads[-1]
        predictions.append(trace.predictions)
    return xp.concatenate(predictions), loss


def _copy(array: Array) -> Array:
    return array.copy()


def _overwrite(old: Model | Optimizer, new: Model | Optimizer) -> None:
    for mine, theirs in zip(old.arrays().values(), new.arrays().values(), strict=True):
        mine[...] = theirs
