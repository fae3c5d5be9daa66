import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reference import lwb, proposals, verifier
from reference.runtime.baselines import RandomRLN
from reference.runtime.lwb import AFTER, BEFORE, LwB
from reference.runtime.oml import OML
from tests import oracles
from tests.oracles import flatten
from tests.support import N_INPUTS, assert_close, assert_identical, data, seeds

pytestmark = pytest.mark.filterwarnings("ignore::reference.runtime.health.OvershootWarning")
SMALL = {"widths": (6, 5), "step_size": 0.01, "l1": 0.1}
generators = st.sampled_from(list(proposals.GENERATORS))


def small(**settings):
    return LwB(N_INPUTS, **({"k": 3, "m": 6, "rng": 0} | SMALL | settings))


def state_of(model, optimizer):
    return {name: x.tobytes() for name, x in (model.arrays() | optimizer.arrays()).items()}


def nothing(draft):
    pass


def replayed(model, states, targets):
    """What a model loses over some steps, and its head after them, by the oracle."""
    layers = [(weight[0], bias[0]) for weight, bias in model.network.layers]
    phi = layers, model.rule().step_size[0], model.rule().l1[0]
    loss, _, head = oracles.window(phi, model.head[0].copy(), states, targets)
    return loss, head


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


@pytest.mark.parametrize("value", [None, np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("where", ["weight", "bias", "head"])
def test_identical_nan_and_infinite_proposals_are_rejected(value, where):
    def spoil(draft):
        if value is not None:
            array = draft.head if where == "head" else getattr(draft.layers[-1], where)
            array.flat[draft.rng.integers(array.size)] = value

    learner = small(proposal=spoil)
    predictions = learner.run(*data(180))
    assert learner.statistics == {"decided": 20, "accepted": 0, "verification_steps": 120}
    assert_identical(predictions, small(proposal=nothing).run(*data(180)))
    assert_close(predictions, RandomRLN(N_INPUTS, learning_rate=0, rng=0, **SMALL).run(*data(180)))


def test_only_a_strictly_lower_finite_loss_is_ahead():
    before, after = [2, 2, 2, 2, 2, np.nan, np.inf, 0], [1.9, 1, 2, 3, np.nan, 1, 1, 0]
    assert np.flatnonzero(verifier.is_ahead(np.array([before, after]))).tolist() == [0, 1]


def test_verify_is_pure():
    learner, (states, targets), losses = small(), data(6, runs=(1,)), np.ones((2, 1))
    before = state_of(learner.model, learner.descent)
    _, total = verifier.verify(learner.model, losses, states[None], targets[None])
    assert state_of(learner.model, learner.descent) == before and (losses == 1).all()
    assert_close(total[0, 0], 1 + replayed(learner.predictor(), states[0], targets[0])[0])


def test_memory_does_not_depend_on_m():
    short, long = (sum(a.nbytes for a in small(m=m).arrays().values()) for m in (100, 10**9))
    assert short == long


@given(st.integers(1, 6), st.integers(1, 150), st.integers(1, 3))
def test_the_share_of_steps_spent_verifying_is_m_over_k_plus_m(k, m, cycles):
    learner = small(k=k, m=m)
    learner.run(*data(cycles * (k + m)))
    assert learner.statistics["decided"] == cycles
    assert learner.statistics["verification_steps"] / learner.steps == m / (k + m)


def test_the_gradient_proposal_is_omls_update_at_a_rate_drawn_uniformly():
    rates = LwB(1, widths=[1]).learning_rate
    assert rates == (1e-5, 1e-4, 1e-3, 1e-2)
    drawn = []
    for seed in range(60):
        learner = small(rng=seed)
        learner.run(*data(3))
        for rate in rates:
            oml = OML(N_INPUTS, k=3, learning_rate=rate, rng=seed, **SMALL)
            oml.run(*data(3))
            drawn += [rate] * (state_of(oml.model, oml.descent) == state_of(*learner.side(AFTER)))
    assert len(drawn) >= 60
    assert all(7 <= drawn.count(rate) <= 25 for rate in rates)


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


def proposed(generator, seed=0, **settings):
    learner = small(proposal=generator, rng=seed, **settings)
    learner.run(*data(3))
    return learner, [
        (flatten(old), flatten(new))
        for old, new in zip(learner.layers(), learner.side(AFTER)[0].network.layers, strict=True)
        if (flatten(old) != flatten(new)).any()
    ]


def test_random_search_adds_noise_of_the_drawn_scale_to_one_layer():
    _, ((old, new),) = proposed("random_search", widths=(100, 50), learning_rate=0.01)
    assert (new - old).std() == pytest.approx(0.01, rel=0.15)
    assert abs((new - old).mean()) < 0.002


@given(seeds)
def test_pruning_zeroes_the_smallest_weights_of_one_layer(seed):
    _, ((old, new),) = proposed("prune", seed, learning_rate=0.3)
    cut = old != new
    assert not new[cut].any()
    assert abs(old[cut]).max() < abs(new[new != 0]).min()
    assert abs(cut.sum() - 0.3 * np.count_nonzero(old)) <= 1


@given(seeds)
def test_an_architecture_change_switches_a_unit_off_and_on_again(seed):
    learner, _ = proposed(nothing, seed, widths=(1,))
    network, head = learner.side((AFTER, 0))[0].network, np.ones(1)
    layers, momentum = network.layers, network.zeros_like().layers
    momentum[0].weight[...] = momentum[0].bias[...] = layers[0].bias[...] = 1
    draft = proposals.Draft(layers, head, momentum, None, (), learner.rngs[0], False, {})
    proposals.architecture(draft)
    assert not flatten([layers, momentum, head]).any()
    proposals.architecture(draft)
    assert layers[0].weight.all()


@pytest.mark.parametrize("favourite", range(4))
def test_the_mixture_learns_which_generator_is_accepted_and_still_explores(favourite):
    learner, memory, choices = small(), {}, [None]
    model, rng = learner.side((AFTER, 0))[0], learner.rngs[0]
    for _ in range(900):
        parts = (
            model.network.layers,
            model.head,
            model.network.zeros_like().layers,
            lambda rate: None,
        )
        proposals.mixture(proposals.Draft(*parts, (1e-3,), rng, choices[-1] == favourite, memory))
        choices.append(memory["last_choice"])
    assert 0.55 < choices[-300:].count(favourite) / 300 < 0.9
    assert set(choices[-300:]) == {0, 1, 2, 3}
