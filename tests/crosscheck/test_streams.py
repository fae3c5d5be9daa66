import numpy as np
import pytest

from reference import crosscheck
from reference.runtime.streams import OnlineSineRegression, TenStateRing


def sines(seed=0, steps=30_000, n=10, switch=0.2, replace=0.04, top=6, turn=np.pi, limit=5, **odd):
    """The thesis's paragraph as a loop, which shares nothing with `reference.osr`."""
    rng, i = np.random.default_rng(seed), 0
    states, targets = np.zeros((steps, 1 + n)), np.zeros(steps)
    functions = [(rng.uniform(0.02, top), rng.uniform(0, turn)) for _ in range(n)]
    for t, (u, v, w) in enumerate(rng.random((steps, 3)).tolist()):
        if u < switch:
            i = odd["next_id"](i, rng) % n if "next_id" in odd else rng.integers(n)
        if v < replace:
            victim = i if "replaces_current" in odd else rng.integers(odd.get("victims", n))
            functions[victim] = rng.uniform(0.02, top), rng.uniform(0, turn)
        states[t, 0], states[t, 1 + i] = limit * (2 * w - 1), 1
        targets[t] = functions[i][0] * np.sin(states[t, 0] + functions[i][1])
    return states, targets


STATES, TARGETS = sines()


@pytest.mark.parametrize("save", [np.asarray, np.float32, lambda x: x.round(4).tolist()])
def test_a_users_generator_passes_however_it_was_saved(save):
    report = crosscheck.check_stream(save(STATES), save(TARGETS[:, None]), "osr")
    assert report.passed and report and "below 0.0001" in str(report), report


@pytest.mark.parametrize("n_functions", [1, 2, 50])
def test_our_sines_pass(n_functions):
    report = crosscheck.check_stream(*OnlineSineRegression(n_functions, rng=0).take(10_000), "osr")
    assert report.passed, report


@pytest.mark.parametrize(
    ("change", "failed"),
    [
        ({"limit": 4.95}, "input_range"),
        ({"limit": 5.05}, "input_range"),
        ({"switch": 0.18}, "switch_rate"),
        ({"next_id": lambda i, rng: i + rng.integers(1, 10)}, "switch_rate"),
        ({"next_id": lambda i, rng: i + (rng.random() < 0.9)}, "next_id"),
        ({"victims": 9}, "replace_rate"),
        ({"replace": 0}, "replace_rate"),
        ({"replace": 0.03}, "replace_rate"),
        ({"replace": 0.05}, "replace_rate"),
        ({"replaces_current": True}, "replace_rate"),
        ({"top": 5}, "amplitudes"),
        ({"top": 6.3}, "amplitudes"),
        ({"turn": 2 * np.pi}, "phases"),
    ],
)
def test_one_wrong_property_of_the_sines_is_named_alone(change, failed):
    report = crosscheck.check_stream(*sines(**change), "osr")
    assert report.failed == [failed] and f"FAILED  {failed}" in str(report), report


@pytest.mark.parametrize(
    ("states", "targets", "failed"),
    [
        (STATES[:, ::-1], TARGETS, "state_form"),
        (STATES[:, :1], TARGETS, "state_form"),
        (STATES, np.roll(TARGETS, 1), "sine_targets"),
        (STATES, TARGETS + 0.1, "sine_targets"),
        (STATES.round(3), TARGETS.round(3), "sine_targets"),
        (np.c_[STATES[:, 0], np.roll(STATES[:, 1:], -1, axis=0)], TARGETS, "sine_targets"),
        (STATES, -TARGETS, "phases"),
        (STATES, 0 * TARGETS, "amplitudes"),
        (STATES.repeat(2, axis=0), TARGETS.repeat(2), "input_independence"),
    ],
)
def test_mishandled_sines_are_named(states, targets, failed):
    assert failed in crosscheck.check_stream(states, targets, "osr").failed


@pytest.mark.parametrize(("n", "steps"), [(10, 10_000), (50, 10_000)])
def test_a_generator_that_never_visits_one_function_fails(n, steps):
    stream = sines(steps=steps, n=n, next_id=lambda i, rng: rng.integers(n - 1))
    report = crosscheck.check_stream(*stream, "osr")
    assert "next_id" in report.failed and f"id, {n - 1}, has 0 visits" in str(report)


def test_any_ring_that_the_thesis_allows_passes():
    other = {"states": (3, 1, 2, 4, 5, 3.1, 6, 7, 8, 9), "targets": tuple(range(10))}
    for settings in {}, other:
        states, targets = TenStateRing(rng=0, **settings).take(2_000)
        assert crosscheck.check_stream(np.float32(states[:, 0]), targets, "ten_state").passed


@pytest.mark.parametrize(
    ("settings", "change", "failed"),
    [
        ({"encoding": "standard"}, None, ["state_form", "input_range"]),
        ({"states": tuple(range(10))}, None, ["input_range"]),
        ({"states": (3, 3.1, *range(4, 12))}, None, ["ring"]),
        ({"targets": (1,) * 10}, None, ["targets"]),
        ({"move_probability": 0.25}, None, ["switch_rate"]),
        ({"move_probability": 1}, lambda s, y: (s.repeat(5), y.repeat(5)), ["switch_rate"]),
        ({}, lambda s, y: (s, np.roll(y, 1)), ["targets"]),
        ({}, lambda s, y: (np.vstack([s, s[::-1]]), np.append(y, y[::-1])), ["ring"]),
    ],
)
def test_a_wrong_ring_is_named(settings, change, failed):
    stream = TenStateRing(rng=0, **settings).take(10_000)
    assert (
        crosscheck.check_stream(*change(*stream) if change else stream, "ten_state").failed
        == failed
    )


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((STATES[:500], TARGETS[:500], "osr"), "give 10,000 steps or more"),
        ((STATES, TARGETS[1:], "osr"), "one for each state"),
        ((STATES[None], TARGETS[None], "osr"), "states must have shape"),
        ((STATES, TARGETS * np.nan, "osr"), "NaN"),
        ((STATES[:, :0], TARGETS, "ten_state"), "no columns"),
        ((STATES[:, :0], TARGETS, "osr"), "no columns"),
        ((STATES, TARGETS, "sines"), "process must be one of"),
    ],
)
def test_what_cannot_be_tested_is_refused(arguments, words):
    with pytest.raises(ValueError, match=words):
        crosscheck.check_stream(*arguments)
