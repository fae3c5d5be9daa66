import numpy as np
import pytest
from hypothesis import given

from reference import mlp, proposals
from reference.runtime.lwb import AFTER, LwB
from reference.runtime.oml import OML
from tests.lwb_support import SMALL, nothing, small
from tests.oracles import flatten
from tests.support import N_INPUTS, data, needs_steady_blas, seeds, state_of

pytestmark = pytest.mark.filterwarnings("ignore::reference.runtime.health.OvershootWarning")


@needs_steady_blas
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


def one_layer(weights, bias=0.0, rate=0.0, **notes):
    """A draft of a single unit."""
    layer = mlp.Layer(np.array(weights, float)[:, None], np.array([bias]))
    momentum, rng = mlp.Layer(*map(np.zeros_like, layer)), np.random.default_rng(0)
    return proposals.Draft([layer], np.ones(1), [momentum], None, (rate,), rng, False, notes)


@pytest.mark.parametrize(("share", "kept"), [(0, 4), (0.49, 3), (0.5, 2), (1, 0), (3, 0)])
def test_pruning_counts_only_the_weights_that_are_left(share, kept):
    proposals.prune(draft := one_layer([0, 0, 0, 0, 0, 1, -2, 3, -4, 5], rate=share))
    assert np.count_nonzero(draft.layers[0].weight) == kept


@pytest.mark.parametrize(("weights", "bias"), [([0, 1], 0.0), ([0, 0], 1.0)])
def test_a_unit_with_any_input_counts_as_on(weights, bias):
    proposals.architecture(draft := one_layer(weights, bias))
    assert not flatten(draft.layers).any()


def test_a_unit_that_is_switched_on_gets_hes_weights():
    proposals.architecture(draft := one_layer(np.zeros(2000)))
    assert draft.layers[0].weight.var() == pytest.approx(2 / 2000, rel=0.15)


def test_the_mixture_keeps_a_moving_average_of_verdicts_from_one_half():
    proposals.mixture(draft := one_layer([1, 2], rate=0.1, last_choice=2))
    assert draft.memory["acceptance_rates"] == [0.5, 0.5, 0.49, 0.5]
    assert (flatten(draft.layers) != [1, 2, 0]).any()


def test_the_mixture_goes_on_when_nothing_was_ever_accepted():
    proposals.mixture(draft := one_layer([1, 2], acceptance_rates=[0.0] * 4))
    assert draft.memory["last_choice"] in range(4)
    proposals.mixture(draft := one_layer([1, 2], acceptance_rates=[0, 0, 0, 3e-12]))
    assert draft.memory["last_choice"] in range(4)
