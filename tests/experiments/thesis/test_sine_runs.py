import numpy as np
import pytest
from matplotlib.figure import Figure

from reference.experiments.claims import crossed_interval
from reference.experiments.study import Page
from reference.experiments.thesis import figure_4_4, sine_runs
from reference.runtime.oml import OML
from tests.support import assert_close


class SineAndCosine:
    """Features that can express every function, until some are left out."""

    n_inputs, runs = 3, (1,)

    def __init__(self, width):
        self.widths = (width,)

    def features(self, states):
        x, ids = states[..., :1], states[..., 1:]
        return np.concatenate([ids * np.sin(x), ids * np.cos(x)], axis=-1)[..., : self.widths[0]]


def test_a_converged_probe_errs_only_where_the_features_fall_short():
    assert sine_runs.converged_error(SineAndCosine(4), transformed=False)["error"] < 1e-20
    assert sine_runs.converged_error(SineAndCosine(2), transformed=False)["error"] > 1


def test_the_transform_changes_a_head_in_one_pass_but_not_a_converged_probe():
    learner = OML(3, widths=(20, 20), dtype="float32", seeds=[0, 1])
    plain, mixed = (sine_runs.converged_error(learner, each)["error"] for each in (False, True))
    assert mixed == pytest.approx(plain, rel=1e-3)
    plain, mixed = (
        sine_runs.interference_errors(learner, [0], 1e-3, 0, None, each) for each in (False, True)
    )
    assert not np.allclose(plain["final"], mixed["final"], rtol=0.1)


def test_no_curve_of_figure_4_4_leaves_its_row_of_axes():
    left, right = Figure().subplots(1, 2, sharey=True)
    for axes, error in (left, 30), (right, 1):
        figure_4_4.draw(axes, {"OML": np.full((1, 1, 2), error)}, 4, {"OML": "k"})
    assert left.get_ylim()[1] > 30


def test_the_share_forgotten_is_a_ratio_of_means_whose_interval_covers_the_truth():
    rng, covered = np.random.default_rng(0), []
    for _ in range(1000):
        learned = rng.uniform(1, 3, (1, 50, 1)) + rng.normal(0, 0.1, (5, 50, 1))
        lost = rng.normal(0.5, 0.3, (1, 50, 1)) + rng.normal(0, 0.03, (5, 1, 1))
        share = figure_4_4.forgotten(
            {"zero": 1 + learned, "fresh": 1 + 0 * lost, "final": 1 + lost}
        )
        low, high = crossed_interval(share)
        covered.append(low < 0.25 < high)
    assert_close(share.mean(axis=1), lost.mean(axis=(1, 2)) / learned.mean(axis=(1, 2)))
    assert 0.94 < np.mean(covered) < 0.99


def test_a_head_that_learns_little_is_not_said_to_learn():
    def judged(name, final):
        zero = np.full((3, 4, 2), 4.0)
        errors = {"zero": zero, "final": np.full_like(zero, final)}
        figure_4_4.claim_learning(page := Page(None), name, errors)
        (claim,) = page.claims
        return claim.measured, claim.verdict

    assert judged("OML", 3) == (0.75, "fails") and judged("OML", 1) == (0.25, "holds")
    assert judged("Random-RLN", 3)[1] == "holds" and judged("Random-RLN", 1)[1] == "fails"
