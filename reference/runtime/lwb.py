"""The learner that users hold for Learning with Backtracking. `reference.lwb` specifies it.

Here the pre-update and the post-update network lie side by side, on a first axis before that of
the runs, since one pass over both is faster than two.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import cache, partial
from itertools import chain
from math import ceil, sqrt
from operator import itemgetter
from typing import Any, ClassVar, NamedTuple

import numpy as np

from reference import mlp, oml, pln, proposals, verifier, window
from reference.backend import Array, to_host
from reference.lwb import PIECE
from reference.model import Arrays, Model, Optimizer
from reference.runtime import batch, checks, guard, health, interrupts
from reference.runtime.guard import GuardedModel
from reference.runtime.online_head import OnlineHeadLearner
from reference.runtime.sequential import Trials
from reference.runtime.settings import adjustable, reloadable

BEFORE, AFTER = 0, 1


class PairTrace(NamedTuple):
    """What both networks did in one window."""

    predictions: Array  # (R, steps), by the pre-update network.
    before: window.Trace  # The pre-update network's.
    heads: Array  # (2, R, d), after the window.
    losses: Array  # (2, R), since the proposal.
    damping: Array | None  # (steps, 2, R, 1): each has its own.


def _generator(name: str, value: Any) -> Any:
    if value == "custom":
        raise ValueError(f"{name} was a function, which files do not hold: pass it to load")
    return value if callable(value) else checks.choice(name, value, proposals.GENERATORS)


@dataclass(eq=False, kw_only=True)
class LwB(OnlineHeadLearner):
    """Verify each change of φ online before keeping it. docs/api.md explains the settings."""

    k: int = 5
    m: int = reloadable(50, checks.integer)
    learning_rate: float | Sequence[float] = adjustable((1e-5, 1e-4, 1e-3, 1e-2), checks.rates)
    proposal: str | Callable[[proposals.Draft], None] = adjustable("gradient", _generator)
    look_every: int | None = reloadable(None, checks.optional(checks.integer))
    evidence: float = adjustable(2.0, checks.number)
    heads_rest: bool = reloadable(False, checks.flag)
    restore_optimizer: bool = reloadable(True, checks.flag)

    counters: ClassVar[tuple[str, ...]] = (*OnlineHeadLearner.counters, "position", "memories")
    rebuilt = OnlineHeadLearner.rebuilt | {"trials", "tally"}

    def unroll(self, states: Array, targets: Array) -> PairTrace:
        verify = verifier.verify_at_rest if self.is_resting() else verifier.verify
        trace, losses = verify(self.model, self.losses, states[None], targets[None])
        before = guard.select(trace, BEFORE)
        return PairTrace(before.predictions, before, trace.heads[-1], losses, trace.damping)

    def end_window(self, trace: PairTrace) -> None:
        self.learn(trace)  # It keeps the damping itself, before a verdict can replace γ.

    def learn(self, trace: PairTrace) -> None:
        length, verifying = trace.predictions.shape[-1], self.trials.pending.copy()
        due = np.flatnonzero(~verifying)  # Only after a cycle's first k steps are there any.
        with self._undone_on_error() if len(due) and callable(self.proposal) else nullcontext():
            self.model.head[...] = trace.heads
            if len(due):
                self.propose(trace.before, due)
        if trace.damping is not None:
            guard.keep(self.model, self._of_live_sides(trace.damping[-1]))
        self.losses[...] = trace.losses
        self.trials.age += length * verifying
        self.tally["verification_steps"] += length * verifying
        if len(due):
            self.losses[:, self.xp.asarray(due)] = 0
            self.trials.begin(due)
        self.position: int = (self.position + length) % self.cycle()
        if self.position == 0:
            self.decide()

    def propose(self, trace: window.Trace, runs: Array) -> None:
        """Step 2 of `lwb.run`, for these runs."""
        self._copy(BEFORE, AFTER, runs, with_optimizer=self.restore_optimizer)
        gradient = cache(partial(oml.meta_gradient, self.predictor(), trace, self.grad_network))
        if self.generator() is proposals.gradient:
            self._descend_together(runs, gradient())
            return
        with interrupts.allowed() if callable(self.proposal) else nullcontext():  # A user's.
            for run in runs.tolist():
                self.generator()(self._draft(run, gradient))

    def decide(self) -> None:
        """Step 4: accept, backtrack, or (only in the sequential test) wait for more steps."""
        ahead = to_host(verifier.accepts(*self.side(AFTER), self.losses))
        if self.look_every is None:
            self.trials.end(ahead)
        else:
            self.trials.look_again(ahead, to_host(self.losses), self.evidence, self.m)
        self.tally["decided"] += ~self.trials.pending
        self.tally["accepted"] += self.trials.verdicts
        if self.trials.verdicts.any():
            self.accept(np.flatnonzero(self.trials.verdicts))

    def accept(self, runs: Array) -> None:
        """The post-update network takes over, with its head and its optimiser's state."""
        self._copy(AFTER, BEFORE, runs, with_optimizer=True)

    @property
    def statistics(self) -> dict[str, int | list[int]]:
        """Counts of proposals `decided` and `accepted`, and of `verification_steps`."""
        verified = self.tally["verification_steps"] + self.filled * self.trials.pending
        counts = self.tally | {"verification_steps": verified}
        return {name: n.tolist() if self.runs else n.item() for name, n in counts.items()}

    def side(self, index: int | tuple[int, int]) -> tuple[Model, Optimizer]:
        """Views of one of the pair, or of one of its runs."""
        return self.model.map(itemgetter(index)), self.descent.map(itemgetter(index))

    def side_arrays(self, side: int) -> Arrays:
        """The same, by name."""
        both = self.model.arrays() | self.descent.arrays()
        return {name: array[side] for name, array in both.items()}

    def predictor(self) -> GuardedModel:
        return self.model.map(itemgetter(BEFORE))

    def head_trace(self, trace: PairTrace) -> window.Trace:
        return trace.before

    def gains(self, trace: PairTrace) -> Array | None:
        if trace.damping is None:
            return super().gains(trace)
        return 1 / self._of_live_sides(trace.damping).min(axis=1)

    def idle_settings(self) -> dict[str, str]:
        idle = {"evidence": "look_every is None"} if self.look_every is None else {}
        if self.generator() is proposals.architecture:
            idle["learning_rate"] = 'proposal is "architecture"'
        return super().idle_settings() | idle

    def cycle(self) -> int:
        """The steps from one look at the losses to the next."""
        return self.k + min(self.look_every or self.m, self.m)

    def rule_in_force(self) -> pln.Rule:
        return verifier.at_rest(self.predictor()) if self.is_resting() else super().rule_in_force()

    def is_resting(self) -> bool:
        """Whether the heads stand still in the open window."""
        return self.heads_rest and self.position > 0

    def window_length(self) -> int:
        return self.k if self.position == 0 else min(PIECE, self.cycle() - self.position)

    def longest_window(self) -> int:
        return max(self.k, min(PIECE, self.cycle() - self.k))

    def abandon_window(self) -> None:
        self.tally["verification_steps"] += self.filled * self.trials.pending
        self.trials.pending[...], self.position = False, 0
        super().abandon_window()

    def generator(self) -> Callable[[proposals.Draft], None]:
        """The function that `proposal` is, or names."""
        return self.proposal if callable(self.proposal) else proposals.GENERATORS[self.proposal]

    def resume(self, progress: dict[str, Any], arrays: Arrays) -> None:
        position, memories = (progress["counters"][name] for name in ("position", "memories"))
        if checks.count("position", position) >= self.cycle():
            raise ValueError(f"position is {position}, which is past the end of the cycle")
        if [type(notes) for notes in memories] != [dict] * len(self.rngs):
            raise ValueError("memories must hold a dict for each run")
        super().resume(progress, arrays)

    def new_model(self, network: mlp.Network) -> GuardedModel:
        return super().new_model(network).map(lambda array: self.xp.stack([array, array]))

    def start(self) -> None:
        super().start()
        n_runs, names = len(self.rngs), ("decided", "accepted", "verification_steps")
        self.losses = self.xp.zeros((2, n_runs), self.dtype)
        self.trials = Trials(n_runs)
        self.tally = {name: np.zeros(n_runs, np.int64) for name in names}
        self.position = 0
        self.memories: list[dict[str, Any]] = [{} for _ in range(n_runs)]
        self.check_evidence()

    def adjust(self, name: str, old: Any) -> None:
        if name == "evidence":
            self.check_evidence()
        super().adjust(name, old)

    def check_evidence(self) -> None:
        """n looks give evidence of √n at most. This only warns, so that any checkpoint opens."""
        looks = ceil((self.k + self.m) / self.cycle())
        if self.look_every is not None and sqrt(looks) <= self.evidence:
            message = (
                f"no proposal can be accepted: m={self.m} limits the comparisons to {looks}, "
                f"and √{looks} is not above evidence={self.evidence:g}. Raise m, or lower "
                "look_every or evidence"
            )
            health.warn(UserWarning(message))

    def weight_arrays(self) -> Arrays:
        proposal = {f"proposal_{name}": array for name, array in self.side_arrays(AFTER).items()}
        return self.side_arrays(BEFORE) | proposal

    def arrays(self) -> Arrays:
        return super().arrays() | {"losses": self.losses} | vars(self.trials) | self.tally

    def stored_settings(self) -> dict[str, Any]:
        names = (name for name, known in proposals.GENERATORS.items() if known is self.generator())
        return super().stored_settings() | {"proposal": next(names, "custom")}

    def _of_live_sides(self, damping: Array) -> Array:
        """(..., 2, R, 1). A run with no proposal is about to copy its pre-update network."""
        if len(due := np.flatnonzero(~self.trials.pending)):
            damping, where = damping.copy(), self.xp.asarray(due)
            damping[..., AFTER, where, :] = damping[..., BEFORE, where, :]
        return damping

    def _copy(self, source: int, target: int, runs: Array, with_optimizer: bool) -> None:
        """Make these runs of one of the pair what they are in the other."""
        moments = self.descent.moments.values() if with_optimizer else ()
        for array in chain(self.model.arrays().values(), *moments):
            where = batch.index(array[source], runs)
            array[target][where] = array[source][where]

    def _descend_together(self, runs: Array, gradient: Arrays) -> None:
        """`proposals.gradient`, for all of these runs at once."""
        of_runs, (after, descent) = partial(batch.take, runs=runs), self.side(AFTER)
        rates = [proposals.pick(self.rates(), self.rngs[run]) for run in runs.tolist()]
        if some := len(runs) < len(self.rngs):
            after, descent = after.map(of_runs), descent.map(of_runs)
        gradient = {name: of_runs(array) for name, array in gradient.items()}
        oml.descend(after, batch.at_rates(descent, rates), gradient)
        if some:
            batch.put(self.side_arrays(AFTER), runs, after.arrays() | descent.arrays())

    @contextmanager
    def _undone_on_error(self) -> Iterator[None]:
        """Restore all that a user's generator can reach, but for the copy, which is made anew."""
        kept = [self.model.head]
        if not self.restore_optimizer:
            kept += self.side(AFTER)[1].arrays().values()
        copies, memories = [array.copy() for array in kept], _copy_notes(self.memories)
        generators = [rng.bit_generator.state for rng in self.rngs]
        try:
            yield
        except BaseException:
            for array, old in zip(kept, copies, strict=True):
                array[...] = old
            for rng, state in zip(self.rngs, generators, strict=True):
                rng.bit_generator.state = state
            self.memories = memories
            raise

    def _draft(self, run: int, gradient: Callable[[], Arrays]) -> proposals.Draft:
        def own_gradient() -> Arrays:
            return {name: array[run] for name, array in gradient().items()}

        own = self.rates(), self.rngs[run], self.memories[run]
        proposer, accepted = proposals.Proposer(self.generator(), *own), self.trials.verdicts[run]
        return proposer.draft(*self.side((AFTER, run)), own_gradient, bool(accepted))


def _copy_notes(notes: Any) -> Any:
    """A deep copy of what JSON can hold, far faster than `copy.deepcopy` on long lists."""
    if isinstance(notes, dict):
        return {name: _copy_notes(note) for name, note in notes.items()}
    if isinstance(notes, list):
        return list(map(_copy_notes, notes))
    return notes.copy() if isinstance(notes, np.ndarray) else notes
