"""Where messages and requests are parsed: small ones on the event loop, and large ones in a thread.

Large text can take a hundred times as long as ordinary mail, and on the loop all other mail would wait behind it.
"""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractAsyncContextManager, nullcontext
from typing import Concatenate, ParamSpec, TypeVar

from bayesd.mail.raw import MessageFile, Raw

T = TypeVar("T")
P = ParamSpec("P")

LARGE = 256 * 1024
_READS_A_TURN = 16
"""In one turn of the event loop. Between turns, other clients are answered or refused, however much mail is waiting."""


class InputReader:
    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "reader")
        self._large_work = asyncio.Lock()
        self._reads_this_turn = asyncio.Semaphore(_READS_A_TURN)

    async def read(self, parse: Callable[Concatenate[Raw, P], T], data: Raw, *args: P.args, **options: P.kwargs) -> T:
        """`parse` must change nothing, since it may run in another thread."""
        if len(data) < LARGE:
            await self._reads_this_turn.acquire()
            asyncio.get_running_loop().call_soon(self._reads_this_turn.release)
            return parse(data, *args, **options)

        def parse_and_release() -> T:
            try:
                return parse(data, *args, **options)
            finally:
                if isinstance(data, MessageFile):
                    data.release_pages()

        return await asyncio.wrap_future(self._thread.submit(parse_and_release))

    def alone_if_large(self, data: Raw) -> AbstractAsyncContextManager[None]:
        """For work that takes as much memory as its input is large."""
        return self._large_work if len(data) >= LARGE else nullcontext()
