"""Files in format 1, which every later release has to open. Never write tests/stored again."""

import io
import pickle
from pathlib import Path

import numpy as np
import pytest

from reference.beyond.four_rooms import FourRooms
from reference.beyond.generate_and_test import GenerateAndTest
from reference.beyond.lamp_world import RingWorld
from reference.beyond.recurrent_oml import RecurrentOML
from reference.beyond.rule_oml import RuleOML
from reference.runtime.baselines import ERRLN, OnlineSGD, RandomRLN
from reference.runtime.lwb import LwB
from reference.runtime.oml import OML
from reference.runtime.streams import OnlineSineRegression, TenStateRing
from reference.runtime.upgrade import load_pickle
from tests.support import assert_close, assert_identical, reloaded

STORED = Path(__file__).with_name("stored")
LEARNERS = [OML, OnlineSGD, RandomRLN, ERRLN, LwB, GenerateAndTest, RuleOML, RecurrentOML]


@pytest.mark.parametrize(
    "kind", [*LEARNERS, OnlineSineRegression, TenStateRing, RingWorld, FourRooms]
)
def test_a_format_1_checkpoint_opens_whole(kind):
    path = STORED / f"{kind.__name__}.npz"
    loaded = kind.load(path)
    assert loaded.steps == 13
    with np.load(path) as stored:
        for name in set(stored) - {"header"}:
            assert_identical(loaded.arrays()[name], stored[name])


@pytest.mark.parametrize("kind", LEARNERS)
def test_a_format_1_learner_goes_on_as_it_did(kind):
    with np.load(STORED / "next_steps.npz") as steps:
        states, targets, predictions = (
            steps[f"{kind.__name__}_{part}"] for part in ("states", "targets", "predictions")
        )
    assert_close(kind.load(STORED / f"{kind.__name__}.npz").run(states, targets), predictions, 1e-8)


@pytest.mark.parametrize("kind", LEARNERS)
def test_a_checkpoint_from_before_the_guard_has_none(kind):
    loaded = kind.load(STORED / f"{kind.__name__}.npz")
    assert loaded.bare_rule() is None
    assert reloaded(loaded).bare_rule() is None


def test_an_old_rule_that_is_stored_by_name_has_no_guard():
    with np.load(STORED / "pickles_92f2659.npz") as archive:
        learner = pickle.loads(archive["RuleOML-Descent/pickle"].tobytes())
    stored = learner.stored_settings()
    del stored["rule"]["max_gain"]
    assert RuleOML(**RuleOML.read_settings(stored)).rule == learner.rule
    assert learner.rule.max_gain is None


RELEASES = {
    "pickles.npz": load_pickle,
    "pickles_92f2659.npz": pickle.load,
    "pickles_42e2988.npz": pickle.load,
}
"""For each name, these hold what a release pickled after 13 steps, and the next 20 steps.

The first is from 1d03f53. In the second, the heads overshoot, so a guard would show. In the third,
the guard has acted, and each learner's checkpoint lies beside its pickle.
"""
PICKLES = [(file, key.split("/")[0]) for file in RELEASES for key in np.load(STORED / file)]


@pytest.mark.filterwarnings("error", "ignore:.*diverged at step 32")
@pytest.mark.parametrize(("file", "name"), sorted(set(PICKLES)))
def test_a_pickle_goes_on_as_it_did(file, name):
    with np.load(STORED / file) as archive:
        parts = {key.split("/")[1]: archive[key] for key in archive if key.startswith(f"{name}/")}
    loaded = RELEASES[file](io.BytesIO(parts["pickle"].tobytes()))
    assert type(load_pickle(io.BytesIO(parts["pickle"].tobytes()))) is type(loaded)
    states, targets = parts["states"], parts["targets"]
    assert type(loaded).__name__ == name.split("-")[0]
    if hasattr(loaded, "take"):
        for actual, expected in zip(loaded.take(20), (states, targets), strict=True):
            assert_close(actual, expected)
    else:
        assert_close(loaded.run(states, targets), parts["predictions"], 1e-8)
    if "checkpoint" in parts:
        loaded = type(loaded).load(io.BytesIO(parts["checkpoint"].tobytes()))
        assert_close(loaded.run(states, targets), parts["predictions"], 1e-8)
