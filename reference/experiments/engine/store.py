"""The folder that holds each job's latest state, a .npz file a job (docs/formats.md)."""

import math
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from reference.experiments.engine import job_names
from reference.experiments.engine.console import say
from reference.experiments.engine.jobs import Call, Job, State
from reference.runtime import npz

VERSION = 1
BOOKKEEPING = ("progress", "learner", "stream")


class Store:
    """OUT/runs. Only the command that holds the lock of OUT writes to it."""

    def __init__(self, out: Path) -> None:
        self.folder = out / "runs"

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

    def progress(self, job: Job) -> float:
        """The share of the job that is done and saved."""
        state = self.load(job)
        return 0.0 if state is None else float(state["progress"])

    def forget(self, guests: Iterable[str]) -> None:
        """Delete all that was saved of these classes of the user's."""
        for spec in guests:
            for file in self.folder.glob(f"{job_names.guest_prefix(spec)}-*"):
                file.unlink()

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
