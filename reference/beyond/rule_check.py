"""Does a head rule keep its contract, and are its derivatives those of its `step`?

The rule takes a few steps on random samples, in float64. At each, one array at a time moves along a
random direction, and one result at a time is watched. So a term that is missing from a derivative
is compared with its own size, and not with that of the whole gradient.

Here arrays lie in flat dicts on the host, under names such as `rule.log_c` and `memory.head`.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import count, zip_longest
from typing import Any, NamedTuple

import numpy as np

from reference import mlp
from reference.backend import Array, to_host
from reference.beyond.findings import Finding, Findings
from reference.beyond.head_rule import Sample, has, named, take_step
from reference.model import Arrays
from reference.runtime import checks, device

SIZES = 1, 0.3, 1, 3, 10
"""The size of each step's features and target. They vary, to reach both sides of a clip or gate."""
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
    held = "shapes, unchanged arguments, a prediction that ignores the target, and separate runs"
    found = [("contract", True, held)]
    slopes: list[Slope] = []
    try:
        inputs = _start(rule, n, d, runs, rng)
        for i, size in enumerate(SIZES):
            features, target = rng.uniform(0, 2 * size / d**0.5, (runs, d)), rng.random((runs, 1))
            inputs |= Sample(rng.normal(size=(runs, n)), features, size * target)._asdict()
            point = Point(rule, xp, inputs)
            point.keep_contract()
            if modes and i == 0:  # Later, the memory has seen these units alive.
                found.append(point.dead_units())
            if modes:
                slopes += point.slopes(modes, rng)
            inputs |= {name: x for name, x in point.step().items() if name in inputs}
    except BreachError as breach:
        return Findings([("contract", False, str(breach))])
    worst = {slope.name: slope for slope in sorted(_that_matter(slopes), key=Slope.share)}
    return Findings(found + [worst[name].finding() for name in sorted(worst)])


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
        """The method, and the array that it returned."""
        return f"{self.mode} of {self.source if self.mode == 'vjp' else self.result}"

    def share(self) -> float:
        """The error as a share of the room; or −1 outside the rule's domain, where none shows."""
        if not np.isfinite(self.room):
            return -1
        return np.nan_to_num(abs(self.claimed - self.measured) / self.room, nan=np.inf)

    def finding(self) -> Finding:
        """The finding on an array whose worst slope this is. An unmeasured slope fails too."""
        text = f"from {self.source} to {self.result} it gives {self.claimed:.6g}, "
        text += f"and finite differences {self.measured:.6g} ± {self.room:.1g}"
        return self.name, bool(0 <= self.share() <= 1), text


def _that_matter(slopes: list[Slope]) -> list[Slope]:
    """The slopes on a way from θ or r to a prediction. A count of steps needs no gradient."""
    links = {(x.source, x.result) for x in slopes if x.measured}
    moved, felt = {x.source for x in slopes if not x.source.startswith("memory.")}, {"prediction"}
    for _ in links:
        moved |= {result for source, result in links if source in moved}
        felt |= {source for source, result in links if result in felt}
    return [x for x in slopes if x.source in moved and x.result in felt]


