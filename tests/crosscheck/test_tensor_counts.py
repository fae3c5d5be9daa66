import numpy as np
import pytest

from tests.crosscheck.support import judge


def adam_by_tensor(n_tensors, folded=False):
    """An Adam that deals the parameters out among tensors, and counts in the loop over them."""

    def candidate(x):
        theta, count, path = x["parameters"].copy(), int(x.get("step", 0)), []
        mean, square = (x.get(f"{which}_moment", 0) for which in ("first", "second"))
        for gradient in x["gradients"]:
            mean = mean + (1 - x["beta1"]) * (gradient - mean)
            square = square + (1 - x["beta2"]) * (gradient**2 - square)
            for tensor in (slice(i, None, n_tensors) for i in range(n_tensors)):
                count += 1
                bias1, root_bias2 = 1 - x["beta1"] ** count, (1 - x["beta2"] ** count) ** 0.5
                epsilon = x["epsilon"] / root_bias2 if folded else x["epsilon"]
                way = mean / bias1 / (square**0.5 / root_bias2 + epsilon)
                theta[tensor] -= x["learning_rate"] * way[tensor]
            path.append(theta.copy())
        moments = {"next_first_moment": mean, "next_second_moment": square} if "step" in x else {}
        return {"next_parameters": np.float32(path)} | moments

    return candidate


@pytest.mark.parametrize("operation", ["adam", "adam_resumed"])
@pytest.mark.parametrize("n_tensors", [2, 12])
def test_a_count_for_each_tensor_is_named_however_the_vector_is_divided(operation, n_tensors):
    report = judge(adam_by_tensor(n_tensors), operation)
    assert report.mistakes == ["adam_step_count"] and "for each tensor" in report.notes[0]


def test_with_one_tensor_the_same_code_is_right():
    assert judge(adam_by_tensor(1), "adam").passed


def test_it_is_named_too_when_the_correction_is_folded_into_the_rate():
    assert judge(adam_by_tensor(3, folded=True), "adam").mistakes == ["adam_step_count"]


def test_another_error_that_differs_from_entry_to_entry_is_not_taken_for_it():
    def uneven(x):
        sizes = np.linspace(0.5, 1, len(x["parameters"]))
        steps = adam_by_tensor(1)(x)["next_parameters"] - x["parameters"]
        return {"next_parameters": np.float32(x["parameters"] + sizes * steps)}

    report = judge(uneven, "adam")
    assert (report.passed, report.mistakes) == (False, [])
