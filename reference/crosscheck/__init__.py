"""Check another implementation against the specification, and name its mistakes.

docs/crosscheck.md is the manual. The names in `__all__` are public; the modules are not.
"""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from reference.beyond.rule_check import check_rule
from reference.crosscheck import files, options, results, suite
from reference.crosscheck.families import MISTAKES, OF_THESIS, OPERATIONS
from reference.crosscheck.files import Folder
from reference.crosscheck.operation import Arrays, Candidate, Case, Operation
from reference.crosscheck.precision import parse
from reference.crosscheck.report import Report
from reference.crosscheck.start import check_start
from reference.crosscheck.streams import check_stream
from reference.crosscheck.verdict import judge
from reference.runtime import checks, device

__all__ = [
    "MISTAKES", "OPERATIONS", "Report", "assert_matches", "cases", "check", "check_rule",
    "check_start", "check_stream", "compare", "expected", "export", "replay", "specification",
]  # fmt: skip


def expected(operation: str, inputs: Mapping[str, Any], **settings: Any) -> Arrays:
    """The specification's outputs for these inputs, in float64. It takes `conventions`, `runs`."""
    found = options.adapted(operation, **settings)
    return found.all_answers(options.own_case(found, inputs).inputs)


def cases(operation: str, **settings: Any) -> list[Case]:
    """The cases that `check` uses, smallest first, given the same keywords."""
    return _prepare(operation, **settings)[1]


def check(candidate: Candidate, operation: str, **settings: Any) -> Report:
    """Compare `candidate`, from a dict of arrays to a dict of arrays, with the specification.

    precision: the format to judge by. The default is the coarsest dtype that it returns.
    conventions: any of "log_rule", "no_bias", "mean_loss", "shared_l1" and "inner_clip".
    runs: gives a first axis of this length to each run's own inputs, and to every output.
    fixed: values, by name, that every case is to have.
    inputs: your own arrays, as the only case.
    seed: draws other cases.
    n_inputs, widths, k, m: sizes that every case is to have.
    """
    return judge(results.runner(candidate), *_prepare(operation, **settings))


def assert_matches(candidate: Candidate, operation: str, **settings: Any) -> None:
    """`check`, for a test: raises an AssertionError that holds the report, unless it passed."""
    __tracebackhide__ = True
    if not (report := check(candidate, operation, **settings)).passed:
        raise AssertionError(str(report))


def export(operation: str, folder: Folder, **settings: Any) -> None:
    """Write the cases to a new folder, for a program in any language."""
    found, drawn, precision = _prepare(operation, **settings)
    if not drawn:
        raise ValueError(f"no case of these sizes keeps far enough from kinks for {precision}")
    files.write(folder, found, drawn, precision)


def compare(folder: Folder, outputs: Folder | None = None, **settings: Any) -> Report:
    """Judge the files in `outputs`, by default `folder/results`, on the cases in `folder`.

    `precision`, `conventions` and `fixed` go on top of those that the folder holds.
    """
    stored = _stored(folder, **settings)
    root = Path(folder) / "results" if outputs is None else Path(outputs)
    if not root.is_dir():
        raise ValueError(f"{root} is not a folder of results")
    return judge(partial(files.result, root), *stored)


def replay(candidate: Candidate, folder: Folder, **settings: Any) -> Report:
    """`check`, on the cases that `export` or `Report.save` wrote. It has `compare`'s keywords."""
    return judge(results.runner(candidate), *_stored(folder, **settings))


def specification(
    operation: str, *, dtype: str = "float64", backend: str = "numpy", **settings: Any
) -> Candidate:
    """The specification as a candidate, on NumPy or CuPy. It has `expected`'s keywords too."""
    found, dtype = options.adapted(operation, **settings), checks.float_dtype(dtype)
    available = device.BACKENDS if operation in OF_THESIS else ("numpy",)
    xp = device.load(checks.choice(f"backend of {operation}", backend, available))

    @np.errstate(all="ignore")  # A ruinous proposal overflows on purpose.
    def candidate(inputs: Arrays) -> Arrays:
        cast = {n: x if found.kind(n).exact else xp.asarray(x, dtype) for n, x in inputs.items()}
        return found.join([found.compute(run) for run in found.split(cast)])

    return candidate


def _prepare(
    name: str, /, seed: int = 0, precision: str | None = None, inputs: Any = None, **sizes: Any
) -> tuple[Operation, list[Case], str | None]:
    chosen = {x: sizes.pop(x) for x in ("conventions", "fixed", "runs") if x in sizes}
    operation, precision = options.adapted(name, **chosen), parse(precision)
    if inputs is None:
        return operation, suite.cases(operation, seed, precision, sizes), precision
    if sizes:
        raise ValueError(f"inputs have their own sizes: leave out {', '.join(sizes)}")
    case = options.own_case(operation, inputs)
    suite.require_steps(operation.sizes(case.inputs))
    return operation, [case], precision


def _stored(
    folder: Folder, precision: str | None = None, conventions: Sequence[str] = (), fixed: Any = None
) -> tuple[Operation, list[Case], str | None]:
    old, stored, stated = files.read(folder)
    new = options.adapted(old.name, conventions, fixed)
    chosen = old.conventions + new.conventions, {**old.fixed, **new.fixed}, old.runs
    both = options.adapted(old.name, *chosen)
    if stored and all(reasons := [options.breach(both, case.inputs) for case in stored]):
        raise ValueError(f"no case in {folder} suits these options: {reasons[0]}. Export again")
    return both, stored, parse(precision) or stated
