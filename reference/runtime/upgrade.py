"""Opening the pickles of release 1d03f53, whose classes have since moved to other modules."""

import pickle
from typing import IO, Any

import reference

BEYOND = ["bayes", "four_rooms", "generate_and_test", "gradient_rules", "head_rule"]
BEYOND += ["keyed_rule", "recurrent_oml", "rule_oml"]
MOVED = {f"reference.{name}": f"reference.beyond.{name}" for name in BEYOND}
MOVED |= {f"reference.{name}": f"reference.runtime.{name}" for name in ("checkpoint", "health")}
MOVED["reference.ring_world"] = "reference.beyond.lamp_world"


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if module.rpartition(".")[0] == "reference" and name in reference.__all__:
            module = "reference"
        return super().find_class(MOVED.get(module, module), name)


def load_pickle(file: IO[bytes]) -> Any:
    """`pickle.load`, with the old names. A pickle can run any code, so open only your own."""
    return _Unpickler(file).load()
