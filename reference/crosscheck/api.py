"""The functions that users call."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

from reference.crosscheck import answer_key, manifest, options, reading, results, suite, verdict
from reference.crosscheck.catalog import SURVEY, find
from reference.crosscheck.manifest import Folder
from reference.crosscheck.operation import SETTINGS, Arrays, Candidate, Case, Operation
from reference.crosscheck.precision import FORMATS
from reference.crosscheck.report import Report
from reference.runtime import checks, device

Fixed: TypeAlias = Mapping[str, float] | None


def expected(
    operation: str, inputs: Mapping[str, Any], *, conventions: Sequence[str] = ()
) -> Arrays:
    """The specification's outputs for these inputs, in float64."""
    found = options.adapted(operation, conventions)
    return answer_key.answers(found, options.own_case(found, inputs).inputs)


def cases(operation: str, **settings: Any) -> list[Case]:
    """The cases that `check` uses, smallest first, given the same keywords."""
    return _prepare(operation, **settings)[1]


def check(candidate: Candidate, operation: str, **settings: Any) -> Report:
    """Compare `candidate`, from a dict of arrays to a dict of arrays, with the specification.

    precision: the format to judge by. The default is the coarsest dtype that it returns.
    conventions: any of "log_rule", "no_bias" and "mean_loss".
    fixed: values, by name, that every case is to have.
    inputs: your own arrays, as the only case.
    seed: draws other cases.
    n_inputs, widths, k, m: sizes that every case is to have.
    """
    return _judge(_runner(candidate), *_prepare(operation, **settings))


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
    manifest.write(folder, found, drawn, precision)


def compare(folder: Folder, outputs: Folder | None = None, **settings: Any) -> Report:
    """Judge the files in `outputs`, by default `folder/results`, on the cases in `folder`.

    `precision`, `conventions` and `fixed` go on top of those that the folder holds.
    """
    stored = _stored(folder, **settings)
    root = Path(folder) / "results" if outputs is None else Path(outputs)
    if not root.is_dir():
        raise ValueError(f"{root} is not a folder of results")
    return _judge(partial(reading.result, root), *stored)


def replay(candidate: Candidate, folder: Folder, **settings: Any) -> Report:
    """`check`, on the cases that `export` or `Report.save` wrote. It has `compare`'s keywords."""
    return _judge(_runner(candidate), *_stored(folder, **settings))


def specification(
    operation: str,
    *,
    dtype: str = "float64",
    backend: str = "numpy",
    conventions: Sequence[str] = (),
) -> Candidate:
    """The specification itself as a candidate, computing in `dtype` with NumPy or CuPy."""
    found, dtype = options.adapted(operation, conventions), checks.float_dtype(dtype)
    available = ("numpy",) if find(operation) in SURVEY else device.BACKENDS
    xp = device.load(checks.choice(f"backend of {operation}", backend, available))
    return lambda inputs: found.compute(
        {name: x if name in SETTINGS else xp.asarray(x, dtype) for name, x in inputs.items()}
    )


def _prepare(
    name: str,
    /,
    seed: int = 0,
    precision: str | None = None,
    conventions: Sequence[str] = (),
    fixed: Fixed = None,
    inputs: Mapping[str, Any] | None = None,
    **sizes: Any,
) -> tuple[Operation, list[Case], str | None]:
    operation, precision = options.adapted(name, conventions, fixed), _precision(precision)
    if inputs is None:
        return operation, suite.cases(operation, seed, precision, sizes), precision
    if sizes:
        raise ValueError(f"inputs have their own sizes: leave out {', '.join(sizes)}")
    return operation, [options.own_case(operation, inputs)], precision


def _stored(
    folder: Folder,
    precision: str | None = None,
    conventions: Sequence[str] = (),
    fixed: Fixed = None,
) -> tuple[Operation, list[Case], str | None]:
    old, stored, stated = manifest.read(folder)
    new = options.adapted(old.name, conventions, fixed)
    both = options.adapted(old.name, old.conventions + new.conventions, {**old.fixed, **new.fixed})
    if stored and all(reasons := [options.breach(both, case.inputs) for case in stored]):
        raise ValueError(f"no case in {folder} suits these options: {reasons[0]}. Export again")
    return both, stored, _precision(precision) or stated


def _precision(name: str | None) -> str | None:
    if name is None:
        return None
    return checks.choice("precision", name.lower() if isinstance(name, str) else name, FORMATS)


def _runner(candidate: Candidate) -> Callable[[answer_key.AnswerKey], results.Result]:
    if not callable(candidate):
        raise TypeError(f"candidate must be a function, not {candidate!r}")
    return partial(results.run, candidate)


def _judge(
    obtain: Callable[[answer_key.AnswerKey], results.Result],
    operation: Operation,
    drawn: Sequence[Case],
    precision: str | None,
) -> Report:
    keys = [answer_key.measure(operation, case) for case in drawn]
    return verdict.judge(operation, keys, obtain, precision)