class Point(NamedTuple):
    """The arguments of one step. Each call of the rule is held to its shapes, and gets copies."""

    rule: Any
    xp: Any
    inputs: Arrays

    def step(self, **changes: Array) -> Arrays:
        step = _call("step", self.rule.step, **self._arguments(self.inputs | changes))
        if not hasattr(step, "notes"):
            raise BreachError(f"step returns a {type(step).__name__}, not a head_rule.Step")
        return self._results("step", (step.prediction, step.memory), "prediction", "memory")

    def pull(self, grads: Arrays) -> Arrays:
        step, vjp = take_step(self.rule, *self._arguments(self.inputs).values())
        given = {f"grad_{name}": self._part(grads, name) for name in ("prediction", "memory")}
        pulled = _call("vjp", lambda _, *rest: vjp(*rest), notes=step.notes, **given)
        return self._results("vjp", pulled, "rule", "memory", "features")

    def push(self, tangents: Arrays) -> Arrays:
        notes = self.rule.step(*self._arguments(self.inputs).values()).notes
        given = {f"d_{name}": self._part(tangents, name) for name in ("rule", "memory", "features")}
        pushed = _call("jvp", self.rule.jvp, notes=notes, **given)
        return self._results("jvp", pushed, "prediction", "memory")

    def keep_contract(self) -> None:
        now, again = self.step(), self.step()  # A step may be random.
        if not _same(self.step(target=self.inputs["target"] + 1)["prediction"], now["prediction"]):
            raise BreachError("step's prediction depends on the target")
        repeatable = [name for name in now if _same(again[name], now[name])]
        for run in range(len(self.inputs["target"])):
            disturbed = self.step(
                **{name: _others_changed(x, run) for name, x in self.inputs.items()}
            )
            for name in repeatable:
                if not _same(disturbed[name][run], now[name][run]):
                    raise BreachError(
                        f"step mixes the runs: one run's {name} depends on the others"
                    )
        self.pull(now)

    def dead_units(self) -> Finding:
        """A ReLU often gives exactly 0, where the slope of a root or of a norm is not finite."""
        features = self.inputs["features"].copy()
        features[:, 1::2] = 0
        point = self._replace(inputs=self.inputs | {"features": features})
        grads = point.pull({name: np.ones_like(y) for name, y in point.step().items()})
        finite = all(np.isfinite(x).all() for name, x in grads.items() if "memory." not in name)
        return "dead units", finite, "vjp must be finite where a feature is 0: keep ε inside a root"

    def slopes(self, modes: Sequence[str], rng: np.random.Generator) -> Iterator[Slope]:
        """For each array x and result y, uᵀ (∂y/∂x) v. A move along v keeps the signs of x."""
        inputs, now = self.inputs, self.step()
        weights = {name: rng.normal(size=y.shape) for name, y in now.items()}
        pulled = {name: self.pull(_alone(name, u, now)) for name, u in weights.items()}
        for name in pulled["prediction"]:
            x = inputs[name]
            v = rng.normal(size=x.shape) * np.where(x == 0, 1, np.nan_to_num(x, posinf=0, neginf=0))
            lines = {h: [self.step(**{name: x + i * h * v}) for i in LINE] for h in NUDGES}
            pushed = self.push(_alone(name, v, inputs)) if "jvp" in modes else now
            for result, u in weights.items():
                claims = {"vjp": pulled[result][name] * v, "jvp": pushed[result] * u}
                measured = [_measure([y[result] for y in line], h, u) for h, line in lines.items()]
                for mode in modes:
                    tries = (Slope(mode, name, result, claims[mode].sum(), *m) for m in measured)
                    yield sorted(tries, key=Slope.share)[1]

    def _part(self, arrays: Arrays, name: str) -> Any:
        """A copy, on the rule's device, of one array or of all of "rule" or "memory"."""
        if name in arrays:
            return self.xp.asarray(arrays[name].copy())
        within = [x for x in arrays if x.startswith(f"{name}.")]
        return {x.removeprefix(f"{name}."): self._part(arrays, x) for x in within}

    def _arguments(self, arrays: Arrays) -> dict[str, Any]:
        parameters, memory, *rest = (
            self._part(arrays, x) for x in ("rule", "memory", *Sample._fields)
        )
        return {"parameters": parameters, "memory": memory, "sample": Sample(*rest)}

    def _results(self, method: str, returned: Any, *names: str) -> Arrays:
        like = self.inputs | {"prediction": self.inputs["target"]}
        wanted = {name: x.shape for name, x in like.items() if name.partition(".")[0] in names}
        arrays = dict(_leaves(dict(zip_longest(names, () if returned is None else returned))))
        if (shapes := {name: np.shape(x) for name, x in arrays.items()}) != wanted:
            raise BreachError(f"{method} returns the shapes {shapes}, not {wanted}")
        return {name: np.array(to_host(x), float) for name, x in arrays.items()}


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


def _start(rule: Any, n: int, d: int, runs: int, rng: np.random.Generator) -> Arrays:
    """θ and M. θ is moved a little: where log c is 0, a missing factor of c would not show."""
    starts = [named(*rule.start(n, mlp.he_normal(d, (d,), rng), rng)) for _ in range(runs)]
    arrays = {name: np.array([run[name] for run in starts], float) for name in starts[0]}
    declared = rule.array_shapes(n, d) if has(rule, "array_shapes") else {}
    actual = {name: x.shape[1:] for name, x in arrays.items()}
    if wrong := [name for name, shape in declared.items() if actual.get(name) != tuple(shape)]:
        raise BreachError(f"array_shapes is wrong on {wrong[0]}: start gives {actual}")
    for name, x in arrays.items():
        if name.startswith("rule."):
            x[...] = np.where(x == 0, 0.2, x) * rng.uniform(0.8, 1, x.shape)
    return arrays


def _call(name: str, method: Callable[..., Any], **arguments: Any) -> Any:
    """Call a method with these arguments, by position. It must leave them as they are."""

    def contents() -> set[tuple[str, bytes]]:
        return {(path, x.tobytes()) for path, x in _leaves(arguments) if hasattr(x, "tobytes")}

    before, result = contents(), method(*arguments.values())
    if changed := before ^ contents():
        raise BreachError(f"{name} changes its argument {min(changed)[0]}")
    return result


def _leaves(value: Any, *path: str) -> Iterator[tuple[str, Any]]:
    """All that nested tuples and dicts hold, each with its dotted name."""
    if isinstance(value, tuple):
        value = dict(zip(getattr(value, "_fields", count()), value, strict=False))
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _leaves(item, *path, str(key))
    else:
        yield ".".join(path), value


def _others_changed(array: Array, run: int) -> Array:
    """A copy in which every other run has half of this run's values, in place of its own."""
    changed = np.repeat(array[run : run + 1] / 2, len(array), axis=0)
    changed[run] = array[run]
    return changed


def _alone(name: str, array: Array, like: Arrays) -> Arrays:
    return {other: np.zeros(x.shape) for other, x in like.items()} | {name: array}


def _same(a: Array, b: Array) -> bool:
    return np.allclose(a, b, rtol=1e-9, atol=FLOOR, equal_nan=True)
