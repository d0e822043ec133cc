"""Where the dashboard's slow reading is done: in one thread, so that mail keeps the loop and the other cores."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar, TypeVarTuple

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")


class Reader:
    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "dashboard")

    async def __call__(self, read: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._thread, read, *arguments)
