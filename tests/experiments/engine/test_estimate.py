from dataclasses import replace
from types import SimpleNamespace

import pytest

from reference.experiments.engine import estimate
from tests.experiments.support import JOB


def test_a_slow_first_call_is_not_taken_for_the_pace(monkeypatch):
    clock = SimpleNamespace(now=0.0, perf_counter=lambda: clock.now)

    def measure(learner, stream, steps):
        clock.now += 0.01 * steps + 5 * (clock.now == 0)

    monkeypatch.setattr(estimate, "time", clock)
    assert estimate._seconds_per_step(replace(JOB, measure=measure)) == pytest.approx(0.01)
