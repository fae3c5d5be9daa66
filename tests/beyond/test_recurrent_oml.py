from functools import partial

import autograd
import numpy as np
import pytest

from reference.beyond.lamp_world import RingWorld
from reference.beyond.recurrent_oml import RecurrentOML
from reference.runtime.health import DivergenceWarning, OvershootWarning
from tests.beyond.test_gvf import oracle
from tests.support import assert_close

small = partial(RecurrentOML, 4, n_actions=2, widths=(5,), k=4, learning_rate=1e-2, step_size=0.05)


def ring(steps, seed=0):
    return RingWorld(3, rng=seed).take(steps)


@pytest.mark.parametrize("recurrent", [True, False])
def test_the_learner_descends_the_meta_gradient_window_after_window(recurrent):
    learner = small(optimizer="sgd", l1=0.1, recurrent=recurrent, rng=0)
    weight, bias = (array[0].copy() for array in learner.model.network.layers[0])
    phi, head = [weight, bias, *np.log([[0.05] * 10, [0.1] * 10])], np.zeros(10)
    states, cumulants = ring(20)
    cumulants += np.arange(20) % 3
    rows = [(s[:1], s[1:3], s[3], c) for s, c in zip(states, cumulants, strict=True)]
    before = np.zeros(5), np.zeros(2), 0.0
    for t in range(0, 20, 4):
        window = partial(oracle, head=head, before=before, rows=rows[t : t + 4], feedback=recurrent)

        def of_logs(phi, window=window):
            return window([*phi[:2], *map(autograd.numpy.exp, phi[2:])])

        _, predictions, _, head = of_logs(phi)
        before = learner.features(states[t : t + 4])[-1], rows[t + 3][1], rows[t + 3][3]
        assert_close(learner.run(states[t : t + 4], cumulants[t : t + 4]), predictions)
        gradient = autograd.grad(lambda phi, f=of_logs: f(phi)[0])(phi)
        phi = [value - 1e-2 * grad for value, grad in zip(phi, gradient, strict=True)]


def test_only_with_memory_does_it_pass_the_memoryless_limit():
    shares = []
    for recurrent in True, False:
        stream = RingWorld(4, discount=0.5, rng=0)
        learner = small(widths=(16,), k=10, step_size=3e-3, recurrent=recurrent, rng=0)
        learner.run(*stream.take(12_000))
        states, _ = stream.take(2_000)
        errors = learner.predict(states) - stream.values()[stream.locate(states)]
        shares.append(np.mean(errors**2) / stream.memoryless_error())
    assert shares[0] < 0.2
    assert shares[1] > 0.9


def test_too_large_a_step_size_is_reported():
    with pytest.warns(OvershootWarning):
        small(step_size=2.0, rng=0).run(*ring(3))


@pytest.mark.parametrize(
    ("settings", "name"),
    [({"n_actions": 0}, "n_actions"), ({"n_actions": 3}, "n_inputs"), ({"k": 0}, "k"),
     ({"widths": (3, 3)}, "widths"), ({"widths": (10**5,)}, "widths"),
     ({"recurrent": "no"}, "recurrent")],
)  # fmt: skip
def test_a_bad_setting_is_named(settings, name):
    with pytest.raises((ValueError, TypeError), match=f"^(n_inputs, )?{name}"):
        small(**settings)


@pytest.mark.parametrize(
    ("state", "message"),
    [([0, 1, 1, 0], "one-hot"), ([0, 0.5, 0.5, 0], "one-hot"), ([0, 0, 0, 0], "one-hot"),
     ([0, 1, 0, 1.1], "continuation"), ([0, 1, 0, -0.1], "continuation")],
)  # fmt: skip
def test_a_badly_formed_state_is_refused(state, message):
    with pytest.raises(ValueError, match=message):
        small().run([[7, 0, 1, 1], state], [0, 0])


@pytest.mark.filterwarnings("ignore::reference.runtime.health.OvershootWarning")
@pytest.mark.parametrize("continuations", [[0.995], [1.0] * 399 + [0.0]], ids=["β", "episodes"])
def test_a_return_of_hundreds_of_cumulants_is_no_divergence(continuations):
    states = np.ones((4000, 3))
    states[:, -1] = np.resize(continuations, 4000)
    learner = RecurrentOML(3, step_size=0.02, rng=0)
    assert learner.run(states, np.ones(4000)).max() > 120
    assert learner.diverged_at is None


@pytest.mark.filterwarnings("ignore::reference.runtime.health.OvershootWarning")
@pytest.mark.parametrize("continuation", [0.5, 1.0])
def test_a_divergence_is_noticed_before_it_overflows(continuation):
    states, cumulants = ring(400)
    states[:, -1] = continuation
    learner = small(step_size=10.0, max_gain=None, rng=0)
    with pytest.warns(DivergenceWarning):
        predictions = learner.run(states, cumulants)
    assert 100 < abs(predictions[learner.diverged_at]) < 1e9
