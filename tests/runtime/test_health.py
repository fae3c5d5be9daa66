import pickle

import numpy as np
import pytest

from reference.beyond.gradient_rules import Descent
from reference.runtime.checkpoint import CheckpointError
from reference.runtime.health import DivergenceWarning, Health, OvershootWarning
from reference.runtime.oml import OML
from tests.support import LEARNERS, assert_same_run, data, make, reloaded


def test_overshoot_warns_once_at_its_step_with_a_remedy_that_works():
    states, targets = data(12)
    states[6] *= 100
    learner = make("RandomRLN", rng=0, step_size=0.01, learning_rate=0, max_gain=None)
    with pytest.warns(RuntimeWarning) as caught:
        learner.run(states[:2], targets[:2])
        learner.run(states[2:], targets[2:])
        learner.run(states, targets)
    (message,) = (str(w.message) for w in caught if w.category is OvershootWarning)
    assert "at step 6" in message
    divisor = float(message.split("Divide step_size by ")[1].split()[0])
    make("RandomRLN", rng=0, step_size=0.01 / divisor, learning_rate=0, max_gain=None).run(
        states, 100 * targets
    )


def test_a_finite_blow_up_is_divergence_with_its_step_and_cause():
    learner, (states, targets) = make("RandomRLN", rng=0, step_size=3.0, max_gain=None), data(24)
    with pytest.warns(OvershootWarning), pytest.warns(DivergenceWarning) as caught:
        predictions = learner.run(states, targets)
        caught = list(caught)
    assert np.isfinite(predictions).all()
    limits = 100 * np.maximum(1, np.maximum.accumulate(abs(targets)))
    step = np.argmax(abs(predictions - targets) > limits)
    assert learner.diverged_at == step > 0
    assert f"at step {step}," in str(caught[-1].message)
    assert "lower step_size" in str(caught[-1].message)


def test_divergence_without_overshoot_blames_the_learning_rate():
    with pytest.warns(DivergenceWarning, match="learning_rate"):
        make("OnlineSGD", rng=0, learning_rate=100.0).run(*data(20))


def test_large_targets_are_not_divergence():
    learner, (states, targets) = make("RandomRLN", rng=0), data(40)
    learner.run(states[:20], 1e6 * targets[:20])
    learner.run(states[20:], targets[20:])
    assert learner.diverged_at is None


@pytest.mark.parametrize("name", LEARNERS)
def test_a_diverging_run_leaves_its_batch_unharmed(name):
    states, targets = data(60, runs=(3,))
    states[1, 10:] *= 1e30
    learner = make(name, seeds=[0, 1, 2], dtype="float32")
    with pytest.warns(RuntimeWarning):
        predictions = learner.run(states, targets)
    assert [step is None for step in learner.diverged_at] == [True, False, True]
    for run in 0, 2:
        alone = make(name, rng=run, dtype="float32").run(states[run], targets[run])
        assert_same_run(name, predictions[run], alone)


def messages(learner, states, targets):
    with pytest.warns(RuntimeWarning) as caught:
        learner.run(states, targets)
    assert {warning.filename for warning in caught} == {__file__}
    return {warning.category: str(warning.message) for warning in caught}


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_the_remedy_for_an_overshoot_that_ends_in_nan_is_a_modest_number_that_works(dtype):
    stream, settings = (
        (np.full((100, 1), 1e5), np.ones(100)),
        {"widths": (8,), "dtype": dtype, "max_gain": None},
    )
    message = messages(OML(1, **settings, rng=0), *stream)[OvershootWarning]
    divisor = float(message.split("Divide step_size by ")[1].split()[0])
    assert 1e6 < divisor < 1e10
    OML(1, **settings, step_size=3e-3 / divisor, rng=0).run(*stream)


def test_features_that_overflow_get_no_number_as_advice():
    learner = OML(1, widths=(8,), dtype="float32", max_gain=None, rng=0)
    message = messages(learner, np.full((3, 1), 1e30), np.ones(3))[OvershootWarning]
    assert "Scale the states down" in message and "Divide" not in message


@pytest.mark.parametrize("first_state", [1000.0, 0.0])
def test_an_untrained_networks_error_on_large_states_is_not_divergence(first_state):
    learner, states = OML(1, widths=(64,), step_size=1e-9, rng=0), np.full((500, 1), 1000.0)
    states[0] = first_state
    predictions = learner.run(states, np.ones(500))
    assert abs(predictions).max() > 100 and learner.diverged_at is None


def test_a_large_first_error_from_given_weights_is_not_divergence():
    learner = make("RandomRLN", rng=0)
    learner.set_weights(learner.get_weights() | {"head": np.full(5, 1e6)})
    assert learner.run(np.ones((9, 3)), np.zeros(9))[0] > 1e4 and learner.diverged_at is None


