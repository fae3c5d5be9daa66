"""A study, its results and its page. docs/experiments.md has an example.

A study says what is compared, and never how the command's options apply. Any number or setting in
it may be a `Size`, which the engine turns into a value.
"""

import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from itertools import cycle
from typing import Any, TypeAlias, TypeVar

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from reference.backend import Array
from reference.experiments import drawing, markdown
from reference.experiments.claims import Claim, Deviations, claim, summary
from reference.experiments.engine import measures
from reference.experiments.engine.jobs import Settings, State
from reference.experiments.engine.options import Options
from reference.experiments.engine.record import Record

Grid = Mapping[str, Sequence[Any]]
T = TypeVar("T", Array, State)


@dataclass
class Size:
    """A value that depends on the options."""

    at: Callable[[Options], Any]

    def map(self, function: Callable[[Any], Any]) -> "Size":
        """A value that follows from this one."""
        return Size(lambda options: function(resolve(self, options)))


class Scaled(Size):
    """A value for each scale."""

    def __init__(self, smoke: Any, quick: Any, thesis: Any) -> None:
        self.by_scale = {"smoke": smoke, "quick": quick, "thesis": thesis}
        super().__init__(lambda options: self.given(self.by_scale[options.scale], options))

    def given(self, usual: Any, options: Options) -> Any:
        return usual


class Steps(Scaled):
    """The length of an online run, which `--steps` replaces."""

    def given(self, usual: int, options: Options) -> int:
        return options.steps or usual


class Widths(Scaled):
    """A layer's width, or a tuple of them. `--width` replaces each."""

    def given(self, usual: Any, options: Options) -> Any:
        if isinstance(usual, int):
            return options.width or usual
        return tuple(options.width or width for width in usual)


def resolve(value: Any, options: Options) -> Any:
    """The value, with each `Size` in it, or in its dicts, worked out."""
    if isinstance(value, Size):
        return resolve(value.at(options), options)
    if isinstance(value, dict):
        return {key: resolve(item, options) for key, item in value.items()}
    return value


Count: TypeAlias = int | Size


@dataclass(frozen=True)
class Problem:
    """A run is `function(seed=…, **settings)`. It returns arrays, and a `cost` to tune by.

    The function belongs in another module than the figure's, so that redrawing retrains nothing.
    """

    name: str
    function: Callable[..., State]
    settings: Settings | Size
    seeds: Count
    tuning_seeds: Count = 1
    _: KW_ONLY
    deviations: Callable[["Results"], Deviations] = lambda results: Deviations()

    def score(self, results: State) -> float:
        """The score of a trial, given the results of its runs. Lower is better."""
        return float(results["cost"].mean())


@dataclass(frozen=True)
class Online:
    """A run is a learner on a stream, of which `measure` records a `piece` at a time."""

    name: str
    stream: Any  # Its class.
    stream_settings: Settings
    _: KW_ONLY
    settings: Settings  # For each learner that has them.
    seeds: Count
    steps: Count
    piece: Count
    tuning_seeds: Count = 1
    measure: Callable[[Any, Any, int], State] = measures.online_loss
    score: Callable[[State], float] = lambda curves: float(measures.late_mean(curves).mean())
    deviations: Callable[["Results"], Deviations] = lambda results: Deviations()
    runs_per_seed: int = 1
    is_rounded: bool | Size = False  # Whether its data rounds long, noisy curves by up to 1.2%.


@dataclass(frozen=True)
class Method:
    """A learner, the settings that define it, and those left to a search.

    `--set` is refused for a setting that is `fixed` in any method with the same learner.
    """

    learner: Any = None  # Its class, if it has one.
    fixed: Settings | Size = field(default_factory=dict)
    grid: Settings | Size = field(default_factory=dict)  # Every combination is tried.
    _: KW_ONLY
    settings: Settings | Size = field(default_factory=dict)  # Chosen by hand, and not defining.
    tuning: "Tuning | None" = None  # In place of a grid.
    problem: Problem | Online | None = None  # If it differs from the study's.
    colour: str = ""
    label: str = ""  # If not its name.
    departure: str = ""  # How it differs from the source's, if its problem cannot tell.
    view_of: str = ""  # Another method, whose runs this one only measures in its own way.
    probe_arguments: Settings = field(default_factory=dict)
    on_request: bool = False  # It runs only if `--methods` names it.
    is_yardstick: bool = False  # It runs whenever another method does.


