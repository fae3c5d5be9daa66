"""Standard output and error that cannot stop a run: its results are files, not what it prints."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any, TextIO


def say(text: str) -> None:
    """Tell the user something that is not a result."""
    print(text, file=sys.stderr)


@contextmanager
def forgiving() -> Iterator[None]:
    """Escape what the console cannot print, and drop what nobody is there to read."""
    with Path(os.devnull).open("w", encoding="utf-8") as nowhere:
        out, errors = (_Forgiving(stream, nowhere) for stream in (sys.stdout, sys.stderr))
        with redirect_stdout(out), redirect_stderr(errors):
            yield


class _Forgiving:
    def __init__(self, stream: TextIO | None, nowhere: TextIO) -> None:
        self.stream = nowhere if stream is None or stream.closed else stream
        self.nowhere = nowhere
        if isinstance(self.stream, io.TextIOWrapper):
            self.stream.reconfigure(errors="backslashreplace")

    def write(self, text: str) -> int:
        try:
            self.stream.write(text)
            self.stream.flush()
        except OSError:  # Such as a closed pipe, which would fail again when Python exits.
            os.dup2(self.nowhere.fileno(), self.stream.fileno())
        return len(text)

    def flush(self) -> None:
        self.write("")

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)
