import numpy as np
import pytest
from scipy import integrate, stats

from reference import OML, OnlineSGD
from reference.crosscheck import check_start, start

TRUNCATED = stats.truncnorm(-2, 2)
FORMS = {
    "normal": stats.norm(),
    "uniform": stats.uniform(-(3**0.5), 2 * 3**0.5),
    "truncated": stats.truncnorm(-2, 2, scale=1 / TRUNCATED.std()),
}
"""Each has mean 0 and variance 1."""


def drawn(form="normal", variance=lambda n, m: 2 / n, sizes=(11, 64, 64, 64), seed=0):
    rng, weights = np.random.default_rng(seed), {}
    for i, (n, m) in enumerate(zip(sizes, [*sizes[1:], 1], strict=True)):
        weights[f"weight_{i}"] = variance(n, m) ** 0.5 * FORMS[form].rvs((n, m), rng)
        weights[f"bias_{i}"] = np.zeros(m)
    weights["head"] = weights.pop(f"weight_{i}")[:, 0]
    del weights[f"bias_{i}"]
    return weights | {"step_size": np.full(sizes[-1], 3e-3), "l1": np.ones(sizes[-1])}


@pytest.mark.parametrize("learner", [OML, OnlineSGD])
@pytest.mark.parametrize("biases", ["zero", "random"])
def test_our_learners_pass_and_nothing_is_too_small_at_the_thesiss_size(learner, biases):
    report = check_start(learner(51, biases=biases, dtype="float32", rng=0).get_weights())
    assert report.passed and "small" not in str(report)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("sizes", [(1, 1), (2, 3, 5), (11, 32, 32)])
def test_every_form_of_he_passes_at_any_size(form, sizes):
    assert all(check_start(drawn(form, sizes=sizes, seed=seed)) for seed in range(100))


@pytest.mark.parametrize("form", ["uniform", "truncated"])
def test_the_normals_bounds_hold_for_the_other_forms(form):
    """Chernoff's bounds rest on E exp(λx²) and E exp(λx), which must be no more than a normal's."""
    density, ends = FORMS[form].pdf, FORMS[form].support()
    for rate in [*-np.geomspace(1e-2, 1e2, 9), 0.01, 0.2, 0.49]:
        squares = integrate.quad(lambda x, r=rate: np.exp(r * x * x) * density(x), *ends)[0]
        assert squares < (1 - 2 * rate) ** -0.5
    for rate in 0.3, 1, 3:
        plain = integrate.quad(lambda x, r=rate: np.exp(r * x) * density(x), *ends)[0]
        assert plain < np.exp(rate**2 / 2)


@pytest.mark.parametrize("size", [2, 64, 400])
def test_the_exact_chance_that_normal_weights_fail_is_below_the_level(size):
    """One layer and the head, of `size` entries each, so the layer may use half of the level."""
    weights = drawn(sizes=(1, size))
    signs = (-1.0) ** np.arange(size)[None]

    def edge(layer, passing, failing):
        for _ in range(50):
            middle = (passing + failing) / 2
            if check_start(weights | {"weight_0": 2**0.5 * layer(middle)}):
                passing = middle
            else:
                failing = middle
        return failing

    low, high = (edge(lambda share: share**0.5 * signs, 1, end) for end in (0, 100))
    mean = edge(lambda mean: mean + max(0, 1 - mean**2) ** 0.5 * signs, 0, 100)
    chance = stats.chi2.cdf(size * low, size) + stats.chi2.sf(size * high, size)
    assert 1e-7 < chance + 2 * stats.norm.sf(mean * size**0.5) < start.LEVEL / 2


LIBRARIES = {
    "PyTorch": ("uniform", lambda n, m: 1 / (3 * n)),
    "Keras": ("uniform", lambda n, m: 2 / (n + m)),
    "Flax": ("truncated", lambda n, m: 1 / n),
}


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize("sizes", [(11, 64, 64, 64), (64, 64, 64), (51, 400, 400)])
def test_a_librarys_default_fails_and_is_named_alone(library, sizes):
    report = check_start(drawn(*LIBRARIES[library], sizes))
    assert {"weight_0", "weight_1"} <= set(report.failed)
    assert [name for name in LIBRARIES if name in str(report)] == [library]


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("weight_1", lambda x: 1.1 * x),
        ("weight_2", abs),
        ("weight_0", lambda x: x * (11 / 64) ** 0.5 / 4),
        ("head", np.zeros_like),
        ("step_size", np.log),
        ("l1", lambda x: x - np.eye(len(x))[5] / 10),
    ],
)
def test_one_wrong_array_fails_alone_and_no_library_is_blamed(name, change):
    weights = drawn()
    report = check_start(weights | {name: change(weights[name])})
    assert report.failed == [name] and "default" not in str(report)


def test_an_array_that_is_too_small_to_judge_is_not_listed_as_passed():
    report = check_start(drawn(sizes=(3, 8, 64)))
    assert report.passed and "passed  weight_1" in str(report)
    assert "passed  weight_0" not in str(report) and "passed  head" not in str(report)
    assert "could pass: weight_0 (24 entries), head (64 entries)." in str(report)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"weight_0": np.ones((64, 11))}, r"bias_0 must have shape \(11,\).*not \(out, in\)"),
        ({"weight_0": np.ones((3, 11, 64))}, "weight_0 must be one run's matrix"),
        ({"head": np.ones((64, 1))}, r"head must have shape \(64,\)"),
        ({"l1": 1.0}, r"l1 must have shape \(64,\), not \(\)$"),
        ({"head": np.full(64, np.nan)}, r"head\[0\] is NaN"),
        ({"gamma": 1}, r"unknown \['gamma'\]"),
    ],
)
def test_bad_weights_are_refused(change, words):
    with pytest.raises(ValueError, match=words):
        check_start(drawn() | change)


def test_a_learner_in_place_of_its_weights_is_refused():
    with pytest.raises(TypeError, match="weights must be a dict of arrays by name, not OML"):
        check_start(OML(2, widths=(3,)))
