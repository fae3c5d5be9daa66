import json
import shutil
import subprocess
import sys
from unittest import mock

import pytest

from reference.crosscheck import suite
from reference.crosscheck.cli import main

HERE = "tests.crosscheck.support"
SMALL = ["--n-inputs", "2", "--widths", "4,5", "--k", "3"]


def test_json_is_all_that_is_printed(capsys):
    assert main([f"{HERE}:chatty_window", "--json", "--precision", "TF32", *SMALL]) == 0
    report = json.loads(capsys.readouterr().out)
    assert (report["version"], report["passed"], report["precision"]) == (1, True, "tf32")


def test_the_operation_defaults_to_the_functions_name(capsys):
    assert main([f"{HERE}:pln_step"]) == 0
    assert capsys.readouterr().out.startswith("pln_step: passed")


def test_a_mismatch_exits_with_1_and_can_be_saved_and_replayed(tmp_path, capsys):
    assert main([f"{HERE}:first_order_window", "window", "--save", str(tmp_path), *SMALL]) == 1
    assert "first_order" in capsys.readouterr().out
    assert main([f"{HERE}:first_order_window", "--replay", str(tmp_path)]) == 1
    assert main([f"{HERE}:right_window", "--replay", str(tmp_path)]) == 0


def test_export_then_compare(tmp_path):
    assert main(["export", "gem_projection", str(tmp_path), "--seed", "4"]) == 0
    assert main(["compare", str(tmp_path)]) == 1
    for case in (tmp_path / "cases").iterdir():
        shutil.copytree(case / "expected", tmp_path / "mine" / case.name)
    assert main(["compare", str(tmp_path), str(tmp_path / "mine")]) == 0


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["window"], "MODULE:FUNCTION"),
        (["nowhere:window"], "No module named 'nowhere'"),
        (["nowhere.py:window"], "no file nowhere.py"),
        ([f"{HERE}:absent"], "no attribute 'absent'"),
        ([f"{HERE}:SIZES"], "must be a function"),
        ([f"{HERE}:right_window", "windows"], "operation must be one of"),
        ([f"{HERE}:right_window", "--k", "0"], "k must be at least 1"),
        ([f"{HERE}:right_window", "--replay", "x", "--seed", "1"], "see --help"),
        (["compare", "nowhere"], "manifest.json is missing"),
        (["export", "window"], "do not fit export"),
    ],
)
def test_misuse_exits_with_2(arguments, words, capsys):
    assert main(arguments) == 2
    assert words in capsys.readouterr().err


def test_the_module_runs_a_file_and_returns_its_status(tmp_path):
    (tmp_path / "mine.py").write_text("def vtrace(inputs):\n    return {}\n")
    command = [sys.executable, "-m", "reference.crosscheck", f"{tmp_path / 'mine.py'}:vtrace"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1 and "missing output: targets" in done.stdout


class OutOfMemoryError(RuntimeError):
    """As PyTorch's is."""


@pytest.mark.parametrize(
    ("error", "words"), [(MemoryError, "out of memory"), (KeyError, "Traceback")]
)
def test_trouble_in_the_checker_is_not_a_mismatch(error, words, monkeypatch, capsys):
    monkeypatch.setattr(suite, "cases", mock.Mock(side_effect=error))
    assert main([f"{HERE}:pln_step"]) == 2 and words in capsys.readouterr().err


@pytest.mark.parametrize(
    "error",
    [
        OutOfMemoryError("no room for 9 GiB"),
        RuntimeError("RESOURCE_EXHAUSTED: as JAX has it"),
        RuntimeError("DefaultCPUAllocator: can't allocate memory"),
    ],
)
def test_a_candidate_that_runs_out_of_memory_is_not_a_mismatch(error, monkeypatch, capsys):
    monkeypatch.setattr(f"{HERE}.pln_step", mock.Mock(side_effect=error))
    assert main([f"{HERE}:pln_step", "vtrace"]) == 2
    assert f"on the case k1: {error}" in capsys.readouterr().err
