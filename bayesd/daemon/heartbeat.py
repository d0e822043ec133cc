"""How the supervisor sees that a child is frozen: the child counts up in shared memory, once a second."""

import asyncio
import mmap
import threading
import time
from contextlib import suppress

FROZEN_SECONDS = 30


class Heartbeat:
    """Made before the fork. The child calls `start` and `move_to_loop`, and the supervisor `has_stopped`."""

    def __init__(self) -> None:
        self._count = mmap.mmap(-1, 1)
        self._is_on_loop = threading.Event()
        self._seen, self._looked, self._misses = 0, 0.0, 0

    def start(self) -> None:
        """Beat from a thread, so that long work, such as a replay, does not count as being frozen."""
        threading.Thread(target=self._beat_in_thread, name="heartbeat", daemon=True).start()

    def move_to_loop(self) -> None:
        """If an event loop is running, beat from that instead: a worker whose loop is stuck serves nobody."""
        with suppress(RuntimeError):
            self._beat_on(asyncio.get_running_loop())
            self._is_on_loop.set()

    def has_stopped(self) -> bool:
        """It counts the supervisor's looks, not the clock, so that a pause of the whole machine kills nobody."""
        if time.monotonic() - self._looked >= 1:
            self._misses = self._misses + 1 if self._count[0] == self._seen else 0
            self._seen, self._looked = self._count[0], time.monotonic()
        return self._misses >= FROZEN_SECONDS

    def _beat_in_thread(self) -> None:
        while not self._is_on_loop.wait(1):
            self._beat()

    def _beat_on(self, loop: asyncio.AbstractEventLoop) -> None:
        self._beat()
        loop.call_later(1, self._beat_on, loop)

    def _beat(self) -> None:
        self._count[0] = (self._count[0] + 1) % 256
