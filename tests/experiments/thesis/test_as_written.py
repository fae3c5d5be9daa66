"""The thesis's scale, with its sizes made tiny: what it runs, and what it says of that."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

from reference.experiments.claims import Deviations, adapted
from reference.experiments.cli import main
from reference.experiments.engine import estimate, tuning
from reference.experiments.study import Results
from reference.experiments.thesis import as_written, figure_4_3, figure_4_4, ring, sine
from tests.experiments.support import claims_in, plan, record_of


@pytest.fixture
def tiny(monkeypatch, tmp_path):
    """Runs the command at a thesis's scale that takes seconds, and returns its claims by id."""
    monkeypatch.setattr(as_written, "SINES", as_written.Experiment({"n_functions": 2}, (6,), 200))
    for module in as_written, ring:
        monkeypatch.setattr(module, "RING", replace(as_written.RING, widths=(6,), steps=110))
    for size, value in (
        *((sine.N_FUNCTIONS, 2), (sine.WIDTHS, (6,)), (sine.STEPS, 200), (sine.SGD_STEPS, 50)),
        *((sine.PIECE, 25), (ring.WIDTHS, (6,)), (ring.STEPS, 110)),
    ):
        monkeypatch.setitem(size.by_scale, "thesis", value)
    monkeypatch.setattr(figure_4_4.SETS, "at", lambda options: [0, 1, 2])
    for grid in figure_4_4.TABLE_4_2, figure_4_4.FAST:
        for name, values in grid.items():
            monkeypatch.setitem(grid, name, values[-1:])
    monkeypatch.setattr(estimate, "PROBE_SECONDS", 0)

    def run(*options, out=tmp_path):
        common = ["--scale", "thesis", "--seeds", "3", "--workers", "1", "--out", str(out)]
        assert main([*options, *common]) == 0
        return claims_in(out)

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
    shorter = [each for each in claims["osr-oml-lowest-regret"]["shortfalls"] if "steps" in each]
    assert shorter == ["50 of 200 steps for Online-SGD"]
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


def departures(planned):
    record = record_of(planned, {})
    return Results(planned.study, record).deviations().departures


@pytest.mark.parametrize("figure", ["figure_4_3", "figure_6_1"])
def test_every_trial_and_winner_at_the_thesis_scale_is_as_written_and_on_other_seeds(figure):
    planned = plan(figure, scale="thesis", seeds=1)
    assert not departures(planned)
    for search in planned.all_searches():
        assert tuning.recorded(search, "thesis")
        first = search.trials(0, search.start)[0]
        for trial in (x for i in range(len(search.stages)) for x in search.trials(i, first)):
            assert not departures(replace(planned, winners={search.name: trial}))
            assert min(seed for job in search.jobs(trial) for seed in job.seeds) >= 1_000_000


@pytest.mark.parametrize(
    ("method", "trials", "steps"),
    [("OML", 4, 25_000_000), ("Online-SGD", 2, 3_000_000), ("ER-RLN", 2, 3_000_000)],
)
def test_a_final_has_long_trials_on_another_seed(method, trials, steps):
    search = plan("figure_4_3", scale="thesis").searches(method)[""]
    jobs = [job for each in search.finalists(search.start) for job in search.final(each)]
    assert [(job.steps, job.seeds) for job in jobs] == [(steps, (1_000_000,))] * trials


def test_the_default_sines_depart_from_the_thesis_only_in_size():
    assert departures(plan("figure_4_3")) == ("another number of functions", "a 3×64 network")


def test_the_windows_are_not_ranked_at_different_rates(tiny, tmp_path):
    def is_withheld(*options):
        claims = tiny("figure_5_2", *options, out=tmp_path / str(len(options)))
        return "different rates" in claims["ring-k5-noisier"]["claim"]

    assert is_withheld() and not is_withheld("--set", "learning_rate=0.001")


def curves(*losses):
    noise = np.array([[-0.01], [0], [0.01]]) * losses
    return {"loss": noise + losses, "step": np.tile(np.arange(1, len(losses) + 1), (3, 1))}


def test_methods_are_compared_after_equal_steps():
    runs = {"OML": curves(3, 3, 1, 1), "Online-SGD": curves(2, 2)}
    (claim,) = figure_4_3.claims_on(runs, Deviations())
    assert (claim.measured, claim.verdict) == (pytest.approx(-1), "fails")
    assert claim.claim.startswith("In the first 2 steps, OML ends")


def test_methods_are_compared_on_the_seeds_that_both_have():
    more = {name: np.concatenate([x, 9 * x[:1]]) for name, x in curves(3, 3).items()}
    (claim,) = figure_4_3.claims_on({"OML": more, "Online-SGD": curves(2, 2)}, adapted("a toy"))
    assert (claim.measured, claim.runs) == (pytest.approx(-1), 3)
    assert claim.claim.startswith("OML ends")


def test_only_a_shortened_run_as_written_must_have_settled(monkeypatch):
    def verdict(protocol):
        runs = {"OML": curves(9, 3), "Online-SGD": curves(2, 2)}
        return figure_4_3.claims_on(runs, protocol)[0].verdict

    assert (verdict(Deviations()), verdict(adapted("another problem"))) == ("inconclusive", "fails")
    monkeypatch.setattr(as_written, "SINES", replace(as_written.SINES, steps=2))
    assert verdict(Deviations()) == "fails"


def test_online_sgd_can_be_added_to_a_figure_of_longer_runs(tiny, tmp_path):
    together = tiny("figure_4_3", "--methods", "OML,Online-SGD", out=tmp_path / "together")
    tiny("figure_4_3", "--methods", "OML")
    added = tiny("figure_4_3", "--methods", "Online-SGD", "--extend")
    assert added == together
    assert "50 of 200 steps for Online-SGD" in added["osr-oml-beats-online-sgd"]["shortfalls"]


def test_a_count_of_seeds_names_its_method_if_the_methods_differ(tiny, tmp_path):
    tiny("figure_4_3", "--methods", "OML,Random-RLN")
    more = ["figure_4_3", "--scale", "thesis", "--methods", "OML", "--seeds", "4", "--extend"]
    assert main([*more, "--workers", "1", "--out", str(tmp_path)]) == 0
    (claim,) = claims_in(tmp_path).values()
    seeds = [each for each in claim["shortfalls"] if "30 seeds" in each]
    assert seeds == ["4 of 30 seeds for OML", "3 of 30 seeds for Random-RLN"]
