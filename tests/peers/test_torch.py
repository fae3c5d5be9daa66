import copy
import inspect
from functools import partial

import pytest

from reference import crosscheck
from tests.crosscheck.support import judge, small, small_cases
from tests.peers.availability import require

require("torch", "scipy")

import torch  # noqa: E402

from tests.peers import torch_2019, torch_formats, torch_peer  # noqa: E402

torch.set_num_threads(1)

UPDATE = "head = head - step_size * (grad + l1 * head.sign())"
PREDICT = "prediction = feature @ head\n            (grad,)"
NO_GRAPH = "create_graph=True", "retain_graph=True"
MEAN = "- targets) ** 2).sum()", "- targets) ** 2).mean()"
STEP = "optimizer.step()\n        predictions.append(predicted)"
CLASSES = "for log_p in predict(parameters, sample[None])[0].log_softmax(0):"
ONCE = "for sample in batch:", "if True:"
LABELLED = (
    "predict(parameters, batch).log_softmax(1)[range(len(batch)), inputs['labels'].astype(int)]"
)
SHARED = "new_loss = proposal(states[k:], targets[k:])"
STUCK = "optimizer.state[parameters]['step'].zero_()"
NO_ZEROS = "of_rule.zero_grad()", "", "of_network.zero_grad()", ""
PLANTED = [
    ("first_order", "window", *NO_GRAPH),
    ("first_order", "window", UPDATE, f"{UPDATE}; head = head.detach().requires_grad_()"),
    ("first_order", "oml", *NO_GRAPH),
    ("first_order", "maml_gradient", *NO_GRAPH),
    ("truncated", "window", "head = head - step", "head = head.detach() - step"),
    ("stale_prediction", "window", "append(prediction)", "append(feature @ self.head)"),
    ("loss_after_update", "window", "append(prediction)", "append(feature @ head)"),
    (
        "batched_head_step", "window",
        PREDICT, PREDICT.replace("@ head", "@ (first := self.head.requires_grad_())"),
        "** 2, head,", "** 2, first,", "l1 * head.sign()", "l1 * first.sign()",
    ),
    (
        "decay_before_error", "window",
        PREDICT, f"head = head - step_size * l1 * head.sign(); {PREDICT}",
        "(grad + l1 * head.sign())", "grad",
    ),
    ("half_loss", "window", "(prediction - target) ** 2,", "(prediction - target) ** 2 / 2,"),
    ("mean_loss", "window", *MEAN),
    ("l1_not_scaled", "window", "(grad + l1 * head.sign())", "grad - l1 * head.sign()"),
    ("l2_for_l1", "window", "l1 * head.sign()", "2 * l1 * head"),
    ("sign_of_zero", "window", "head.sign()", "torch.where(head < 0, -1, 1)"),
    ("relu_slope_at_zero", "mlp", "layer(hidden).relu()", "layer(hidden).maximum(torch.zeros(1))"),
    ("transposed_weights", "window", "get(layer.weight).T", "get(layer.weight)"),
    ("detached_clip", "window_clipped", "grad = grad.clamp(", "grad.data.clamp_("),
    (
        "head_in_outer_step", "oml",
        "model.parameters(), inputs)\n    for", "[*model.parameters(), slow], inputs)\n    for",
        'int(inputs["k"]), []', 'int(inputs["k"]), []; slow = nn.Parameter(model.head.clone())',
        ".requires_grad_(), []", ".requires_grad_(), []; self.first = head",
        STEP, f"slow.data, slow.grad = model.head, model.first.grad; {STEP}",
    ),
    ("state_lost_at_boundary", "oml", STEP, f"{STEP}; optimizer.state.clear()"),
    ("non_finite", "adam", 'betas, float(inputs["epsilon"])', "betas, 0.0"),
    ("accumulated_gradient", "oml", "    optimizer.zero_grad()\n        loss", "    loss"),
    ("accumulated_gradient", "online_sgd", "optimizer.zero_grad()", "pass"),
    ("accumulated_gradient", "er_rln", *NO_ZEROS),
    ("adam_step_count", "adam", "path.append(", f"{STUCK}; path.append("),
    ("adam_step_count", "adam_resumed", 'float(inputs["step"])', 'float(inputs["step"]) + 1'),
    ("accepts_ties", "lwb", "new_loss < old_loss", "new_loss <= old_loss"),
    ("predicts_with_proposal", "lwb", "[tracked, old]", "[tracked, _]"),
    ("shared_head", "lwb", SHARED, f"{SHARED}; proposal.head = model.head"),
    (
        "optimizer_not_restored", "lwb", SHARED,
        f"{SHARED}; optimizer.load_state_dict(copy.deepcopy(proposal_optimizer.state_dict()))",
    ),
    (
        "batch_fisher", "ewc_fisher", *ONCE, CLASSES, f"for log_p in [{LABELLED}.mean()]:",
        "log_p.detach().exp() * grad**2 / len(batch)", "grad**2",
    ),
    (
        "empirical_fisher", "ewc_fisher", *ONCE, CLASSES, f"for log_p in {LABELLED}:",
        "log_p.detach().exp() * ", "",
    ),
    ("aliased_anchor", "ewc_penalty", "(parameters - anchors)", "(parameters - parameters.data)"),
    ("doubled_penalty", "ewc_penalty", '["strength"] / 2', '["strength"]'),
    ("projects_without_conflict", "gem_projection", "(overlaps >= 0).all()", "False"),
    ("untruncated_ratio", "vtrace", '.clamp(max=x["max_c"])', ""),
    ("one_step_advantage", "vtrace", "discounts * targets[1:]", "discounts * values[1:]"),
    ("first_order", "oml_2019", *NO_GRAPH),
    ("first_order", "oml_2019_classes", *NO_GRAPH),
    ("detached_features", "oml_2019", "(encoder, x),", "(encoder, x).detach(),"),
    ("detached_features", "oml_2019_classes", "(encoder, x),", "(encoder, x).detach(),"),
    ("stale_prediction", "oml_2019", "(held_out, *fast)", "(held_out, *head.parameters())"),
    ("head_partly_adapted", "oml_2019_classes", "grads, strict=True)]", "grads[:1])] + fast[1:]"),
    ("truncated", "oml_2019", "[parameter - rate", "[parameter.detach() - rate"),
    ("mean_loss", "oml_2019", ".sum(1).mean()", ".mean()"),
    ("no_gradient", "oml_2019", "parameter.grad)", "0 * parameter)"),
    ("weight_decay", "adam", "optim.Adam(", "optim.AdamW("),
    ("weight_decay", "adam", '["epsilon"]))', '["epsilon"]), 3e-3)'),
    ("state_lost_at_boundary", "adam_resumed", 'float(inputs["step"])', "0.0"),
    ("l2_for_l1", "online_sgd", "head.abs()", "head.square()"),
    ("bootstraps_across_reset", "vtrace_episodes", "goes_on[t] *", "alive[t] *"),
    ("time_limit_as_termination", "vtrace_episodes", '* alive * x["next', '* goes_on * x["next'),
]  # fmt: skip


