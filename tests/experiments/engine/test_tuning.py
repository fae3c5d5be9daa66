import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

from reference.experiments.engine import catalog, tuning
from reference.experiments.engine.jobs import Training
from reference.experiments.engine.options import Options
from tests.experiments.support import STORED, plan


def searched(search, folder):
    """The record of a search whose "jobs" are their own results."""
    (outcome,) = tuning.search_all([search], lambda trials, label: trials)
    tuning.write(folder, "quick", [], outcome)
    return json.loads((folder / "winners" / "toy.quick.json").read_bytes())


def test_a_staged_search_keeps_the_best_so_far_and_records_it(tmp_path):
    def score(trial):
        return np.nan if trial["a"] == 0 else abs(trial["a"] - 2) + abs(trial["b"] - 5)

    stages = [{"a": (0, 1, 2, 3)}, {"b": (5, 9)}, {"a": (7,)}]
    record = searched(tuning.Search("toy", stages, dict, score, start={"b": 1}), tmp_path)
    assert (record["settings"], record["best"][0]) == ({"a": 2, "b": 5}, [0, {"a": 2, "b": 5}])
    assert record["trials"] == 7


def test_a_final_chooses_its_settings_again_with_the_best_of_the_rest(tmp_path):
    short, long = {1: 1, 2: 2, 3: 3}, {1: 9, 2: 0.5, 3: 0}
    search = tuning.Search(
        "toy",
        [{"a": (3, 2, 1)}, {"b": (0.25, 0)}],
        jobs=lambda trial: [short[trial["a"]], trial["b"]],
        score=sum,
        start={"b": 0.5},
        final=lambda trial: [long[trial["a"]]],
        final_grid={"a": (1, 2)},
    )
    record = searched(search, tmp_path)
    assert record["settings"] == {"a": 2, "b": 0}
    assert record["best"][:2] == [[1, {"a": 1, "b": 0}], [1.25, {"a": 1, "b": 0.25}]]
    assert record["final"] == [[0.5, {"a": 2, "b": 0}], [9, {"a": 1, "b": 0}]]


def test_an_estimate_counts_the_finalists():
    stages = [{"a": (1, 2, 3)}, {"b": (1, 2, 3)}]
    search = tuning.Search("toy", stages, lambda trial: [], sum, final=lambda trial: [trial["a"]])
    search = replace(search, final_grid={"a": (1, 2)})
    assert search.likely_jobs({"a": 1, "b": 1}) == [1, 2]
    assert search.holding({"a": 3}).likely_jobs({"a": 3, "b": 1}) == []


@pytest.mark.parametrize(
    ("old", "options", "is_free"),
    [
        (STORED / "sine-Random-RLN.smoke.json", [], True),
        (STORED / "sine-Random-RLN.smoke.json", ["--steps 5"], False),
        (STORED.with_name("run_42e2988") / "winners/own-Line-Random-RLN.smoke.json", [], False),
        (STORED / "claims.md", [], False),
    ],
)
def test_only_a_winner_from_the_same_options_may_be_replaced(old, options, is_free, tmp_path):
    (tmp_path / "winners").mkdir()
    shutil.copy(old, tmp_path / "winners/toy.smoke.json")
    search = tuning.Search("toy", [], dict, len)
    assert tuning.is_free_for(search, "smoke", options, tmp_path) == is_free


def test_every_quick_search_has_a_recorded_winner_from_its_grid_and_unreported_seeds():
    every = [x for name in catalog.expand(["thesis", "beyond"]) for x in plan(name).all_searches()]
    for search in {search.name: search for search in every}.values():
        winner = tuning.look_up(search, Options())
        assert winner, search.name
        for name, value in winner.items():
            tried = [v for grid in search.stages for v in grid.get(name, ())]
            assert value in json.loads(json.dumps([search.start.get(name), *tried])), search.name
        for job in search.jobs(winner):
            seeds = job.seeds if isinstance(job, Training) else job.arguments["task_seeds"]
            assert min(seeds) >= 1_000_000


def test_a_winners_file_in_format_1_is_used(monkeypatch):
    monkeypatch.setattr(tuning, "RECORDED", STORED)
    (job, *_) = plan("figure_4_3", scale="smoke", methods=["Random-RLN"]).jobs()
    assert (job.settings["betas"], job.settings["learning_rate"]) == ([0.9, 0.999], 0.03)
