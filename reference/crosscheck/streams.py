"""Does a user's generator have the thesis's process? Javed 2020, Sections 4.3.2 and 5.1.1.

Each statistical test rests on a bound that holds at any length, so a right stream fails it with a
probability below LEVEL. There are at most nine such tests, and seven more at a tenth of that level.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from reference import osr
from reference.backend import Array, to_host
from reference.beyond.findings import Finding, Findings
from reference.crosscheck import results
from reference.runtime import checks

LEVEL = 1e-5
SWITCH, REPLACE, MAX_AMPLITUDE = 0.2, 0.04, 6.0
OFF_A_SINE = 2e-3
"""How far three samples may be from one sine. It allows for data saved with four decimals."""


@dataclass(frozen=True, repr=False)
class StreamReport(Findings):
    process: str

    def __repr__(self) -> str:
        rate = f"A right stream fails with a probability below {10 * LEVEL:g}."
        return f"{self.process}: {super().__repr__()}\n\n{rate}"


def check_stream(states: Any, targets: Any, process: str) -> StreamReport:
    """Test one run's states (T, n) and targets (T,) against "osr" or "ten_state"."""
    checks.choice("process", process, ("osr", "ten_state"))
    s = to_host(checks.finite_array("states", results.on_host(states)))
    if s.ndim > 1 and not s.shape[-1]:
        raise ValueError(f"states of shape {s.shape} have no columns")
    s = checks.states(s, (), s.shape[-1] if s.ndim > 1 else 1, "float64")
    y = to_host(checks.targets(results.on_host(targets), (len(s),), "float64"))
    if len(s) < (least := max(10_000, 200 * (s.shape[1] - 1)) if process == "osr" else 2_000):
        raise ValueError(f"states of shape {s.shape} are too short: give {least:,} steps or more")
    return StreamReport(list((_sines if process == "osr" else _ring)(s, y)), process)


def _sines(states: Array, y: Array) -> Iterator[Finding]:
    n, code = states.shape[1] - 1, states[:, 1:]
    one_hot = bool(np.isin(code, (0, 1)).all() and (code.sum(axis=1) == 1).all())
    yield "state_form", one_hot, "a state must be x, and then a one-hot id"
    if not one_hot:
        return
    x, ids = states[:, 0], code.argmax(axis=1)
    yield _uniform("input_range", "x", x, -osr.X_LIMIT, osr.X_LIMIT)
    moves = np.diff(x) % (2 * osr.X_LIMIT)  # They are uniform if each x is drawn afresh.
    yield _uniform("input_independence", "the move of x, modulo 10", moves, 0, 2 * osr.X_LIMIT)
    jumps = np.diff(ids) % n
    yield from _switching(jumps > 0, SWITCH * (n - 1) / n)  # A redraw may give the same id.
    if n > 2 and jumps.any():
        spread = jumps[jumps > 0] + np.random.default_rng(0).random(np.count_nonzero(jumps))
        yield _uniform("next_id", "the jump to a new id, modulo their number", spread, 1, n)
        left, reached = (np.bincount(i[jumps > 0], minlength=n) for i in (ids[:-1], ids[1:]))
        yield _each_id("next_id", "visits", reached, (left.sum() - left) / (n - 1))

    # Three visits to one id lie on a sine if and only if its function was not replaced meanwhile.
    visits = [np.flatnonzero(ids == i) for i in range(n)]
    times = np.hstack([np.stack([t[:-2:2], t[1:-1:2], t[2::2]]) for t in visits])
    gaps, sines = times[2] - times[0], np.sin(np.roll(x[times], 1, 0) - np.roll(x[times], -1, 0))
    off, near = abs((y[times] * sines).sum(axis=0)), gaps == gaps.min()
    broken, opening = off > OFF_A_SINE, near & (ids[times[0] - 1] != ids[times[0]])
    # A new function is far from the old. Noise is not, and a stale id spoils the first of a stay.
    slight = np.count_nonzero(broken & (off < 10 * OFF_A_SINE)) > 10 + broken.sum() / 4
    holds = not slight and all(2 * broken[i].sum() <= 10 + i.sum() for i in (near, opening))
    yield "sine_targets", bool(holds), "each target must be a sin(x + φ) of its own state, no noise"
    if not holds:
        return
    kept = (1 - REPLACE / n) ** gaps
    for which, what in (near, "during a stay at its id"), (~near, "between stays"):
        events, chances = broken[which], 1 - kept[which]
        yield _count("replace_rate", f"functions replaced {what}", events, chances, 0.02)
    replaced, due = (np.bincount(ids[times[0]], x, n) for x in (broken, 1 - kept))
    yield _each_id("replace_rate", "replacements", replaced, due * replaced.sum() / due.sum())

    # One well-spread triple from each function gives its amplitude and phase.
    function = np.cumsum(broken | (np.diff(ids[times[0]], prepend=-1) != 0))
    usable = np.flatnonzero(~broken & (abs(sines).min(axis=0) > 0.2))
    a, b, _ = times[:, usable[np.unique(function[usable], return_index=True)[1]]]
    phasors = (y[a] * np.exp(-1j * x[b]) - y[b] * np.exp(-1j * x[a])) / np.sin(x[a] - x[b])
    phases = (np.angle(phasors) + np.pi / 2) % (2 * np.pi) - np.pi / 2
    yield _uniform("amplitudes", "a", abs(phasors), osr.MIN_AMPLITUDE, MAX_AMPLITUDE, strays=0.01)
    yield _uniform("phases", "φ", phases, 0, np.pi, strays=0.01)


