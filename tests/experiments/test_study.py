import numpy as np

from reference.experiments.claims import adapted
from reference.experiments.study import ByMethod, Page

LOSSES = ByMethod({"A": np.array([4.0, 6, 8, 100]), "B": np.array([1.0, 2, 4])})


def test_two_methods_are_compared_on_the_seeds_that_both_have():
    assert LOSSES.minus("A", "B").tolist() == [3, 4, 4]
    assert LOSSES.over("A", "B").tolist() == [4, 3, 2]


def test_a_claim_is_left_out_only_if_one_of_its_methods_did_not_run():
    page = Page(None)
    page.claim("absent", "", LOSSES.minus("A", "C"), above=0)
    page.claim("diverged", "", np.full(3, np.nan), above=0)
    page.claim("ran", "", LOSSES.minus("B", "A"), adapted("a toy"), above=0)
    assert [(x.id, x.verdict, x.deviations.departures) for x in page.claims] == [
        ("diverged", "inconclusive", ()),
        ("ran", "fails", ("a toy",)),
    ]


def test_a_table_shows_an_array_of_runs_as_its_mean_and_interval():
    page = Page(None)
    page.table(("method", "loss"), [("A", np.array([1.0, 2, 3])), ("B", 7)])
    assert page.notes[0].splitlines()[2:] == ["| A | 2 [-0.484, 4.48] |", "| B | 7 |"]
