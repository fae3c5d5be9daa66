import io
import shutil
import subprocess
import sys

import pytest

from tests.experiments.support import (
    POSIX,
    ROOT,
    run,
)

SCRIPT = """
import sys
from tqdm import tqdm
from reference.experiments.engine import console
with console.forgiving():
    for _ in tqdm(range(2)):
        print("out")
        print("error", file=sys.stderr)
"""


@POSIX
@pytest.mark.parametrize("descriptor", [1, 2])
@pytest.mark.parametrize("how", ["closed", "a closed pipe"])
def test_a_stream_that_nobody_reads_stops_nothing(descriptor, how):
    close = f"""
import os, sys
reading, writing = os.pipe()
os.dup2(writing, {descriptor})
os.close(reading)
if {how == "closed"}:
    os.close({descriptor})
os.execv(sys.executable, [sys.executable, "-c", sys.argv[1]])
"""
    done = subprocess.run([sys.executable, "-c", close, SCRIPT], cwd=ROOT, capture_output=True)
    assert done.returncode == 0
    assert done.stdout == (b"" if descriptor == 1 else b"out\nout\n")
    assert done.stderr.count(b"error\n") == (0 if descriptor == 2 else 2)


def test_a_path_that_the_console_cannot_print_is_escaped(finished, tmp_path, monkeypatch):
    out = shutil.copytree(finished, tmp_path / "Łódź")
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "cp1252"))
    monkeypatch.setattr(sys, "stderr", None)
    assert run(out) == 0
    assert "\\u0141ód\\u017a".encode("cp1252") in sys.stdout.buffer.getvalue()
