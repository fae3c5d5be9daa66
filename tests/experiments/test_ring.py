"""The variants of learners and rings that the experiments on the ring add."""

import json

import numpy as np
import pytest

from reference.experiments.beyond import figure_readings
from reference.experiments.beyond.ring_variants import Audited, Rings, Shuffled, Untruncated
from reference.experiments.cli import main
from reference.experiments.thesis import figure_5_2, figure_6_1, outcomes, ring, ring_runs
from reference.runtime.lwb import LwB
from reference.runtime.oml import OML
from reference.runtime.streams import TenStateRing
from tests import oracles
from tests.support import N_INPUTS, assert_close, assert_identical, data


def test_the_control_with_one_rate_is_oml():
    settings = {"widths": (6, 5), "k": 3, "learning_rate": 0.01, "seeds": [0, 1]}
    control, oml = (each(N_INPUTS, **settings) for each in (ring_runs.Unverified, OML))
    assert_close(control.run(*data(15, runs=(2,))), oml.run(*data(15, runs=(2,))))


def test_the_control_draws_each_of_lwbs_rates():
    control = ring_runs.Unverified(N_INPUTS, widths=(6,), seeds=range(40))
    before = control.model.network.flat.copy()
    control.run(*data(5, runs=(40,)))
    first_steps = abs(control.model.network.flat - before).max(axis=1)  # Adam's first is its rate.
    assert set(np.log10(first_steps).round(2)) == {-5, -4, -3, -2}


def test_the_untruncated_gradient_is_that_of_the_whole_stream():
    learner = Untruncated(
        N_INPUTS, widths=(5, 4), k=3, learning_rate=0, betas=(0, 0), max_gain=None, rng=0
    )
    phi = [[w[0], b[0]] for w, b in learner.model.network.layers], np.full(4, 3e-3), np.ones(4)
    (states, targets), head = data(9), learner.model.head[0].copy()
    early, whole = (oracles.meta_gradient(phi, head, states[:t], targets[:t])[0] for t in (6, 9))
    learner.run(states, targets)
    assert_close(
        learner.descent.moments["network"].first[0], oracles.flatten(whole) - oracles.flatten(early)
    )


def test_the_audit_counts_harm_and_changes_nothing():
    settings = {"widths": (8, 8), "m": 5, "step_size": 1e-12, "proposal": "random_search", "rng": 0}
    audited, plain = Audited(2, **settings), LwB(2, **settings)
    stream, harmful = TenStateRing(encoding="standard", rng=0), 0
    for _ in range(100):
        piece, accepted = stream.take(10), plain.statistics["accepted"]
        before = ring_runs.error_on_all_states(plain, *stream.table())
        assert_identical(audited.run(*piece), plain.run(*piece))
        after = ring_runs.error_on_all_states(plain, *stream.table())
        harmful += plain.statistics["accepted"] > accepted and after > before
    assert 0 < audited.statistics["harmful"] == harmful < audited.statistics["accepted"]


def test_each_run_of_a_batch_of_rings_is_on_its_own_ring():
    variants = [(tuple(range(10)), tuple(range(10))), (tuple(range(0, 30, 3)), (1.0,) * 10)]
    batch = Rings(variants=variants, seeds=range(3)).take(50)
    for run in range(3):
        states, targets = variants[run % 2]
        alone = TenStateRing(states=states, targets=targets, rng=run).take(50)
        assert_identical(batch[0][run], alone[0])
        assert_identical(batch[1][run], alone[1])


def test_shuffled_states_repeat_only_by_chance():
    x = Shuffled(rng=0).take(20_000)[0]
    assert np.mean(x[1:] == x[:-1]) == pytest.approx(0.1, abs=0.01)


def test_staying_is_judged_on_the_last_quarter():
    curves = {"step": np.arange(1, 9)[None], "error": np.array([[9.0] * 6 + [0.02, 0.002]])}
    assert_close([outcomes.stray_share(curves), outcomes.late_error(curves)], [[0.5], [0.011]])
    assert_close(ring.running_error(curves)[0, 6], 0.995 * 9 + 0.005 * 0.02)


def judged(*runs):
    steps = np.tile(np.arange(1, len(runs[0]) + 1), (len(runs), 1))
    curves = {"error": np.array(runs), "step": steps, "verification_steps": steps}
    claims = figure_5_2._claims({"OML-k5": curves}) + figure_6_1._claims({"LwB": curves})
    return {claim.id: claim for claim in claims}


