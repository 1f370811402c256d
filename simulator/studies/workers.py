"""Runs a function over many items, on threads, processes or a Dask cluster, in flat memory."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from multiprocessing import get_context
from typing import Any, Protocol

from simulator.messages import InputError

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
    if workers == 1:
        yield map
        return
    pool = (
        ProcessPoolExecutor(workers, get_context("spawn"))
        if processes
        else ThreadPoolExecutor(workers)
    )
    try:
        yield partial(in_order, pool.submit, workers + 1)
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def worker_map(workers: int, scheduler: str | None, *, processes: bool = False) -> Iterator[Map]:
    if scheduler is None:
        with local_map(workers, processes=processes) as mapped:
            yield mapped
    else:
        from simulator.studies.cluster import cluster_map

        with cluster_map(scheduler) as mapped:
            yield mapped
