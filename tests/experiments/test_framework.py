import json
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from reference.experiments import catalog, claims_file, job_names, measures, tuning
from reference.experiments.claims import Report, bootstrap, claim
from reference.experiments.jobs import Training
from reference.experiments.run_setup import RunSetup
from reference.experiments.store import Store
from reference.runtime.oml import OML
from reference.runtime.streams import OnlineSineRegression
from tests.support import assert_close, assert_identical

JOB = Training(
    OML, {"widths": (5,), "k": 4}, OnlineSineRegression, {"n_functions": 2},
    seeds=(0, 1), steps=95, piece=30, measure=measures.online_loss, keep_learner=True,
)  # fmt: skip


def test_a_training_is_the_same_in_many_sittings_and_for_each_seed_alone():
    whole, state, sittings = JOB.advance(None, np.inf), None, 0
    while state is None or state["progress"] < 1:
        state, sittings = JOB.advance(state, 0), sittings + 1
    assert sittings == 4
    alone = replace(JOB, seeds=(1,)).advance(None, np.inf)
    for name in "loss", "recent", "step":
        assert_identical(state[name], whole[name])
        assert_identical(alone[name][0], whole[name][1])


def test_the_running_loss_is_the_thesiss_exponential_average():
    learner, stream = JOB.start()
    states, targets = stream.take(95)
    losses = (learner.run(states, targets) - targets) ** 2
    running = [losses[:, :30].mean(axis=1)]
    for loss in losses.T:
        running.append(0.97 * running[-1] + 0.03 * loss)
    expected = [np.mean(running[1:][start : start + 30], axis=0) for start in (0, 30, 60, 90)]
    curves = JOB.advance(None, np.inf)
    assert_close(measures.running_loss(curves).T, expected)
    assert_close(measures.late_mean(curves), losses[:, 60:].mean(axis=1))


def test_a_diverged_error_is_capped_not_dropped():
    errors = measures.squared_errors(np.array([np.nan, np.inf, 1e200, 3]), np.ones(4))
    assert_close(errors, [1e4, 1e4, 1e4, 4])


def test_every_field_of_a_job_changes_its_name():
    changes = {
        "settings": {"widths": (6,), "k": 4}, "stream_settings": {"n_functions": 3},
        "seeds": (0, 2), "steps": 96, "piece": 31, "keep_learner": False,
    }  # fmt: skip
    names = {job_names.name(replace(JOB, **{field: value})) for field, value in changes.items()}
    assert len(names | {job_names.name(JOB), job_names.name(replace(JOB))}) == len(changes) + 1


def test_a_jobs_name_follows_the_code_that_it_reaches_and_nothing_else(tmp_path):
    package = shutil.copytree(Path(job_names.__file__).parents[1], tmp_path / "reference")
    script = """
from reference.experiments import job_names, jobs
from reference.runtime.oml import OML
print(job_names.name(jobs.Call(OML)))"""

    def name_after(module, old, new):
        code = (package / module).read_text(encoding="utf-8")
        assert old in code
        (package / module).write_text(code.replace(old, new), encoding="utf-8")
        return subprocess.check_output([sys.executable, "-Bc", script], cwd=tmp_path)

    first = name_after("experiments/drawing.py", "dpi=110", "dpi=90")
    assert name_after("pln.py", "One step of the head", "A step") == first
    assert name_after("pln.py", "head - rule.step_size", "head + rule.step_size") != first


def test_the_bootstrap_interval_has_the_width_that_theory_gives():
    samples = np.random.default_rng(0).normal(size=400)
    half = 1.96 * samples.std() / 20
    assert_close(np.array(bootstrap(samples)) - samples.mean(), [-half, half], 0.1 * half)


@pytest.mark.parametrize(
    ("samples", "bounds", "verdict"),
    [
        ([1, 2, 3], {"above": 0}, "holds"),
        ([1, 2, 3], {"below": 0}, "fails"),
        ([1, 2, 3], {"above": 4}, "fails"),
        ([1, 2, 3], {"above": 0, "below": 2}, "inconclusive"),
        ([-1, 2, 3], {"above": 0}, "inconclusive"),
        ([0, 0, 0], {"above": 0}, "fails"),
        ([5, 5], {"above": 0}, "inconclusive"),
        ([5, 5, np.nan], {"above": 0}, "inconclusive"),
    ],
)
def test_the_verdict_follows_the_interval(samples, bounds, verdict):
    assert claim("id", "text", samples, **bounds).verdict == verdict


def test_a_claim_that_could_not_fail_is_refused():
    with pytest.raises(ValueError, match="could not fail"):
        claim("id", "text", [1, 2, 3])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_partial_run_replaces_only_its_own_figures_claims(tmp_path, encoding):
    def record(figure, *ids):
        claims = [claim(id, "text", [1, 2, 3], above=0) for id in ids]
        claims_file.record(tmp_path, figure, "smoke", Report(None, claims, f"about {ids}"))
        path = tmp_path / "claims.json"
        path.write_text(path.read_text(), encoding, newline="\r\n")  # As an editor may save it.

    record("b", "old", "older")
    record("a", "other")
    record("b", "new")
    assert [c["id"] for c in claims_file.read(tmp_path)["claims"]] == ["other", "new"]
    text = (tmp_path / "claims.md").read_text()
    assert "about ('other',)" in text and "old'" not in text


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
