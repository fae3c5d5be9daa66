"""Files in format 1, which every later release has to open. Never write tests/stored again."""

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
from tests.support import assert_close, assert_identical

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


with np.load(STORED / "pickles.npz") as archive:
    PICKLED = dict(archive)
"""For each name: what release 0.1.0 pickled after 13 steps, and the 20 steps that came next."""


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", sorted({key.split("/")[0] for key in PICKLED}))
def test_a_pickle_from_the_first_release_goes_on_as_it_did(name):
    loaded = pickle.loads(PICKLED[f"{name}/pickle"].tobytes())
    states, targets = PICKLED[f"{name}/states"], PICKLED[f"{name}/targets"]
    assert type(loaded).__name__ == name.split("-")[0]
    if hasattr(loaded, "take"):
        for actual, expected in zip(loaded.take(20), (states, targets), strict=True):
            assert_close(actual, expected)
    else:
        assert_close(loaded.run(states, targets), PICKLED[f"{name}/predictions"], 1e-8)
