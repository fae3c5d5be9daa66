"""The folder that holds each job's latest state, a .npz file a job (docs/formats.md)."""

import itertools
import math
import re
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock
import numpy as np

from reference.experiments.engine import job_names
from reference.experiments.engine.console import say
from reference.experiments.engine.jobs import Call, Job, State
from reference.runtime import npz

VERSION = 1
MOST_MARKED_BYTES = 2**26
BOOKKEEPING = ("progress", "learner", "stream", "sources")


class Store:
    """OUT/runs. Only the process that holds `locked` writes to it."""

    def __init__(self, out: Path) -> None:
        self.out, self.folder = out, out / "runs"

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Have the output folder to ourselves, after waiting for any other run that has it."""
        self.folder.mkdir(parents=True, exist_ok=True)
        ignore = self.folder / ".gitignore"
        if not any(self.folder.iterdir()):  # Otherwise it could hide a user's files from Git.
            ignore.write_bytes(b"*\n")
        elif not ignore.is_file() or ignore.read_bytes().strip() != b"*":
            say(f"Leaving {ignore} to you; Git may list the saved runs.")
        lock = filelock.FileLock(self.folder / ".lock")
        try:
            lock.acquire(blocking=False)
        except filelock.Timeout:
            say(f"Another run is using {self.out}; waiting for it to end.")
            lock.acquire()
        try:
            for folder in self.out, self.folder, self.out / "data", self.out / "data/arrays":
                for leftover in folder.glob(f".*.{'[0-9a-f]' * 32}.partial"):
                    leftover.unlink()
            yield
        finally:
            lock.release()

    def path(self, job: Job) -> Path:
        """Where the job's state is kept."""
        return self.folder / f"{job_names.name(job)}.npz"

    def save(self, job: Job, state: State) -> None:
        """Replace the job's state, whole or not at all."""
        arrays: dict[str, Any] = {**state, "version": VERSION, "job": job_names.describe(job)}
        with npz.replacing(self.path(job)) as file:
            np.savez(file, **arrays)

    def load(self, job: Job) -> State | None:
        """The job's state, if it has one. A damaged file is named and set aside."""
        path = self.path(job)
        if not path.exists():
            return None
        try:
            state = read_arrays(path, path.stat().st_size)
            if state.pop("version") != VERSION or state.pop("job") != job_names.describe(job):
                raise ValueError("it belongs to another job")
            float(state["progress"])
        except npz.DAMAGE as error:
            aside = path.replace(path.with_suffix(".damaged"))
            say(f"{path} is damaged ({error}). It is now {aside.name}, and its job starts again.")
            return None
        return state

    def gather(self, jobs: Iterable[Job]) -> State:
        """The results of finished jobs, each array with a first axis of all their runs."""
        results = []
        for job in jobs:
            state = self.load(job)
            if state is None or state["progress"] < 1:
                raise RuntimeError(f"{self.path(job)} is missing or unfinished")
            is_one_run = isinstance(job, Call) and not job.after
            names = [name for name in state if name not in BOOKKEEPING]
            results.append({x: state[x][None] if is_one_run else state[x] for x in names})
        return joined(results)


def joined(results: list[State]) -> State:
    """The runs of all these, in one state."""
    return {name: np.concatenate([each[name] for each in results]) for name in results[0]}


def and_below(folder: Path, name: str) -> Iterator[Path]:
    """The folder, and then its subfolders NAME, NAME-2, NAME-3, …"""
    yield from (folder, folder / name)
    yield from (folder / f"{name}-{number}" for number in itertools.count(2))


def place(path: Path, mark: bytes) -> Path:
    """`path`, or NAME-2, NAME-3, … if a user's own file is there.

    A file is ours if the regular expression `mark` matches from its start.
    """

    def is_free(path: Path) -> bool:
        if not path.is_file():
            return not path.exists()
        with path.open("rb") as file:
            return re.match(mark, file.read(MOST_MARKED_BYTES), re.DOTALL) is not None

    others = (path.with_stem(f"{path.stem}-{number}") for number in itertools.count(2))
    return next(filter(is_free, itertools.chain([path], others)))


def write_beside_users(path: Path, content: bytes, mark: bytes) -> Path:
    """Write to the path's `place`, and return that."""
    if (free := place(path, mark)) != path:
        say(f"Keeping your own {path}, and writing {free.name} beside it.")
    free.parent.mkdir(parents=True, exist_ok=True)
    with npz.replacing(free) as file:
        file.write(content)
    return free


def read_arrays(path: Path, most_bytes: int) -> State:
    """All of a .npz file, unless its arrays claim more than this many bytes together."""
    sizes = []

    def accept(shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
        sizes.append(math.prod(shape) * dtype.itemsize)
        if sum(sizes) > most_bytes:
            raise ValueError(f"its arrays claim more than {most_bytes:,} bytes")

    with zipfile.ZipFile(path) as archive:
        names = [name.removesuffix(".npy") for name in archive.namelist()]
        return {name: npz.read_member(archive, name, accept) for name in names}