def planted(operation, *edits):
    """The peer, with pieces of its source replaced: old, new, old, new, ..."""
    source = inspect.getsource(torch_formats.module_of(operation))
    for old, new in zip(edits[::2], edits[1::2], strict=True):
        assert source.count(old) == 1
        source = source.replace(old, new)
    exec(source, names := {})
    return names[operation]


def test_window_passes_every_case_up_to_the_thesis_size():
    report = crosscheck.check(torch_peer.window, "window")
    assert (report.passed, report.precision) == (True, "float32")
    assert {row.status for row in report.rows} == {"passed"}


@pytest.mark.parametrize("operation", crosscheck.OPERATIONS)
@pytest.mark.parametrize("precision", ["float64", "float32"])
def test_every_operation_passes(operation, precision):
    report = judge(torch_formats.candidate(operation, precision), operation)
    assert (report.passed, report.precision) == (True, precision), report


@pytest.mark.parametrize(("mistake", "operation", "edits"), [(m, o, e) for m, o, *e in PLANTED])
def test_a_planted_slip_is_named_and_no_other(mistake, operation, edits):
    report = judge(planted(operation, *edits), operation)
    assert (report.passed, report.mistakes) == (False, [mistake]), report


def test_two_slips_at_once_are_both_named():
    report = crosscheck.check(planted("window", *NO_GRAPH, *MEAN), "window", **small("window"))
    assert report.mistakes == ["first_order", "mean_loss"]
    assert "create_graph=True" in str(report)


@pytest.mark.parametrize("precision", ["float16", "bfloat16"])
def test_half_precision_passes_but_cannot_hide_a_first_order_gradient(precision):
    check = partial(crosscheck.check, operation="window", **small("window"))
    right = check(torch_formats.candidate("window", precision))
    assert (right.passed, right.precision) == (True, precision), right
    wrong = partial(planted("window", *NO_GRAPH), dtype=getattr(torch, precision))
    assert check(wrong).mistakes == ["first_order"]


