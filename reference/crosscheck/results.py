"""Running a candidate, and turning what it returns into float64 arrays or a named fault."""

import difflib
import re
import traceback
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from reference.backend import Array, to_host
from reference.crosscheck.answer_key import DECISIONS
from reference.crosscheck.operation import GRADIENTS, Arrays, Candidate, Case
from reference.crosscheck.precision import FORMATS, rank

NEAR = 0.8
"""The likeness at which a name is misspelt: `feature` has 0.93, and `logs` for `loss` 0.75."""
NO_MEMORY = "MemoryError|RESOURCE_EXHAUSTED|[Oo]ut of memory|can't allocate memory"
"""How libraries say it. JAX, and PyTorch on a CPU, raise a plain RuntimeError."""


@dataclass(eq=False)
class Fault(Exception):
    """The candidate's outputs cannot be compared at all."""

    message: str
    array: str | None = None
    precision: str | None = None  # The coarsest dtype among those that could be read.
    mistake: str | None = None

    def __str__(self) -> str:
        return self.message


class Result(NamedTuple):
    """What a candidate gave for one case."""

    arrays: Arrays
    precision: str  # The coarsest dtype among them.
    absent: tuple[str, ...] = ()  # Gradients that were None, and count as zeros.


Shape: TypeAlias = tuple[int, ...]
Obtain: TypeAlias = Callable[[Case, Arrays], Result]
"""From a function or from files, a case's outputs like those expected; or it raises a Fault."""


def runner(candidate: Candidate) -> Obtain:
    if not callable(candidate):
        raise TypeError(f"candidate must be a function, not {candidate!r}")
    return lambda case, expected: _run(candidate, case, expected)


def _run(candidate: Candidate, case: Case, expected: Arrays) -> Result:
    """Call the candidate on copies of a case's inputs."""
    copies = {name: array.copy() for name, array in case.inputs.items()}
    try:
        returned = candidate(dict(copies))
    except (Exception, SystemExit) as error:
        if re.search(NO_MEMORY, f"{type(error).__name__}: {error}"):
            raise MemoryError(f"the candidate, on the case {case.name}: {error}") from error
        frames = traceback.extract_tb(error.__traceback__)[::-1]  # The user's innermost is wanted.
        frame = next((x for x in frames[:-1] if "-packages" not in x.filename), frames[0])
        where = f"{frame.filename}, line {frame.lineno}"
        raise Fault(f"the candidate raised {type(error).__name__}: {error} ({where})") from error
    for name, copy in copies.items():
        if not np.array_equal(copy, case.inputs[name]):
            why = "torch.from_numpy and torch.as_tensor share its memory"
            raise Fault(f"the candidate modified its input {name}; copy it first ({why})")
    if not isinstance(returned, Mapping):
        raise Fault(f"the candidate returned {type(returned).__name__}, not a dict of arrays")
    return gather(returned, case, expected)


def gather(returned: Mapping[str, Any], case: Case, expected: Arrays) -> Result:
    """The expected outputs among those returned; or a Fault."""
    arrays, dtypes = {}, []
    given = {name: returned[name] for name in expected if name in returned}
    absent = tuple(name for name, x in given.items() if x is None and name.startswith(GRADIENTS))
    for name, value in given.items():
        try:
            arrays[name], dtype = _convert(0 * expected[name] if name in absent else value)
        except (TypeError, ValueError, RuntimeError, AttributeError) as error:
            raise Fault(f"{name} is not an array of real numbers: {error}", name) from error
        dtypes.append("float64" if name in DECISIONS else dtype)
    precision = max(dtypes, key=rank, default=None)
    if trouble := _misnamed([str(name) for name in returned], case, expected):
        raise Fault(*trouble, precision)
    for name, wanted in expected.items():
        require_shape(name, arrays[name].shape, wanted.shape, precision)
    shaped = {name: x.reshape(expected[name].shape) for name, x in arrays.items()}
    return Result(shaped, max(dtypes, key=rank), absent)


def _misnamed(names: Collection[str], case: Case, expected: Arrays) -> tuple[str, str] | None:
    """A message and the output, if one is missing, or if an extra one is nearly a real one.

    An input is a fair extra, whether as it is or under a real output's prefix, as `grad_head` is.
    """
    prefixes = {"", *(f"{name.partition('_')[0]}_" for name in expected)}
    fair = {*expected, *(prefix + name for prefix in prefixes for name in case.inputs)}
    missing = [name for name in expected if name not in names]
    pairs = [(x, real) for x in names if x not in fair for real in missing or expected]
    likeness, extra, real = max(((_likeness(*x), *x) for x in pairs), default=(0, "", ""))
    question = f"is {extra!r} a misspelling of {real!r}?"
    if missing:
        hint = f"; {question}" if likeness >= 0.6 else ""
        return f"missing output: {', '.join(missing)}{hint}", missing[0]
    return (f"{question} If not, rename it or leave it out", real) if likeness >= NEAR else None


def _likeness(*names: str) -> float:
    """From 0 to 1, whatever the capitals, the separators and the order of the words."""
    a, b = (re.findall(r"[a-z]+|\d+", name.lower()) for name in names)
    ratio = difflib.SequenceMatcher(None, "".join(a), "".join(b)).ratio()
    return 1 if sorted(a) == sorted(b) else ratio


def require_shape(name: str, shape: Shape, wanted: Shape, precision: str | None) -> None:
    """Raise a Fault unless the shape is right. A scalar may have shape (1,)."""
    if shape != wanted and (shape, wanted) != ((1,), ()):
        turned = "weight" in name and shape == (*wanted[:-2], wanted[-1], wanted[-2])
        message = f"{name} has shape {shape}, where {wanted} is expected"
        if turned:
            message += ": that is PyTorch's (out, in) layout"
        if name.endswith("_l1") and shape in (wanted[:-1], (1,)):
            message += ": if one ω serves all features, use the convention shared_l1"
        raise Fault(message, name, precision, "transposed_weights" if turned else None)


def on_host(value: Any) -> Any:
    """A PyTorch tensor, or any array in bfloat16, as a NumPy array; anything else as it is."""
    foreign = hasattr(value, "detach") or str(getattr(value, "dtype", "")) == "bfloat16"
    return _convert(value)[0] if foreign else value


def _convert(value: Any) -> tuple[Array, str]:
    """A float64 copy, and the format that the value came in. No library is imported for it."""
    if value is None:
        raise TypeError("it is None")
    if isinstance(value, list | tuple) and value:
        arrays, precisions = zip(*map(_convert, value), strict=True)
        return np.stack(arrays), max(precisions, key=rank)
    if hasattr(value, "detach"):  # PyTorch. NumPy cannot take its bfloat16.
        dtype, value = str(value.dtype).removeprefix("torch."), value.detach().cpu()
        array = (value.double() if dtype in FORMATS else value).numpy()
    else:
        array = to_host(value)
        dtype = array.dtype.name
    if dtype not in FORMATS and array.dtype.kind not in "biu" and array.dtype != np.longdouble:
        raise TypeError(f"its dtype is {dtype}")
    return array.astype(np.float64), dtype if dtype in FORMATS else "float64"
