"""Spreading work on many messages over the cores."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import Any, TypeVar

from bayesd.chunks import BULK_SIZE, chunked
from bayesd.errors import TemporaryError
from bayesd.processes import follow_parent

T = TypeVar("T")
R = TypeVar("R")

_WORTH_FORKING = 4  # tasks
_MOST_AHEAD = 12  # tasks that are given out before the first one's results are taken
_MOST_CHILDREN = 5  # more would only wait for the parent

_function: Callable[[list[Any]], Iterable[Any]]
"""In a child. It comes by the fork, so it need not be one that pickle can send."""


def in_parallel(
    function: Callable[[list[T]], Iterable[R]], items: Iterable[T], weigh: Callable[[T], int]
) -> Iterator[R]:
    """What the function gives for each bundle of the items, in order. It must not use LMDB.

    The work begins at once, so the caller can get ready meanwhile.
    """
    children, tasks = min(len(os.sched_getaffinity(0)), _MOST_CHILDREN), chunked(items, BULK_SIZE, weigh)
    first = list(islice(tasks, _MOST_AHEAD))
    if children == 1 or len(first) < _WORTH_FORKING:
        return chain.from_iterable(map(function, chain(first, tasks)))
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
    from multiprocessing import get_context

    def results() -> Iterator[R]:
        try:
            while pending:
                pending.extend(pool.submit(_do, task) for task in islice(tasks, 1))
                yield from pending.popleft().result()
        except BrokenProcessPool:
            raise TemporaryError("a process that was reading messages died; run the command again") from None
        finally:
            pool.shutdown(cancel_futures=True)

    pool = ProcessPoolExecutor(children, get_context("fork"), _start_child, (function, os.getpid()))
    pending = deque(pool.submit(_do, task) for task in first)
    return results()


def _start_child(function: Callable[[list[Any]], Iterable[Any]], parent: int) -> None:
    global _function
    _function = function
    follow_parent(parent)


def _do(task: list[Any]) -> list[Any]:
    return list(_function(task))
