"""A user's class in this process. test_guests.py has it in the command."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest

from reference.experiments.engine import guest_classes, guest_runs, guests
from reference.experiments.engine.guest_classes import GuestClass, GuestError
from reference.experiments.engine.options import Options
from reference.experiments.engine.plan import Plan
from reference.experiments.study import Method, Online, Study
from reference.experiments.thesis import ring_runs
from reference.runtime.lwb import LwB
from reference.runtime.oml import OML
from reference.runtime.streams import TenStateRing
from tests.experiments.support import JOB, ROOT
from tests.support import assert_identical, needs_steady_blas

pytestmark = pytest.mark.usefixtures("in_process")


class Same(OML):
    pass


class SameLwB(LwB):
    pass


class WithInit(OML):
    def __init__(self, n_inputs, rng):
        super().__init__(n_inputs, widths=(5,), k=4, rng=rng)


class PassesOn(OML):
    def __init__(self, n_inputs, rng, k=3, **settings):
        super().__init__(n_inputs, k=k, rng=rng, **settings)


class WithAttribute(OML):
    k = 3


@dataclass(eq=False, kw_only=True)
class WithField(OML):
    k: int = 3


class Plain:
    def __init__(self, n_inputs, rng, answer="0 * targets"):
        self.answer = answer

    def run(self, states, targets):
        return eval(self.answer)


class NoRng:
    def __init__(self, n_inputs):
        pass


def finish(cls, like=JOB, **overrides):
    """The results of one seed's run."""
    own = guest_classes.examined(GuestClass(str(ROOT), f"{__name__}:{cls.__name__}", name="Mine"))
    sizes = {"seeds": 2, "steps": like.steps, "piece": like.piece, "measure": like.measure}
    settings = {**like.settings, "dtype": "float64"}
    problem = Online("", like.stream, like.stream_settings, settings=settings, **sizes)
    options = Options(learners=[own], settings=overrides)
    study = guests.joined(Study(problem, {}, hosts={"OML": Method(OML)}), options)
    (state,) = guest_runs.run([Plan(study, options).jobs()[1]])
    return state


@pytest.mark.parametrize(
    ("cls", "parent", "k"),
    [
        (Same, OML, 4),
        (SameLwB, LwB, 4),
        (WithInit, OML, 4),
        (PassesOn, OML, 3),
        (WithAttribute, OML, 3),
        (WithField, OML, 3),
    ],
)
@needs_steady_blas
def test_a_subclass_runs_as_its_parent_does_with_its_own_settings(cls, parent, k):
    state = finish(cls)
    settings = {"widths": (5,), "k": k, "max_gain": 1.0 if cls is WithInit else None}
    ours = replace(JOB, learner=parent, settings=settings).advance(None, 99)
    for name in "loss", "recent", "step":
        assert_identical(state[name], ours[name][1:])


def test_a_class_cannot_alter_the_targets_that_it_is_scored_on():
    honest = finish(Plain, answer="[0] * len(targets)")
    cheat = finish(Plain, answer="targets.fill(0) or targets")
    assert_identical(cheat["loss"], honest["loss"])
    assert honest["loss"].min() > 0


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ("targets[:, None]", r"in run, by step 30: it returned shape \(30, 1\), not \(30,\)"),
        ("0.0", r"it returned shape \(\), not \(30,\)"),
        ("None", "it returned None"),
        ("['a'] * 30", "must hold real numbers"),
        ("np.where(np.arange(30) == 7, np.nan, 0)", r"by step 30: predictions\[7\] is NaN"),
        ("1 / 0", rf"(?s)in run, by step 30.*Traceback.*{Path(__file__).name}.*ZeroDivisionError"),
        ("__import__('sys').exit(0)", "SystemExit: 0"),
    ],
)
def test_a_bad_answer_is_named(answer, cause):
    with pytest.raises(GuestError, match=cause):
        finish(Plain, answer=answer)


def test_a_bad_init_is_named():
    with pytest.raises(GuestError, match=r"(?s)failed in __init__.*TypeError.*rng"):
        finish(NoRng)


def test_a_subclass_runs_on_the_ring():
    ring = replace(JOB, stream=TenStateRing, stream_settings={}, measure=ring_runs.snapshot)
    assert np.isfinite(finish(Same, ring)["error"]).all()
