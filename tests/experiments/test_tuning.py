import json

import numpy as np

from reference.experiments import catalog, tuning
from reference.experiments.jobs import Training
from reference.experiments.run_setup import RunSetup
from reference.experiments.store import Store
from tests.experiments.support import (
    STORED,
)


def test_a_staged_search_keeps_the_best_so_far_and_records_it(tmp_path):
    def score(jobs):
        (trial,) = jobs
        return np.nan if trial["a"] == 0 else abs(trial["a"] - 2) + abs(trial["b"] - 5)

    setup, ran = RunSetup(Store(tmp_path)), []
    stages = [{"a": (0, 1, 2, 3)}, {"b": (5, 9)}, {"a": (7,)}]
    search = tuning.Search("toy", stages, lambda trial: [trial], score, start={"b": 1})
    assert tuning.look_up([search], setup, tune=False) == [search]
    tuning.search_all([search], setup, lambda jobs, label: ran.extend(jobs))
    assert setup.winners == {"toy": {"a": 2, "b": 5}} and len(ran) == 7
    record = json.loads((tmp_path / "winners" / "toy.quick.json").read_bytes())
    assert (record["settings"], record["best"][0]) == ({"a": 2, "b": 5}, [0, {"a": 2, "b": 5}])


def test_a_final_decides_between_the_first_stages_two_best_with_the_best_of_the_rest(tmp_path):
    short, long = {1: 1, 2: 2, 3: 3}, {1: 9, 2: 0.5, 3: 0}
    search = tuning.Search(
        "toy",
        [{"a": (3, 2, 1)}, {"b": (0.25, 0)}],
        jobs=lambda trial: [short[trial["a"]], trial["b"]],
        score=sum,
        start={"b": 0.5},
        final=lambda trial: [long[trial["a"]]],
    )
    setup = RunSetup(Store(tmp_path))
    tuning.search_all([search], setup, lambda jobs, label: None)
    record = json.loads((tmp_path / "winners" / "toy.quick.json").read_bytes())
    assert setup.winners["toy"] == record["settings"] == {"a": 2, "b": 0}
    assert record["best"][:2] == [[1, {"a": 1, "b": 0}], [1.25, {"a": 1, "b": 0.25}]]
    assert record["final"] == [[0.5, {"a": 2, "b": 0}], [9, {"a": 1, "b": 0}]]


def test_an_estimate_counts_the_finalists():
    stages = [{"a": (1, 2, 3)}, {"b": (1, 2, 3)}]
    search = tuning.Search("toy", stages, lambda trial: [], sum, final=lambda trial: [trial["a"]])
    assert search.likely_jobs({"a": 1, "b": 1}) == [1, 2]
    assert search.holding({"a": 3}).likely_jobs({"a": 3, "b": 1}) == []


def test_a_users_file_among_the_winners_is_kept(tmp_path):
    (folder := tmp_path / "winners").mkdir()
    (folder / "toy.quick.json").write_bytes(b'{"mine": 1}')
    search = tuning.Search("toy", [{"a": (1,)}], lambda trial: [], lambda jobs: 0.0)
    for _ in range(2):
        tuning.search_all([search], RunSetup(Store(tmp_path)), lambda jobs, label: None)
    assert (folder / "toy.quick.json").read_bytes() == b'{"mine": 1}'
    assert {path.name for path in folder.iterdir()} == {"toy.quick.json", "toy.quick-2.json"}


def test_every_quick_search_has_a_recorded_winner_from_its_grid_and_unreported_seeds(tmp_path):
    setup = RunSetup(Store(tmp_path))
    modules = [
        module
        for module in catalog.load(["thesis", "beyond"]).values()
        if hasattr(module, "searches")
    ]
    for search in {s.name: s for module in modules for s in module.searches(setup)}.values():
        assert tuning.look_up([search], setup, None) == [], search.name
        for name, value in setup.winners[search.name].items():
            tried = [
                search.start.get(name),
                *(v for grid in search.stages for v in grid.get(name, ())),
            ]
            assert value in json.loads(json.dumps(tried)), (search.name, name)
        for job in search.jobs(setup.winners[search.name]):
            seeds = job.seeds if isinstance(job, Training) else job.arguments["task_seeds"]
            assert min(seeds) >= 1_000_000


def test_a_winners_file_in_format_1_is_used(tmp_path, monkeypatch):
    monkeypatch.setattr(tuning, "RECORDED", STORED)
    setup, search = (
        RunSetup(Store(tmp_path), "smoke"),
        tuning.Search("sine-Random-RLN", [], None, None),
    )
    assert tuning.look_up([search], setup, None) == []
    assert setup.winners[search.name] == {"betas": [0.9, 0.999], "learning_rate": 0.03}
