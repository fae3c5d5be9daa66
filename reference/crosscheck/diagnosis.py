"""Naming the mistakes that fit a candidate's outputs, and none that do not."""

from collections.abc import Callable
from functools import partial
from itertools import chain, combinations

import numpy as np

from reference.crosscheck import answer_key, guesses, options, suite
from reference.crosscheck.answer_key import AnswerKey, largest
from reference.crosscheck.guesses import Evidence, Guess, Trial
from reference.crosscheck.operation import DECAY, GRADIENTS, SMALL, Case, Operation
from reference.crosscheck.precision import FORMATS, rank, rounded
from reference.crosscheck.results import Result

Probe = Callable[[AnswerKey], Result | None]
RIGHT = 0.4
"""The share of the tolerance that a right program's rounding is taken to use."""
SIZES = {x: x for x in ("k", "m", "n_inputs")} | {"the last width": "widths", "the depth": "widths"}
"""What a program may be unable to vary, and the keyword that fixes it."""


def diagnose(
    operation: Operation, evidence: list[Evidence], precision: str, probe: Probe
) -> list[Guess]:
    """What fits, given cases from the smallest up, some of them failed. The most specific wins."""
    failed = [item for item in evidence if item.wrong(precision)]
    passed = [item for item in evidence if not item.wrong(precision)]
    cheap, passed = ([x for x in each if x.key.case.size < SMALL] for each in (failed, passed))
    trial = Trial(operation, cheap or failed[:2], passed, precision)
    found = _closest(trial) or _symptoms(trial, probe) or (_paired(trial) if cheap else [])
    wrong = {name for item in failed for name in item.wrong(precision)}
    nonzero = {name for item in evidence for name, x in item.arrays.items() if x.any()}
    lost = any(name.startswith(GRADIENTS) for name in wrong - nonzero)
    return [Guess(("no_gradient",))] if lost and not any(x.slips for x in found) else found


def conventions(
    operation: Operation, cases: list[Case], passes: Callable[[AnswerKey], bool]
) -> list[Guess]:
    """The fewest further conventions under which these cases pass, if any."""
    if all(passes(answer_key.measure(operation, case)) for case in cases):
        return []  # They are a stream's prefix, and only the whole failed.
    unused = [x for x in options.conventions_of(operation) if x not in operation.conventions]
    if not any(np.any(case.inputs.get("bias_0")) for case in cases):  # Then it would only hide.
        unused = [name for name in unused if name != "no_bias"]
    fewest_first = (combinations(unused, size) for size in range(1, len(unused) + 1))
    for extra in chain.from_iterable(fewest_first):
        other = options.adapted(operation.name, operation.conventions + extra, operation.fixed)
        usable = [case for case in cases if not ("log_rule" in extra and 0 in case.inputs["l1"])]
        if "shared_l1" in extra:
            usable = [options.with_one_l1(case) for case in usable]
        if usable and all(passes(answer_key.measure(other, case)) for case in usable):
            meaning = " ".join(options.CONVENTIONS[name][1] for name in extra)
            names = list(other.conventions)
            ways = f"conventions={names}, or --conventions {','.join(names)}"
            return [Guess(extra, f"{meaning} If that is meant, pass {ways}.")]
    return []


