"""Are a user's first weights drawn as the thesis's are? Javed 2020, Section 4.3.2.

Each layer's weights, and the head, have mean 0 and variance 2 / fan_in (He et al. 2015). The tests
use Chernoff's bounds for normal entries. Those hold at any size, and for uniform and truncated
normal entries too, whose mean and mean square stray less.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from reference.backend import Array, to_host
from reference.beyond.findings import Finding, Findings
from reference.crosscheck import results
from reference.crosscheck.arrays import count_layers
from reference.model import Arrays
from reference.runtime import checks

LEVEL = 1e-4
"""Right weights fail with a probability below this."""
RULE = {"step_size": 3e-3, "l1": 1.0}
"""The thesis's first γ and ω."""
ROUNDING = 2.0**-8
"""The share by which bfloat16, the coarsest format, may round a value."""
LEAST_SEEN = 0.5
"""An array is too small to judge if this share of He's variance, which is LeCun's, could pass."""


class Default(NamedTuple):
    """How a library draws a dense layer's weights, unless it is told otherwise."""

    name: str
    variance: Callable[[int, int], float]  # Of fan_in and fan_out.
    is_uniform: bool


DEFAULTS = (
    Default("PyTorch (uniform, with variance 1 / (3 fan_in))", lambda n, _: 1 / (3 * n), True),
    Default("Keras (Glorot, with variance 2 / (fan_in + fan_out))", lambda n, m: 2 / (n + m), True),
    Default("Flax (LeCun, with variance 1 / fan_in)", lambda n, _: 1 / n, False),
)


@dataclass(frozen=True, repr=False)
class StartReport(Findings):
    notes: list[str]

    def __repr__(self) -> str:
        rate = f"Right weights fail with a probability below {LEVEL:g}. Biases are not judged."
        return "\n\n".join([f"first weights: {super().__repr__()}", *self.notes, rate])


def check_start(weights: Mapping[str, Any]) -> StartReport:
    """Test one run's first weights, which are named as by a learner's `get_weights`."""
    arrays = _checked(weights)
    matrices = {name: x for name, x in arrays.items() if name.startswith("weight_")}
    matrices["head"] = arrays["head"][:, None]
    limit = np.log(4 * len(matrices) / LEVEL)  # Each has two tests, and each test two sides.

    findings, wrong, too_small = [], [], []
    for name, matrix in matrices.items():
        he = 2 / len(matrix)
        mean, share = matrix.mean(), np.mean(matrix**2) / he
        text = f"its {matrix.size:,} entries have a mean of {mean:.2g}, "
        text += f"and a mean square of {share:.3g} times He's variance, 2 / {len(matrix)}"
        if _surprise(matrix, he) > limit:
            findings.append((name, False, text))
            wrong.append(matrix)
        elif _surprise_of_share(LEAST_SEEN, matrix.size) <= limit:
            too_small.append(f"{name} ({matrix.size:,} entries)")
        else:
            findings.append((name, True, text))
    findings += [_rule(name, arrays[name]) for name in RULE if name in arrays]

    notes = []
    if too_small:
        names = ", ".join(too_small)
        notes.append(f"Too small to judge, since half of He's variance could pass: {names}.")
    if defaults := _defaults_that_fit(wrong, limit):
        names = " or of ".join(default.name for default in defaults)
        notes.append(f"The failed weights fit the default of {names}. Use He's initialisation.")
    return StartReport(findings, notes)


def _surprise(matrix: Array, variance: float) -> float:
    """s, such that entries of mean 0 and this variance stray so far with a chance below e⁻ˢ."""
    of_mean = matrix.size * matrix.mean() ** 2 / (2 * variance)
    return max(of_mean, _surprise_of_share(np.mean(matrix**2) / variance, matrix.size))


@np.errstate(divide="ignore")
def _surprise_of_share(share: float, size: int) -> float:
    """The surprise at a mean square that is this share of the variance."""
    return size / 2 * (share - 1 - np.log(share))


def _rule(name: str, values: Array) -> Finding:
    holds = np.allclose(values, RULE[name], rtol=ROUNDING, atol=0)
    text = f"it runs from {values.min():.4g} to {values.max():.4g}"
    return name, holds, f"{text}, where the thesis has {RULE[name]:g}"


def _defaults_that_fit(matrices: list[Array], limit: float) -> list[Default]:
    """Those whose variance fits every matrix; and of those, any whose form fits too.

    On a square matrix Glorot's variance is LeCun's, and only the form tells them apart.
    """
    if not matrices:
        return []
    by_variance, by_form = [], []
    for default in DEFAULTS:
        pairs = [(matrix, default.variance(*matrix.shape)) for matrix in matrices]
        if all(_surprise(matrix, variance) <= limit for matrix, variance in pairs):
            by_variance.append(default)
            if default.is_uniform == all(_is_within_uniform(*pair) for pair in pairs):
                by_form.append(default)
    return by_form or by_variance


def _is_within_uniform(matrix: Array, variance: float) -> bool:
    """Whether every entry lies in the range of the uniform distribution with this variance."""
    return bool(abs(matrix).max() <= (1 + ROUNDING) * np.sqrt(3 * variance))


def _checked(weights: Mapping[str, Any]) -> Arrays:
    """The weights as float64 arrays, if their names and shapes are those of one run."""
    if not isinstance(weights, Mapping):
        raise TypeError(f"weights must be a dict of arrays by name, not {type(weights).__name__}")
    layers = range(max(1, count_layers(weights)))
    names = [f"{part}_{i}" for i in layers for part in ("weight", "bias")] + ["head"]
    if weights.keys() & RULE:  # Online-SGD has no γ or ω.
        names += RULE
    if set(weights) != set(names):
        missing = [name for name in names if name not in weights]
        unknown = [name for name in weights if name not in names]
        raise ValueError(f"weights: missing {missing}, unknown {unknown}")
    arrays = {x: to_host(checks.finite_array(x, results.on_host(weights[x]))) for x in names}

    shapes = [arrays[f"weight_{i}"].shape for i in layers]
    for i, shape in enumerate(shapes):
        if len(shape) != 2 or 0 in shape:
            raise ValueError(f"weight_{i} must be one run's matrix, but it has shape {shape}")
    sizes = [shapes[0][0], *(fan_out for _, fan_out in shapes)]
    wanted: dict[str, tuple[int, ...]] = {}
    for i, (fan_in, fan_out) in enumerate(pairwise(sizes)):
        wanted |= {f"weight_{i}": (fan_in, fan_out), f"bias_{i}": (fan_out,)}
    for name, array in arrays.items():
        shape = wanted.get(name, (sizes[-1],))
        if array.shape != shape:
            message = f"{name} must have shape {shape}, not {array.shape}"
            if name in wanted:
                message += "; a weight is (fan_in, fan_out), not (out, in)"
            raise ValueError(message)
    return arrays
