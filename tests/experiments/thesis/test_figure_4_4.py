from dataclasses import replace

import numpy as np
import pytest
from matplotlib.figure import Figure

from reference.experiments.claims import crossed_interval
from reference.experiments.study import Page, Results
from reference.experiments.thesis import figure_4_4
from reference.experiments.thesis.figure_4_4 import FINAL, LEARNING
from tests.experiments.support import plan, record_of

ERRORS = np.random.default_rng(0).exponential(size=(3, 4, 5)) ** 3


def test_the_bands_lie_inside_the_axes_that_share_a_scale():
    left, right = Figure().subplots(1, 2, sharey=True)
    figure_4_4.draw(left, {"OML": ERRORS}, 0.1, {"OML": "k"})
    figure_4_4.draw(right, {"OML": ERRORS / 9}, 0.1, {"OML": "k"})
    (band,), (low, high) = left.collections, left.get_ylim()
    heights = band.get_paths()[0].vertices[:, 1]
    assert low <= heights.min() and heights.max() == crossed_interval(ERRORS)[1].max() < high


@pytest.mark.parametrize(("rate", "is_outside"), [(1e-2, False), (0.3, True)])
def test_only_a_head_whose_rate_is_outside_the_table_is_said_to_be(rate, is_outside):
    planned = plan("figure_4_4", scale="smoke", methods=["Random-RLN"])
    record, errors = record_of(planned, {}), {"zero": 9 + ERRORS, "fresh": ERRORS, "final": ERRORS}
    runs = record.runs["Random-RLN"]
    runs.tuned[LEARNING]["rate"] = rate
    arrays = {"": {}, FINAL: errors, LEARNING: errors, "linear": {"error": np.ones(3)}}
    results = Results(
        planned.study, replace(record, runs={"Random-RLN": replace(runs, arrays=arrays)})
    )
    figure_4_4.report(results, page := Page(results))
    (claim,) = (claim for claim in page.claims if claim.id.startswith(LEARNING))
    assert ("outside Table 4.2" in claim.deviations.protocol()) == is_outside
