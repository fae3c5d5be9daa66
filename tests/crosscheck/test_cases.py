from functools import cache
from itertools import product

import numpy as np
import pytest

from reference import crosscheck
from reference.crosscheck import answer_key, margins, suite
from reference.crosscheck.families import find
from reference.crosscheck.precision import FORMATS, rounded
from tests.crosscheck.support import coarse_keys, small_cases, variant

window_cases = cache(lambda: {case.name: case for case in crosscheck.cases("window")})


def walk(x):
    """Every ReLU's input and every head of a window, without the specification."""
    hidden, sums, heads = x["states"], [], [x["head"]]
    while f"weight_{len(sums)}" in x:
        sums.append(hidden @ x[f"weight_{len(sums)}"] + x[f"bias_{len(sums)}"])
        hidden = sums[-1].clip(0)
    for r, y in zip(hidden, x["targets"], strict=True):
        w = heads[-1]
        heads.append(w - x["step_size"] * (2 * (r @ w - y) * r + x["l1"] * np.sign(w)))
    return sums, np.array(heads[:-1])


def test_window_cases_cover_the_promised_sizes():
    cases = window_cases()
    assert {1, 2, 3, 25, 100} <= {len(case.inputs["targets"]) for case in cases.values()}
    assert {len(walk(case.inputs)[0]) for case in cases.values()} == {1, 2, 3, 4, 5}
    assert sum(x.size for n, x in cases["thesis"].inputs.items() if "weight" in n) == 660_400
    assert [case.size for case in cases.values()] == sorted(case.size for case in cases.values())
    assert len({case.purpose for case in cases.values()}) == len(cases)


def test_window_cases_keep_their_margin_from_both_kinks():
    for name, case in window_cases().items():
        sums, heads = walk(case.inputs)
        values = np.concatenate([x.ravel() for x in (*sums, heads * heads.shape[1] ** 0.5)])
        assert (values == 0).any() == (name == "exact_zeros")
        assert abs(values[values != 0]).min() > 0.99 * FORMATS[case.coarsest].margin, name


def test_special_cases_are_what_they_say():
    cases = window_cases()
    assert all((layer < 0).all(axis=0).any() for layer in walk(cases["dead_units"].inputs)[0])
    assert (np.diff(np.sign(walk(cases["sign_changes"].inputs)[1]), axis=0) != 0).sum() > 5
    assert all(0.3 < (layer > 0).mean() < 0.7 for layer in walk(cases["thesis"].inputs)[0])


def test_each_cycle_of_lwb_ends_as_it_was_built_to():
    cases = small_cases("lwb")
    verdicts = {
        case.name: list(crosscheck.expected("lwb", case.inputs)["accepted"]) for case in cases
    }
    assert verdicts["backtrack"] == [0, 1, 0, 1]
    assert (verdicts["tie"], verdicts["overflow"]) == ([1, 0], [0, 1])


@pytest.mark.parametrize("operation", crosscheck.OPERATIONS)
def test_inputs_are_float64_arrays_that_float32_holds_and_keep_the_contract(operation):
    for case in small_cases(operation):
        for array in case.inputs.values():
            assert (type(array), array.dtype) == (np.ndarray, np.float64)
            assert (array.astype(np.float32) == array).all()
        assert all(
            x.dtype == np.float64 for x in crosscheck.expected(operation, case.inputs).values()
        )


@pytest.mark.parametrize("operation", crosscheck.OPERATIONS)
def test_every_recipe_gets_the_margin_that_float32_needs(operation):
    for recipe in [x for x in find(operation).recipes if "_matters" not in x.name]:
        assert suite.draw(find(operation), recipe, 0, None).coarsest != "float64", recipe.name


@pytest.mark.parametrize("operation", [x for x in crosscheck.OPERATIONS if find(x).scalars])
def test_a_tenth_in_any_scalar_fails_even_in_bfloat16(operation):
    right = crosscheck.specification(operation)
    for name, factor in product(find(operation).scalars, (0.9, 1.1)):

        def off(x, name=name, factor=factor):
            return {name: 1 - factor * (1 - x[name]) if "beta" in name else factor * x[name]}

        keys = coarse_keys(operation)
        shares = (
            key.worst(right(key.case.inputs | off(key.case.inputs)), "bfloat16") for key in keys
        )
        assert max(shares) > 1.15, name


@pytest.mark.parametrize(
    ("operation", "precision"),
    [("adam", "float32"), ("oml", "float32"), ("adam_resumed", "bfloat16")],
)
def test_a_tenth_of_a_decay_shows_close_to_one(operation, precision):
    found = find(operation)
    case = suite.draw(found, next(x for x in found.recipes if "near_one" in x.name), 0, None)
    assert case.inputs["beta2"] > 0.998 and case.coarsest == precision
    for name, value in ("beta1", 0.89), ("beta2", 0.9989):
        outputs = crosscheck.expected(operation, case.inputs | {name: value})
        assert answer_key.measure(found, case).worst(outputs, precision) > 1


def test_an_episode_that_hits_a_time_limit_ignores_the_next():
    case = next(case for case in crosscheck.cases("vtrace_episodes") if case.name == "time_limit")
    assert list(case.inputs["values"]) == [1, 1, 100, 100]
    outputs = crosscheck.expected("vtrace_episodes", case.inputs)
    assert (list(outputs["targets"]), list(outputs["advantages"])) == ([1, 1, 100, 100], [0] * 4)
    assert (
        variant("vtrace_episodes", "bootstraps_across_reset/advantage")(case.inputs)["advantages"][
            1
        ]
        == 99
    )


