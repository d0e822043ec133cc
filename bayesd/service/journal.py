"""Gathers a worker's receipts and traffic counts, and writes them in batches, away from the path of mail."""

import asyncio
import logging
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from bayesd import metrics
from bayesd.errors import TemporaryError
from bayesd.store.receipts import Receipt, Receipts

log = logging.getLogger(__name__)

FLUSH_SECONDS = 0.1
_MOST_WAITING = 10_000  # while the disk stalls, further receipts are dropped rather than held in memory


class Journal:
    def __init__(self, receipts: Receipts) -> None:
        self._receipts = receipts
        self._entries: list[tuple[Receipt, bytes]] = []
        self._traffic: Counter[str] = Counter()
        self._thread = ThreadPoolExecutor(1, "receipts")
        self._writing: asyncio.Task[None] | None = None
        self._failing = False

    def add(self, receipt: Receipt, packed_extract: bytes) -> None:
        if len(self._entries) < _MOST_WAITING:
            self._entries.append((receipt, packed_extract))

    def count(self, series: str) -> None:
        """Add one to a series of the dashboard's charts, and see that all that waits is written soon."""
        self._traffic[series] += 1
        if self._writing is None:
            self._writing = asyncio.create_task(self._write_all())

    async def drain(self) -> None:
        if self._writing:
            await asyncio.shield(self._writing)

    async def _write_all(self) -> None:
        try:
            while self._traffic:
                await asyncio.sleep(FLUSH_SECONDS)
                batch = self._entries, self._traffic
                self._entries, self._traffic = [], Counter()
                await asyncio.get_running_loop().run_in_executor(self._thread, self._write, *batch)
        finally:
            self._writing = None

    def _write(self, entries: list[tuple[Receipt, bytes]], traffic: Counter[str]) -> None:
        try:
            self._receipts.add(entries, traffic)
            self._failing = False
        except TemporaryError as error:
            metrics.STORE_FAULTS.inc()
            if not self._failing:
                log.error("receipts are not being kept: %s", error)
            self._failing = True
