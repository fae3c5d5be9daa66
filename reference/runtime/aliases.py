"""Other paths to public names. Programs and pickles use them, so none may ever be removed."""

import sys
from importlib import import_module
from importlib.abc import Loader
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

HOMES = {
    "OML": "runtime.oml:OML",
    "LwB": "runtime.lwb:LwB",
    "OnlineSGD": "runtime.baselines:OnlineSGD",
    "ERRLN": "runtime.baselines:ERRLN",
    "RandomRLN": "runtime.baselines:RandomRLN",
    "GenerateAndTest": "beyond.generate_and_test:GenerateAndTest",
    "OnlineSineRegression": "runtime.streams:OnlineSineRegression",
    "TenStateRing": "runtime.streams:TenStateRing",
    "meta_gradient": "runtime.named_weights:meta_gradient",
    "oml.OML": "runtime.oml:OML",
    "lwb.LwB": "runtime.lwb:LwB",
    "baselines.OnlineSGD": "runtime.baselines:OnlineSGD",
    "baselines.ERRLN": "runtime.baselines:ERRLN",
    "baselines.RandomRLN": "runtime.baselines:RandomRLN",
    "osr.OnlineSineRegression": "runtime.streams:OnlineSineRegression",
    "ten_state.TenStateRing": "runtime.streams:TenStateRing",
    "verifier.look": "runtime.sequential:look",
    "checkpoint": "runtime.checkpoint",
    "health": "runtime.health",
    "bayes": "beyond.bayes",
    "four_rooms": "beyond.four_rooms",
    "generate_and_test": "beyond.generate_and_test",
    "gradient_rules": "beyond.gradient_rules",
    "head_rule": "beyond.head_rule",
    "keyed_rule": "beyond.keyed_rule",
    "recurrent_oml": "beyond.recurrent_oml",
    "ring_world": "beyond.lamp_world",
    "rule_oml": "beyond.rule_oml",
}
"""Each path under `reference`, and the module, or the module:name, that it stands for."""


def attribute(module: str, name: str) -> Any:
    """What `name` stands for in a module that does not define it."""
    if name == "__all__":  # So that `import *` brings the aliases too.
        prefix = f"{module.removeprefix('reference.')}."
        aliases = [path.removeprefix(prefix) for path in HOMES if path.startswith(prefix)]
        return [x for x in vars(sys.modules[module]) if not x.startswith("_")] + aliases
    home = HOMES.get(f"{module}.{name}".removeprefix("reference."))
    if home is None:
        raise AttributeError(f"module {module!r} has no attribute {name!r}")
    path, _, member = home.partition(":")
    found = import_module(f"reference.{path}")
    return getattr(found, member) if member else found


def spec(module: str) -> ModuleSpec | None:
    """How to import a module that has no file, if it stands for one."""
    home = HOMES.get(module.removeprefix("reference."))
    return None if home is None or ":" in home else ModuleSpec(module, _SameModule())


class _SameModule(Loader):
    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = attribute(*module.__name__.split("."))