@pytest.mark.parametrize(
    ("operation", "sizes"),
    [
        ("vtrace", {"k": 1000}),
        ("window_clipped", {"k": 10, "widths": [8], "n_inputs": 2}),
        ("maml_gradient", {"k": 16, "widths": [1], "n_inputs": 2, "m": 1}),
    ],
)
def test_values_that_suit_one_step_do_not_blow_up_at_a_users_sizes(operation, sizes):
    for case in crosscheck.cases(operation, **sizes):
        assert max(abs(x).max() for x in crosscheck.expected(operation, case.inputs).values()) < 6e4


def test_an_ill_posed_programme_is_never_a_case():
    assert crosscheck.cases("gem_projection", widths=[3], k=9) == []


def test_the_seed_alone_decides_the_cases():
    first, again, other = (
        crosscheck.cases("pln_step", seed=s)[-1].inputs["head"] for s in (1, 1, 2)
    )
    assert (first == again).all() and (first != other).all()


def test_a_stated_precision_rounds_arrays_but_not_settings():
    for case in crosscheck.cases("adam", precision="bfloat16"):
        assert not (case.inputs["gradients"].astype(np.float32).view(np.uint32) & 0xFFFF).any()
        assert case.inputs["beta2"] < 1 and case.inputs["epsilon"] > 0


def test_rounding_goes_to_the_nearest_and_ties_to_even():
    values = 1 + np.array([1, 3, 1.01]) * 2.0**-11
    assert (
        list(rounded(values, "tf32"))
        == list(rounded(values, "float16"))
        == [1, 1 + 2**-9, 1 + 2**-10]
    )


def test_a_fixed_kernel_gets_only_its_own_shape_and_still_the_special_cases():
    cases = crosscheck.cases("window", n_inputs=7, widths=[8, 16], k=4)
    shapes = {(case.inputs["states"].shape, case.inputs["weight_1"].shape) for case in cases}
    assert shapes == {((4, 7), (8, 16))}
    assert {"exact_zeros", "dead_units", "large_steps"} < {case.name for case in cases}


def test_only_rows_that_are_too_near_a_kink_are_drawn_again():
    draws = iter([np.array([0.5, 0.01]), np.array([0.9, 0.02]), np.array([0.0, 0.3])])
    best, margin = margins.safest(lambda: next(draws), abs, find("mlp").recipes[0])
    assert (list(best), margin) == ([0.5, 0.3], 0.3)


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"widths": [10**5] * 2}, ValueError, "the limit is"),
        ({"k": 10**9}, ValueError, "at most"),
        ({"k": 0}, ValueError, "k must be at least 1"),
        ({"widths": 4}, TypeError, "widths must be a sequence"),
        ({"m": 3}, ValueError, "no size called m"),
        ({"seed": -1}, ValueError, "seed"),
        ({"precision": "fp8"}, ValueError, "precision must be one of"),
    ],
)
def test_bad_options_are_refused(options, error, words):
    with pytest.raises(error, match=words):
        crosscheck.cases("window", **options)


@pytest.mark.parametrize(
    ("operation", "change", "words"),
    [
        ("window", {"heads": 0}, r"unknown \['heads'\]"),
        ("window", {"weight_1": np.ones((5, 4))}, r"weight_1 must have shape \(4, 4\)"),
        ("window", {"targets": np.ones((3, 1))}, r"targets must have shape \(3,\)"),
        ("window", {"head": np.full(5, np.nan)}, r"head\[0\] is NaN"),
        ("window", {"states": np.ones((0, 2)), "targets": []}, "states is empty"),
        ("oml", {"k": 2}, "whole windows"),
        ("oml", {"step_size": np.zeros(5)}, r"step_size must be in \(0"),
        ("lwb", {"m": 7}, r"k \+ m steps"),
        ("maml_gradient", {"k": 1e9}, r"k must be in \[1, 2000"),
        (
            "er_rln",
            {"replay_indices": np.full((3, 1, 2), 3)},
            r"whole numbers from 0, below \[3 6 9",
        ),
        ("er_rln", {"replay_indices": np.zeros((2, 1, 2))}, "for each window"),
        ("oml_2019_classes", {"held_out_labels": [0, 1, 5]}, "from 0, below 5"),
        ("vtrace_episodes", {"truncated": [0, 0.5, 0]}, "truncated must hold whole numbers"),
        ("adam_resumed", {"step": -1}, r"step must be in \[0"),
        ("vtrace", {"values": np.ones(3)}, "one more entry"),
    ],
)
def test_expected_names_the_breach_of_contract(operation, change, words):
    inputs = next(case for case in small_cases(operation) if "matters" not in case.name).inputs
    with pytest.raises(ValueError, match=words):
        crosscheck.expected(operation, inputs | change)


def test_expected_matches_a_window_worked_by_hand():
    inputs = {"states": [[1], [2]], "targets": [0, 1], "weight_0": [[1]], "bias_0": [0]}
    outputs = crosscheck.expected("window", inputs | {"head": [1], "step_size": [0.125], "l1": [1]})
    # W: 1, then 1 − (2 + 1)/8 = 5/8. The errors are 1 and 1/4, and λ = 2 · 1/4 · 2 = 1.
    assert list(outputs["predictions"]) == [1, 1.25] and outputs["loss"] == 1 + 1 / 16
    assert (outputs["grad_step_size"], outputs["grad_l1"]) == (-3, -0.125)
    assert outputs["next_head"] == 0.625 - (1 + 1) / 8