def _ring(states: Array, y: Array) -> Iterator[Finding]:
    """The thesis's text gives only the states 3 and 3.1, so any others and any targets will do."""
    values, first, places = np.unique(states[:, 0], return_index=True, return_inverse=True)
    form = states.shape[1] == 1 and len(values) == 10
    yield "state_form", form, f"a state must be one number, of ten; {len(values)} were seen"
    close = [abs(values - state).argmin() for state in (3, 3.1)]
    present = bool(np.allclose(values[close], (3, 3.1), atol=0.01))
    yield "input_range", present, "3 and 3.1 must be among the states"
    if not (form and present):
        return
    steady = np.allclose(y, y[first][places]) and np.ptp(y[first][close]) > 0
    yield "targets", bool(steady), "each state must keep one target; those of 3 and 3.1 differ"
    moved = np.diff(places) != 0
    tour = places[1:][moved]
    ring = len(set(tour[:10])) == 10 and np.array_equal(tour[10:], tour[:-10])
    opposite = ring and tour[(list(tour).index(close[0]) + 5) % 10] == close[1]
    yield "ring", bool(opposite), "the states must come in one order, with 3 opposite 3.1"
    yield from _switching(moved, SWITCH)


def _switching(changed: Array, chance: float) -> Iterator[Finding]:
    for what, events in ("changes", changed), ("changes just after one", changed[1:][changed[:-1]]):
        yield _count("switch_rate", what, events, np.full(len(events), chance))


def _count(name: str, what: str, events: Array, chances: Array, missed: float = 0) -> Finding:
    """Bernstein's bound on a count of independent events, of which a share may be `missed`."""
    mean, variance, log = chances.sum(), (chances * (1 - chances)).sum(), np.log(2 / LEVEL)
    room = log / 3 + np.sqrt(log**2 / 9 + 2 * variance * log)
    low, high = max(0, (1 - missed) * mean - room), mean + room
    text = f"{events.sum():,} {what}, where {low:,.0f} to {high:,.0f} are expected"
    return name, bool(low <= events.sum() <= high), text


def _each_id(name: str, what: str, counts: Array, means: Array) -> Finding:
    """Chernoff's bound, on every id at once: a count c of mean m has a chance below eᶜ⁻ᵐ (m/c)ᶜ."""
    surprise = counts * np.log((counts + 1e-9) / (means + 1e-9)) - counts + means
    i = surprise.argmax()
    text = f"the most unusual id, {i}, has {counts[i]:,.0f} {what}, where {means[i]:,.0f} are due"
    return name, bool(surprise[i] <= np.log(20 * len(counts) / LEVEL)), text


def _uniform(
    name: str, what: str, values: Array, low: float, high: float, strays: float = 0
) -> Finding:
    """The bound of Dvoretzky, Kiefer and Wolfowitz. A share, `strays`, may be out of range.

    The values must also come near both ends: all miss a share g of the range with chance < e⁻ᵍⁿ.
    """
    if not (n := len(values)):
        return name, False, f"{what} could not be measured"
    shares = (np.sort(values) - low) / (high - low)
    distance = abs(shares.clip(0, 1) - (np.arange(n) + 0.5) / n).max()
    limit = np.sqrt(np.log(2 / LEVEL) / (2 * n)) + strays
    inside = np.mean(abs(shares - 0.5) > 0.501) <= strays
    reaches = max(shares[0], 1 - shares[-1]) <= 0.001 + np.log(20 / LEVEL) / n
    text = f"{what} runs from {values.min():.3g} to {values.max():.3g}, and is {distance:.3f} from "
    text += f"uniform on [{low:.3g}, {high:.3g}], where {limit:.3f} is allowed"
    text += "; its ends are wrong" * (not (inside and reaches))
    return name, bool(distance <= limit and inside and reaches), text
