"""A stand-in for CuPy that computes with NumPy, but is as strict as CuPy about where data lives.

Its arrays do not convert to NumPy's or mix with them. It has only the names below, all of which
`test_gpu.py` looks up in the real CuPy. It counts what costs time on a GPU:

- `waits`: the host needs a value from the device.
- `launches`: an operation computes or writes, rather than making a view. An upload counts too.
"""

import operator
from types import ModuleType

import numpy as np

FUNCTIONS = """arange ascontiguousarray broadcast_to clip concatenate divide empty empty_like exp
eye isfinite log matmul maximum moveaxis ones repeat sign sqrt square stack sum tanh tile where
zeros zeros_like""".split()  # noqa: SIM905
METHODS = "all any argmin astype copy max mean min reshape sum swapaxes transpose".split()  # noqa: SIM905
TO_HOST = ["tobytes", "tolist"]
PROPERTIES = "T dtype itemsize ndim shape size".split()  # noqa: SIM905
ARITHMETIC = "add sub mul truediv mod pow matmul and or".split()  # noqa: SIM905
OTHER_OPERATORS = "lt le gt ge eq ne neg abs invert".split()  # noqa: SIM905
MAY_BE_VIEWS = """__getitem__ ascontiguousarray astype broadcast_to moveaxis reshape swapaxes
transpose""".split()  # noqa: SIM905
FUSIBLE = {"clip", "divide", "sign", "sqrt", "square", "sum", "where", "__lt__", "__neg__"} | {
    f"__{prefix}{name}__" for name in ("add", "sub", "mul") for prefix in ("", "r", "i")
}


class Array:
    __array_ufunc__ = None
    __hash__ = None

    def __init__(self, data):
        self._data = np.asarray(data)

    def __array__(self, *args, **kwargs):
        raise TypeError("implicit conversion to a NumPy array is not allowed")

    def __len__(self):
        return len(self._data)

    def __iter__(self):
        return (Array(self._data[i, ...]) for i in range(len(self)))

    def __setitem__(self, index, value):
        module.launches += 1
        self._data[unwrap(index)] = unwrap(value)


def unwrap(value):
    if isinstance(value, np.ndarray):
        raise TypeError("a NumPy array cannot be mixed with device arrays")
    if isinstance(value, tuple | list):
        return type(value)(map(unwrap, value))
    return value._data if isinstance(value, Array) else value


def launches_of(name, args, result):
    if name in ("stack", "concatenate") and len(args[0]) <= 8:  # Only more share a kernel.
        return len(args[0])
    is_view = name in MAY_BE_VIEWS and np.may_share_memory(result, args[0])
    return int(not is_view and not name.startswith("empty"))


def on_device(function):
    def call(*args, **kwargs):
        args, kwargs = unwrap(args), {name: unwrap(value) for name, value in kwargs.items()}
        result = function(*args, **kwargs)
        if not module.fusing:
            module.launches += launches_of(function.__name__, args, result)
        elif function.__name__ not in FUSIBLE:
            raise TypeError(f"{function.__name__} is not known to work in a fused kernel")
        return Array(result)

    return call


def fuse(kernel_name):
    def launch(function, *args):
        if not all(isinstance(x, Array | np.number | int | None) for x in args):
            raise TypeError(f"{kernel_name} takes only device arrays, typed numbers and None")
        module.launches += 1
        module.fusing = True
        try:
            return function(*args)
        finally:
            module.fusing = False

    return lambda function: lambda *args: launch(function, *args)


def asarray(array, dtype=None):
    if isinstance(array, Array):
        return Array(np.asarray(array._data, dtype))
    module.launches += 1
    return Array(np.array(array, dtype))


def waiting(function):
    def call(array):
        module.waits += 1
        return function(array._data)

    return call


def attribute(name):
    return property(on_device(np.transpose) if name == "T" else lambda a: getattr(a._data, name))


for name in [*METHODS, "__getitem__"]:
    setattr(Array, name, on_device(getattr(np.ndarray, name)))
for name in TO_HOST:
    setattr(Array, name, waiting(getattr(np.ndarray, name)))
for name in PROPERTIES:
    setattr(Array, name, attribute(name))
for name in OTHER_OPERATORS + [prefix + name for name in ARITHMETIC for prefix in ("", "r", "i")]:
    setattr(Array, f"__{name}__", on_device(getattr(np.ndarray, f"__{name}__")))
for name, convert in {"bool": bool, "int": int, "float": float, "index": operator.index}.items():
    setattr(Array, f"__{name}__", waiting(convert))

module = ModuleType("cupy")
module.waits, module.launches, module.fusing = 0, 0, False
module.ndarray, module.asarray, module.fuse = Array, asarray, fuse
module.is_available = lambda: True
module.asnumpy = waiting(np.copy)
for name in FUNCTIONS:
    setattr(module, name, on_device(getattr(np, name)))
