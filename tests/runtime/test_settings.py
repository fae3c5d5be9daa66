"""One system of settings, for learners, streams and classifiers."""

import copy
import pickle
from dataclasses import dataclass, field

import pytest

from reference import OML, LwB, OnlineSineRegression, TenStateRing
from reference.beyond.four_rooms import FourRooms
from reference.beyond.lamp_world import RingWorld
from reference.continual.ewc import EWC
from reference.continual.mbpa import MbPA
from reference.runtime import settings
from reference.runtime.checkpoint import CheckpointError, Resumable
from tests.support import EVERY_LEARNER, assert_identical, data, data_for, make, reloaded

OWNERS = {name: lambda name=name: make(name) for name in EVERY_LEARNER}
OWNERS |= {
    kind.__name__: kind for kind in (OnlineSineRegression, TenStateRing, RingWorld, FourRooms)
}
OWNERS |= {kind.__name__: lambda kind=kind: kind(3, widths=(2,)) for kind in (EWC, MbPA)}
every_owner = pytest.mark.parametrize("name", OWNERS)
DUPLICATES = copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))


class Logged(OML):
    old_learning_rate = learning_rate_ = None

    def __init__(self, title, rng):
        self.title = title
        super().__init__(3, widths=(4,), k=3, rng=rng)
        self.beta, self.lr, self.learning_rates, self.report = 0.5, 0.1, [], self.learn
        self.K, self.flip, self.last_states = 3, 1, self.window_states

    def start(self):
        super().start()
        self.losses = []

    def learn(self, trace):
        super().learn(trace)
        self.losses.append(float((trace.errors**2).sum()))


@dataclass(eq=False, kw_only=True)
class WithFields(OML):
    k: int = 3
    mood: str = "calm"
    seen: list = field(default_factory=list, init=False)


@every_owner
def test_a_slip_in_any_settings_name_is_refused(name):
    owner = OWNERS[name]()
    for setting in settings.declared(type(owner)):
        slips = [setting.upper(), setting[:-2] + setting[:-3:-1]]
        slips += [setting[:-1], setting + "s", setting[0] + setting[2:]] * (len(setting) > 4)
        for slip in set(slips) - set(dir(owner)):
            with pytest.raises(AttributeError, match=f"{slip} .*did you mean {setting}\\?"):
                setattr(owner, slip, getattr(owner, setting))
            assert not hasattr(owner, slip)


def test_other_libraries_names_and_wrong_values_are_slips_too():
    for slip, value in {"lr": 0.1, "width": 64, "optimiser": 1}.items():
        with pytest.raises(AttributeError, match="did you mean"):
            setattr(make("OML"), slip, value)
    with pytest.raises(AttributeError, match="did you mean learning_rate"):
        Logged("a", 0).learning_rte = 0.1


@every_owner
def test_a_users_attributes_are_allowed_and_copied(name):
    owner = OWNERS[name]()
    own = {"history": [1], "l2": 0.1, "min_learning_rate": 0.1, "_k": 2, "step_sizes": {}}
    for attribute, value in own.items():
        setattr(owner, attribute, value)
    for duplicate in DUPLICATES:
        assert vars(duplicate(owner)).items() >= own.items()
    assert not isinstance(owner, Resumable) or owner.own_attributes() == own


@pytest.mark.parametrize("name", EVERY_LEARNER)
def test_a_pickle_holds_none_of_our_working_objects(name):
    learner = make(name, rng=0)
    learner.run(*data_for(name, 15))
    learner.predict_one(data_for(name, 1)[0][0])
    assert learner.own_attributes() == {}


@pytest.mark.parametrize("duplicate", DUPLICATES)
def test_a_subclass_with_its_own_constructor_and_state_is_copied_whole(duplicate):
    learner = Logged("first", 0)
    learner.learning_rate_ = 0.1
    learner.run(*data(7))
    twin = duplicate(learner)
    assert_identical(twin.run(*data(9)), learner.run(*data(9)))
    assert twin.losses == learner.losses and len(twin.losses) == 5
    assert twin.last_states.shape == (1, 3, 3)
    assert (twin.title, twin.beta, twin.report.__self__) == ("first", 0.5, twin)


def test_a_subclasss_fields_are_its_own_but_a_new_default_keeps_its_check():
    learner = WithFields(2, widths=(3,))
    learner.mood, learner.seen = "wild", [1]
    assert (copy.deepcopy(learner).seen, reloaded(learner).mood) == ([1], "wild")
    with pytest.raises(ValueError, match="k must be at least 1"):
        WithFields(2, k=0)
    with pytest.raises(AttributeError, match="k cannot change"):
        learner.k = 4


@pytest.mark.parametrize(
    ("original", "change"),
    [
        (OML(2, widths=(2, 6)), {"widths": (4, 2, 1)}),
        (OML(3, widths=(2, 4, 5)), {"widths": (3, 3, 5)}),
        (LwB(2, widths=(3,), k=2), {"k": 9}),
        (RingWorld(6), {"n_places": 2}),
    ],
)
def test_load_refuses_other_sizes_even_if_the_arrays_would_fit(original, change):
    with pytest.raises(CheckpointError, match=f"{next(iter(change))} is .* cannot change"):
        reloaded(original, **change)
    same = {name: getattr(original, name) for name in change}
    assert reloaded(original, **same).settings() == original.settings()


@pytest.mark.parametrize("rate", ["learning_rate", "rule_learning_rate"])
def test_a_rate_that_annealing_would_make_zero_is_refused(rate):
    learner = make("RuleOML-Descent", rng=0)
    learner.run(*data(32))
    before = learner.settings()
    with pytest.raises(AttributeError, match=f"{rate} .*anneal_steps"):
        setattr(learner, rate, 0.5)
    with pytest.raises(CheckpointError, match="anneal_steps"):
        reloaded(learner, **{rate: 0.5})
    assert learner.settings() == before
    twin = reloaded(learner, **{rate: 0.03}, anneal_steps=None)
    learner.anneal_steps = None
    setattr(learner, rate, 0.03)
    assert_identical(learner.run(*data(9)), twin.run(*data(9)))


@pytest.mark.filterwarnings("error")
def test_a_setting_that_does_move_something_changes_in_silence():
    learner = make("LwB-sequential", rng=0)
    learner.run(*data(1))
    learner.evidence = 0.25
    assert learner.evidence == 0.25


@pytest.mark.parametrize(
    ("name", "others", "setting"),
    [
        ("OML", {"optimizer": "sgd"}, "epsilon"),
        ("RandomRLN", {"optimizer": "sgd"}, "epsilon"),
        ("LwB", {"optimizer": "sgd"}, "epsilon"),
        ("RandomRLN", {"rule_learning_rate": 0.1}, "learning_rate"),
        ("GenerateAndTest", {"rule_learning_rate": 0.1}, "learning_rate"),
        ("LwB", {}, "evidence"),
        ("LwB", {"proposal": "architecture"}, "learning_rate"),
        ("RuleOML-IDBD", {"anneal_steps": 1}, "huber"),
    ],
)
def test_a_setting_that_moves_nothing_for_now_says_so(name, others, setting):
    learner, twin = (make(name, rng=0, **others) for _ in range(2))
    assert_identical(learner.run(*data(1)), twin.run(*data(1)))
    with pytest.warns(UserWarning, match=f"{setting} has no effect while") as caught:
        setattr(learner, setting, 0.25)
    assert caught[0].filename == __file__
    assert_identical(learner.run(*data(20)), twin.run(*data(20)))
