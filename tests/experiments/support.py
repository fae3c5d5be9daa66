"""A small job, and short runs of the command."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pytest

from reference.experiments import measures
from reference.experiments.cli import main
from reference.experiments.jobs import Training
from reference.runtime.oml import OML
from reference.runtime.streams import OnlineSineRegression

ROOT = Path(__file__).parents[2]
STORED = ROOT / "tests" / "stored" / "run"
SHORT = ["figure_4_5", "--scale", "smoke", "--methods", "OML,Random-RLN", "--steps", "20000"]
POSIX = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals or descriptors")
JOB = Training(
    OML,
    {"widths": (5,), "k": 4},
    OnlineSineRegression,
    {"n_functions": 2},
    seeds=(0, 1),
    steps=95,
    piece=30,
    measure=measures.online_loss,
    keep_learner=True,
)


@contextmanager
def running(out, *options):
    def hear_ctrl_c():  # Even under nohup.
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    command = [sys.executable, ROOT / "run_all.py", *options, "--out", out]
    group = {"start_new_session": True, "preexec_fn": hear_ctrl_c} if os.name == "posix" else {}
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, errors="replace", **group
    ) as run:
        try:
            yield run
        finally:
            run.kill()


def wait_for(condition):
    for _ in range(12_000):
        if condition():
            return
        time.sleep(0.01)
    raise TimeoutError


def results(out):
    return {path.name: path.read_bytes() for path in out.iterdir() if path.is_file()}


def check_numbers(out, figure):
    """Return the figure's CSV file, after checking that each row is one named point."""
    rows = pd.read_csv(out / f"{figure}.csv")
    assert len(rows) and rows[["panel", "method", "y_name", "y"]].notna().all(axis=None)
    assert not rows.drop(columns=["y", "low", "high"]).duplicated().any()
    return rows


def run(out, *options):
    return main([*SHORT, *options, "--out", str(out)])
