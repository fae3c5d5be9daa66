"""Running a candidate, and turning what it returns into float64 arrays or a named fault."""

import difflib
import traceback
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import numpy as np

from reference.backend import Array
from reference.crosscheck.answer_key import DECISIONS, AnswerKey
from reference.crosscheck.operation import Arrays, Candidate
from reference.crosscheck.precision import FORMATS, rank


class Fault(Exception):
    """The candidate's outputs cannot be compared at all."""

    def __init__(self, message: str, array: str | None = None, mistake: str | None = None) -> None:
        super().__init__(message)
        self.array, self.mistake = array, mistake


class Result(NamedTuple):
    """What a candidate gave for one case."""

    arrays: Arrays
    precision: str  # The coarsest dtype among them.
    absent: tuple[str, ...] = ()  # Gradients that were None, and count as zeros.


def run(candidate: Candidate, key: AnswerKey) -> Result:
    """Call the candidate on copies of a case's inputs."""
    inputs = key.case.inputs
    copies = {name: array.copy() for name, array in inputs.items()}
    try:
        returned = candidate(dict(copies))
    except (Exception, SystemExit) as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        where = f"{frame.filename}, line {frame.lineno}"
        raise Fault(f"the candidate raised {type(error).__name__}: {error} ({where})") from error
    for name, copy in copies.items():
        if not np.array_equal(copy, inputs[name]):
            raise Fault(
                f"the candidate modified its input {name}; copy it first "
                "(torch.from_numpy and torch.as_tensor share its memory)"
            )
    if not isinstance(returned, Mapping):
        raise Fault(f"the candidate returned {type(returned).__name__}, not a dict of arrays")
    return gather(returned, key.expected)


def gather(returned: Mapping[str, Any], expected: Arrays) -> Result:
    """The expected outputs among those returned. Any others are ignored."""
    require_names(returned, expected)
    arrays, precisions = {}, []
    absent = tuple(name for name in expected if name.startswith("grad") and returned[name] is None)
    for name, wanted in expected.items():
        try:
            array, precision = _convert(0 * wanted if name in absent else returned[name])
        except Exception as error:  # Another library's objects may raise anything.
            raise Fault(f"{name} is not an array of real numbers: {error}", name) from error
        require_shape(name, array.shape, wanted.shape)
        arrays[name] = array.reshape(wanted.shape)
        precisions.append("float64" if name in DECISIONS else precision)
    return Result(arrays, max(precisions, key=rank), absent)


def require_names(names: Collection[Any], expected: Arrays) -> None:
    """Raise a Fault if an output is missing, with its likely misspelling."""
    if missing := [name for name in expected if name not in names]:
        others = [str(name) for name in names if name not in expected]
        pairs = [(n, near) for n in missing for near in difflib.get_close_matches(n, others, 1)]
        hint = ""
        if pairs:
            name, near = max(pairs, key=lambda pair: difflib.SequenceMatcher(None, *pair).ratio())
            hint = f"; is {near!r} a misspelling of {name!r}?"
        raise Fault(f"missing output: {', '.join(missing)}{hint}", missing[0])


def require_shape(name: str, shape: tuple[int, ...], wanted: tuple[int, ...]) -> None:
    """Raise a Fault unless the shape is right. A scalar may have shape (1,)."""
    if shape != wanted and (shape, wanted) != ((1,), ()):
        message = f"{name} has shape {shape}, where {wanted} is expected"
        if "weight" in name and shape == wanted[::-1]:
            raise Fault(
                f"{message}: that is PyTorch's (out, in) layout", name, "transposed_weights"
            )
        raise Fault(message, name)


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
        on_gpu = hasattr(type(value), "__cuda_array_interface__") and hasattr(value, "get")
        array = np.asarray(value.get() if on_gpu else value)
        dtype = array.dtype.name
    if dtype not in FORMATS and array.dtype.kind not in "biu" and array.dtype != np.longdouble:
        raise TypeError(f"its dtype is {dtype}")
    return array.astype(np.float64), dtype if dtype in FORMATS else "float64"
