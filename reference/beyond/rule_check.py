"""Does a head rule keep its contract, and are its derivatives those of its `step`?

The rule takes a few steps on random samples, in float64. At each, one array at a time moves along a
random direction, and one result at a time is watched. So a term that is missing from a derivative
is compared with its own size, and not with that of the whole gradient.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from reference import mlp
from reference.backend import Array, to_host
from reference.beyond.autograd_rule import with_vjp
from reference.beyond.findings import Finding, Findings
from reference.beyond.head_rule import Sample, has, named
from reference.model import Arrays
from reference.runtime import checks, device

SIZES = 1, 0.3, 1, 3, 10
"""Of each step's features and target. They vary, so as to reach both sides of a clip or a gate."""
LINE = -2, -1, 0, 1, 2
"""Where `step` is evaluated, in nudges from its arguments."""
NUDGES = 1e-3, 1e-5, 1e-6
"""Curvature blurs a long difference, and rounding a short one. Two of the three must disagree."""
DOUBT, SHARE, FLOOR = 3, 1e-5, 1e-12
"""A slope may be off by this many times its uncertainty, this share of its size, and this much."""


def check_rule(
    rule: Any, *, n_inputs: int = 3, n_features: int = 5, runs: int = 2, backend: str = "numpy"
) -> Findings:
    """Hold `vjp`, and `jvp` if there is one, to finite differences; and `step` to its contract."""
    sizes = {"n_inputs": n_inputs, "n_features": n_features, "runs": runs}
    n, d, runs = (checks.integer(name, size) for name, size in sizes.items())
    checks.size("n_inputs, n_features and runs", runs, n + d)
    xp = device.load(checks.choice("backend", backend, device.BACKENDS))
    return examine(require_rule(rule), n, d, runs, xp, ("vjp", "jvp"))


def require_rule(rule: Any) -> Any:
    if isinstance(rule, type) or not (has(rule, "start") and has(rule, "step")):
        raise TypeError(f"rule must be an object with start and step, not {rule!r}")
    return rule


@np.errstate(all="ignore")
def examine(rule: Any, n: int, d: int, runs: int, xp: Any, modes: Sequence[str]) -> Findings:
    """`check_rule`, for the derivatives in `modes` alone. A broken contract ends it."""
    modes = [mode for mode in modes if mode == "vjp" or has(rule, mode)]
    rng = np.random.default_rng(0)
    slopes: list[Slope] = []
    try:
        parameters, memory = _start(rule, n, d, runs, rng)
        for size in SIZES:
            features, target = rng.uniform(0, 2 * size / d**0.5, (runs, d)), rng.random((runs, 1))
            sample = Sample(rng.normal(size=(runs, n)), features, size * target)
            point = Point(with_vjp(rule), xp, parameters, memory, sample)
            memory = point.keep_contract()
            slopes += point.slopes(modes, rng) if modes else []
    except BreachError as breach:
        return Findings([("contract", False, str(breach))])
    worst = {slope.name: slope for slope in sorted(_that_matter(slopes), key=Slope.share)}
    held = "shapes, unchanged arguments, a prediction that ignores the target, and separate runs"
    return Findings([("contract", True, held), *(worst[name].finding() for name in sorted(worst))])


class BreachError(Exception):
    """A rule does not keep its contract."""


class Slope(NamedTuple):
    """How fast one result moves with one array, as claimed and as measured."""

    mode: str
    source: str
    result: str
    claimed: float
    measured: float
    room: float

    @property
    def name(self) -> str:
        """Of the array that the method returned."""
        return f"{self.mode} of {self.source if self.mode == 'vjp' else self.result}"

    def share(self) -> float:
        """Above 1 it is wrong. Beyond the edge of the rule's domain, nothing can be measured."""
        if not np.isfinite(self.room):
            return -1
        return np.nan_to_num(abs(self.claimed - self.measured) / self.room, nan=np.inf)

    def finding(self) -> Finding:
        """It also fails if this, the worst of an array's slopes, could not be measured."""
        text = f"from {self.source} to {self.result} it gives {self.claimed:.6g}, "
        text += f"and finite differences {self.measured:.6g} ± {self.room:.1g}"
        return self.name, bool(0 <= self.share() <= 1), text


