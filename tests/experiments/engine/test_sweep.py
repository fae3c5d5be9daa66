import pytest

from reference.experiments import cli
from reference.experiments.engine import claims_file
from tests.experiments.support import check_numbers, results


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("1, 5,1e-3,5,", [1, 5, 0.001]),
        ("adam,sgd,None,'a,b'", ["adam", "sgd", None, "a,b"]),
        ("{'a': 1, 'b': 2},3", [{"a": 1, "b": 2}, 3]),
        ("(0.9, 0.99),(8,),[1,2]", [(0.9, 0.99), (8,), [1, 2]]),
    ],
)
def test_values_are_read_as_set_reads_them(text, values):
    assert cli._sweep(f"name={text}") == ("name", values)


def test_a_sweep_equals_set_at_each_value_and_leaves_the_ordinary_figure(tmp_path, in_process):
    def command(*options):
        small = ["--scale", "smoke", "--steps", "550", "--workers", "1", "--methods", "OML-k25"]
        small += ["--seeds", "1"]  # A sweep draws a mean, and Figure 5.2 a median.
        assert cli.main(["figure_5_2", *small, *options, "--out", str(tmp_path)]) == 0
        return results(tmp_path), claims_file.read(tmp_path)

    files, claims = command("--set", "biases=random")
    later_files, later = command(
        "--sweep", "biases=zero,random", "--set", "dtype=float32", "--set", "max_gain=1e9"
    )
    assert later["claims"] == claims["claims"] != []
    assert later_files["figure_5_2.png"] == files["figure_5_2.png"]
    note = later["notes"]["figure_5_2_sweep_biases"]
    assert "adapted: a sweep of biases" in note and "550 steps" in note and "max_gain=1" in note
    swept = check_numbers(tmp_path, "figure_5_2_sweep_biases").groupby(["panel", "method"]).y
    zero, random = (
        swept.apply(list)["OML-k25", f"OML-k25, biases={x}"] for x in ("zero", "random")
    )
    assert random == check_numbers(tmp_path, "figure_5_2").y.tolist() != zero
    assert swept.size()["At the end"].tolist() == [1, 1]
    assert cli.main(["figure_5_2_sweep_biases", "--redraw", "--out", str(tmp_path)]) == 0
    assert results(tmp_path) == later_files


def test_a_sweep_of_a_figure_that_has_a_summary_draws_none(tmp_path, in_process):
    small = ["--scale", "smoke", "--steps", "500", "--workers", "1", "--methods", "OML"]
    assert cli.main(["figure_4_3", *small, "--sweep", "k=5,25", "--out", str(tmp_path)]) == 0
    assert [image.name for image in tmp_path.glob("*.png")] == ["figure_4_3_sweep_k.png"]
