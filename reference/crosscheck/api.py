"""The functions that users call."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from reference import backend as backends
from reference.crosscheck import answer_key, manifest, reading, results, suite, verdict
from reference.crosscheck.catalog import SURVEY, find
from reference.crosscheck.manifest import Folder
from reference.crosscheck.operation import SETTINGS, Arrays, Candidate, Case, Operation
from reference.crosscheck.precision import FORMATS
from reference.crosscheck.report import Report
from reference.runtime import checks


def expected(operation: str, inputs: Mapping[str, Any]) -> Arrays:
    """The specification's outputs for these inputs, in float64."""
    found = find(operation)
    return answer_key.answers(found, found.clean(inputs))


def cases(
    operation: str, *, seed: int = 0, precision: str | None = None, **sizes: Any
) -> list[Case]:
    """The cases that `check` uses, smallest first.

    `sizes` fixes any of `n_inputs`, `widths`, `k` and `m`, for a kernel that has only one shape.
    """
    return suite.cases(find(operation), seed, _precision(precision), sizes)


def check(
    candidate: Candidate,
    operation: str,
    *,
    seed: int = 0,
    precision: str | None = None,
    **sizes: Any,
) -> Report:
    """Compare `candidate`, from a dict of arrays to a dict of arrays, with the specification.

    The tolerance follows the coarsest dtype that it returns, unless `precision` states another.
    """
    obtain = _runner(candidate)
    drawn = cases(operation, seed=seed, precision=precision, **sizes)
    return _judge(find(operation), drawn, obtain, _precision(precision))


def assert_matches(candidate: Candidate, operation: str, **options: Any) -> None:
    """`check`, for a test: raises an AssertionError that holds the report, unless it passed."""
    __tracebackhide__ = True
    if not (report := check(candidate, operation, **options)).passed:
        raise AssertionError(str(report))


def export(
    operation: str, folder: Folder, *, seed: int = 0, precision: str | None = None, **sizes: Any
) -> None:
    """Write the cases to a new folder, for a program in any language."""
    if not (drawn := cases(operation, seed=seed, precision=precision, **sizes)):
        raise ValueError(f"no case of these sizes keeps far enough from kinks for {precision}")
    manifest.write(folder, find(operation), drawn, _precision(precision))


def compare(
    folder: Folder, outputs: Folder | None = None, *, precision: str | None = None
) -> Report:
    """Judge the files in `outputs`, by default `folder/results`, on the cases in `folder`."""
    operation, stored, stated = manifest.read(folder)
    root = Path(folder) / "results" if outputs is None else Path(outputs)
    if not root.is_dir():
        raise ValueError(f"{root} is not a folder of results")
    return _judge(operation, stored, partial(reading.result, root), _precision(precision) or stated)


def replay(candidate: Candidate, folder: Folder, *, precision: str | None = None) -> Report:
    """`check`, on the cases that `export` or `Report.save` wrote."""
    operation, stored, stated = manifest.read(folder)
    return _judge(operation, stored, _runner(candidate), _precision(precision) or stated)


def specification(operation: str, *, dtype: str = "float64", backend: str = "numpy") -> Candidate:
    """The specification itself as a candidate, computing in `dtype` with NumPy or CuPy."""
    found, dtype = find(operation), checks.float_dtype(dtype)
    available = ("numpy",) if found in SURVEY else backends.BACKENDS
    xp = backends.load(checks.choice(f"backend of {operation}", backend, available))
    return lambda inputs: found.compute(
        {name: x if name in SETTINGS else xp.asarray(x, dtype) for name, x in inputs.items()}
    )


def _precision(name: str | None) -> str | None:
    if name is None:
        return None
    return checks.choice("precision", name.lower() if isinstance(name, str) else name, FORMATS)


def _runner(candidate: Candidate) -> Callable[[answer_key.AnswerKey], results.Result]:
    if not callable(candidate):
        raise TypeError(f"candidate must be a function, not {candidate!r}")
    return partial(results.run, candidate)


def _judge(
    operation: Operation, drawn: Sequence[Case],
    obtain: Callable[[answer_key.AnswerKey], results.Result], precision: str | None,
) -> Report:  # fmt: skip
    keys = [answer_key.measure(operation, case) for case in drawn]
    return verdict.judge(operation, keys, obtain, precision)
