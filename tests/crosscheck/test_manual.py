import json
import re
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest

from reference import crosscheck
from reference.crosscheck.families import find
from reference.crosscheck.options import CONVENTIONS

ROOT = Path(__file__).parents[2]
MANUAL = (ROOT / "docs" / "crosscheck.md").read_text("utf-8")


def test_the_manual_lists_every_public_name_operation_and_mistake():
    for name in (*crosscheck.__all__, *crosscheck.OPERATIONS, *CONVENTIONS):
        assert f"\n| `{name}`" in MANUAL or f"\n| `{name}(" in MANUAL, name
    table = re.search(r"\| In \| Names \|(.*?)\n\n", MANUAL, re.DOTALL)[1]
    assert sorted(re.findall(r"`(\w+)`", table)) == sorted(crosscheck.MISTAKES)


def test_the_manual_names_every_input():
    names = {name for operation in crosscheck.OPERATIONS for name in find(operation).contract}
    assert [name for name in names if f"`{name.format(i='i')}`" not in MANUAL] == []


@pytest.fixture(scope="module")
def script():
    """The names that the script for a long run leaves behind."""
    section = MANUAL.split("## When your long run differs from ours")[1]
    names = {}
    exec(re.search(r"```python\n(.*?)```", section, re.DOTALL)[1], names)
    return names


def test_the_script_for_a_long_run_finds_nothing_wrong_with_right_code(script):
    assert all(script[f"{step}_report"].passed for step in ("stream", "start", "window"))
    assert script["low"] < 0 < script["high"] and script["mine"] != script["ours"]


def test_the_scripts_recipe_for_a_seed_gives_the_commands_own_curves(script, tmp_path):
    options = ["--scale", "smoke", "--methods", "OML", "--seeds", "2", "--workers", "1"]
    command = [sys.executable, "run_all.py", "figure_4_3", *options, "--out", tmp_path]
    subprocess.run(command, cwd=ROOT, check=True, capture_output=True)
    runs = json.loads((tmp_path / "data" / "figure_4_3.json").read_text("utf-8"))["runs"]["OML"]
    with np.load(tmp_path / "data" / "arrays" / runs["arrays"][""]) as arrays:
        curves = arrays["loss"]

    tuned = dict(runs["settings"])
    assert (tuned.pop("dtype"), tuned.pop("max_gain")) == ("float32", None)
    assert len(curves) == 2
    for seed, curve in enumerate(curves):
        stream, learner = script["our_start"](seed, runs["stream"]["n_functions"], tuned)
        states, targets = stream.take(runs["steps"])
        with warnings.catch_warnings(action="ignore"):  # Without a guard, a head may overshoot.
            errors = (learner.run(states, targets) - targets) ** 2
        np.testing.assert_allclose(errors.reshape(len(curve), -1).mean(axis=1), curve, rtol=1e-9)
