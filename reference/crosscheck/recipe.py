"""What a case is to be like, and the recipes that several families share."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

from reference.model import Arrays

Drawn: TypeAlias = tuple[Arrays, float]  # A case's inputs, and their margin.


@dataclass(frozen=True)
class Recipe:
    """A recipe without a `trait` is there for its shape alone."""

    name: str
    purpose: str
    n_inputs: int = 3
    widths: tuple[int, ...] = (6, 5)
    k: int = 3
    m: int = 3
    trait: str = ""
    coarsest: str = "bfloat16"  # The coarsest format whose margin the case should keep.
    values: Mapping[str, Any] = field(default_factory=dict, hash=False)  # Inputs set in advance.
    shows: tuple[str, ...] = ()  # Inputs in which a tenth's change should fail the case.
    tries: int = 13  # The most draws that go to finding a small case that is as asked.
    run: int = 0  # Which of a case's runs this is.

    @property
    def sizes(self) -> tuple[int, ...]:
        return (self.n_inputs, *self.widths)

    def showing(self, *names: str, **values: float) -> "Recipe":
        """A recipe of these sizes, with `values` that give the named inputs a large effect."""
        name, purpose = f"{names[0]}_{self.name}", f"{' and '.join(names)} {self.purpose}"
        return replace(self, name=name, purpose=purpose, trait=name, values=values, shows=names)


MATTERS = Recipe("matters", "made to matter", 2, (3,), 1, 1, tries=80)
THESIS = Recipe("thesis", "the thesis's size", 51, (400,) * 5, 25, 50, coarsest="float16")
DEAD = Recipe("dead_units", "units that are off at every step", trait="dead")
ZEROS = Recipe("exact_zeros", "ReLU′(0) = 0 and sign(0) = 0, at exact zeros", trait="zeros")
TASKS = (
    Recipe("one_task", "one earlier task", k=1),
    Recipe("three_tasks", "several earlier tasks", widths=(17,)),
    Recipe("many_tasks", "19 earlier tasks", widths=(1025,), k=19, coarsest="float32"),
)
