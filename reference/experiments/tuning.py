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

Grid = Mapping[str, Sequence[Any]]


@dataclass(frozen=True)
class Search:
    """Each stage tries every combination of its grid, with the rest as in the best trial so far."""

    name: str
    stages: Sequence[Grid]
    jobs: Callable[[Settings], Sequence[Job]]
    score: Callable[[Sequence[Job]], float]  # Of one trial's finished jobs; lower is better.
    start: Settings = field(default_factory=dict)
    carries_over: bool = True  # Whether the quick scale's winner makes sense at other scales.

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
    best = {search.name: search.start for search in searches}
    scores: dict[str, dict[str, float]] = {search.name: {} for search in searches}
    n_stages = max((len(search.stages) for search in searches), default=0)
    for stage in range(n_stages):
        trials = [
            (search, settings, search.jobs(settings))
            for search in searches
            for settings in search.trials(stage, best[search.name])
        ]
        run([job for _, _, jobs in trials for job in jobs], f"Tuning {stage + 1}/{n_stages}")
        for search, settings, jobs in trials:
            score, tried = search.score(jobs), scores[search.name]
            tried[json.dumps(settings, sort_keys=True)] = (
                score if math.isfinite(score) else math.inf
            )
            best[search.name] = json.loads(min(tried, key=tried.__getitem__))
    setup.winners |= best
    for name, tried in scores.items():
        _write(setup.store.out / "winners" / f"{name}.{setup.scale}.json", best[name], tried)


def _write(path: Path, winner: Settings, tried: dict[str, float]) -> None:
    """The winner, the number of trials, and the ten best with their scores."""
    ranked = [(score, settings) for settings, score in tried.items() if score < math.inf]
    rows = ",\n".join(f"  [{score:.4g}, {settings}]" for score, settings in sorted(ranked)[:10])
    head = f'"version": {VERSION}, "trials": {len(tried)},\n "settings": {json.dumps(winner)}'
    path.parent.mkdir(exist_ok=True)
    write_beside_users(path, f'{{{head},\n "best": [\n{rows}\n]}}\n'.encode(), MARK)
