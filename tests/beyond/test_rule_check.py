import sys

import autograd.numpy as anp
import numpy as np
import pytest

from reference.beyond.gradient_rules import IDBD, Descent
from reference.beyond.head_rule import Step
from reference.beyond.keyed_rule import KeyedKalman
from reference.beyond.rule_oml import RuleOML
from reference.crosscheck import check_rule
from tests import strict_cupy
from tests.beyond.own_rules import Averaged, Faster, FirstOrder, Normalised, dot

OURS = [Descent(), Descent(1e-5, 0), IDBD(), IDBD(0.1, 0.01), KeyedKalman(), KeyedKalman(2, 1)]


class Changed:
    """A rule, with one method's result passed through `change(result, *arguments)`."""

    def __init__(self, rule, method, change):
        vars(self).update({x: getattr(rule, x, None) for x in ("start", "step", "vjp", "jvp")})
        sound = getattr(rule, method)
        setattr(self, method, lambda *arguments: change(sound(*arguments), *arguments))


@pytest.mark.parametrize(
    "rule", [*OURS, Faster(), Normalised()], ids=lambda rule: type(rule).__name__
)
@pytest.mark.parametrize("sizes", [{}, {"n_inputs": 1, "n_features": 1}, {"n_features": 400}])
def test_right_rules_pass(rule, sizes):
    assert (report := check_rule(rule, **sizes)).passed, report


def scaled(value, name, factor):
    if isinstance(value, dict):
        return {key: factor * x if key == name else x for key, x in value.items()}
    return factor * value


@pytest.mark.parametrize(
    "rule", [Descent(1e-5), IDBD(), KeyedKalman(3, 2)], ids=lambda rule: type(rule).__name__
)
def test_a_hundredth_in_any_array_of_either_derivative_fails_and_is_named(rule):
    theta, memory = rule.start(1, np.ones(1), np.random.default_rng(0))
    memories = [(1, x, f"memory.{x}") for x in memory]
    for method, arrays in {
        "vjp": [*((0, x, f"rule.{x}") for x in theta), *memories, (2, "", "features")],
        "jvp": [(0, "", "prediction"), *memories],
    }.items():
        for place, key, name in arrays:

            def change(out, *_, place=place, key=key):
                return tuple(scaled(x, key, 1.01) if i == place else x for i, x in enumerate(out))

            assert check_rule(Changed(rule, method, change)).failed == [f"{method} of {name}"]


def test_a_first_order_gradient_fails_however_small_the_step():
    def first_order(out, notes, grad_prediction, _):
        return *out[:2], grad_prediction * notes[0]

    report = check_rule(Changed(Descent(1e-7), "vjp", first_order))
    assert report.failed == ["vjp of features"] and "features to memory.head" in str(report)
    assert "vjp of rule.log_c" in check_rule(FirstOrder()).failed


@pytest.mark.parametrize("spoil", [lambda grad, c: grad / c, lambda grad, c: grad * np.nan])
def test_a_factor_that_is_one_at_the_start_and_a_nan_both_fail(spoil):
    def change(out, notes, *_):
        return {"log_c": spoil(out[0]["log_c"], notes[2])}, *out[1:]

    assert check_rule(Changed(Faster(), "vjp", change)).failed[-1] == "vjp of rule.log_c"


def test_a_count_and_a_log_need_no_gradient_but_the_head_does():
    assert check_rule(Averaged()).passed
    lost = Changed(Averaged(), "vjp", lambda out, *_: ({}, scaled(out[1], "head", 0), out[2]))
    assert check_rule(lost).failed == ["vjp of memory.head"]


class Kinked:
    """It starts on kinks and jumps, and at the edge of a root's domain."""

    def start(self, n_inputs, head, rng):
        return {"rate": np.full(1, 0.1)}, {"head": 0 * head, "square": 0 * head}

    def step(self, parameters, memory, sample):
        w, r = memory["head"], sample.features
        prediction = dot(w + anp.maximum(w, 0), r)
        gradient = anp.clip((prediction - sample.target) * r, -1, 1) + anp.sign(w) / 8
        square = memory["square"] + gradient**2
        move = parameters["rate"] * gradient / anp.sqrt(square + 1e-12)
        return Step(prediction, {"head": w - move, "square": square})


class Adagrad(Kinked):
    def __init__(self, root):
        self.root = root

    def step(self, parameters, memory, sample):
        w, r = memory["head"], sample.features
        gradient = (dot(w, r) - sample.target) * r
        square = memory["square"] + gradient**2
        move = parameters["rate"] * gradient / self.root(square)
        return Step(dot(w, r), {"head": w - move, "square": square})


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("root", "failed"),
    [(lambda x: anp.sqrt(x) + 1e-8, ["dead units"]), (lambda x: anp.sqrt(x + 1e-8), [])],
)
def test_a_rule_fails_on_dead_units_just_when_it_would_learn_nan(root, failed):
    learner = RuleOML(1, widths=(8,), k=2, rule=Adagrad(root), exact_gradient=False, rng=0)
    assert check_rule(Adagrad(root)).failed == failed
    assert np.isnan(learner.run(np.ones(4), np.ones(4))).any() == bool(failed)


