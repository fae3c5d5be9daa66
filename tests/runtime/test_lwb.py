import copy

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reference import adam, lwb, proposals, verifier
from reference.runtime.lwb import AFTER, BEFORE, LwB
from tests.lwb_support import generators, nothing, replayed, small
from tests.runtime.support import BASICS, loop_start, variants
from tests.support import (
    N_INPUTS,
    assert_close,
    assert_identical,
    data,
    make,
    needs_steady_blas,
    seeds,
    snapshot,
    state_of,
)

pytestmark = pytest.mark.filterwarnings("ignore::reference.runtime.health.OvershootWarning")


@given(seeds, generators, st.integers(1, 4), st.integers(1, 8) | st.just(lwb.PIECE + 3))
def test_a_proposal_is_kept_if_its_loss_is_lower_and_else_leaves_no_trace(seed, generator, k, m):
    learner = small(k=k, m=m, proposal=generator, learning_rate=(0.01, 0.1), rng=seed)
    for cycle in range(4):
        states, targets = data(k + m, seed + cycle)
        untouched, accepted = state_of(*learner.side(BEFORE)), learner.statistics["accepted"]
        learner.run(states[:k], targets[:k])
        proposed = state_of(*learner.side(AFTER))
        before, after = (
            replayed(x, states[k:], targets[k:])
            for x in (learner.predictor(), learner.side(AFTER)[0])
        )
        learner.run(states[k:], targets[k:])
        kept = learner.statistics["accepted"] > accepted
        assert kept == (after[0] < before[0]) or after[0] == pytest.approx(before[0], rel=1e-12)
        expected, head = (proposed, after[1]) if kept else (untouched, before[1])
        assert state_of(*learner.side(BEFORE)) | {"head": None} == expected | {"head": None}
        assert_close(learner.predictor().head[0], head)


@given(seeds, generators)
def test_predictions_during_verification_do_not_depend_on_the_proposal(seed, generator):
    learner, idle = (small(proposal=p, learning_rate=0.1, rng=seed) for p in (generator, nothing))
    assert_identical(learner.run(*data(9, seed)), idle.run(*data(9, seed)))
    if not learner.statistics["accepted"]:
        assert state_of(*learner.side(BEFORE)) == state_of(*idle.side(BEFORE))


def test_memory_does_not_depend_on_m():
    short, long = (sum(a.nbytes for a in small(m=m).arrays().values()) for m in (100, 10**9))
    assert short == long


@given(st.integers(1, 6), st.integers(1, 150), st.integers(1, 3))
def test_the_share_of_steps_spent_verifying_is_m_over_k_plus_m(k, m, cycles):
    learner = small(k=k, m=m)
    learner.run(*data(cycles * (k + m)))
    assert learner.statistics["decided"] == cycles
    assert learner.statistics["verification_steps"] / learner.steps == m / (k + m)


def test_a_proposal_starts_from_the_original_and_not_from_the_rejected_one():
    starts = []

    def ruin(draft):
        starts.append(draft.layers[0].bias.copy())
        draft.layers[0].bias[...] = np.inf

    make("LwB", proposal=ruin, rng=0).run(*data(2 * 7))
    np.testing.assert_array_equal(starts, np.zeros((2, 6)))


def test_verification_steps_are_counted_in_the_middle_of_a_window():
    learner, counts = make("LwB", k=3, m=4, seeds=[0, 1]), []
    for _ in range(11):
        learner.run(*data(1, runs=(2,)))
        counts.append(learner.statistics["verification_steps"])
    assert counts == [[n, n] for n in (0, 0, 0, 1, 2, 3, 4, 4, 4, 4, 5)]


def test_a_checkpoint_keeps_lwbs_counts(tmp_path):
    learner = make("LwB", rng=0)
    learner.run(*data(7))
    learner.save(tmp_path / "lwb.npz")
    assert LwB.load(tmp_path / "lwb.npz").statistics["decided"] == 1


def test_lwb_holds_no_more_of_the_stream_than_its_longest_window():
    assert LwB(1, widths=[1], k=2, m=5).window_targets.shape == (1, 5)


