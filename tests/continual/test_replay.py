"""Rehearsal, the VAE and generative replay."""

import autograd.numpy as anp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

from reference.continual import vae
from reference.continual.baselines import FineTuning
from reference.continual.classifier import Examples
from reference.continual.generative_replay import GenerativeReplay
from reference.continual.rehearsal import Rehearsal
from tests.continual import oracle
from tests.continual.oracle import accuracy, blobs, close, dimmed, quickly, random_network, rngs

RNG = np.random.default_rng(0)
TASKS = [dimmed(*blobs(RNG, classes)) for classes in ([0, 1], [2, 3], [4, 5])]
SMALL = {"n_classes": 6, "widths": (24,), "learning_rate": 0.02, "rng": 0}


def trained(kind, tasks=TASKS, **settings):
    learner = kind(tasks[0][0].shape[1], **SMALL | settings)
    for task in tasks:
        learner.learn(*task)
    return learner


def test_with_no_room_rehearsal_is_fine_tuning_bit_for_bit():
    same, plain = trained(Rehearsal, memories=0, epochs=2), trained(FineTuning, epochs=2)
    assert np.array_equal(same.network.flat, plain.network.flat)


def test_the_memory_holds_each_example_equally_often():
    counts, rng = np.zeros(12), np.random.default_rng(0)
    for _ in range(300):
        learner = Rehearsal(1, widths=(1,), memories=4, rng=rng)
        for rows in np.split(np.arange(12), [2, 9]):
            learner.learn(rows[:, None], rows % 10)
        kept = learner.memory.inputs[:, 0].astype(int)
        assert len(set(kept)) == len(kept) == 4
        assert np.array_equal(learner.memory.labels, kept % 10)
        counts[kept] += 1
    low, high = stats.binom.interval(0.999, 300, 4 / 12)
    assert low <= counts.min() and counts.max() <= high


@pytest.mark.parametrize(("memories", "kept"), [(0, 0), (3, 3), (45, 45), (99, 50)])
def test_a_new_size_of_memory_holds_from_the_next_task(memories, kept, monkeypatch):
    learner, step, sizes = trained(Rehearsal, TASKS[:2], memories=10), Rehearsal.step, set()
    monkeypatch.setattr(Rehearsal, "step", lambda s, b: sizes.add(len(s.memory[0])) or step(s, b))
    learner.memories = memories
    learner.learn(*TASKS[2])
    assert (sizes, len(learner.memory.labels)) == ({min(memories, 10)}, kept)


def test_half_of_each_batch_is_from_the_memory(monkeypatch):
    learner, batches = trained(Rehearsal, TASKS[:1], memories=3), []
    monkeypatch.setattr(FineTuning, "step", lambda _, batch: batches.append(batch.tasks))
    learner.learn(*TASKS[1])
    assert [np.bincount(tasks).tolist() for tasks in batches] == [[32, 32], [8, 8]]


@pytest.mark.parametrize(("kind", "own"), [(Rehearsal, {}), (GenerativeReplay, {"latent": 2})])
def test_replay_keeps_the_classes_that_fine_tuning_forgets(kind, own):
    tasks = [(np.tile(x, 5), y) for x, y in TASKS]  # One bright pixel is not worth a code.
    longer = {"epochs": 60, "dtype": "float32"}
    learner = trained(kind, tasks, **longer, **own)
    assert accuracy(trained(FineTuning, tasks, **longer), *tasks[0]) < 0.1
    assert min(accuracy(learner, *task) for task in tasks) > 0.9
    assert learner.logits(tasks[0][0]).dtype == np.float32


@quickly
@given(st.floats(-2, 2), st.floats(-2, 2))
def test_the_divergences_gradient_is_that_of_its_integral(mean, log_variance):
    def divergence(mean, log_variance):
        x = np.linspace(-40, 40, 4001)
        log_q = stats.norm.logpdf(x, mean, np.exp(log_variance / 2))
        return integrate.trapezoid(np.exp(log_q) * (log_q - stats.norm.logpdf(x)), x)

    point = np.array([mean, log_variance])
    slopes = [(divergence(*point + h) - divergence(*point - h)) / 2e-5 for h in 1e-5 * np.eye(2)]
    close(vae.divergence_gradient(*point.reshape(2, 1, 1))[0], np.array(slopes), 1e-7)


@quickly
@given(st.lists(st.integers(2, 4), min_size=1, max_size=2), st.integers(1, 3), rngs)
def test_the_vaes_gradient_matches_the_oracles(widths, latent, rng):
    up, down = vae.sizes(3, widths, latent)
    model = vae.VAE(random_network(up, rng), random_network(down, rng))
    model.encoder.flat /= 2
    x, noise, weights = rng.random((4, 3)), rng.normal(size=(4, latent)), rng.random((4, 1))

    def loss(encoder, decoder):
        code = oracle.outputs(encoder, up, x)
        mean, deviation = code[:, :latent], anp.exp(code[:, latent:] / 2)
        logits = oracle.outputs(decoder, down, mean + deviation * noise)
        divergence = (mean**2 + deviation**2 - 1) / 2 - anp.log(deviation)
        surprise = anp.logaddexp(0, logits) - x * logits
        return anp.sum(weights * divergence) + anp.sum(weights * surprise)

    encoder, decoder = (network.flat for network in model)
    gradients = vae.gradient(model, x, noise, weights)
    oracle.check_gradient(gradients[0], lambda flat: loss(flat, decoder), encoder, rng)
    oracle.check_gradient(gradients[1], lambda flat: loss(encoder, flat), decoder, rng)


@quickly
@given(rngs)
def test_the_classifiers_weighted_gradient_matches_the_oracles(rng):
    learner, weights = trained(GenerativeReplay, widths=(3,), latent=2), rng.random((5, 1))
    batch = Examples(rng.random((5, 6)), rng.integers(6, size=5), np.zeros(5, int))

    def loss(flat):
        log_p = oracle.log_probabilities(oracle.outputs(flat, (6, 3, 6), batch.inputs))
        return -anp.sum(weights[:, 0] * log_p[np.arange(5), batch.labels])

    oracle.check_gradient(learner.gradient(batch, weights), loss, learner.network.flat, rng)


@pytest.mark.parametrize("separate", [False, True])
def test_made_up_examples_are_of_old_classes_and_weigh_as_the_old_tasks(separate, monkeypatch):
    learner, seen = trained(GenerativeReplay, TASKS[:2], latent=2, separate_heads=separate), []
    gradient = learner.gradient
    monkeypatch.setattr(learner, "gradient", lambda *given: seen.append(given) or gradient(*given))
    learner.learn(*TASKS[2])
    assert len(seen) == 2
    for batch, weights in seen:
        real = batch.tasks == 2
        close(np.array([weights[real].sum(), weights[~real].sum()]), np.array([1 / 3, 2 / 3]))
        assert batch.labels[~real].max() < 4
        assert not separate or np.array_equal(batch.labels // 2, batch.tasks)


def test_generative_replay_refuses_what_its_vae_cannot_make():
    learner = GenerativeReplay(6, latent=2)
    with pytest.raises(ValueError, match="from 0 to 1"):
        learner.learn(255 * TASKS[0][0], TASKS[0][1])
    assert not len(learner.classes)
    with pytest.raises(AttributeError, match="latent"):
        learner.latent = 3
    with pytest.raises(ValueError, match="the VAE"):
        GenerativeReplay(6, latent=10**8)
