"""Runs a function over many items, on threads or processes, in flat memory."""

import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any, Protocol

import numpy as np

from simulator.messages import InputError
from simulator.parallel.garbage import collect_rarely

MOST_WORKERS = 1_024


class Map(Protocol):
    def __call__(self, function: Callable[[Any], Any], items: Iterable[Any], /) -> Iterable[Any]:
        """Results in the order of `items`."""
        ...


def count_workers(workers: int | None) -> int:
    if workers is None:
        usable = getattr(os, "sched_getaffinity", None)
        return len(usable(0)) if usable else os.cpu_count() or 1
    if not 1 <= workers <= MOST_WORKERS:
        raise InputError(f"--workers is {workers}. Give a number from 1 to {MOST_WORKERS:,}.")
    return workers


def in_order(
    submit: Callable[..., Any], ahead: int, function: Callable[[Any], Any], items: Iterable[Any]
) -> Iterator[Any]:
    """Unlike `Executor.map`, this submits only a few items ahead of the one it waits for."""
    pending: deque[Any] = deque()
    for item in items:
        pending.append(submit(function, item))
        if len(pending) > ahead:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


@contextmanager
def local_map(workers: int, *, processes: bool = False) -> Iterator[Map]:
    """Threads suit the kernel, which releases the GIL; Python-bound work needs processes."""
    # Freeing one large block teaches glibc to keep batches' memory, rather than fault it in anew.
    np.empty(30_000_000, np.uint8)
    if workers == 1:
        yield map
        return
    if processes:
        with _process_map(workers) as mapped:
            yield mapped
        return
    pool = ThreadPoolExecutor(workers)
    try:
        yield partial(in_order, pool.submit, workers + 1)
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def _process_map(workers: int) -> Iterator[Map]:
    """Processes start afresh at the first item. Loky's do not import the caller's script."""
    from loky import ProcessPoolExecutor

    quiet = {"OPENBLAS_NUM_THREADS": "1", "TQDM_DISABLE": "1"}
    pool = ProcessPoolExecutor(workers, initializer=_serve, initargs=(os.getpid(),), env=quiet)
    finished = False
    try:
        yield partial(in_order, pool.submit, 2 * workers)
        finished = True
    except BrokenExecutor as error:
        raise OSError(
            "A worker process died, perhaps out of memory: try fewer --workers"
        ) from error
    finally:
        pool.shutdown(kill_workers=not finished)


def _serve(parent: int) -> None:
    """Leave Ctrl-C to the parent, and stop if it is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    collect_rarely()
    if os.name == "posix":  # elsewhere the parent's number says nothing of whether it lives
        threading.Thread(target=watch, daemon=True).start()