@dataclass(frozen=True)
class Tuning:
    """A search in stages, whose winner every method that holds it shares, in any study."""

    name: str | Size
    problem: Problem | Online  # As in a trial.
    method: Method
    stages: Sequence[Grid] | Size
    start: Settings | Size = field(default_factory=dict)
    final: "Final | Size | None" = None


@dataclass(frozen=True)
class Final:
    """The last stage of a search, whose trials are longer than the others' and overrule them."""

    problem: Online
    grid: Grid


@dataclass(frozen=True)
class Probe:
    """`function(trained learner, **arguments)`, which returns arrays with a first axis of runs."""

    function: Callable[..., State]
    arguments: Settings = field(default_factory=dict)
    _: KW_ONLY
    of: Sequence[str] = ()  # The methods that it is for, if not all.
    takes_seeds: bool = False
    search: str = ""  # If it is tuned for each method: its search's name,
    grid: Grid = field(default_factory=dict)
    trial: Settings = field(default_factory=dict)  # the arguments that differ in a trial,
    cost: str = ""  # and the array whose mean is to be low.


@dataclass(frozen=True)
class Study:
    """The methods that a figure compares, and the problem that they run on.

    Of a method named "part/name", `--methods` and `Results.within` use the name alone.
    """

    problem: Problem | Online
    methods: Mapping[str, Method]
    departures: Sequence[str] = ()  # From the source, before the problem's `deviations`.
    _: KW_ONLY
    probes: Mapping[str, Probe] = field(default_factory=dict)
    hosts: Mapping[str, Method] = field(default_factory=dict)
    """If guests, the user's classes, may join: the methods that they inherit settings from. A
    guest takes those of the host that it derives from, or else of the first."""
    needs: Sequence[str] = ()  # The methods that a guest's class must have, beside `run`.
    uneven: bool = False
    """Whether its report pairs the runs itself, so that methods may differ in their seeds."""


class ByMethod(dict[str, T]):
    """An array, or a state of arrays, for each method that ran. Each has a first axis of runs."""

    def map(self, measure: Callable[[T], Array]) -> "ByMethod[Array]":
        """A measure of each method's array or state."""
        return ByMethod({name: measure(x) for name, x in self.items()})

    def each(self, array: str, measure: Callable[[Array], Array] = np.asarray) -> "ByMethod[Array]":
        """One array of each state, or a measure of it."""
        return self.map(lambda state: measure(state[array]))

    def column(self: "ByMethod[Array]", i: int) -> "ByMethod[Array]":
        """Entry i of the last axis of each array."""
        return self.map(lambda array: array[..., i])

    def minus(self, first: str, second: str, how: Callable[..., Any] = np.subtract) -> Array | None:
        """Two methods' difference on each seed that both have, or None unless both ran."""
        if first not in self or second not in self:
            return None
        return np.array([how(*pair) for pair in zip(self[first], self[second], strict=False)])

    def over(self, first: str, second: str) -> Array | None:
        """Two methods' ratio on each seed that both have, or None unless both ran."""
        return self.minus(first, second, np.divide)


