"""The thesis's scale, with its sizes made tiny: what it runs, and what it says of that."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

from reference.experiments import catalog, claims_file, estimate, tuning
from reference.experiments.claims import Protocol, adapted
from reference.experiments.cli import main
from reference.experiments.run_setup import RunSetup
from reference.experiments.store import Store
from reference.experiments.thesis import as_written, figure_4_3, figure_4_4, ring_methods, sine


@pytest.fixture
def tiny(monkeypatch, tmp_path):
    """Runs the command at a thesis's scale that takes seconds, and returns its claims by id."""
    monkeypatch.setattr(as_written, "SINES", as_written.Experiment({"n_functions": 2}, (6,), 200))
    monkeypatch.setattr(as_written, "RING", replace(as_written.RING, widths=(6,), steps=110))
    monkeypatch.setattr(sine, "SLOW_STEPS", 50)
    monkeypatch.setattr(sine, "piece", lambda setup: 25)
    monkeypatch.setattr(figure_4_4, "SETS", 3)
    for _, (grid,) in figure_4_4.TUNINGS.values():
        for name, values in grid.items():
            monkeypatch.setitem(grid, name, values[-1:])
    monkeypatch.setattr(estimate, "PROBE_SECONDS", 0)

    def run(*options):
        common = ["--scale", "thesis", "--seeds", "3", "--workers", "1", "--out", str(tmp_path)]
        assert main([*options, *common]) == 0
        return {claim["id"]: claim for claim in claims_file.read(tmp_path)["claims"]}

    return run


def test_the_thesis_scale_tunes_and_runs_all_five_figures_as_written(tiny, tmp_path, monkeypatch):
    monkeypatch.setattr(tuning, "RECORDED", tmp_path / "none")
    claims = tiny()
    assert len({claim["figure"] for claim in claims.values()}) == 5
    for id, claim in claims.items():
        ours = id.startswith("interference-learning") or id.endswith("unverified")
        assert (
            claim["protocol"].startswith("adapted: ") if ours else claim["protocol"] == "as written"
        )
        assert "3 of 30 seeds" in claim["shortfalls"]
    assert "one tuning seed" in " ".join(claims["ring-lwb-stays"]["shortfalls"])
    assert "50 of 200 steps for ER-RLN" in claims["osr-oml-lowest-regret"]["shortfalls"]
    winner = json.loads((tmp_path / "winners" / "ring-LwB.thesis.json").read_bytes())
    assert winner["trials"] == 9 and winner["settings"].keys() >= as_written.BACKTRACKING.keys()


@pytest.mark.parametrize(
    ("options", "protocol", "shortfall"),
    [
        (["--steps", "100"], "as written", "100 of 200 steps"),
        (["--set", "learning_rate=0.001"], "adapted: --set learning_rate=0.001", "3 of 30 seeds"),
        (["--width", "5"], "adapted: a 1×5 network; --width 5", "3 of 30 seeds"),
        (["--no-tune"], "tuned at the quick scale", "3 of 30 seeds"),
    ],
)
def test_an_option_is_a_departure_or_a_shortfall(
    options, protocol, shortfall, tiny, tmp_path, monkeypatch
):
    only_quick = tmp_path / "recorded"  # So that --no-tune has to borrow.
    shutil.copytree(tuning.RECORDED, only_quick, ignore=shutil.ignore_patterns("*.thesis.json"))
    monkeypatch.setattr(tuning, "RECORDED", only_quick)
    (claim,) = tiny("figure_4_3", "--methods", "OML,Random-RLN", *options).values()
    assert claim["protocol"].endswith(protocol) and shortfall in claim["shortfalls"]


def test_every_trial_at_the_thesis_scale_is_as_written_and_on_other_seeds(tmp_path):
    setup = RunSetup(Store(tmp_path), "thesis")
    figures = catalog.load(["figure_4_3", "figure_6_1"]).values()
    for search in catalog.searches(figures, setup):
        problem, method = search.name.split("-", 1)
        first = search.trials(0, search.start)[0]
        for stage in range(len(search.stages)):
            for trial in search.trials(stage, first):
                setup.winners[search.name] = trial
                assert (
                    not (sine if problem == "sine" else ring_methods)
                    .protocol(setup, [method])
                    .departures
                )
                assert min(seed for job in search.jobs(trial) for seed in job.seeds) >= 1_000_000


@pytest.mark.parametrize("method", ["Online-SGD", "ER-RLN"])
def test_a_final_is_as_long_as_a_reported_run_and_on_another_seed(tmp_path, method):
    search = sine.search(RunSetup(Store(tmp_path), "thesis"), method)
    (job,) = search.final(search.start)
    assert (job.steps, job.seeds) == (3_000_000, (1_000_000,))


def test_the_recorded_winners_at_the_thesis_scale_are_as_written(tmp_path):
    setup = RunSetup(Store(tmp_path), "thesis")
    searches = catalog.searches(catalog.load(["figure_4_3", "figure_6_1"]).values(), setup)
    untuned = tuning.look_up(searches, setup, None)
    tuned = [search.name.split("-", 1) for search in searches if search not in untuned]
    assert tuned
    for problem, method in tuned:
        module = sine if problem == "sine" else ring_methods
        assert not module.protocol(setup, [method]).departures


def test_the_default_sines_depart_from_the_thesis_only_in_size(tmp_path):
    setup = RunSetup(Store(tmp_path))
    assert not tuning.look_up(figure_4_3.searches(setup), setup, None)
    departures = sine.protocol(setup, sine.LEARNERS).departures
    assert departures == ("another number of functions", "a 3×64 network")


def test_the_windows_are_not_ranked_at_different_rates(tiny):
    def is_withheld(*options):
        return "different rates" in tiny("figure_5_2", *options)["ring-k5-noisier"]["claim"]

    assert is_withheld() and not is_withheld("--set", "learning_rate=0.001")


def curves(*losses):
    noise = np.array([[-0.01], [0], [0.01]]) * losses
    return {"loss": noise + losses, "step": np.tile(np.arange(1, len(losses) + 1), (3, 1))}


def test_methods_are_compared_after_equal_steps():
    runs = {"OML": curves(3, 3, 1, 1), "Online-SGD": curves(2, 2)}
    (claim,) = figure_4_3.claims_on(runs, Protocol())
    assert (claim.measured, claim.verdict) == (pytest.approx(-1), "fails")


def test_only_a_shortened_run_as_written_must_have_settled(monkeypatch):
    def verdict(protocol):
        runs = {"OML": curves(9, 3), "Online-SGD": curves(2, 2)}
        return figure_4_3.claims_on(runs, protocol)[0].verdict

    assert (verdict(Protocol()), verdict(adapted("another problem"))) == ("inconclusive", "fails")
    monkeypatch.setattr(as_written, "SINES", replace(as_written.SINES, steps=2))
    assert verdict(Protocol()) == "fails"
