"""Naming the mistakes that fit a candidate's outputs, and none that do not."""

from collections.abc import Callable
from itertools import combinations

import numpy as np

from reference.crosscheck import answer_key, guesses, options, suite
from reference.crosscheck.answer_key import AnswerKey, largest
from reference.crosscheck.guesses import Evidence, Guess, Trial
from reference.crosscheck.mistakes import NON_FINITE_CAUSES
from reference.crosscheck.operation import SMALL, Case, Operation
from reference.crosscheck.precision import FORMATS, rank, rounded

Probe = Callable[[AnswerKey], Evidence | None]
"""The candidate's outputs on any case, if they can be had."""


def diagnose(
    operation: Operation, evidence: list[Evidence], precision: str, probe: Probe
) -> list[Guess]:
    """What fits, given cases from the smallest up, some of them failed. The most specific wins."""
    failed = [item for item in evidence if item.wrong(precision)]
    passed = [item for item in evidence if not item.wrong(precision)]
    trial = Trial(operation, _small(failed) or failed[:2], _small(passed), precision)
    found = _closest(trial) or _symptoms(trial, probe) or _paired(trial)
    if not any(guess.slips for guess in found) and _gradient_is_zero(trial):
        return [Guess(("no_gradient",))]
    return found


def conventions(
    operation: Operation, cases: list[Case], passes: Callable[[AnswerKey], bool]
) -> list[Guess]:
    """The fewest further conventions under which these cases pass, if any."""
    unused = [x for x in options.conventions_of(operation) if x not in operation.conventions]
    if not any(np.any(case.inputs.get("bias_0")) for case in cases):  # Then it would only hide.
        unused = [name for name in unused if name != "no_bias"]
    for extra in (c for size in (1, 2, 3) for c in combinations(unused, size)):
        other = options.adapted(operation.name, operation.conventions + extra, operation.fixed)
        usable = [case for case in cases if not ("log_rule" in extra and 0 in case.inputs["l1"])]
        if usable and all(passes(answer_key.measure(other, case)) for case in usable):
            meaning = " ".join(options.CONVENTIONS[name][1] for name in extra)
            names = list(other.conventions)
            ways = f"conventions={names}, or --conventions {','.join(names)}"
            return [Guess(extra, f"{meaning} If that is meant, pass {ways}.")]
    return []


def _small(evidence: list[Evidence]) -> list[Evidence]:
    return [item for item in evidence if item.key.case.size < SMALL]


