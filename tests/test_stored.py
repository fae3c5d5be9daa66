"""Files in format 1, which every later release has to open. Never write tests/stored again."""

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
