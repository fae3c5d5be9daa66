"""Signals are raised at chosen lines of the package, so that nothing here depends on timing."""

import signal
import sys
import threading
from contextlib import contextmanager
from itertools import count

import numpy as np
import pytest

from reference import proposals
from reference.runtime.streams import OnlineSineRegression
from tests.support import EVERY_LEARNER, assert_identical, data, data_for, make, reloaded, snapshot


@contextmanager
def signal_at(line, number=signal.SIGINT):
    """Raise a signal when the package has run this many lines. Yields the count of lines."""
    lines, earlier = count(), sys.gettrace()

    def trace(frame, event, argument):
        if not frame.f_globals.get("__name__", "").startswith("reference."):
            return None
        if event == "line" and next(lines) == line:
            signal.raise_signal(number)
        return trace

    sys.settrace(trace)
    try:
        yield lines
    finally:
        sys.settrace(earlier)


@pytest.fixture(autouse=True)
def usual_handlers():
    """A shell ignores SIGINT in what it runs in the background."""
    earlier = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    for number, handler in earlier.items():
        signal.signal(number, handler)


def in_a_block(learner, states, targets):
    learner.run(states, targets)


def one_by_one(learner, states, targets):
    for state, target in zip(states, targets, strict=True):
        learner.predict_one(state)
        learner.learn_one(state, target)


@pytest.mark.parametrize("feed", [in_a_block, one_by_one])
@pytest.mark.parametrize("name", EVERY_LEARNER)
def test_after_ctrl_c_a_learner_is_at_its_steps_and_goes_on_as_if_nothing_had_happened(name, feed):
    (states, targets), whole, stops = data_for(name, 12), make(name, rng=0), set()
    with signal_at(-1) as lines:
        feed(whole, states, targets)
    for line in np.linspace(0, 0.95 * next(lines), 9, dtype=int):
        learner = make(name, rng=0)
        with pytest.raises(KeyboardInterrupt), signal_at(line):
            feed(learner, states, targets)
        learner, t = reloaded(learner), learner.steps
        learner.run(states[t:], targets[t:])
        assert snapshot(learner) == snapshot(whole)
        stops.add(t)
    assert len(stops) > 2 and signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_an_interrupted_take_skips_no_step():
    for line in range(0, 90, 5):
        stream = OnlineSineRegression(3, seeds=[0, 1])
        before = snapshot(stream)
        with pytest.raises(KeyboardInterrupt), signal_at(line):
            stream.take(50)
        assert snapshot(stream) == before


@pytest.mark.parametrize("method", ["step", "vjp"])
def test_ctrl_c_stops_a_users_rule_at_once(method, monkeypatch):
    learner = make("RuleOML-Descent", rng=0)

    def stuck(*arguments):
        signal.raise_signal(signal.SIGINT)
        raise AssertionError("the rule went on")

    monkeypatch.setattr(type(learner.rule), method, stuck)
    with pytest.raises(KeyboardInterrupt) as caught:
        learner.run(*data(9))
    assert caught.value.__context__ is None and learner.steps == 0


def test_a_handler_that_saves_finds_a_whole_learner_and_the_run_goes_on():
    (states, targets), learner, saved = data(40), make("OML", rng=0), []
    signal.signal(signal.SIGTERM, lambda *_: saved.append(reloaded(learner)))
    with signal_at(900, signal.SIGTERM):
        predictions = learner.run(states, targets)
    assert_identical(predictions, make("OML", rng=0).run(states, targets))
    t = saved[0].steps
    assert 0 < t < 40
    assert_identical(saved[0].run(states[t:], targets[t:]), predictions[t:])


def test_ctrl_c_stops_a_users_generator_at_once():
    went_on = []

    def stuck(draft):
        signal.raise_signal(signal.SIGINT)
        went_on.append(True)

    learner = make("LwB", proposal=stuck, rng=0)
    with pytest.raises(KeyboardInterrupt):
        learner.run(*data(9))
    assert not went_on and learner.steps == 0


def test_a_learner_runs_in_another_thread():
    learner = make("LwB", proposal=lambda draft: None, rng=0)
    thread = threading.Thread(target=learner.run, args=data(9))
    thread.start()
    thread.join()
    assert learner.steps == 9


def test_ctrl_c_waits_for_our_own_generators(monkeypatch):
    def interrupted(draft):
        signal.raise_signal(signal.SIGINT)

    monkeypatch.setitem(proposals.GENERATORS, "prune", interrupted)
    learner = make("LwB", proposal="prune", rng=0)
    with pytest.raises(KeyboardInterrupt):
        learner.run(*data(9))
    assert learner.steps == learner.k
