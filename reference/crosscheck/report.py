"""The verdict on a candidate, for programs and for people."""

import math
import textwrap
from dataclasses import asdict, dataclass, field
from typing import Any

from reference.crosscheck import files, options
from reference.crosscheck.families import MISTAKES
from reference.crosscheck.operation import OWN, Case


@dataclass(frozen=True)
class Row:
    """The verdict on one case."""

    case: str
    purpose: str
    status: str  # "passed", "failed" or "skipped".
    share: float | None = None  # The largest error, as a share of its tolerance.
    array: str | None = None  # Where that error is.


@dataclass(frozen=True)
class Failure:
    """The first thing that goes wrong in the smallest failing case."""

    case: str
    message: str
    array: str | None = None
    step: int | None = None  # The first that is wrong, from 0, if the array has steps.
    index: tuple[int, ...] | None = None  # Of the error that is the largest share of its tolerance.
    share: float | None = None  # That share.


@dataclass(frozen=True, repr=False)
class Report:
    """What a check found. `print` it for a table."""

    operation: str
    precision: str | None  # None if none was stated, and no output showed one.
    rows: list[Row]
    mistakes: list[str]
    failure: Failure | None
    _stated: str | None = field(compare=False)
    _failing: Case | None = field(compare=False)
    notes: tuple[str, ...] = ()  # What else was found: a constant, an option to pass, a kink.
    conventions: tuple[str, ...] = ()
    _fixed: tuple[tuple[str, float], ...] = ()
    runs: int | None = None

    @property
    def passed(self) -> bool:
        """Whether some case was checked, and none failed."""
        return self.failure is None and any(row.status == "passed" for row in self.rows)

    def __bool__(self) -> bool:
        return self.passed

    def save(self, folder: files.Folder) -> None:
        """Write the smallest failing case to a new folder, for `replay` or `compare`."""
        if self._failing is None:
            raise ValueError("no case failed, so there is none to save")
        operation = options.adapted(self.operation, self.conventions, dict(self._fixed), self.runs)
        files.write(folder, operation, [self._failing], self._stated)

    def as_dict(self) -> dict[str, Any]:
        """The report as JSON can hold it. A share that is not finite becomes None."""
        return {
            "version": 1,
            "operation": self.operation,
            "precision": self.precision,
            "passed": self.passed,
            "mistakes": self.mistakes,
            "failure": self.failure and _plain(self.failure),
            "cases": [_plain(row) for row in self.rows],
            "notes": list(self.notes),
            "conventions": list(self.conventions),
            "fixed": dict(self._fixed),
            "runs": self.runs,
        }

    def __repr__(self) -> str:
        return "\n".join([self._headline(), "", *self._table(), *self._findings()])

    def _headline(self) -> str:
        failed, passed = (sum(r.status == s for r in self.rows) for s in ("failed", "passed"))
        verdict = f"FAILED {failed} of {failed + passed}" if failed else f"passed {passed}"
        if not failed + passed:
            verdict = "FAILED: nothing was checked, for there are no suitable"
        source = "as stated" if self._stated else "the coarsest dtype returned"
        if not failed + passed and any(row.case.startswith(OWN) for row in self.rows):
            verdict = "no verdict on these"
        given = [*self.conventions, *(f"{name}={x}" for name, x in self._fixed)]
        given += [f"runs={self.runs}"] if self.runs else []
        judged_at = f" at {self.precision} ({source})" if self.precision else ""
        return ", ".join([f"{self.operation}: {verdict} cases{judged_at}", *given])

    def _table(self) -> list[str]:
        cells = [("case", "verdict", "error/tolerance", "in", "purpose")]
        for row in self.rows:
            share = "" if row.share is None else f"{row.share:.3g}"
            cells.append((row.case, row.status, share, row.array or "", row.purpose))
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        return ["  ".join(map(str.ljust, line, widths)).rstrip() for line in cells]

    def _findings(self) -> list[str]:
        lines = []
        if any(row.status == "skipped" and row.share is None for row in self.rows):
            why = f"are too long or too near a kink for {self.precision}"
            if self.conventions or self._fixed:
                why += ", or do not suit the options"
            lines += ["", f"Skipped cases {why}."]
        if self.failure:
            lines += ["", f"Smallest failing case: {self.failure.case}\n  {self.failure.message}"]
        if self.mistakes:
            lines += ["", "Known mistakes that fit:"]
            for name in self.mistakes:
                text = f"  {name}: {MISTAKES[name]}"
                lines += textwrap.wrap(text, 100, subsequent_indent="    ")
        elif self.failure and self.failure.index is not None:
            lines += ["", "No known mistake fits these outputs."]
        return lines + [f"\n{note}" for note in self.notes]


def _plain(record: Row | Failure) -> dict[str, Any]:
    finite = record.share is not None and math.isfinite(record.share)
    return asdict(record) | {"share": record.share if finite else None}
