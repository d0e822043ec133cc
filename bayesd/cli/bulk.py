"""Spreading work on many messages over the cores."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import TypeVar

from bayesd.errors import TemporaryError

T = TypeVar("T")
R = TypeVar("R")

_WORTH_FORKING = 3  # chunks
_MOST_PROCESSES = 8


def chunked(items: Iterable[T], size: int = 64, weigh: Callable[[T], int] = lambda _: 0) -> Iterator[list[T]]:
    """Lists of up to `size` items, cut short once they hold a few megabytes."""
    chunk, weight = [], 0
    for item in items:
        chunk.append(item)
        weight += weigh(item)
        if len(chunk) == size or weight > 4 << 20:
            yield chunk
            chunk, weight = [], 0
    if chunk:
        yield chunk


def in_parallel(function: Callable[[T], list[R]], chunks: Iterable[T], spare_cores: int = 0) -> Iterator[R]:
    """The function's results, joined in order. Only a few chunks are under way at once, so memory stays flat."""
    chunks = iter(chunks)
    first = list(islice(chunks, _WORTH_FORKING))
    cores = len(os.sched_getaffinity(0))
    if cores == 1 or len(first) < _WORTH_FORKING:
        for chunk in chain(first, chunks):
            yield from function(chunk)
    else:
        yield from _in_pool(function, chain(first, chunks), min(cores - spare_cores, _MOST_PROCESSES))


def _in_pool(function: Callable[[T], list[R]], chunks: Iterable[T], size: int) -> Iterator[R]:
    from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
    from multiprocessing import get_context

    from bayesd.processes import follow_parent

    pending: deque[Future[list[R]]] = deque()
    pool = ProcessPoolExecutor(size, get_context("fork"), follow_parent, (os.getpid(),))
    try:
        for chunk in chunks:
            pending.append(pool.submit(function, chunk))
            if len(pending) > 3 * size:
                yield from pending.popleft().result()
        while pending:
            yield from pending.popleft().result()
    except BrokenExecutor:
        raise TemporaryError("a process that was reading messages died; run the command again") from None
    finally:
        pool.shutdown(cancel_futures=True)