def _that_matter(slopes: list[Slope]) -> list[Slope]:
    """Those on a way from θ or r to a prediction. A count of steps, or a log, needs no gradient."""
    links = {(x.source, x.result) for x in slopes if x.measured}
    moved, felt = {x.source for x in slopes if not x.source.startswith("memory.")}, {"prediction"}
    for _ in links:
        moved |= {result for source, result in links if source in moved}
        felt |= {source for source, result in links if result in felt}
    return [x for x in slopes if x.source in moved and x.result in felt]


@dataclass(frozen=True)
class Point:
    """The arguments of one step."""

    rule: Any
    xp: Any
    parameters: Arrays
    memory: Arrays
    sample: Sample

    def inputs(self) -> Arrays:
        return named(self.parameters, self.memory) | self.sample._asdict()

    def copy(self, array: Array) -> Array:
        """On the rule's device."""
        return self.xp.asarray(array.copy())

    def parts(self, arrays: Arrays) -> tuple[Arrays, Arrays]:
        """Copies of θ and M, from among named arrays."""
        parts = ("rule", self.parameters), ("memory", self.memory)
        theta, memory = ({x: self.copy(arrays[f"{p}.{x}"]) for x in part} for p, part in parts)
        return theta, memory

    def arguments(self, **changes: Array) -> tuple[Arrays, Arrays, Sample]:
        arrays = self.inputs() | changes
        return *self.parts(arrays), Sample(*(self.copy(arrays[x]) for x in Sample._fields))

    def results(self, **changes: Array) -> Arrays:
        return _results(*self.rule.step(*self.arguments(**changes))[:2])

    def keep_contract(self) -> Arrays:
        """The next memory, unless there is a breach."""
        (theta, memory, sample), target = self.arguments(), self.sample.target
        step = _call(self.rule, "step", parameters=theta, memory=memory, sample=sample)
        _expect("step's prediction", step.prediction, target)
        _expect("step's memory", step.memory, self.memory)
        now = _results(step.prediction, step.memory)
        if not _same(self.results(target=target + 1)["prediction"], now["prediction"]):
            raise BreachError("step's prediction depends on the target")
        others = {name: np.concatenate([x[:1], x[1:] / 2]) for name, x in self.inputs().items()}
        again = self.results()  # A step may be random.
        for name, x in self.results(**others).items():
            if _same(again[name], now[name]) and not _same(x[0], now[name][0]):
                raise BreachError(f"step mixes the runs: one run's {name} depends on the others")
        self.pull(now)
        return {name: now[f"memory.{name}"] for name in self.memory}

    def pull(self, grads: Arrays) -> Arrays:
        """`vjp`, from named results to named arrays."""
        notes, first = self.rule.step(*self.arguments()).notes, self.copy(grads["prediction"])
        rest = self.parts(self.inputs() | grads)[1]
        pulled = _call(self.rule, "vjp", notes=notes, grad_prediction=first, grad_memory=rest)
        _expect("vjp's result", pulled, (self.parameters, self.memory, self.sample.features))
        return _on_host(named(*pulled[:2]) | {"features": pulled[2]})

    def push(self, tangents: Arrays) -> Arrays:
        """`jvp`, from named arrays to named results."""
        notes, (theta, memory) = self.rule.step(*self.arguments()).notes, self.parts(tangents)
        given = {"d_memory": memory, "d_features": self.copy(tangents["features"])}
        pushed = _call(self.rule, "jvp", notes=notes, d_parameters=theta, **given)
        _expect("jvp's result", pushed, (self.sample.target, self.memory))
        return _results(*pushed)

    def slopes(self, modes: Sequence[str], rng: np.random.Generator) -> Iterator[Slope]:
        """For each array x and result y, uᵀ (∂y/∂x) v. A move along v keeps the signs of x."""
        inputs, now = self.inputs(), self.results()
        weights = {name: rng.normal(size=y.shape) for name, y in now.items()}
        pulled = {name: self.pull(_alone(name, u, now)) for name, u in weights.items()}
        for name in pulled["prediction"]:
            x = inputs[name]
            v = rng.normal(size=x.shape) * np.where(x == 0, 1, np.nan_to_num(x, posinf=0, neginf=0))
            lines = {h: [self.results(**{name: x + i * h * v}) for i in LINE] for h in NUDGES}
            pushed = self.push(_alone(name, v, inputs)) if "jvp" in modes else now
            for result, u in weights.items():
                claims = {"vjp": pulled[result][name] * v, "jvp": pushed[result] * u}
                measured = [_measure([y[result] for y in line], h, u) for h, line in lines.items()]
                for mode in modes:
                    tries = (Slope(mode, name, result, claims[mode].sum(), *m) for m in measured)
                    yield sorted(tries, key=Slope.share)[1]


