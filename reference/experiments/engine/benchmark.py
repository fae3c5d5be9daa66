"""How a problem's runs are drawn and scored, so that a sweep or a user's class can be too."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes

from reference.backend import Array
from reference.experiments.claims import TINY, adapted, mean, summary
from reference.experiments.engine import measures
from reference.experiments.engine.jobs import State
from reference.experiments.study import Page, Results

NEW_METHOD = adapted("a method that the thesis does not have")


@dataclass(frozen=True)
class Benchmark:
    """A figure's module that has one, as `BENCHMARK`, can be swept."""

    problem: str
    sizes: Callable[[Results], str]  # For a caption.
    curve: Callable[[State], tuple[Array, Array]]  # The steps, (T,), and the losses, (R, T).
    curve_name: str
    limits: tuple[float, float] | None
    final: Callable[[State], Array]  # (R,)
    final_name: str
    log: bool = False  # Whether means are geometric, and differences are ratios.

    def make_room(self, axes: Axes, curves: Iterable[State]) -> None:
        """Widen the loss axis until the ends of these curves are in view."""
        if not self.limits:
            return
        low, high = axes.get_ylim()
        for end in (float(mean(self.final(curve), self.log)) for curve in curves):
            low, high = min(low, end / 10), max(high, end * (10 if self.log else 1.4))
        if not self.log and high > 5 * self.limits[1]:
            axes.set_yscale("log")
            low = 0.1
        axes.set_ylim(low, high)

    def difference(self, curves: State, others: State) -> Array:
        """In the final loss, seed by seed: a difference, or with `log` a ratio."""
        one, other = map(self.final, measures.paired(curves, others))
        return np.maximum(one, TINY) / np.maximum(other, TINY) if self.log else one - other

    def difference_name(self, other: str) -> str:
        return f"paired {'ratio to' if self.log else 'difference from'} {other}"

    def compare(self, figure: str, results: Results, page: Page) -> None:
        """Add a claim and a row for each user's class, against the first host."""
        baseline, rows = next(iter(results.study.hosts)), []
        for name in results.guests if baseline in results else ():
            final = self.final(results[name])
            change = self.difference(results[name], results[baseline])
            text = f"{name} ends lower than {baseline} (the {self.difference_name('it')})"
            id = f"own-{figure}-{name}-beats-oml"
            page.claim(id, text, change, NEW_METHOD, below=int(self.log), log=self.log)
            rows.append([name, *(summary(x, self.log) for x in (final, change))])
        if rows:
            header = "your method", self.final_name.lower(), self.difference_name(baseline)
            page.table(header, rows)
        elif results.guests:
            page.notes.append(f"Add {baseline} to --methods to compare your methods with it.")
