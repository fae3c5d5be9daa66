"""OML and Learning with Backtracking (Javed 2020), specified in NumPy.

The modules of this folder are the thesis, and docs/reading-guide.md takes you through them. The
names below are for using it; they live in `runtime`, which is loaded when one is first asked for.
"""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from reference.runtime.baselines import ERRLN, OnlineSGD, RandomRLN
    from reference.runtime.lwb import LwB
    from reference.runtime.named_weights import meta_gradient
    from reference.runtime.oml import OML
    from reference.runtime.streams import OnlineSineRegression, TenStateRing

__all__ = ["ERRLN", "OML", "LwB", "OnlineSGD", "RandomRLN", "meta_gradient"]
__all__ += ["OnlineSineRegression", "TenStateRing"]


class _Aliases:
    """A module's `__getattr__`, and a finder of modules, for the paths in `runtime.aliases`."""

    def __init__(self, module: str) -> None:
        self.module = module

    def __call__(self, name: str) -> Any:
        is_private = name.startswith("_") and name != "__all__"
        if is_private or Path(__file__).with_name(f"{name}.py").exists():
            raise AttributeError(f"module {self.module!r} has no attribute {name!r}")
        return import_module("reference.runtime.aliases").attribute(self.module, name)

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        is_ours = name.rpartition(".")[0] == self.module
        return import_module("reference.runtime.aliases").spec(name) if is_ours else None


sys.meta_path.append(_Aliases(__name__))
if not TYPE_CHECKING:
    __getattr__ = _Aliases(__name__)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
