"""Lets the messages that arrive at about the same time be scanned one straight after another.

System calls leave the CPU's caches and branch predictors cold, so a scan that follows a scan costs a quarter less than
one that follows a read. A run waits only for turns of the event loop, never for the clock.
"""

import asyncio
from collections import deque
from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeVar

from bayesd.service.capacity import Capacity

T = TypeVar("T")

LONGEST_RUN = 8
"""Between two runs the loop has a turn, so that under any load clients are still answered, or refused."""
_MOST_TURNS = 6


class Runs:
    def __init__(self, capacity: Capacity) -> None:
        self._capacity = capacity
        self._waiting: deque[tuple[Callable[[], Any], asyncio.Future[Any]]] = deque()

    @cached_property
    def _loop(self) -> asyncio.AbstractEventLoop:
        return asyncio.get_running_loop()  # each call of it is a system call before Python 3.12

    async def call(self, job: Callable[[], T]) -> T:
        """What the job returns or raises. Jobs are done in the order of their calls."""
        if not self._waiting and self._capacity.connections <= 1:
            return job()
        if not self._waiting:
            self._loop.call_soon(self._gather, _MOST_TURNS)
        future: asyncio.Future[T] = self._loop.create_future()
        self._waiting.append((job, future))
        return await future

    def _gather(self, turns_left: int) -> None:
        waiting = self._waiting
        if turns_left and len(waiting) < LONGEST_RUN and len(waiting) < self._capacity.connections:
            self._loop.call_soon(self._gather, turns_left - 1)
            return
        run = [waiting.popleft() for _ in range(min(len(waiting), LONGEST_RUN))]
        if waiting:
            self._loop.call_soon(self._gather, 0)
        for job, future in run:
            if not future.cancelled():
                try:
                    future.set_result(job())
                except Exception as error:
                    future.set_exception(error)
