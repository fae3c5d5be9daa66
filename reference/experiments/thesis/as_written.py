"""What Javed 2020 prescribes, and how a run differs from it.

A run is *as written* if it has the thesis's problem, network and rule, one learning rate for all
of φ, and every setting from its tables. docs/readings.md says what else the text leaves open.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from reference.experiments import drawing
from reference.experiments.claims import Claim, Deviations, settled
from reference.experiments.engine import measures
from reference.experiments.engine.jobs import State
from reference.experiments.engine.record import Runs
from reference.experiments.study import Grid, Results

RATES = (1e-2, 1e-3, 1e-4, 1e-5)
BETAS = tuple((beta1, beta2) for beta1 in (0.9, 0.95, 0.99) for beta2 in (0.9, 0.95, 0.99))
ADAM: Grid = {"learning_rate": RATES, "betas": BETAS}
"""The part of Table 4.1 that every method has."""
BIASES: Grid = {"biases": ("zero", "random")}
SHARED_L1: Grid = {"shared_l1": (False, True)}
RULE_SCALE: Grid = {"rule_scale": ("log", "raw")}
BACKTRACKING: Grid = {"restore_optimizer": (True, False)}
"""These four are readings: the text allows each of their values."""
SEEDS = 30
NO_CHOICE = ("widths", "dtype", "encoding")
NAMES = {
    "n_functions": "another number of functions",
    "encoding": "standardised inputs",
    "rule_learning_rate": "a separate rate for γ and ω",
    "heads_rest": "heads that rest during verification",
    "max_gain": "a limit on the head's gain",
}
OURS = ("an experiment that the thesis does not have",)


@dataclass(frozen=True)
class Experiment:
    """One of the thesis's two: its stream's settings, its network and the length of a run."""

    stream: Mapping[str, Any]
    widths: tuple[int, ...]
    steps: int

    def deviations(self, results: Results, name: str, allowed: Grid) -> Deviations:
        """How one method's runs differ, given the values that the thesis allows for settings."""
        runs = results.runs[name]
        departures = [NAMES[key] for key, x in self.stream.items() if runs.stream[key] != x]
        if tuple(runs.settings["widths"]) != self.widths:
            departures.append(f"a {drawing.network(runs.settings['widths'])} network")
        for key, value in chosen(runs).items():
            listed = (tuple(value) if isinstance(value, list) else value) in allowed.get(key, ())
            if not listed and key not in NO_CHOICE:
                departures.append(NAMES.get(key, "settings outside the thesis's tables"))
        if runs.steps > self.steps:
            departures.append("more steps")
        return Deviations() | Deviations(tuple(departures), self.shortfalls(results, name))

    def shortfalls(self, results: Results, name: str) -> tuple[str, ...]:
        """A method's count of seeds and of steps, if too low. It is named unless all share that."""
        found = []
        for unit, wanted in ("seeds", SEEDS), ("steps", self.steps):
            counts = {each: getattr(results.runs[each], unit) for each in (name, *results.ours)}
            if counts[name] < wanted:
                text = f"{drawing.count(counts[name])} of {drawing.count(wanted)} {unit}"
                is_shared = len(set(counts.values())) == 1
                found.append(text if is_shared else f"{text} for {name}")
        return tuple(found)

    def is_cut_short(self, curves: Iterable[State], deviations: Deviations) -> bool:
        """Whether these runs are the thesis's own, but stop sooner."""
        return not deviations.departures and min(map(measures.length, curves)) < self.steps

    def judge(
        self,
        claims_of: Callable[[dict[str, State]], list[Claim]],
        curves: dict[str, State],
        deviations: Deviations,
    ) -> list[Claim]:
        """The claims on these curves. If the runs are cut short, a verdict must have settled."""
        if not curves or not self.is_cut_short(curves.values(), deviations):
            return claims_of(curves)
        halves = {name: measures.first_half(curve) for name, curve in curves.items()}
        return settled(claims_of(curves), claims_of(halves))


SINES = Experiment({"n_functions": 50}, (400,) * 5, 25_000_000)
RING = Experiment({"encoding": "raw"}, (400,) * 5, 4_000_000)


def chosen(runs: Runs) -> dict[str, Any]:
    """The learner's settings, apart from its widths and from having no guard, as the thesis."""
    items = runs.settings.items()
    return {key: x for key, x in items if key != "widths" and (key, x) != ("max_gain", None)}


def describe(runs: Runs) -> str:
    """Those settings, for a table."""
    return ", ".join(f"{name}={value}" for name, value in sorted(chosen(runs).items()))


def of_tuning(scale: str) -> Deviations:
    """How our searches fall short of the thesis's."""
    part = "part of Table 4.1, searched one setting at a time"
    brief = "one tuning seed, and most trials shorter than a run"
    return Deviations(shortfalls=(part, brief) if scale == "thesis" else (part,))
