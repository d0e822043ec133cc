"""Where mail and requests are read: large ones in a thread, and the rest on the event loop, in runs.

Most large mail is an attachment, for which the thread costs more than the reading does. But large text can take a
hundred times as long, and on the loop all other mail would wait behind a flood of it.
"""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, TypeVar

from bayesd.service.capacity import Capacity
from bayesd.service.runs import Runs

T = TypeVar("T")

LARGE = 256 * 1024


class InputReader:
    """It applies functions that read bytes and change nothing."""

    def __init__(self, capacity: Capacity) -> None:
        self._runs = Runs[Callable[[], Any], Any](capacity, lambda reads: [read() for read in reads])
        self._thread = ThreadPoolExecutor(1, "reader")

    async def read(self, function: Callable[[bytes], T], data: bytes) -> T:
        result: T = await self._runs.call(await self.prepare(function, data))
        return result

    async def prepare(self, function: Callable[[bytes], T], data: bytes) -> Callable[[], T]:
        """For a caller with runs of its own: a call that gives the result, and is quick enough for the loop."""
        if len(data) < LARGE:
            return partial(function, data)
        result = await asyncio.get_running_loop().run_in_executor(self._thread, function, data)
        return lambda: result