class Results(ByMethod[State]):
    """The arrays of each method that ran, with a first axis of runs, and how they came about."""

    def __init__(self, study: Study, record: Record) -> None:
        record = record if study.uneven else record.evened()
        super().__init__({name: runs.arrays[""] for name, runs in record.runs.items()})
        self.study, self.record, self.name = study, record, study.problem.name
        self.scale, self.common, self.runs = record.scale, record.common, record.runs
        self.seeds = min(runs.seeds for runs in self.runs.values())
        self.guests = [name for name, runs in self.runs.items() if runs.is_guest]
        self.ours = [
            name for name in self if name not in self.guests and not self.method(name).is_yardstick
        ]

    def method(self, name: str) -> Method:
        """The method as the study describes it, or a plain one for a guest."""
        return self.study.methods.get(name, Method())

    def probed(self, probe: str) -> ByMethod[State]:
        """The arrays of a probe, for each method that it is for."""
        found = {name: x.arrays[probe] for name, x in self.runs.items() if probe in x.arrays}
        return ByMethod(found)

    def within(self, part: str) -> "Results":
        """The results of the methods named "part/…", under the rest of their names."""
        prefix = f"{part}/"

        def of_part(named: Mapping[str, Any]) -> dict[str, Any]:
            return {x.removeprefix(prefix): named[x] for x in named if x.startswith(prefix)}

        methods, runs = of_part(self.study.methods), of_part(self.runs)
        problem = replace(self.study.problem, name=f"{self.name}-{part}")
        study = replace(self.study, problem=problem, methods=methods)
        return Results(study, replace(self.record, runs=runs))

    def at(self, size: Any) -> Any:
        """A value that depends on the scale alone."""
        return resolve(size, Options(scale=self.scale))

    def deviations(self) -> Deviations:
        """How these runs differ from the source's."""
        return Deviations(tuple(self.study.departures)) | self.study.problem.deviations(self)

    def seeds_text(self) -> str:
        """For a caption: "5 seeds", or "3 to 5 seeds" if the methods differ."""
        most = self.record.most_seeds()
        if self.seeds < most:
            return f"{self.seeds} to {most} seeds"
        return "1 seed" if most == 1 else f"{most} seeds"

    def label(self, name: str) -> str:
        """What a figure calls the method."""
        return self.method(name).label or name

    def colour(self, name: str) -> str:
        """A method's colour, which is the same whichever of the study's methods are drawn."""
        if name in self.guests:
            return drawing.GUESTS[self.guests.index(name) % len(drawing.GUESTS)]
        plain = [each for each, method in self.study.methods.items() if not method.colour]
        return self.method(name).colour or dict(zip(plain, cycle(drawing.CYCLE)))[name]

    def line(self, name: str) -> str:
        """The style of a method's line, which tells guests apart once the colours run out."""
        turn = self.guests.index(name) // len(drawing.GUESTS) if name in self.guests else 0
        return ("-", "--", "-.", ":")[turn % 4]


@dataclass
class Page:
    """What a figure's `report(results, page)` fills in: the picture, the claims and the notes."""

    results: Results
    figure: Figure = field(default_factory=lambda: Figure(dpi=110, layout="constrained"))
    claims: list[Claim] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # Paragraphs of plain text, for claims.md.
    deviations: Deviations = field(default_factory=Deviations)  # Beyond those of its study.

    def panels(
        self, title: str, caption: str, *shape: int, size: Sequence[float] = (8, 4.8), **grid: Any
    ) -> Any:
        """Lay out the figure, and return its axes as `subplots` does. A caption gives the sizes."""
        self.figure.set_size_inches(size[0], size[1])
        self.figure.suptitle(title, fontweight="bold")
        caption = textwrap.fill(caption, int(15 * size[0]))
        self.figure.supxlabel(caption, fontsize=8.5, color="#444444")
        panels = self.figure.subplots(*shape, **grid)
        for axes in self.figure.axes:
            axes.spines[["top", "right"]].set_visible(False)
        return panels

    def bands(self, axes: Axes, curves: Mapping[str, Array], x: Any = None, **style: Any) -> None:
        """A `drawing.band` of each method's curves, (R, T), against x or else against 1 to T."""
        for name, runs in curves.items():
            places = np.arange(1, runs.shape[1] + 1) if x is None else np.asarray(x)
            drawing.band(axes, places, runs, name, self.results.colour(name), **style)

    def over_steps(self, axes: Axes, array: str, label: str, **style: Any) -> None:
        """The `bands` of an array that online runs recorded for each piece."""
        for name, curves in self.results.items():
            self.bands(axes, {name: curves[array]}, curves["step"][0], **style)
        drawing.steps_axis(axes)
        axes.set_ylabel(label)

    def claim(
        self, id: str, text: str, samples: Array | None, *under: Deviations, **bounds: Any
    ) -> None:
        """Add a `claims.claim`, unless its samples are None because a method did not run."""
        if samples is not None:
            self.claims.append(claim(id, text, samples, **bounds).under(Deviations.of_all(under)))

    def table(self, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
        """Add a table to the notes. A cell that is an array of runs shows their `summary`."""
        cells = ([summary(x) if isinstance(x, np.ndarray) else x for x in row] for row in rows)
        self.notes.append(markdown.table(header, cells))
