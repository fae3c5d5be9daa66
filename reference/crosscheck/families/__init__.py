"""Every operation and every mistake, by name.

Each family's module holds its contracts, its cases, its wrong variants and their advice.
"""

from reference.crosscheck.families import adam, ewc, gem, kernels, learners, meta_learning, vtrace
from reference.crosscheck.operation import Operation
from reference.runtime import checks

_FAMILIES = kernels, adam, learners, ewc, gem, vtrace, meta_learning
_ALL = {x.name: x for part in _FAMILIES for x in vars(part).values() if isinstance(x, Operation)}
OPERATIONS = tuple(_ALL)
OF_THESIS = OPERATIONS[: OPERATIONS.index(ewc.FISHER.name)]

_GENERAL = {
    "runs_mixed": "a run's outputs depend on another run's inputs. Look for a sum, a mean or a "
    "norm with no axis, one verdict for all runs, or a buffer that they share.",
    "no_gradient": "a gradient or Fisher is all zeros or None: the graph never reached its "
    "parameter. Look for an assignment to .data, a copy of the module, or no_grad.",
    "non_finite": "an output is NaN or infinite, where the right one is finite. "
    "Look for a division by zero, an overflow, or memory that was never written.",
    "scaled": "an output is the right one times a constant. "
    "Look for a mean where a sum belongs, or the reverse, or a stray factor.",
    "reduced_precision": "the errors look like the rounding of a coarser format than the outputs "
    "have. Turn TF32 and autocast off, or state the precision.",
    "transposed_weights": "weights or their gradients are in PyTorch's (out, in) layout. "
    "Return them as (fan_in, fan_out), with .T.",
}
MISTAKES = {name: x for family in _FAMILIES for name, x in family.ADVICE.items()} | _GENERAL


def find(name: str) -> Operation:
    """The operation of this name, or a ValueError that lists them all."""
    return _ALL[checks.choice("operation", name, OPERATIONS)]
