"""Rules as users write them: those of the recipe, and a wrong one."""

import re
from pathlib import Path

from reference.beyond.head_rule import Step

PAGE = (Path(__file__).parents[2] / "docs/recipes.md").read_text(encoding="utf-8")
RECIPE = re.search(r"## My own rule.*?```python\n(.*?)```", PAGE, re.DOTALL)[1]
exec(RECIPE.split("\nlearner =")[0], names := {})
Normalised, Faster, dot = names["Normalised"], names["Faster"], names["dot"]


class FirstOrder(Normalised):
    def vjp(self, notes, grad_prediction, grad_memory):
        w, r, c, *_ = notes
        return {"log_c": 0 * c}, {"head": 0 * r}, grad_prediction * w


class Averaged:
    """Its head moves by 1/t of the error. It also counts its steps, and keeps a log."""

    def start(self, n_inputs, head, rng):
        return {}, {"head": head, "t": 0 * head[:1], "log": 0 * head[:1]}

    def step(self, parameters, memory, sample):
        w, r, t = memory["head"], sample.features, memory["t"] + 1
        error = dot(w, r) - sample.target
        return Step(dot(w, r), {"head": w - error * r / t, "t": t, "log": error}, (w, r, t, error))

    def vjp(self, notes, grad_prediction, grad_memory):
        (w, r, t, error), grad_next = notes, grad_memory["head"]
        grad_error = grad_prediction - dot(grad_next, r) / t
        before = {"head": grad_next + grad_error * r, "t": 0 * t, "log": 0 * t}
        return {}, before, grad_error * w - grad_next * error / t
