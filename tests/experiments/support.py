"""A small job, and short runs of the command."""

import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from reference.experiments.cli import main
from reference.experiments.engine import catalog, claims_file, measures, outline
from reference.experiments.engine.jobs import Training
from reference.experiments.engine.options import Options
from reference.experiments.engine.plan import Plan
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
    command = [sys.executable, ROOT / "run_all.py", *options, "--out", out]
    settings = {"text": True, "errors": "replace", "start_new_session": os.name == "posix"}
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)  # Or nohup would deafen it.
    run = subprocess.Popen(command, stderr=subprocess.PIPE, **settings)
    signal.signal(signal.SIGINT, earlier)
    with run:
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


def plan(figure, **options):
    """The plan of a figure's study, by its name."""
    return Plan(catalog.Figure(figure).module.STUDY, Options(**options))


def record_of(planned, arrays):
    """The record that a plan would make, if each method's results were these arrays."""
    record = outline.of(catalog.Figure(""), planned, [])
    runs = {name: replace(x, arrays={"": arrays}) for name, x in record.runs.items()}
    return replace(record, runs=runs)


def write_images(folder, seed=0):
    """A folder with a few random images in MNIST's format."""
    folder.mkdir(exist_ok=True)
    pictures = np.random.default_rng(seed).integers(256, size=(100, 4, 4))
    for part in "train", "t10k":
        for kind, array in ("images", pictures), ("labels", np.arange(100) % 10):
            header = np.array([0x800 + array.ndim, *array.shape], ">u4")
            content = header.tobytes() + array.astype(np.uint8).tobytes()
            (folder / f"{part}-{kind}-idx{array.ndim}-ubyte").write_bytes(content)
    return folder


def claims_in(out):
    return {claim["id"]: claim for claim in claims_file.read(Path(out))["claims"]}


def tree(out):
    """Every file below the folder but the raw runs."""
    files = [x for x in Path(out).rglob("*") if x.is_file() and "runs" not in x.parts]
    return {path.relative_to(out).as_posix(): path.read_bytes() for path in files}


def run(out, *options):
    return main([*SHORT, *options, "--out", str(out)])


def command(out, *options):
    """Run it at the smoke scale as on another day, with only what Git would have kept."""
    shutil.rmtree(out / "runs", ignore_errors=True)
    return main([*options, "--scale", "smoke", "--out", str(out)])
