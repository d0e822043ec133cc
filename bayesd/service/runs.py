"""Lets the messages that arrive at about the same time be worked on together.

They then share numpy's calls, and the CPU's caches, which system calls leave cold. A run waits only for turns of the
event loop, never for the clock.
"""

import asyncio
from collections import deque
from collections.abc import Callable
from functools import cached_property
from typing import Generic, TypeVar

from bayesd.service.capacity import Capacity

J = TypeVar("J")
R = TypeVar("R")

LONGEST_RUN = 8
"""Between two runs the loop has a turn, so that under any load clients are still answered, or refused."""
_MOST_TURNS = 6


class Runs(Generic[J, R]):
    def __init__(self, capacity: Capacity, work: Callable[[list[J]], list[R]]) -> None:
        """`work` gives a result for each job. If it raises, it must have changed nothing: each is then tried alone."""
        self._capacity, self._work = capacity, work
        self._waiting: deque[tuple[J, asyncio.Future[tuple[R, ...]]]] = deque()

    @cached_property
    def _loop(self) -> asyncio.AbstractEventLoop:
        return asyncio.get_running_loop()  # each call of it is a system call before Python 3.12

    async def call(self, job: J) -> R:
        """The job's result or error. Jobs are done in the order of their calls."""
        if not self._waiting and self._capacity.connections <= 1:
            return self._work([job])[0]
        if not self._waiting:
            self._loop.call_soon(self._gather, _MOST_TURNS)
        future: asyncio.Future[tuple[R, ...]] = self._loop.create_future()
        self._waiting.append((job, future))
        return (await future or self._work([job]))[0]

    def _gather(self, turns_left: int) -> None:
        waiting = self._waiting
        if turns_left and len(waiting) < LONGEST_RUN and len(waiting) < self._capacity.connections:
            self._loop.call_soon(self._gather, turns_left - 1)
            return
        run = [waiting.popleft() for _ in range(min(len(waiting), LONGEST_RUN))]
        if waiting:
            self._loop.call_soon(self._gather, 0)
        if run := [each for each in run if not each[1].cancelled()]:
            self._do(run)

    def _do(self, run: list[tuple[J, asyncio.Future[tuple[R, ...]]]]) -> None:
        """No error is kept in a future: with its traceback, it would hold the run's mail until a garbage collection."""
        try:
            results: list[tuple[R, ...]] = [(result,) for result in self._work([job for job, _ in run])]
        except Exception:
            results = [()] * len(run)
        for (_, future), result in zip(run, results, strict=True):
            future.set_result(result)
