"""Grid search on seeds that are not reported, and the record of its winners."""

import itertools
import json
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from reference.experiments.jobs import Job, Settings
from reference.experiments.run_setup import RunSetup
from reference.experiments.store import write_beside_users

VERSION = 1
MARK = rb'\{"version": \d+, "trials": \d+,\s+"settings": '
RECORDED = Path(__file__).with_name("winners")
FINALISTS = 2

Grid = Mapping[str, Sequence[Any]]
Scores = dict[str, float]  # By a trial's settings, as JSON.
Trial = tuple["Search", Settings, Sequence[Job]]


@dataclass(frozen=True)
class Search:
    """Each stage tries every combination of its grid, with the rest as in the best trial so far.

    A short trial favours a rate that is too high. If there is a `final`, it gives the jobs of a
    longer one, which decides between the `finalists`.
    """

    name: str
    stages: Sequence[Grid]
    jobs: Callable[[Settings], Sequence[Job]]
    score: Callable[[Sequence[Job]], float]  # Of one trial's finished jobs; lower is better.
    start: Settings = field(default_factory=dict)
    carries_over: bool = True  # Whether the quick scale's winner makes sense at other scales.
    final: Callable[[Settings], Sequence[Job]] | None = None

    def holding(self, fixed: Settings) -> "Search":
        """The search with some settings, such as the user's, at one value."""
        stages = [{k: (fixed[k],) if k in fixed else v for k, v in g.items()} for g in self.stages]
        return replace(
            self, stages=stages, start={k: fixed.get(k, v) for k, v in self.start.items()}
        )

    def trials(self, stage: int, best: Settings) -> list[Settings]:
        """The settings that a stage tries."""
        grid = self.stages[stage] if stage < len(self.stages) else {}
        points = itertools.product(*grid.values()) if grid else ()
        return [{**best, **dict(zip(grid, point, strict=True))} for point in points]

    def finalists(self, ranked: Sequence[Settings]) -> list[Settings]:
        """The best trial, at each of the first stage's two best values; none if it has only one."""
        found = [{**ranked[0], **{key: trial[key] for key in self.stages[0]}} for trial in ranked]
        distinct: list[Settings] = [each for i, each in enumerate(found) if each not in found[:i]]
        return distinct[:FINALISTS] if len(distinct) > 1 else []

    def likely_jobs(self, winner: Settings) -> list[Job]:
        """About as much work as the search will be, for an estimate: as if `winner` always led."""
        stages = range(len(self.stages))
        trials = [settings for stage in stages for settings in self.trials(stage, winner)]
        jobs = [job for settings in trials for job in self.jobs(settings)]
        if self.final:
            jobs += [job for each in self.finalists(trials) for job in self.final(each)]
        return jobs


def recorded(search: Search, scale: str) -> Settings | None:
    """The winner that comes with the package, if there is one for this scale."""
    path = RECORDED / f"{search.name}.{scale}.json"
    return json.loads(path.read_bytes())["settings"] if path.exists() else None


def look_up(searches: Sequence[Search], setup: RunSetup, tune: bool | None) -> list[Search]:
    """Fill in `setup.winners` from the record, and return the searches that have to run.

    All do if `tune` is true. If it is false, the quick scale's winners stand in where they can.
    """
    needed = []
    for search in searches:
        winner = recorded(search, setup.scale)
        if setup.scale == "smoke" or (tune is False and search.carries_over):
            winner = winner or recorded(search, "quick")
        if tune or winner is None:
            needed.append(search)
        setup.winners[search.name] = winner or search.trials(0, search.start)[0]
    return needed


def search_all(
    searches: Sequence[Search], setup: RunSetup, run: Callable[[list[Job], str], None]
) -> None:
    """Run the searches side by side, a stage at a time. Write each to OUT/winners."""
    scores: dict[str, Scores] = {search.name: {} for search in searches}
    finals: dict[str, Scores] = {search.name: {} for search in searches}

    def ranked(tried: Scores) -> list[Settings]:
        return [json.loads(settings) for settings in sorted(tried, key=tried.__getitem__)]

    def best(search: Search) -> Settings:
        return next(iter(ranked(finals[search.name] or scores[search.name])), search.start)

    def play(trials: list[Trial], into: dict[str, Scores], label: str) -> None:
        run([job for _, _, jobs in trials for job in jobs], label)
        for search, settings, jobs in trials:
            score, tried = search.score(jobs), into[search.name]
            tried[json.dumps(settings, sort_keys=True)] = (
                score if math.isfinite(score) else math.inf
            )

    n_stages = max((len(search.stages) for search in searches), default=0)
    for stage in range(n_stages):
        trials = [
            (search, settings, search.jobs(settings))
            for search in searches
            for settings in search.trials(stage, best(search))
        ]
        play(trials, scores, f"Tuning {stage + 1}/{n_stages}")
    trials = [
        (search, settings, search.final(settings))
        for search in searches
        if search.final
        for settings in search.finalists(ranked(scores[search.name]))
    ]
    if trials:
        play(trials, finals, "Tuning, the final")
    for search in searches:
        name = search.name
        setup.winners[name] = winner = best(search)
        path = setup.store.out / "winners" / f"{name}.{setup.scale}.json"
        _write(path, winner, scores[name], finals[name])


def _write(path: Path, winner: Settings, tried: Scores, final: Scores) -> None:
    """The winner, the number of trials, and the ten best and any finalists with their scores."""
    head = f'"version": {VERSION}, "trials": {len(tried)},\n "settings": {json.dumps(winner)}'
    lists = f'"best": {_rows(tried)}' + f',\n "final": {_rows(final)}' * bool(final)
    path.parent.mkdir(exist_ok=True)
    write_beside_users(path, f"{{{head},\n {lists}}}\n".encode(), MARK)


def _rows(tried: Scores) -> str:
    ranked = sorted((score, settings) for settings, score in tried.items() if score < math.inf)
    rows = ",\n".join(f"  [{score:.4g}, {settings}]" for score, settings in ranked[:10])
    return f"[\n{rows}\n]"