def assert_class_is_loop(runs, cycles, **settings):
    """Hold each run of the class against `lwb.run`, and return the learner."""
    learner = LwB(N_INPUTS, **BASICS | {"learning_rate": (1e-3, 0.01, 0.03)} | settings)
    n_runs, k, m = len(learner.rngs), learner.k, learner.m
    starts, rngs = [loop_start(learner, run) for run in range(n_runs)], copy.deepcopy(learner.rngs)
    stream = [array.astype(learner.dtype) for array in data(cycles * (k + m), runs=runs)]
    predictions = learner.run(*stream).reshape(n_runs, -1)
    states, targets = stream if runs else (array[None] for array in stream)
    generator = proposals.GENERATORS[learner.proposal]
    verify = verifier.verify_at_rest if learner.heads_rest else verifier.verify
    for run, start in enumerate(starts):
        propose = proposals.Proposer(generator, learner.learning_rate, rngs[run])
        with np.errstate(all="ignore"):
            predicted, verdicts = lwb.run(*start, propose, states[run], targets[run], k, m, verify)
        assert_identical(predicted, predictions[run])
        assert state_of(*start) == state_of(*learner.side((BEFORE, run)))
        assert sum(verdicts) == np.ravel(learner.statistics["accepted"])[run]
        assert propose.memory == learner.memories[run]
        assert propose.rng.bit_generator.state == learner.rngs[run].bit_generator.state
    return learner


@pytest.mark.filterwarnings("ignore::reference.runtime.health.DivergenceWarning")
@pytest.mark.parametrize("generator", proposals.GENERATORS)
@settings(max_examples=15)
@given(
    seeds,
    st.integers(1, 4),
    st.integers(1, 8) | st.sampled_from([lwb.PIECE, lwb.PIECE + 1, 2 * lwb.PIECE + 3]),
    st.sampled_from([(), (3,)]),
    variants,
    st.booleans(),
)
@needs_steady_blas
def test_the_class_and_the_loop_are_bit_identical(generator, seed, k, m, runs, variant, rest):
    variant = variant | {"heads_rest": rest}
    seeding = {"seeds": range(seed, seed + runs[0])} if runs else {"rng": seed}
    assert_class_is_loop(
        runs, 8 if m < 9 else 2, k=k, m=m, proposal=generator, **seeding, **variant
    )


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(("seeding", "runs"), [({"rng": 0}, ()), ({"seeds": [0, 1, 2]}, (3,))])
@needs_steady_blas
def test_the_class_and_the_loop_stay_identical_past_adams_first_flush(seeding, runs, dtype):
    learner = assert_class_is_loop(runs, 110, k=2, m=2, dtype=dtype, **seeding)
    counts = learner.side(BEFORE)[1].moments["network"].steps.ravel()
    assert counts.min() > adam.FLUSH_EVERY
    assert len(set(counts)) > 1 or not runs


@pytest.mark.parametrize("steps", [1, 3, 5])
def test_setting_weights_drops_the_proposal_and_starts_a_cycle(steps):
    learner, fresh = (
        small(learning_rate=0.01, optimizer="sgd"),
        small(learning_rate=0.01, optimizer="sgd", rng=1),
    )
    learner.run(*data(steps))
    learner.set_weights(fresh.get_weights())
    assert_close(learner.run(*data(27)), fresh.run(*data(27)))
    verified = fresh.statistics["verification_steps"] + max(0, steps - 3)
    assert learner.statistics == fresh.statistics | {"verification_steps": verified}


@pytest.mark.parametrize(("restore", "counts"), [(True, [1, 1, 1]), (False, [1, 2, 3])])
def test_a_rejected_proposals_moments_are_dropped_unless_asked_for(restore, counts):
    learner, first, seen = small(learning_rate=0, restore_optimizer=restore), small(), []
    for _ in counts:
        learner.run(*data(9))
        seen.append(learner.side(AFTER)[1].moments["network"].steps.item())
    assert (seen, learner.statistics["accepted"]) == (counts, 0)
    assert_identical(learner.predictor().network.flat, first.predictor().network.flat)


@pytest.mark.parametrize("error", [KeyError, KeyboardInterrupt])
@pytest.mark.parametrize("own", [{}, {"restore_optimizer": False}, {"look_every": 2, "m": 20}])
@pytest.mark.parametrize("one_at_a_time", [False, True])
def test_a_generator_that_raises_costs_nothing(error, own, one_at_a_time):
    def outcome(failing_call):
        calls = []

        def generate(draft):
            proposals.mixture(draft)
            draft.descend(0.01)
            count = draft.memory["count"] = np.asarray(draft.memory.get("count", [0]))
            count += 1
            calls.append(None)
            if len(calls) == failing_call:
                raise error

        learner = make("LwB", proposal=generate, seeds=[0, 1], **own)
        (states, targets), failures = data(42), 0
        while (t := learner.steps) < 42:
            try:
                if one_at_a_time:
                    learner.learn_one(states[t], targets[t])
                else:
                    learner.run(states[t:], targets[t:])
            except error:
                failures += 1
                learner = copy.deepcopy(learner)
        assert failures == (failing_call > 0)
        return snapshot(learner)

    assert outcome(3) == outcome(4) == outcome(0)