def _closest(trial: Trial) -> list[Guess]:
    """The slip that fits best, and any with the same outputs; unless a constant fits far better.

    A variant goes its own way, and may come near a kink that the case was not built to avoid.
    So a slip may miss a quarter of the failed cases. A constant was chosen to fit, so it must leave
    no more than a right program's rounding does.
    """
    slips = [(trial.misfit(g, len(trial.failed) // 4), g) for g in guesses.slips(trial)]
    least = min((misfit for misfit, _ in slips), default=np.inf)
    others = []
    if least == np.inf or rank(trial.precision) > rank("float32"):
        kinds = guesses.scaled_outputs, guesses.scaled_inputs, guesses.built_in
        others = [(trial.misfit(guess, room=0.4), guess) for kind in kinds for guess in kind(trial)]
    nearest = min((misfit for misfit, _ in others), default=np.inf) + guesses.SLACK
    if least > 2 * nearest:
        return [guess for misfit, guess in others if misfit <= 1.25 * nearest]
    best = [guess for misfit, guess in slips if misfit <= least * 1.001 < np.inf]
    # A mini-batch that holds every sample is a batch.
    return [guess for guess in best if guess.slips[0].startswith("batch_fisher")] or best


def _paired(trial: Trial) -> list[Guess]:
    """The slips that fit two at a time. With so many pairs to try, no miss is allowed."""
    if not _small(trial.failed) or rank(trial.precision) > rank("float32"):
        return []
    first, inputs = trial.failed[0], trial.failed[0].key.case.inputs

    def spoils_nothing_else(slip: str) -> bool:
        variant = Evidence(first.key, guesses.slipped(trial.operation, slip).predict(inputs))
        return set(variant.wrong(trial.precision)) <= set(first.wrong(trial.precision))

    pairs = combinations(filter(spoils_nothing_else, trial.operation.slips), 2)
    distinct = (pair for pair in pairs if len({slip.partition("/")[0] for slip in pair}) > 1)
    tried = (guesses.slipped(trial.operation, *pair) for pair in distinct)
    return [guess for guess in tried if trial.misfit(guess) < np.inf]


def _symptoms(trial: Trial, probe: Probe) -> list[Guess]:
    """The mistake that takes too many forms to imitate, but shows in the outputs themselves."""
    if any(np.isinf(largest(x)) for item in trial.failed for x in item.arrays.values()):
        causes = [x for name, x in NON_FINITE_CAUSES.items() if name in trial.operation.contract]
        return [Guess(("non_finite",), " ".join(causes))]
    whole = {f"{item.key.case.name}_cut" for item in trial.passed}
    if all(item.key.case.name in whole for item in trial.failed):
        return [Guess(("state_lost_at_boundary",))]
    if all(_is_transposed(item, trial.precision) for item in trial.failed):
        return [Guess(("transposed_weights",))]
    return [Guess(("reduced_precision",))] if _is_rounding(trial, probe) else []


def _gradient_is_zero(trial: Trial) -> bool:
    """Whether a gradient that is wrong somewhere is all zeros everywhere."""
    wrong = {name for item in trial.failed for name in item.wrong(trial.precision)}
    seen = {name for x in trial.failed + trial.passed for name in x.arrays if x.arrays[name].any()}
    return any(name.startswith("grad") for name in wrong - seen)


def _is_transposed(item: Evidence, precision: str) -> bool:
    """Whether transposing the square weights that are wrong puts everything right."""
    turned = {
        name: item.arrays[name].T
        for name in item.wrong(precision)
        if "weight" in name and item.arrays[name].shape == item.arrays[name].T.shape
    }
    return not Evidence(item.key, item.arrays | turned).wrong(precision)


def _is_rounding(trial: Trial, probe: Probe) -> bool:
    """Whether a coarser format's tolerance covers the errors, and they bear its mark.

    Either the outputs have only that format's bits, or the errors are noise.
    """
    for coarser in list(FORMATS)[rank(trial.precision) + 1 :]:
        suited = [x for x in trial.failed if rank(x.key.case.coarsest) >= rank(coarser)]
        if suited and not any(item.wrong(coarser) for item in suited):
            arrays = [x.arrays[name] for x in suited for name in x.wrong(trial.precision)]
            narrow = FORMATS[coarser].bits < FORMATS[trial.precision].bits
            on_grid = narrow and all((rounded(x, coarser) == x).all() for x in arrays)
            if on_grid or _is_noise(trial, suited, probe):
                return True
    return False


def _is_noise(trial: Trial, items: list[Evidence], probe: Probe) -> bool:
    """Rounding spares zeros, goes both ways, and changes wholly when the inputs change slightly."""
    operation, least = trial.operation, FORMATS[trial.precision].tolerance(1)
    twins = [probe(answer_key.measure(operation, suite.twin(operation, x.key.case))) for x in items]
    right = [np.concatenate([*map(np.ravel, item.key.expected.values())]) for item in items]
    rows = [(x.errors(), y.errors(), z) for x, y, z in zip(items, twins, right, strict=True) if y]
    if not rows or (table := np.hstack(rows))[0, table[2] == 0].any():
        return False
    errors, moved, wanted = table[:, abs(table[0]) > least]
    lean = max(abs(np.sign(errors).sum()), abs(np.sign(errors * wanted).sum()))
    return bool(lean < 0.8 * len(errors) and np.median(abs(moved / errors - 1)) > 0.6)