def _measure(line: list[Array], h: float, u: Array) -> tuple[float, float]:
    """u's product with the slope of five values, h apart; and how far off that may be.

    The four chords differ by about the error, whether it comes from curvature, a kink or a jump.
    """
    values = np.array(line)
    unit = np.finfo(np.float32 if (values.astype(np.float32) == values).all() else np.float64).eps
    chords = np.diff(values, axis=0) / h
    slope, doubt = chords.mean(axis=0), np.ptp(chords, axis=0) + unit * abs(values[2]) / h
    room = np.linalg.norm(u * (DOUBT * doubt + SHARE * abs(slope)))
    return (u * slope).sum(), room + FLOOR


def _start(rule: Any, n: int, d: int, runs: int, rng: np.random.Generator) -> tuple[Arrays, Arrays]:
    """θ and M. θ is moved a little: where log c is 0, a missing factor of c would not show."""
    starts = [rule.start(n, mlp.he_normal(d, (d,), rng), rng) for _ in range(runs)]
    parameters, memory = (
        {name: np.array([run[name] for run in part], float) for name in part[0]}
        for part in zip(*starts, strict=True)
    )
    declared = rule.array_shapes(n, d) if has(rule, "array_shapes") else {}
    actual = _shapes(named(*starts[0]))
    if wrong := [name for name, shape in declared.items() if actual.get(name) != tuple(shape)]:
        raise BreachError(f"array_shapes is wrong on {wrong[0]}: start gives {actual}")
    for x in parameters.values():
        x[...] = np.where(x == 0, 0.2, x) * rng.uniform(0.8, 1, x.shape)
    return parameters, memory


def _call(rule: Any, method: str, **arguments: Any) -> Any:
    """Call a method, with the arguments by position."""
    before = set(_contents(arguments))
    result = getattr(rule, method)(*arguments.values())
    if changed := before ^ set(_contents(arguments)):
        raise BreachError(f"{method} changes its argument {'.'.join(min(changed)[0])}")
    return result


def _contents(value: Any, *path: str) -> Iterator[tuple[tuple[str, ...], bytes]]:
    """The bytes of every array in nested tuples and dicts."""
    if isinstance(value, tuple):
        value = dict(zip(getattr(value, "_fields", count()), value, strict=False))
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _contents(item, *path, str(key))
    elif hasattr(value, "tobytes"):
        yield path, value.tobytes()


def _expect(what: str, actual: Any, like: Any) -> None:
    if _shapes(actual) != _shapes(like):
        raise BreachError(f"{what} has shapes {_shapes(actual)}, not {_shapes(like)}")


def _shapes(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _shapes(item) for name, item in value.items()}
    return list(map(_shapes, value)) if isinstance(value, tuple) else np.shape(value)


def _results(prediction: Array, memory: Arrays) -> Arrays:
    return _on_host({"prediction": prediction} | named({}, memory))


def _on_host(arrays: Arrays) -> Arrays:
    return {name: np.array(to_host(x), float) for name, x in arrays.items()}


def _alone(name: str, array: Array, like: Arrays) -> Arrays:
    return {other: np.zeros(x.shape) for other, x in like.items()} | {name: array}


def _same(a: Array, b: Array) -> bool:
    return np.allclose(a, b, rtol=1e-9, atol=FLOOR, equal_nan=True)