@pytest.mark.parametrize(
    ("errors", "verdicts"),
    [
        ([1, 1e-3, 1, 1], "holds holds fails"),
        ([1, 1, 1, 1], "fails fails fails"),
        ([1] * 7 + [1e-3], "holds fails fails"),
        ([1, 1e-3, 1e-3, 1e-3], "holds fails holds"),
    ],
)
def test_a_run_reaches_relapses_or_stays(errors, verdicts):
    claims, ids = judged(*[errors] * 6), ("oml-k5-reaches", "oml-k5-relapses", "lwb-stays")
    assert [claims[f"ring-{id}"].verdict for id in ids] == verdicts.split()


def test_nine_failures_in_nine_fail_however_far_apart_they_end():
    claim = judged(*[[1, error] for error in (0.02, 0.02, 1e4) * 3])["ring-lwb-converges"]
    assert (claim.measured, claim.runs, claim.verdict) == (0, 9, "fails")


def test_a_run_that_has_blown_up_never_ends_lower():
    errors = [1, 50, 1e4], [1, 1, 1e4]
    one, other = ({"step": np.ones((3, 1)), "error": np.c_[x]} for x in errors)
    (claim,) = outcomes.ends_lower("", "", {"a": one, "b": other}, "a", "b", factor=10)
    assert claim.measured == 1 / 3


def test_speed_and_noise_are_read_from_the_snapshots():
    error = np.array([[1, 1e-3, 0.1, 1e-3], [1, 1, 1, 1]])
    curves = {"step": np.array([[10, 20, 30, 40]] * 2), "error": error}
    np.testing.assert_array_equal(outcomes.first_near_zero(curves), [20, np.nan])
    assert_close(outcomes.jitter(curves), [7 / 4, 0])


def test_the_surviving_gradient_is_the_effect_of_the_first_head_on_the_last_prediction():
    learner = OML(1, widths=(4,), k=6, step_size=0.01, l1=0, biases="random", seeds=[0])
    states = TenStateRing(rng=(0, 2)).take(6 * ring_runs.WINDOWS)[0]
    windows = learner.features(states[None]).reshape(-1, 6, 4)
    effects = []
    for features in windows:
        heads = np.eye(4)  # With targets of 0, the last prediction is linear in the first head.
        for r in features[:-1]:
            heads -= 0.01 * 2 * np.outer(heads @ r, r)
        effects.append(np.linalg.norm(heads @ features[-1]))
    expected = np.mean(effects) / np.linalg.norm(windows[:, -1], axis=-1).mean()
    assert expected < 0.9
    assert_close(ring_runs.surviving_gradient(learner, "raw")["share"], [expected])


@pytest.mark.filterwarnings("ignore::reference.runtime.health.OvershootWarning")
def test_a_snapshot_says_whether_any_of_its_steps_had_a_gain_above_one():
    settings = {"widths": (6,), "k": 5, "learning_rate": 0, "l1": 0, "max_gain": None, "seeds": [0]}
    states = TenStateRing(seeds=[0]).take(200)[0]
    squares = (OML(1, **settings).features(states)[0] ** 2).sum(axis=1)
    step_size = 1.05 / squares.max()
    learner, stream = OML(1, step_size=step_size, **settings), TenStateRing(seeds=[0])
    found = [ring_runs.snapshot(learner, stream, 10)["overshot"][0] for _ in range(20)]
    above = step_size * squares > 1
    assert found == above.reshape(20, 10).any(axis=1).tolist()
    assert 1 < sum(found) < 20
    assert learner.health.overshot_at == above.argmax()


def test_a_relapse_follows_only_an_overshoot_since_the_run_was_last_near_zero():
    error, overshot = [1e-3, 0.05, 1e-3, 0.05, 1e-3, 9, 9, 1e-3], [1, 0, 1, 0, 0, 1, 1, 1]
    curves = {"error": np.array([error, [1] * 8]), "overshot": np.array([overshot] * 2, bool)}
    every, large = figure_readings._overshoot_claims(curves)
    assert (every.measured, every.runs, large.measured, large.runs) == (0, 1, 1, 1)


def test_the_figures_that_question_the_thesis_are_drawn(tmp_path):
    names = [f"figure_{name}" for name in ("verifier", "truncation", "generators", "map")]
    names += ["figure_readings", "figure_rates", "figure_replay", "figure_shared_units"]
    assert (
        main(
            [*names, "--scale", "smoke", "--steps", "275", "--workers", "1", "--out", str(tmp_path)]
        )
        == 0
    )
    claims = json.loads((tmp_path / "claims.json").read_bytes())["claims"]
    assert (
        {claim["figure"] for claim in claims}
        == {p.name.partition(".")[0] for p in tmp_path.glob("*.png")}
        == {*names}
    )