def test_tf32_products_are_named_unless_they_are_stated():
    check = partial(crosscheck.check, torch_formats.candidate("window", "tf32"), "window")
    assert check(**small("window")).mistakes == ["reduced_precision"]
    assert check(precision="TF32", **small("window")).passed


def test_bfloat16_behind_a_float32_result_is_named():
    def candidate(inputs):
        return {name: x.float() for name, x in torch_peer.window(inputs, torch.bfloat16).items()}

    assert crosscheck.check(candidate, "window", **small("window")).mistakes == [
        "reduced_precision"
    ]


@pytest.mark.parametrize("operation", ["adam", "vtrace", "oml_2019_classes"])
@pytest.mark.parametrize("precision", ["float16", "bfloat16"])
def test_half_precision_that_is_declared_as_float32_is_named(operation, precision):
    report = judge(torch_formats.candidate(operation, precision), operation, "float32")
    assert report.mistakes == ["reduced_precision"], report


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_adamw_has_one_name_in_every_format(dtype):
    report = judge(partial(planted("adam", "optim.Adam(", "optim.AdamW("), dtype=dtype), "adam")
    assert report.mistakes == ["weight_decay"] and "decoupled, with a strength of 0.01" in str(
        report
    )


@pytest.mark.parametrize("operation", ["oml", "er_rln", "online_sgd", "maml_gradient", "oml_2019"])
def test_layers_without_biases_pass_under_that_convention(operation, monkeypatch):
    class Zero(torch.nn.Linear):
        """Its bias gets a gradient of zero, so no optimiser or inner loop moves it."""

        def forward(self, x):
            return x @ self.weight.T + 0 * self.bias

    monkeypatch.setattr(torch.nn, "Linear", Zero)
    monkeypatch.setattr(torch.nn.functional, "linear", lambda x, a, b: x @ a.T + 0 * b)
    peer, sizes = torch_formats.candidate(operation), small(operation)
    crosscheck.assert_matches(peer, operation, conventions=["no_bias"], **sizes)


def test_a_learner_with_a_mean_loss_passes_under_that_convention():
    crosscheck.assert_matches(
        planted("oml", *MEAN), "oml", conventions=["mean_loss"], **small("oml")
    )


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_a_classifier_that_is_all_but_certain_passes(precision):
    inputs = small_cases("oml_2019_classes")[0].inputs
    labels = {name: 0 * x for name, x in inputs.items() if name.endswith("labels")}
    inputs = inputs | labels | {"bias_1": inputs["bias_1"] + [15, 0, 0, 0, 0]}
    assert crosscheck.expected("oml_2019_classes", inputs)["loss"] < 1e-4
    peer = torch_formats.candidate("oml_2019_classes", precision)
    crosscheck.assert_matches(peer, "oml_2019_classes", inputs=inputs)


def test_own_inputs_may_be_tensors_with_a_graph():
    inputs = {
        n: torch.tensor(x, requires_grad=True) for n, x in small_cases("mlp")[0].inputs.items()
    }
    crosscheck.assert_matches(torch_peer.mlp, "mlp", inputs=inputs)


def test_adam_in_float16_loses_its_epsilon():
    report = crosscheck.check(partial(torch_peer.adam, dtype=torch.float16), "adam", widths=[8])
    assert (report.failure.case, report.mistakes) == ("exact_zeros", ["non_finite"])


@pytest.mark.parametrize("operation", ["oml_2019", "oml_2019_classes"])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_clipped_inner_gradient_is_suggested_and_then_passes(operation, dtype):
    clipped = partial(getattr(torch_2019, operation), dtype=dtype, clip=10)
    assert "conventions=['inner_clip']" in str(crosscheck.check(clipped, operation))
    crosscheck.assert_matches(clipped, operation, conventions=["inner_clip"])


def test_code_with_the_limits_of_the_authors_passes_once_its_report_is_followed():
    """It clips, has one output, and cannot run with k = 1."""

    def candidate(x):
        assert len(x["trajectory_inputs"]) > 1 and x["held_out_targets"].shape[1] == 1
        return torch_2019.oml_2019(x, clip=10)

    report = str(crosscheck.check(candidate, "oml_2019"))
    assert "pass k=2, widths=[3, 1], or" in report and "conventions=['inner_clip']" in report
    crosscheck.assert_matches(candidate, "oml_2019", conventions=["inner_clip"], k=2, widths=[3, 1])


