"""OML and Learning with Backtracking (Javed 2020), specified in NumPy.

The modules of this folder are the thesis, and docs/reading-guide.md takes you through them. The
names below are for using it; they live in `runtime`, which is loaded when one is first asked for.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

_HOMES = {
    "OML": "oml",
    "LwB": "lwb",
    "OnlineSGD": "baselines",
    "ERRLN": "baselines",
    "RandomRLN": "baselines",
    "OnlineSineRegression": "streams",
    "TenStateRing": "streams",
    "meta_gradient": "named_weights",
}
__all__ = ["ERRLN", "OML", "LwB", "OnlineSGD", "RandomRLN", "meta_gradient"]
__all__ += ["OnlineSineRegression", "TenStateRing"]

if TYPE_CHECKING:
    from reference.runtime.baselines import ERRLN, OnlineSGD, RandomRLN
    from reference.runtime.lwb import LwB
    from reference.runtime.named_weights import meta_gradient
    from reference.runtime.oml import OML
    from reference.runtime.streams import OnlineSineRegression, TenStateRing
else:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"reference.runtime.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
