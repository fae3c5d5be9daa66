"""Where jobs run: local processes or a Dask cluster, behind `concurrent.futures.Executor`."""

import asyncio
import importlib
import logging
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import (
    BrokenExecutor,
    CancelledError,
    Executor,
    ProcessPoolExecutor,
    ThreadPoolExecutor,
)
from contextlib import contextmanager
from typing import NamedTuple

from tqdm import tqdm

CONNECT_SECONDS = 10
"""How long a Dask scheduler has to answer."""
MOST_ON_WINDOWS = 61
"""The largest pool that `ProcessPoolExecutor` accepts there."""


class Workers(NamedTuple):
    """An executor, and how many jobs it can now run at once."""

    executor: Executor
    slots: Callable[[], int]


def cores() -> int:
    """How many cores this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def local(count: int) -> Iterator[Workers]:
    """Processes that start when they are needed and never outlive this one."""
    if sys.platform == "win32" and count > MOST_ON_WINDOWS:
        count = MOST_ON_WINDOWS
        print(f"Using {count} workers, the most that Windows allows.", file=sys.stderr)
    # threadpoolctl cannot limit Apple's Accelerate, which reads this when a worker starts.
    os.environ["VECLIB_MAXIMUM_THREADS"] = "1"
    others = set(multiprocessing.active_children())
    pool = ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), _serve_parent)
    try:
        yield Workers(pool, lambda: count)
    except BrokenExecutor:
        raise RuntimeError(
            "a worker was killed, by a crash or for lack of memory; try fewer --workers"
        ) from None
    except BaseException:
        for process in set(multiprocessing.active_children()) - others:
            process.terminate()
        raise
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def cluster(address: str) -> Iterator[Workers]:
    """The workers of a Dask scheduler. It hands a lost worker's job to another."""
    try:
        dask, distributed = map(importlib.import_module, ["dask", "distributed"])
    except ImportError:
        raise RuntimeError('--scheduler needs Dask: run pip install "dask[distributed]"') from None
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL)  # We report its failures.

    async def greet() -> None:
        """Client waits for ever at a port that another program holds, so try the address first."""
        security = distributed.Security().get_connection_args("client")
        async with asyncio.timeout(CONNECT_SECONDS):
            await (await distributed.comm.connect(address, **security)).close()

    try:
        with ThreadPoolExecutor() as thread:  # In a notebook, this thread has an event loop.
            thread.submit(asyncio.run, greet()).result()
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        cause = str(error) or f"waited {CONNECT_SECONDS} seconds"
        raise RuntimeError(f"no Dask scheduler answers at {address}: {cause}") from None
    lost = RuntimeError(f"lost the Dask scheduler at {address}")
    threads = None

    def slots() -> int:
        nonlocal threads
        try:
            before, threads = threads, sum(client.nthreads().values())
        except OSError:
            raise lost from None
        if threads == 0 and before != 0:
            tqdm.write(f"The cluster at {address} has no workers; waiting for one.", sys.stderr)
        return threads or 1

    # A state travels inside its task, however large, so that the scheduler can send it again.
    # Scattered ahead, as Dask's warning advises, it would be lost with the worker that held it.
    with client, dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 PB"}):
        try:
            yield Workers(client.get_executor(pure=False), slots)
        except distributed.KilledWorker:
            raise RuntimeError(
                "a job killed each Dask worker that tried it, perhaps for lack of memory; "
                "raise the workers' --memory-limit"
            ) from None
        except Exception as error:
            if isinstance(error, CancelledError) or client.status != "running":
                raise lost from None
            raise


def _serve_parent() -> None:
    """Leave Ctrl-C to the parent, and end when it does, even by kill -9."""

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
