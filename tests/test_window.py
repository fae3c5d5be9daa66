import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from reference import mlp, pln, window
from tests import oracles
from tests.support import assert_close, thorough, windows


@thorough
@given(windows())
def test_window_matches_the_oracle(w):
    loss, predictions, head = oracles.window(w.phi, w.head, w.states, w.targets, w.rule.clip)
    trace = window.forward(*w.arguments)
    assert_close(trace.predictions, predictions)
    assert_close(window.loss(trace), loss)
    assert_close(trace.heads[0], w.head)
    assert_close(trace.heads[-1], head)


@thorough
@given(windows(clip=st.none(), l1=st.just(0.0)))
def test_errors_solve_the_triangular_system_without_l1(w):
    features = oracles.features(w.layers, w.states)
    system = np.eye(len(features)) + 2 * np.tril(features * w.rule.step_size @ features.T, -1)
    errors = np.linalg.solve(system, features @ w.head - w.targets)
    assert_close(window.forward(*w.arguments).errors[:, 0], errors)


def test_a_run_selected_from_a_trace_is_that_run_alone():
    rng = np.random.default_rng(0)
    shapes = (2, 4), (4,), (4,), (4,), (4,), (3, 2), (3,)
    batch = [rng.random((2, *shape)) for shape in shapes]

    def unroll(weight, bias, head, step_size, l1, states, targets):
        rule = pln.Rule(step_size, l1, 0.5)
        return window.forward([mlp.Layer(weight, bias)], head, rule, states, targets)

    np.testing.assert_equal(window.select(unroll(*batch), 1), unroll(*(x[1] for x in batch)))


def test_split_gives_consecutive_windows_of_k_steps():
    pieces = window.split(np.arange(8).reshape(4, 2), np.arange(4), 2)
    assert [(s.tolist(), y.tolist()) for s, y in pieces] == [
        ([[0, 1], [2, 3]], [0, 1]),
        ([[4, 5], [6, 7]], [2, 3]),
    ]


def test_split_cuts_a_stream_into_windows_of_k_steps():
    states, targets = np.arange(18.0).reshape(6, 3), np.arange(6.0)
    expected = [(states[:2], targets[:2]), (states[2:4], targets[2:4]), (states[4:], targets[4:])]
    np.testing.assert_equal(list(window.split(states, targets, 2)), expected)
