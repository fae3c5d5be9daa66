import itertools
from collections import deque
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

from reference.runtime.oml import OML
from tests.support import assert_identical, data, make, snapshot

STATES, TARGETS = data(6)


def spoiled(array, value):
    array = array.copy()
    array[4] = value
    return array


@pytest.mark.parametrize(
    ("states", "targets", "message"),
    [
        (STATES[:, :2], TARGETS, r"states must have shape \(T, 3\), not \(6, 2\)"),
        (STATES.T, TARGETS, "states must have shape"),
        (STATES[0], TARGETS[0], "states must have shape"),
        (STATES[None], TARGETS[None], "states must have shape"),
        (STATES, TARGETS[:5], r"targets must have shape \(6,\)"),
        (STATES, TARGETS[None], "targets must have shape"),
        (STATES, 1.0, "targets must have shape"),
        (STATES, [], "targets must have shape"),
        (spoiled(STATES, np.nan), TARGETS, r"states\[4, 0\] is NaN"),
        (STATES, spoiled(TARGETS, -np.inf), r"targets\[4\] is NaN, infinite"),
        (spoiled(STATES, 1e60), TARGETS, "too large for float32"),
        ([[1, 2, 3], [1]], [1, 2], "states is not a rectangular"),
        (STATES + 0j, TARGETS, "states must hold real numbers"),
        (STATES, list("abcdef"), "targets must hold real numbers"),
        (None, TARGETS, "states must hold real numbers"),
        (STATES, np.ma.masked_greater(TARGETS, 0), "targets has masked"),
    ],
)
def test_bad_data_is_named_and_leaves_the_learner_as_it_was(states, targets, message):
    learner = make("OML", rng=0, dtype="float32")
    learner.run(STATES, TARGETS)
    before = snapshot(learner)
    with pytest.raises((ValueError, TypeError), match=message):
        learner.run(states, targets)
    assert snapshot(learner) == before


BAD_SETTINGS = {
    "OML": {
        "k": [0, -1, 2.5, True, "5", 10**12],
        "widths": [(), 64, (4, 0), "64", (10**6, 10**6)],
        "learning_rate": [-1, np.nan, np.inf, "0.1"],
        "optimizer": ["rmsprop", None],
        "betas": [(0.9, 1), (-0.1, 0.9), (0.9,), 0.9],
        "epsilon": [0],
        "biases": ["normal", True],
        "dtype": ["float16", int, "single precision"],
        "backend": ["jax"],
        "step_size": [0],
        "l1": [-1],
        "rule_scale": ["exp"],
        "rule_learning_rate": [-1],
        "clip": [0],
        "rng": [-1, "seed"],
        "seeds": [[], 3, [-1]],
        "momentum": [0.9],
    },
    "OnlineSGD": {"l1": [-1], "step_size": [0.1]},
    "ERRLN": {"buffer_size": [0, 10**12], "batch_size": [0, 10**12], "update_ratio": [-1, 1e12]},
    "LwB": {
        "m": [0],
        "proposal": ["newton", 3],
        "learning_rate": [(), (1e-3, -1)],
        "look_every": [0],
        "evidence": [-1],
        "heads_rest": ["no", 1],
        "restore_optimizer": ["no", None],
    },
    "GenerateAndTest": {"replacement_rate": [2], "maturity": [0]},
}


@pytest.mark.parametrize(
    ("name", "setting"),
    [(name, setting) for name in BAD_SETTINGS for setting in BAD_SETTINGS[name]],
)
def test_a_bad_setting_is_named(name, setting):
    for value in BAD_SETTINGS[name][setting]:
        with pytest.raises((ValueError, TypeError), match=rf"\b{setting}\b"):
            make(name, **{setting: value})


def test_rng_and_seeds_exclude_each_other():
    with pytest.raises(ValueError, match="not both"):
        make("OML", rng=0, seeds=[1])


def test_a_batch_needs_data_for_each_run_or_one_stream_for_all():
    with pytest.raises(ValueError, match=r"\(2, T, 3\)"):
        make("OML", seeds=[0, 1]).run(*data(4, runs=(3,)))
    with pytest.raises(ValueError, match=r"targets must have shape \(2, 4\)"):
        make("OML", seeds=[0, 1]).run(data(4, runs=(2,))[0], data(4)[1])