def rounded(step, *_):
    head = step.memory["head"].astype(np.float32)
    return step._replace(prediction=step.prediction.astype(np.float32), memory={"head": head})


def noisy(step, *_, rng=np.random.default_rng(0)):  # noqa: B008
    head = step.memory["head"]
    return step._replace(memory={"head": head + rng.normal(0, 0.01, head.shape)})


@pytest.mark.parametrize("n_features", [1, 5, 64])
def test_kinks_rounding_and_noise_raise_no_false_alarm(n_features):
    for rule in Kinked(), Changed(Faster(), "step", rounded), Changed(Faster(), "step", noisy):
        assert (report := check_rule(rule, n_features=n_features)).passed, report
    assert not check_rule(Changed(FirstOrder(), "step", rounded), n_features=n_features)


def test_a_rule_that_gives_nothing_to_measure_does_not_pass():
    def blank(step, *_):
        return Step(np.nan * step.prediction, {"head": np.nan * step.memory["head"]}, step.notes)

    assert "nan" in str(report := check_rule(Changed(Faster(), "step", blank))) and not report


def peeks_when_warm(out, _, memory, sample):
    return out._replace(prediction=out.prediction + (memory["t"] > 2) * sample.target / 100)


def pools(out, *_):
    return out._replace(memory=out.memory | {"head": out.memory["head"] - out.prediction.mean()})


def zeroing(array, out):
    array[...] = 0
    return out


@pytest.mark.parametrize(
    ("rule", "method", "change", "words"),
    [
        (Averaged(), "step", peeks_when_warm, "prediction depends on the target"),
        (Averaged(), "step", pools, "mixes the runs: one run's memory.head"),
        (IDBD(), "step", lambda out, _, m, s: zeroing(m["head"], out), "argument memory.head"),
        (IDBD(), "step", lambda out, _, m, s: m.update(out.memory) or out, "argument memory."),
        (IDBD(), "step", lambda out, p, *_: zeroing(p["log_mu"], out), "parameters.log_mu"),
        (IDBD(), "step", lambda out, *a: zeroing(a[2].features, out), "argument sample.features"),
        (IDBD(), "vjp", lambda out, *a: zeroing(a[2]["h"], out), "vjp changes its argument grad_"),
        (IDBD(), "vjp", lambda out, *a: zeroing(a[0][0], out), "vjp changes its argument notes"),
        (IDBD(), "jvp", lambda out, *a: zeroing(a[3], out), "jvp changes its argument d_features"),
        (IDBD(), "jvp", lambda out, *_: (out[0][0], out[1]), "jvp returns the shapes"),
    ],
)
def test_a_breach_of_the_contract_is_named(rule, method, change, words):
    report = check_rule(Changed(rule, method, change))
    assert report.failed == ["contract"] and words in str(report)


@pytest.mark.parametrize("source", range(3))
@pytest.mark.parametrize("field", ["target", "features", "state"])
def test_a_rule_in_which_any_run_reads_another_fails(source, field):
    def leaks(out, _, memory, sample):
        """Only the run after `source` reads it, and only its direction if it has one."""
        values = getattr(sample, field)[source]
        head = out.memory["head"].copy()
        head[(source + 1) % 3] += values[0] / (np.linalg.norm(values) if len(values) > 1 else 1)
        return out._replace(memory=out.memory | {"head": head})

    report = check_rule(Changed(Descent(), "step", leaks), runs=3)
    assert report.failed == ["contract"] and "step mixes the runs" in str(report)


def test_a_rule_is_checked_on_its_own_device(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", strict_cupy.module)
    assert check_rule(KeyedKalman(2, 1), backend="cupy").passed
    assert not check_rule(Changed(IDBD(), "jvp", lambda out, *_: (-out[0], out[1])), backend="cupy")


def test_declared_shapes_that_would_make_a_checkpoint_unreadable_fail():
    rule = Faster()
    rule.array_shapes = lambda n_inputs, d: {"memory.head": (n_inputs,)}
    assert "array_shapes is wrong on memory.head" in str(check_rule(rule))


@pytest.mark.parametrize(
    ("rule", "settings", "words"),
    [
        (IDBD, {}, "an object with start and step"),
        (IDBD(), {"runs": 0}, "runs must be at least 1"),
        (IDBD(), {"n_features": 10**10}, "n_inputs, n_features and runs"),
        (IDBD(), {"backend": "jax"}, "backend must be"),
    ],
)
def test_bad_arguments_are_refused(rule, settings, words):
    with pytest.raises((TypeError, ValueError), match=words):
        check_rule(rule, **settings)