@pytest.mark.filterwarnings("ignore:Using a target size")
def test_code_for_one_output_that_broadcasts_its_target_is_led_to_a_pass(monkeypatch):
    mse = torch.nn.functional.mse_loss
    monkeypatch.setattr(torch_2019, "squared_error", lambda outputs, y: mse(outputs, y[:, :1]))
    check = partial(crosscheck.check, partial(torch_2019.oml_2019, clip=10), "oml_2019")
    assert check().mistakes == ["one_target"]
    assert "conventions=['inner_clip']" in str(check(widths=[8, 1]))
    assert check(widths=[8, 1], conventions=["inner_clip"]).passed


def test_an_optimisers_state_that_is_saved_without_a_copy_is_named():
    def lwb(inputs):
        model = torch_peer.OnlineHeadLearner(inputs, torch.float32, logarithmic=True)
        optimizer, k = torch_peer.make_adam(model.parameters(), inputs), int(inputs["k"])
        cycles = (x.split(k + int(inputs["m"])) for x in torch_peer.stream(inputs, torch.float32))
        outputs = {"predictions": [], "accepted": []}
        for rate, states, targets in zip(inputs["learning_rates"], *cycles, strict=True):
            tracked, loss = model(states[:k], targets[:k])
            before, saved = copy.deepcopy(model), optimizer.state_dict()
            optimizer.zero_grad()
            loss.backward()
            optimizer.param_groups[0]["lr"] = rate
            optimizer.step()
            (shown, old), (_, new) = (x(states[k:], targets[k:]) for x in (before, model))
            outputs["predictions"] += [*tracked, *shown]
            outputs["accepted"].append(new < old)
            if not new < old:
                model.load_state_dict(before.state_dict())
                optimizer.load_state_dict(saved)
                model.head = before.head
        return outputs | model.state()

    report = judge(lwb, "lwb")
    assert report.mistakes == ["optimizer_not_restored"] and "state_dict()" in str(report)


@pytest.mark.parametrize("seed", range(3))
def test_a_fisher_at_drawn_labels_is_called_a_fair_estimate(seed):
    drawn = CLASSES.replace(":", "[None]:").replace("log_p", "every", 1)
    drawn += "\n            log_p = every[torch.multinomial(every.exp(), 1).item()]"
    torch.manual_seed(seed)
    peer = planted("ewc_fisher", CLASSES, drawn, "log_p.detach().exp() * ", "")
    report = crosscheck.check(peer, "ewc_fisher")
    assert report.mistakes == ["empirical_fisher"] and "fair estimate" in str(report)


class CountsEachTensor(torch.optim.Adam):
    """PyTorch's Adam, but with one count that advances as each tensor moves."""

    count = 0

    def step(self):
        tensors = self.param_groups[0]["params"]
        grads = [tensor.grad for tensor in tensors]
        for tensor, grad in zip(tensors, grads, strict=True):
            self.zero_grad()
            state, tensor.grad = self.state[tensor], grad
            for moment in "exp_avg", "exp_avg_sq":
                state.setdefault(moment, torch.zeros_like(tensor))
            state["step"] = torch.tensor(float(self.count))
            self.count += 1
            super().step()


@pytest.mark.parametrize("operation", ["oml", "online_sgd", "er_rln"])
def test_a_count_that_advances_for_each_tensor_is_named_in_a_whole_learner(operation, monkeypatch):
    monkeypatch.setattr(torch.optim, "Adam", CountsEachTensor)
    report = judge(torch_formats.candidate(operation), operation)
    assert report.mistakes == ["adam_step_count"], report


def test_the_default_initialisation_is_named_and_kaimings_passes():
    torch.manual_seed(0)
    first, second, head = torch.nn.Linear(11, 64), torch.nn.Linear(64, 64), torch.nn.Linear(64, 1)
    weights = {"weight_0": first.weight.T, "weight_1": second.weight.T, "head": head.weight[0]}
    weights |= {"bias_0": first.bias, "bias_1": second.bias}
    assert "the default of PyTorch" in str(crosscheck.check_start(weights))
    for layer in first, second, head:
        torch.nn.init.kaiming_uniform_(layer.weight)
    assert crosscheck.check_start({name: x.detach() for name, x in weights.items()}).passed
