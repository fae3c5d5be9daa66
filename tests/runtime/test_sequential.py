import numpy as np
import pytest

from reference.runtime.sequential import Trials, look
from tests.lwb_support import small
from tests.support import N_INPUTS, make, vector

pytestmark = pytest.mark.filterwarnings(
    "ignore::reference.runtime.health.OvershootWarning", "ignore:no proposal can be accepted"
)


def test_a_look_adds_the_square_of_the_latest_gain():
    assert look(vector(1), vector(5), np.array([[7.0], [3.0]])) == (4, 5 + 3**2)


def predict_more(draft):
    draft.head[...] += 0.01


def sequential(**settings):
    return make("LwB", proposal=predict_more, step_size=1e-12, **settings)


@pytest.mark.parametrize(("evidence", "accepted"), [(0.999, 1), (1.0, 0)])
def test_the_evidence_must_be_strictly_exceeded(evidence, accepted):
    learner = sequential(k=1, m=1, look_every=1, evidence=evidence, rng=0)
    learner.run(np.ones((2, N_INPUTS)), [9, 9])
    assert learner.statistics["accepted"] == accepted  # One look gives evidence of exactly 1.


@pytest.mark.parametrize(("m", "possible"), [(1, False), (7, False), (8, True), (30, True)])
def test_settings_that_leave_too_few_looks_for_the_evidence_say_so(m, possible, recwarn):
    learner = sequential(k=1, m=m, look_every=1, rng=0)
    assert ["no proposal can be" in str(w.message) for w in recwarn] == [True] * (not possible)
    learner.run(np.ones((10, N_INPUTS)), [9] * 10)  # Every look favours the proposal.
    assert learner.statistics["accepted"] == possible
    with pytest.warns(UserWarning, match="is not above evidence=4") as caught:
        learner.evidence = 4
    assert caught[0].filename == __file__


def test_a_new_proposal_is_judged_on_its_own_steps_alone():
    learner = sequential(k=1, m=1, look_every=1, rng=0)
    learner.run(np.ones((3, N_INPUTS)), [9, 9, 9])
    assert not np.any(
        [*learner.losses, learner.trials.lead, learner.trials.squares, learner.trials.age]
    )


def test_a_run_that_waits_for_the_next_proposal_counts_no_verification_steps():
    learner = sequential(k=2, m=9, look_every=3, evidence=9.0, seeds=[0, 1])
    learner.run(np.ones((2, 6, N_INPUTS)), [[9] * 6, [-9] * 6])  # Run 0 is ahead, and goes on.
    assert learner.statistics["verification_steps"] == [4, 3]
    learner.run(np.ones((2, 1, N_INPUTS)), [[9], [-9]])
    assert learner.statistics["verification_steps"] == [5, 3]


def test_an_unconvincing_proposal_falls_after_m_steps_and_not_m_looks():
    learner = sequential(k=1, m=3, look_every=3, rng=0)
    learner.run(np.ones((4, N_INPUTS)), [9] * 4)
    assert learner.statistics == {"decided": 1, "accepted": 0, "verification_steps": 3}


@pytest.mark.parametrize(
    ("targets", "m", "steps", "accepted"),
    [
        ([-9] * 9, 99, 1, False),  # Behind at the first look.
        ([9, 9, 9, -99] + [9] * 9, 99, 5, False),  # Behind at the third.
        ([9] * 19, 99, 9, True),  # Leads of 1, 2, 2, 2, 2 are the first with evidence above 2.
        ([9] * 19, 7, 7, False),  # Ahead all along, but out of steps.
        ([900] + [9] * 19, 15, 15, False),  # One lucky look is no evidence.
    ],
)
def test_the_sequential_test_stops_when_it_knows(targets, m, steps, accepted):
    def predict_more(draft):
        draft.head[...] += 0.01

    learner = small(k=1, m=m, look_every=1, proposal=predict_more, step_size=1e-12)
    for target in [0, *targets]:
        if not learner.statistics["decided"]:
            learner.run([[1.0, 1.0, 1.0]], [target])
    assert learner.statistics == {"decided": 1, "accepted": accepted, "verification_steps": steps}


def test_a_convincing_proposal_that_is_not_finite_falls():
    trials = Trials(1)
    trials.look_again(np.array([False]), np.array([[9.0], [1.0]]), evidence=0.5, m=9)
    assert not trials.verdicts.any() and not trials.pending.any()
