import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reference import meta_gradient
from reference.runtime.health import DivergenceWarning, OvershootWarning
from tests import oracles
from tests.oracles import flatten
from tests.support import assert_close, assert_identical, data, make, windows

modes = pytest.mark.parametrize("mode", ["reverse", "forward"])
LAYERS = ["weight_0", "bias_0", "weight_1", "bias_1"]
WITH_EQ_4_5 = ["OML", "RandomRLN", "ERRLN", "LwB", "GenerateAndTest", "RuleOML-Descent"]


def phi_of(weights):
    layers = [[weights[f"weight_{i}"], weights[f"bias_{i}"]] for i in range(2)]
    return [layers, weights["step_size"], weights["l1"]]


@modes
@given(windows(clip=st.none()))
def test_the_meta_gradient_is_autograds(mode, w):
    weights = {"head": w.head, "step_size": w.rule.step_size, "l1": w.rule.l1}
    names = [f"{part}_{i}" for i in range(len(w.layers)) for part in ("weight", "bias")]
    weights |= zip(names, (array for layer in w.layers for array in layer), strict=True)
    for array in *weights.values(), w.states, w.targets:
        array.flags.writeable = False
    loss, gradients = meta_gradient(weights, w.states, w.targets, mode=mode)
    assert type(loss) is float
    assert_close(loss, oracles.window(w.phi, w.head, w.states, w.targets)[0])
    assert {n: g.shape for n, g in gradients.items()} == {
        n: x.shape for n, x in weights.items() if n != "head"
    }
    expected = oracles.meta_gradient(w.phi, w.head, w.states, w.targets)
    assert_close(
        flatten([gradients[name] for name in (*names, "step_size", "l1")]), flatten(expected)
    )


@modes
def test_the_meta_gradient_of_several_runs_is_that_of_each(mode):
    weights, (states, targets) = make("OML", seeds=[0, 1, 2]).get_weights(), data(4, runs=(3,))
    losses, gradients = meta_gradient(weights, states, targets, mode)
    for run in range(3):
        own = {name: array[run] for name, array in weights.items()}
        loss, alone = meta_gradient(own, states[run], targets[run])
        assert_close(losses[run], loss)
        for name, array in alone.items():
            assert_close(gradients[name][run], array)


def test_plain_descent_moves_the_weights_by_the_meta_gradient():
    learner = make("OML", optimizer="sgd", rule_scale="raw", learning_rate=1e-5, rng=0)
    before = learner.get_weights()
    learner.run(*data(4))
    for name, gradient in meta_gradient(before, *data(4))[1].items():
        assert_close((before[name] - learner.get_weights()[name]) / 1e-5, gradient, 1e-9)


@pytest.mark.parametrize("name", [*WITH_EQ_4_5, "OML-raw-clipped"])
def test_weights_hold_the_rule_itself_and_the_head_as_it_is_in_mid_window(name):
    learner = make(name, k=4, rng=0)
    first = learner.get_weights()
    assert set(first) == {*LAYERS, "head", "step_size", "l1"}
    assert_close([first["step_size"], first["l1"]], [[3e-3] * 5, [1.0] * 5])
    learner.run(*data(3))
    clip = learner.settings().get("clip")
    assert_close(
        learner.get_weights()["head"],
        oracles.window(phi_of(first), first["head"], *data(3), clip)[2],
    )
    assert_identical(flatten(phi_of(learner.get_weights())), flatten(phi_of(first)))


def test_online_sgd_has_no_rule_among_its_weights():
    assert set(make("OnlineSGD").get_weights()) == {*LAYERS, "head"}


@pytest.mark.parametrize("name", WITH_EQ_4_5)
def test_omls_weights_start_a_new_window_in_any_learner_with_its_rule(name):
    source, learner = make("OML", rng=0), make(name, k=4, rng=1)
    source.run(*data(14))
    learner.run(*data(6))
    weights = source.get_weights() | {"l1": np.array([0, 0.1, 0.2, 0, 1])}
    learner.set_weights(weights)
    expected = oracles.window(phi_of(weights), weights["head"], *data(4, 1))[1]
    assert_close(learner.run(*data(4, 1)), expected)
    assert np.isfinite(learner.run(*data(12))).all()


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", [*WITH_EQ_4_5, "OnlineSGD"])
def test_sound_weights_bring_a_diverged_learner_back(name):
    learner, (states, targets) = make(name, dtype="float32", rng=0), data(42)
    weights = learner.get_weights()
    learner.set_weights(weights | {name: 1e30 * weights[name] for name in LAYERS})
    assert not np.isfinite(learner.run(states, targets)).all()
    learner.set_weights(weights)
    assert np.isfinite(learner.run(states, targets)).all()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"mode": "backward"}, "mode"),
        ({"weights": [1.0]}, "weights must be a dict"),
        ({"weights": {}}, "weight_0"),
        ({"weight_1": np.ones((5, 6))}, r"weight_1 .*\(fan_in, fan_out\)"),
        ({"weight_0": np.ones(3)}, "weight_0"),
        ({"head": np.full(5, np.nan)}, "head"),
        ({"step_size": np.zeros(5)}, "step_size"),
        ({"l1": -np.ones(5)}, "l1"),
        ({"weight_3": np.ones((5, 5))}, "weight_3"),
        ({"states": np.ones((4, 2))}, "states"),
        ({"targets": np.ones(3)}, "targets"),
        ({"states": np.ones((0, 3)), "targets": []}, "at least one step"),
    ],
)
def test_a_bad_argument_of_the_meta_gradient_is_named(changes, message):
    weights = make("OML", rng=0).get_weights()
    arguments = {
        "weights": weights,
        "states": np.ones((4, 3)),
        "targets": np.ones(4),
        "mode": "reverse",
    }
    for name, value in changes.items():
        (arguments if name in arguments else weights)[name] = value
    with pytest.raises((ValueError, TypeError), match=message):
        meta_gradient(**arguments)


def test_one_runs_weights_and_one_stream_serve_a_whole_batch():
    weights, batch = make("OML", rng=0).get_weights(), make("OML", seeds=[1, 2])
    batch.set_weights(weights)
    loss, gradients = meta_gradient(weights, *data(4))
    losses, of_each = meta_gradient(batch.get_weights(), *data(4))
    assert_close(losses, [loss] * 2)
    assert_close(of_each["weight_0"], [gradients["weight_0"]] * 2)


def test_good_weights_end_a_divergence_and_the_next_is_reported():
    learner, (states, targets) = make("OML", max_gain=None, rng=0), data(24)
    weights = learner.get_weights()
    for _ in range(2):
        with pytest.warns(OvershootWarning), pytest.warns(DivergenceWarning):
            learner.run(30 * states, targets)
        learner.set_weights(weights)
        assert learner.diverged_at is None