def sizes_to_fix(operation: Operation, crashed: list[Case], ran: list[Case]) -> list[Guess]:
    """Any one size, or else any two, of which each crashed case has a value that none other has."""
    bad, good = ([operation.sizes(case.inputs) for case in cases] for cases in (crashed, ran))
    features = [x for x in SIZES if bad and good and SIZES[x] in operation.adjustable]
    fatal = {x: sorted({a[x] for a in bad} - {b[x] for b in good}) for x in features}
    for groups in combinations(features, 1), combinations(features, 2):
        fits = (g for g in groups if all(any(sizes[x] in fatal[x] for x in g) for sizes in bad))
        if chosen := dict.fromkeys(x for group in fits for x in group):
            which = ", or ".join(f"{x} is {' or '.join(map(str, fatal[x]))}" for x in chosen)
            fix = {SIZES[x]: good[len(good) // 2][SIZES[x]] for x in chosen}
            ways = ", ".join(f"{name}={value}" for name, value in fix.items())
            flags = (f"--{x.replace('_', '-')} {','.join(map(str, np.ravel(fix[x])))}" for x in fix)
            note = f"Cases crash only where {which}. If your code is not meant for those, "
            return [Guess(note=f"{note}fix the size: pass {ways}, or {' '.join(flags)}.")]
    return []


def unseen(operation: Operation, keys: list[AnswerKey], precision: str) -> list[Guess]:
    """What these cases, having passed, would not have shown."""
    coarse = rank(precision) > rank("float32")
    if not keys or not (coarse or keys[0].case.is_own):
        return []
    keys = [key for key in keys if key.case.size < SMALL] or keys[:2]
    doubled = [k.shares({name: 2 * x for name, x in k.expected.items()}, precision) for k in keys]
    best = {name: max(each.get(name, 0) for each in doubled) for name in set().union(*doubled)}
    share, array = min(((x, name) for name, x in best.items() if x), default=(np.inf, "any output"))
    size = float(f"{100 / share:.2g}")
    hidden = [f"an error of up to {size:g}% in {array}, or more in only some entries or cases"]
    for name in [name for name in operation.scalars if name not in operation.fixed]:
        seen = [k for k in keys if answer_key.visibility(operation, k, name, precision) > 1]
        if not seen:
            hidden.append(f"{name} off by a tenth")
        elif operation.kind(name) == DECAY and all(k.case.inputs[name] < 0.89 for k in seen):
            hidden.append(f"1 − {name} off by a tenth only when {name} is close to 1")
    spoilt = partial(_spoilt, operation, precision)
    passing = [slip for slip in operation.slips if not any(spoilt(key, slip) for key in keys)]
    if names := dict.fromkeys(slip.partition("/")[0] for slip in passing):
        hidden.append(f"some forms of {', '.join(names)}")
    note = f"In {precision}, these cases may hide: {'; '.join(hidden)}."
    if coarse and operation.coarse_pass:
        note += f" {operation.coarse_pass}"
    return [Guess(note=note)]


def _spoilt(operation: Operation, precision: str, key: AnswerKey, slip: str) -> set[str]:
    """The outputs that a slip makes wrong."""
    return set(Evidence(key, operation.wrong(key.case.inputs, frozenset([slip]))).wrong(precision))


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
        numeric = [
            *guesses.scaled_outputs(trial),
            *guesses.scaled_inputs(trial),
            *guesses.built_in(trial),
        ]
        others = [(trial.misfit(guess, room=RIGHT), guess) for guess in numeric]
    nearest = min((misfit for misfit, _ in others), default=np.inf) + guesses.SLACK
    if least > 2 * nearest:  # A name helps more than a number, so a slip wins when it is close.
        return [guess for misfit, guess in others if misfit <= 1.25 * nearest]  # Or nearly so.
    best = [guess for misfit, guess in slips if misfit <= least * 1.001 < np.inf]
    # A mini-batch that holds every sample is a batch.
    return [guess for guess in best if guess.slips[0].startswith("batch_fisher")] or best


def _paired(trial: Trial) -> list[Guess]:
    """The slips that fit two at a time. With so many pairs to try, no miss is allowed."""
    if rank(trial.precision) > rank("float32"):
        return []
    spoilt = partial(_spoilt, trial.operation, trial.precision, trial.failed[0].key)
    wrong = set(trial.failed[0].wrong(trial.precision))
    pairs = combinations([slip for slip in trial.operation.slips if spoilt(slip) <= wrong], 2)
    distinct = (pair for pair in pairs if len({slip.partition("/")[0] for slip in pair}) > 1)
    tried = (guesses.slipped(trial.operation, *pair) for pair in distinct)
    return [guess for guess in tried if trial.misfit(guess) < np.inf]


def _symptoms(trial: Trial, probe: Probe) -> list[Guess]:
    """The mistake that takes too many forms to imitate, but shows in the outputs themselves."""
    if any(np.isinf(largest(x)) for item in trial.failed for x in item.arrays.values()):
        return [Guess(("non_finite",), trial.operation.overflows)]
    whole = {f"{item.key.case.name}_cut" for item in trial.passed}
    if all(item.key.case.name in whole for item in trial.failed):
        return [Guess(("state_lost_at_boundary",))]
    if all(_is_transposed(item, trial.precision) for item in trial.failed):
        return [Guess(("transposed_weights",))]
    rounding = _is_rounding(trial, probe)
    return [Guess(("reduced_precision",))] if rounding else trial.operation.symptoms(trial)


def _is_transposed(item: Evidence, precision: str) -> bool:
    """Whether transposing the square weights that are wrong puts everything right."""
    weights = {name: item.arrays[name] for name in item.wrong(precision) if "weight" in name}
    turned = {name: x.T for name, x in weights.items() if x.shape == x.T.shape}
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
    rows = []
    for item in items:
        key = answer_key.measure(operation, suite.twin(operation, item.key.case))
        if result := probe(key):
            twin = Evidence(key, {name: result.arrays[name] for name in item.key.expected})
            right = np.concatenate([*map(np.ravel, item.key.expected.values())])
            rows.append((item.errors(), twin.errors(), right))
    if not rows:
        return False
    table = np.hstack(rows)
    if table[0, table[2] == 0].any():
        return False
    errors, moved, wanted = table[:, abs(table[0]) > least]
    lean = max(abs(np.sign(errors).sum()), abs(np.sign(errors * wanted).sum()))
    # Noise leans by about √n, and changes by about its own size. A pattern leans by n, or stays.
    return bool(lean < 0.8 * len(errors) and np.median(abs(moved / errors - 1)) > 0.6)