@pytest.mark.parametrize(
    ("settings", "blamed", "spared"),
    [
        ({"learning_rate": 0}, "step_size of its rule (Descent)", "learning_rate"),
        ({"k": 30}, "step_size of its rule (Descent)", "learning_rate"),
        ({"k": 1, "learning_rate": 0, "rule_learning_rate": 1}, "rule_learning_rate", " learning"),
    ],
)
def test_only_settings_that_were_in_use_are_blamed(settings, blamed, spared):
    learner = make(
        "RuleOML-Descent", rule=Descent(step_size=30.0, max_gain=None), rng=0, **settings
    )
    message = messages(learner, *data(24))[DivergenceWarning]
    assert blamed in message and spared not in message


def test_an_overshoot_names_the_learning_rate_only_once_that_has_acted():
    states, targets = data(200)
    late = messages(make("OML", learning_rate=1.0, max_gain=None, rng=0), states, targets)
    assert "lower learning_rate" in late[OvershootWarning]
    early = messages(make("OML", learning_rate=1.0, max_gain=None, rng=0), 100 * states, targets)
    assert "learning_rate" not in early[OvershootWarning]


def test_a_divergence_names_the_prediction_and_what_was_expected():
    stream = np.zeros((1, 2, 1)), np.array([[0.0, 2.5]])
    with pytest.warns(DivergenceWarning, match="step 1, when it predicted -900 and about 2.5 was"):
        Health(1).observe(0, stream, np.array([[0.0, -900.0]]), np.zeros((1, 2)), lambda _: [])


def test_an_overshoot_after_a_divergence_is_not_reported():
    stream, health = (np.zeros((1, 3, 1)), np.zeros((1, 3))), Health(1)
    with pytest.warns(DivergenceWarning) as caught:
        health.observe(0, stream, np.array([[0, 1e9, 1e9]]), np.array([[0, 0, 5.0]]), lambda _: [])
    assert len(caught) == 1


@pytest.mark.parametrize(
    ("name", "settings", "causes"),
    [
        ("OML", {"rule_learning_rate": 0.1}, ["learning_rate", "rule_learning_rate"]),
        ("RandomRLN", {"rule_learning_rate": 0.1}, ["rule_learning_rate"]),
        ("RandomRLN", {"learning_rate": 0}, []),
        ("RandomRLN", {}, ["learning_rate"]),
        ("RandomRLN", {"max_gain": 4}, ["max_gain", "learning_rate"]),
    ],
)
def test_a_rate_is_a_likely_cause_only_if_it_moves_something(name, settings, causes):
    assert make(name, **settings).likely_causes(step=100) == causes


def ruin(learner, run=...):
    states, targets = data(8, runs=learner.runs)
    learner.layers()[0].weight[run] = np.nan
    with pytest.warns(DivergenceWarning):
        learner.run(states, targets)


@pytest.mark.parametrize("name", ["OML", "OnlineSGD", "LwB", "RuleOML-IDBD"])
def test_a_diverged_learner_spares_a_good_checkpoint_and_says_so_when_opened(name, tmp_path):
    learner = make(name, rng=0)
    learner.save(good := tmp_path / "good.npz")
    before = good.read_bytes()
    ruin(learner)
    with pytest.raises(CheckpointError, match=r"run 0 diverged.*good\.npz"):
        learner.save(good)
    assert good.read_bytes() == before
    (other := tmp_path / "other.npz").touch()
    for _ in range(2):
        learner.save(other)
    for opening in lambda: type(learner).load(other), lambda: pickle.loads(pickle.dumps(learner)):
        with pytest.warns(DivergenceWarning, match="run 0 had diverged") as caught:
            assert opening().diverged_at == 0
        assert caught[0].filename == __file__


def test_weights_that_are_ruined_but_have_not_yet_predicted_count_as_diverged(tmp_path):
    learner = make("OML", learning_rate=1e300, optimizer="sgd", dtype="float32", rng=0)
    learner.save(path := tmp_path / "a.npz")
    learner.run(*data(learner.k))
    assert learner.diverged_at is None
    with pytest.raises(CheckpointError, match="diverged"):
        learner.save(path)
    with pytest.warns(DivergenceWarning):
        reloaded(learner)


def test_a_batch_goes_on_saving_until_a_further_run_diverges(tmp_path):
    learner, path = make("OML", seeds=[0, 1, 2]), tmp_path / "a.npz"
    ruin(learner, 1)
    for _ in range(2):
        learner.save(path)
    ruin(learner, 2)
    with pytest.raises(CheckpointError, match="run 1 and 2 diverged"):
        learner.save(path)
