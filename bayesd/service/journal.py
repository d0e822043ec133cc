"""Gathers a worker's receipts and traffic counts, and writes them in batches, away from the path of mail."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor

from bayesd import metrics
from bayesd.engine.samples import Scanned, make_receipt
from bayesd.errors import TemporaryError
from bayesd.store.receipt import MINUTE_NS
from bayesd.store.receipts import Receipt, Receipts, Undelivered

log = logging.getLogger(__name__)

FLUSH_SECONDS = 0.1
_MADE_TOGETHER = 24  # in a run, receipts cost half as much, as the code stays in the CPU's caches; this takes 1 ms
_MOST_WAITING = 10_000  # while the disk stalls, further receipts are dropped rather than held in memory


class Journal:
    def __init__(self, receipts: Receipts) -> None:
        self._receipts = receipts
        self._scanned: list[Scanned] = []
        self._entries: list[tuple[Receipt, bytes]] = []
        self._undelivered: list[Undelivered] = []
        self._traffic: Counter[tuple[int, str]] = Counter()
        self._thread = ThreadPoolExecutor(1, "receipts")
        self._writing: asyncio.Task[None] | None = None
        self._failing = False

    def add(self, scanned: Scanned) -> None:
        self._scanned.append(scanned)
        self._write_soon()
        if len(self._scanned) == _MADE_TOGETHER:
            asyncio.get_running_loop().call_soon(self._make_receipts)

    def add_undelivered(self, scanned: Scanned, replies: Mapping[str, str]) -> None:
        """Note the reply for each user whose copy was deferred or refused. A retry then replaces this attempt."""
        if not self._receipts.enabled:  # nothing will recognise the retry, so this attempt is not counted
            self._traffic.subtract(scanned.series if any(reply[0] == "4" for reply in replies.values()) else ())
        elif len(self._undelivered) < _MOST_WAITING:
            self._undelivered += [Undelivered(scanned.identity, scanned.time_ns, *each) for each in replies.items()]
        self._write_soon()

    def count(self, series: str) -> None:
        """Add one to a series of the dashboard's charts."""
        self._traffic[time.time_ns() // MINUTE_NS, series] += 1
        self._write_soon()

    async def drain(self) -> None:
        if self._writing:
            await asyncio.shield(self._writing)

    def _write_soon(self) -> None:
        if self._writing is None:
            self._writing = asyncio.create_task(self._write_all())

    def _make_receipts(self) -> None:
        batch, self._scanned = self._scanned, []
        self._traffic.update([series for scanned in batch for series in scanned.series])
        if self._receipts.enabled and len(self._entries) < _MOST_WAITING:
            self._entries += map(make_receipt, batch)

    async def _write_all(self) -> None:
        try:
            while self._scanned or self._traffic or self._undelivered:
                await asyncio.sleep(FLUSH_SECONDS)
                self._make_receipts()
                batch = self._entries, self._traffic, self._undelivered
                self._entries, self._traffic, self._undelivered = [], Counter(), []
                await asyncio.get_running_loop().run_in_executor(self._thread, self._write, *batch)
        finally:
            self._writing = None

    def _write(
        self, entries: list[tuple[Receipt, bytes]], traffic: Counter[tuple[int, str]], undelivered: list[Undelivered]
    ) -> None:
        try:
            self._receipts.add(entries, traffic, undelivered)
            self._failing = False
        except TemporaryError as error:
            metrics.STORE_FAULTS.inc()
            if not self._failing:
                log.error("receipts are not being kept: %s", error)
            self._failing = True
