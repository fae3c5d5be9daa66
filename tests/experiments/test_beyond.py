"""The measurements behind the figures on optimality, Appendix A and Figure 1.1."""

import json

import numpy as np
import pytest

from reference import osr, pln
from reference.beyond import four_rooms
from reference.beyond.bayes import BayesFilter
from reference.beyond.lamp_world import RingWorld
from reference.experiments import cli
from reference.experiments.beyond import excess, figure_optimality, oracles, rooms
from reference.experiments.beyond.figure_optimality import accumulated
from reference.experiments.engine.jobs import Training
from reference.experiments.study import Results
from reference.experiments.thesis import sine_runs
from reference.runtime.oml import OML
from reference.runtime.streams import OnlineSineRegression
from tests.experiments.support import check_numbers, plan, record_of
from tests.support import assert_close

FIGURES = "figure_optimality", "figure_excess", "figure_appendix_a", "figure_1_1"


def test_the_figures_are_drawn_and_the_headline_claims_measured(tmp_path):
    options = ["--scale", "smoke", "--steps", "300", "--workers", "1", "--out", str(tmp_path)]
    assert cli.main([*FIGURES, *options]) == 0
    assert {path.stem for path in tmp_path.glob("*.png")} == set(FIGURES)
    for figure in FIGURES:
        check_numbers(tmp_path, figure)
    claims = json.loads((tmp_path / "claims.json").read_text())["claims"]
    measured = {claim["id"]: claim["measured"] for claim in claims}
    assert None not in measured.values()
    losses = [sine_runs.filter_loss(4, seed, 300, 300)["loss"] for seed in range(3)]
    assert measured["osr-bayes"] == pytest.approx(np.mean(losses), rel=1e-3)
    assert measured["osr-bayes"] < measured["osr-best-learner"]


def test_the_caption_describes_only_the_learners_that_are_drawn():
    def caption(*methods):
        planned = plan("figure_optimality", scale="thesis", methods=methods)
        record = record_of(planned, {})
        return figure_optimality._caption(Results(planned.study, record))

    alone, both = caption("KeyedKalman"), caption("OML", "KeyedKalman")
    assert "a 3×64 network" in alone and "Dashed" not in alone and "Descent" not in alone
    assert "a 5×400 network" in both and "Dashed" in both and "network is 3×64" in both
    assert "ER-RLN" not in alone + both


def test_the_baselines_are_tuned_outside_the_table_below_the_thesis_scale():
    for scale, buffer in ("quick", 100), ("thesis", 1_000):
        job = plan("figure_optimality", scale=scale, methods=["ER-RLN"]).jobs()[0]
        assert job.settings["buffer_size"] == buffer


def test_the_filter_sees_the_stream_that_the_learners_do():
    job = Training(OML, {"widths": (2,)}, OnlineSineRegression, {"n_functions": 3}, (7,), 1, 1, id)
    stream = job.start()[1]
    states, targets = (array[0] for array in stream.take(50))
    losses = (BayesFilter(stream).run(states, targets) - targets) ** 2
    curves = {name: x[None] for name, x in sine_runs.filter_loss(3, 7, 50, 20).items()}
    assert_close(accumulated(curves, [20, 40, 50])[0], np.cumsum(losses)[[19, 39, 49]])


def test_visits_are_counted_from_the_streams_true_replacements():
    watched, stream = (OnlineSineRegression(3, replace_probability=0.3, rng=0) for _ in range(2))
    counts, expected = np.zeros(3, int), []
    for _ in range(150):
        before = watched.functions[0, :, 0].copy()
        i = watched.take(1)[0][0, 1:].argmax()
        counts[watched.functions[0, :, 0] != before] = 0
        counts[i] += 1
        expected.append(counts[i])
    assert excess.take_with_visits(stream, 150)[2].tolist() == expected


def test_each_intervention_is_the_head_that_it_describes():
    rng = np.random.default_rng(0)
    head, step_size, l1 = rng.normal(size=3), *rng.uniform(0, 0.2, (2, 3))
    features, ids, targets = rng.random((30, 3)), rng.integers(2, size=30), rng.normal(size=30)
    rule = pln.Rule(step_size[None], l1[None])
    actual = excess.head_errors(head[None], rule, features[None], ids[None], targets[None])
    for column, (shared, home, away) in enumerate([(1, 1, 0), (0, 1, 1), (0, 1, 0), (0, 0, 0)]):
        heads, errors = [head, head], []
        for r, i, y in zip(features, ids * (1 - shared), targets, strict=True):
            errors.append(heads[i] @ r - y)
            heads[i] = heads[i] - step_size * (2 * errors[-1] * r + home * l1 * np.sign(heads[i]))
            heads[1 - i] = heads[1 - i] - away * step_size * l1 * np.sign(heads[1 - i])
        assert_close(actual[:, 0, column], errors)


def test_misfit_is_zero_for_sine_and_cosine_and_everything_for_no_features():
    x, ids = osr.positions(np.linspace(0, 1, 200)), np.arange(200) % 2
    assert excess.misfit(np.c_[np.sin(x), np.cos(x)], x, ids) < 1e-20
    assert excess.misfit(np.zeros((200, 1)), x, ids) == pytest.approx(6.02, rel=0.2)


def test_a_constant_predictors_value_error_is_its_distance_from_the_values():
    class Constant:
        def run(self, states, cumulants):
            return np.full_like(cumulants, 0.5)

    stream = RingWorld(seeds=[0, 1])
    result = oracles.value_error(Constant(), stream, 100)
    expected = (result["visits"] * (stream.values() - 0.5) ** 2).sum(axis=(1, 2)) / 100
    assert_close(result["error"], expected)
    assert_close(result["total"], result["visits"] / 2)


def test_the_tracker_in_the_rooms_matches_a_plain_loop():
    result = rooms.track([3.0, 40.0], 0.1, seed=5, steps=1100)
    (states, targets), (everywhere, truth) = (
        four_rooms.FourRooms(40, rng=(5, 1)).take(1100),
        four_rooms.table(),
    )
    head, loss, cells = np.array([0.0, 0, 1]), 0, 0
    for s, y in zip(states, targets, strict=True):
        cells += (everywhere * np.sign(s) @ head - truth) ** 2 / 1100
        loss += (head @ s - y) ** 2 / 1100
        head -= 0.2 * (head @ s - y) * s
    assert_close(result["tracker"][1], loss)
    assert_close(result["cells"][1], cells)
    still = rooms.track([3.0, 40.0], 0.0, seed=5, steps=1100)
    assert_close(still["tracker"], result["fixed"])


def test_the_crossover_is_the_last_crossing_on_log_axes():
    dwells = np.array([1, 2, 10, 1000])
    assert rooms.crossover(dwells, np.array([2, 0.5, 4, 0.25])) == pytest.approx(100)
    assert np.isnan([rooms.crossover(dwells, np.full(4, x)) for x in (0.5, 2)]).all()