@pytest.mark.parametrize("steps", [1, 2, 3])
@pytest.mark.parametrize("column", [False, True])
def test_with_one_input_the_targets_tell_one_stream_from_one_for_each_run(steps, column):
    def run(*stream):
        return OML(1, widths=(4,), k=1, seeds=[0, 1]).run(*stream)

    x, y = data(steps)[0][:, 0], data(steps)[1]
    expected = run(np.stack([x, x])[..., None], np.stack([y, y]))
    assert_identical(run(x[:, None] if column else x, y), expected)
    assert_identical(run(np.stack([x, x]), np.stack([y, y])), expected)


def test_lists_integers_columns_and_odd_layouts_just_work():
    states, targets = np.arange(18).reshape(6, 3) % 2, np.arange(6) % 3
    expected = make("OML", rng=0).run(states.astype(float), targets.astype(float))
    for given in [
        (states.tolist(), tuple(targets.tolist())),
        (states.astype(bool), targets[:, None]),
        (np.asfortranarray(states), targets.astype(">f4")),
    ]:
        assert_identical(make("OML", rng=0).run(*given), expected)


@pytest.mark.parametrize("empty", [([], []), (np.empty((0, 3)), np.empty(0))])
def test_an_empty_piece_does_nothing(empty):
    learner = make("OML", rng=0)
    assert learner.run(*empty).shape == (0,)
    assert snapshot(learner) == snapshot(make("OML", rng=0))


def test_scalar_states_need_no_last_axis():
    first, second = (OML(1, widths=[3], dtype=np.float32, rng=0) for _ in range(2))
    assert_identical(first.run(TARGETS, TARGETS), second.run(TARGETS[:, None], TARGETS))


FRAME = pd.DataFrame({"x": [0.5, -1.0, 0.25], "n": [1, 0, 2], "flag": [True, False, True]})


@pytest.mark.parametrize(
    "frame",
    [
        FRAME,
        FRAME.convert_dtypes(),
        FRAME.astype({"n": "category"}),
        FRAME.assign(x=[Decimal("0.5"), Fraction(-1), 0.25]),
    ],
    ids=["mixed", "nullable", "categorical", "exact"],
)
def test_a_data_frame_is_read_as_its_numbers(frame):
    expected = make("OML", rng=0).run(FRAME.to_numpy(float), [1.0, 0.0, 1.0])
    assert_identical(make("OML", rng=0).run(frame, frame["flag"]), expected)
    assert make("OML", rng=0).predict_one(frame.iloc[0]) == pytest.approx(expected[0])


@pytest.mark.parametrize(
    ("column", "error", "message"),
    [
        (pd.array([True, None, False]), ValueError, r"states\[1, 2\] is missing"),
        (["1", "2", "3"], TypeError, r"states\[0, 2\] is a str, '1'"),
        (pd.date_range("2020", periods=3), TypeError, r"states\[0, 2\] is a Timestamp"),
        (pd.Series([1, 10**400, 1], dtype=object), ValueError, "too large"),
    ],
)
def test_a_cell_that_is_no_number_is_pointed_at(column, error, message):
    with pytest.raises(error, match=message):
        make("OML", rng=0).run(FRAME.assign(flag=column), [1, 2, 3])


def test_a_mask_is_noticed_however_deep_in_lists_it_lies():
    rows = list(np.ma.masked_equal([[1.0, -9.0, 3.0], [1.0, 2.0, 3.0]], -9.0))
    for states in rows, [rows, rows], [list(row) for row in rows], deque(rows):
        with pytest.raises(ValueError, match="states has masked entries"):
            make("OML", seeds=[0, 1]).run(states, [0.0, 1.0])
    assert make("OML", rng=0).run(rows[1:], [0.0]).shape == (1,)


@pytest.mark.parametrize("steps", [2, 3])
def test_a_column_of_states_is_never_one_stream_for_some_lengths_only(steps):
    learner, column = OML(1, widths=(4,), seeds=[0, 1]), np.ones((steps, 1))
    assert learner.predict(column[:, 0]).shape == (2, steps)
    if steps == 2:
        assert learner.predict(column).shape == (2, 1)
    else:
        with pytest.raises(ValueError, match=r"\(2, T, 1\)"):
            learner.predict(column)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"seeds": range(10**6)}, "seeds has more entries than the limit, 500,000"),
        ({"seeds": itertools.count()}, "seeds has more entries"),
        ({"widths": range(1, 10**12)}, "widths has more entries"),
        ({"seeds": range(10**5)}, "100,000 seeds with these settings would need"),
    ],
)
def test_too_many_runs_are_refused_before_any_generator_is_made(settings, message, monkeypatch):
    monkeypatch.delattr("reference.runtime.checks.generators")
    with pytest.raises(ValueError, match=message):
        OML(51, **settings)
